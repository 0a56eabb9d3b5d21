"""Import the universe that `module:name` refers to."""

import sys
from importlib import import_module
from pathlib import Path

from magicka_runtime import Game, SetupError, Universe
from magicka_runtime.errors import describe_error, get_user_frames, suggest_name
from magicka_runtime.games.universe import create_drivers, create_universe
from pytest_magicka.sampling.attacks import ATTACKS, Attack


def load_universe(name: str, root: Path) -> Universe:
    """Load without playing, so a game's universe has no cells until it gets a survey."""
    declared = load_declared(name, root)
    if isinstance(declared, Game):
        return create_universe(create_drivers(declared), None)
    return declared


def load_declared(name: str, root: Path) -> Universe | Game:
    module_name, _, attribute = name.partition(":")
    if not (module_name and attribute):
        raise SetupError(f"The universe {name!r} must be written module:name, as in game:universe.")
    if str(root) not in sys.path:
        sys.path.append(str(root))
    try:
        module = import_module(module_name)
    except SetupError as error:
        locations = [f"{frame.filename}:{frame.lineno}: " for frame in get_user_frames(error)]
        raise SetupError("".join([*locations[-1:], str(error)])) from None
    except (Exception, SystemExit) as error:
        is_not_found = isinstance(error, ModuleNotFoundError)
        if is_not_found and f"{module_name}.".startswith(f"{getattr(error, 'name', '')}."):
            raise SetupError(
                f"The universe {name!r} needs a module {module_name!r} in {root} or on the Python "
                "path. Check the name, install the package that holds it, or list its directory as "
                "pythonpath under [tool.pytest.ini_options] in pyproject.toml."
            ) from None
        raise SetupError(f"Importing {module_name} failed: {describe_error(error)}") from None
    universes = [key for key, value in vars(module).items() if isinstance(value, Universe | Game)]
    if not isinstance(universe := getattr(module, attribute, None), Universe | Game):
        raise SetupError(
            f"{module_name} has no Game or Universe {attribute!r}. "
            f"{suggest_name(attribute, universes)}"
        )
    if isinstance(universe, Universe):
        _check_attacks_and_mutants(universe)
        _check_every_rune_is_legal(universe)
    return universe


def _check_every_rune_is_legal(universe: Universe) -> None:
    """The probes cast each rune, and would blame a runtime that refuses an illegal token."""
    legal = {token.rune for token in universe.legal_tokens}
    if legal and (unused := [name for name in universe.schema.rune_names if name not in legal]):
        raise SetupError(
            f"Universe(legal_tokens=...) has no token of rune {unused[0]!r}, and the gates cast "
            "every rune. Add one, or remove the rune from the schema."
        )


def _check_attacks_and_mutants(universe: Universe) -> None:
    names = [attack.name for attack in ATTACKS]
    for attack in universe.attacks:
        if not isinstance(attack, Attack) or attack.name in names:
            raise SetupError(
                f"Give Universe(attacks=...) Attack objects with new names: {attack!r}."
            )
        names.append(attack.name)
    for mutant in universe.mutators:
        attributes = "name", "mutate", "expected_detection_reason"
        if not all(hasattr(mutant, attribute) for attribute in attributes):
            raise SetupError(f"Give Universe(mutators=...) Mutant objects, not {mutant!r}.")
