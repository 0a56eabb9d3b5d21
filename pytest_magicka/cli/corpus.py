"""`magicka corpus`: record, migrate, add and drop."""

import click

from pytest_magicka.cli._shared import open_project, universe_option
from pytest_magicka.project import removal
from pytest_magicka.replay.corpus import promote_failures
from pytest_magicka.replay.transfer import decode_failures
from pytest_magicka.run import maintenance


@click.group("corpus")
def command() -> None:
    """Maintain the replay corpus and its stored failures."""


@command.command()
@universe_option
def record(universe: str | None) -> None:
    """Record the baseline from the reference runtime, once."""
    with open_project(universe) as project:
        added_count = maintenance.record_corpus(project).added_count
    click.echo(f"Recorded {added_count:,} cases in {project.writable_corpus_directory}. Commit it.")


def _parse_renames(_: object, __: object, values: tuple[str, ...]) -> dict[str, str]:
    pairs = [value.partition("=")[::2] for value in values]
    for value, pair in zip(values, pairs, strict=True):
        if not all(pair):
            raise click.BadParameter(f"{value!r} must be written OLD=NEW, as in kindle=ignite.")
    return dict(pairs)


@command.command()
@click.option("--reason", required=True, help="Why the behaviour changed. Kept in the corpus.")
@click.option(
    "--rename",
    "renames",
    multiple=True,
    metavar="OLD=NEW",
    callback=_parse_renames,
    help="In stored failures, rename a rune, cell, executor, gate, test, file or argument.",
)
@click.option(
    "--accept-new-starts",
    is_flag=True,
    help="Keep a game's stored plays, although create_state now gives their seeds other states.",
)
@universe_option
def migrate(
    reason: str, renames: dict[str, str], accept_new_starts: bool, universe: str | None
) -> None:
    """Accept the reference runtime's present behaviour for every stored case."""
    with open_project(universe) as project:
        case_count, added_count, changed_ids, by_hash, file_count = maintenance.migrate_corpus(
            project, reason, renames, accepts_starts=accept_new_starts
        )
    if file_count or renames:
        click.echo(f"Rewrote {file_count:,} files of stored failures.")
    if not (changed_ids or added_count):
        click.echo(f"No hash changed in {case_count:,} cases.")
        return
    parts = ", ".join(f"{name} in {count:,}" for name, count in by_hash.items())
    old_count = case_count - added_count
    click.echo(f"{len(changed_ids):,} of {old_count:,} cases changed{': ' * bool(parts)}{parts}.")
    for case in changed_ids[:5]:
        click.echo(project.qualify_commands(f"  magicka explain {case}"))
    if added_count:
        click.echo(f"Added {added_count:,} cases.")
    click.echo(f"Commit {project.writable_corpus_directory}.")


@command.command()
@click.argument("text")
@universe_option
def add(text: str, universe: str | None) -> None:
    """Store the failures that a run in CI found. Its log has the whole command."""
    with open_project(universe) as project:
        path = promote_failures(project.writable_corpus_directory, decode_failures(text))
    click.echo(f"Wrote {path}. Commit the corpus." if path else "The corpus has them already.")


@command.command()
@click.argument("names", nargs=-1, required=True, metavar="ID_OR_FILE...")
@click.option("--reason", required=True, help="Why they cannot occur. Kept in the corpus.")
@universe_option
def drop(names: tuple[str, ...], reason: str, universe: str | None) -> None:
    """Remove stored failures that can no longer occur."""
    with open_project(universe) as project:
        dropped = removal.drop_failures(project.writable_corpus_directory, names, reason).dropped
    if not dropped:
        click.echo(
            "No case was read from that file here. If its name is right, it no longer counts."
        )
    click.echo(f"Dropped {len(dropped):,} cases. Commit {project.writable_corpus_directory}.")
