"""The `magicka` command. Each subcommand is imported only when it is invoked."""

from importlib import import_module
from pkgutil import iter_modules

import click


class _Subcommands(click.Group):
    """Every public module of this package holds one subcommand, named `command`."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        names = (module.name for module in iter_modules(__path__))
        return sorted(name.replace("_", "-") for name in names if not name.startswith("_"))

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.list_commands(ctx):
            return None
        module = import_module(f"{__name__}.{cmd_name.replace('-', '_')}")
        command: click.Command = module.command
        return command


@click.group(cls=_Subcommands)
@click.version_option(package_name="pytest-magicka")
def main() -> None:
    """Tools for universes, their replay corpus, their reports and loadouts."""
