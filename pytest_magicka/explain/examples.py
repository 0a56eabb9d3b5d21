"""Describe the stored example of a user's test, or of a loadout law."""

import json
import shlex
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from magicka_runtime import (
    Game,
    GeneratedCase,
    Play,
    RuneProgram,
    SetupError,
    Universe,
    WorldSnapshot,
)
from pytest_magicka.explain.lookup import CaseTarget, ExampleTarget, PlayTarget
from pytest_magicka.failures.model import StoredPlay, store_case
from pytest_magicka.replay.objects import SerializationError
from pytest_magicka.replay.values import Codec

_MAX_VALUE_LENGTH = 2_000


def decode_arguments(target: ExampleTarget, universe: Universe | Game | None) -> dict[str, Any]:
    """An argument that no longer decodes keeps its stored form."""

    def get_schema() -> Any:
        if universe is None:
            raise SerializationError("no universe is configured")
        return universe.schema

    example = target.entry.example
    arguments: dict[str, Any] = dict(example) if isinstance(example, dict) else {"example": example}
    for name, data in arguments.items():
        with suppress(SerializationError, SetupError):
            arguments[name] = Codec(get_schema).decode(data)
    return arguments


def describe_example(target: ExampleTarget, arguments: dict[str, Any]) -> Iterator[str]:
    owner = target.entry.owner
    yield f"Example {target.id}, promoted by {owner}:"
    for name, value in arguments.items():
        text = str(value) if isinstance(value, RuneProgram) else repr(value)
        yield f"  {name} = {text[:_MAX_VALUE_LENGTH]}{'...' * (len(text) > _MAX_VALUE_LENGTH)}"
    if ".py::" in owner:
        yield f"It is run first in each run of: pytest {shlex.quote(owner)}"


def format_example_json(target: ExampleTarget) -> str:
    entry = target.entry
    return json.dumps({"id": entry.id, "owner": entry.owner, "example": entry.example}, indent=1)


def find_runnable(
    target: ExampleTarget, arguments: dict[str, Any]
) -> CaseTarget | PlayTarget | None:
    """Return the case or the play that the arguments make, if they make one."""

    def find_value[T](kind: type[T]) -> T | None:
        return next((value for value in arguments.values() if isinstance(value, kind)), None)

    if play := find_value(Play):
        stored = store_case(play)
        assert isinstance(stored, StoredPlay)
        return PlayTarget(target.id, stored, "from its arguments")
    case, world, program = map(find_value, (GeneratedCase, WorldSnapshot, RuneProgram))
    if case is None and isinstance(world, WorldSnapshot) and isinstance(program, RuneProgram):
        case = GeneratedCase(world, program)
    return (
        CaseTarget(target.id, case, "from its arguments")
        if isinstance(case, GeneratedCase)
        else None
    )
