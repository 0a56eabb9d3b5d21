"""The arguments of `Game`, validated once."""

import random
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice
from typing import Any

from magicka_runtime.callbacks import check_callback
from magicka_runtime.errors import SetupError
from magicka_runtime.world.fields import MAX_NAMES, Boolean, Domain, Names, parse_names
from magicka_runtime.world.properties import Invariant, Objective, check_properties
from magicka_runtime.world.runes import Rune, Token
from magicka_runtime.world.schema import Schema

_PARAMETERS = {
    "create_state": "rng",
    "cast_spell": "state, spell, executor, rng",
    "advance_turn": "state, rng",
    "get_legal_tokens": "state",
    "is_terminal": "state",
    "get_snapshot": "state",
    "save_state": "state",
    "load_state": "data",
}
_REQUIRED_CALLBACKS = "create_state", "cast_spell"
_PATH_LISTS = "causal", "execution", "time"


@dataclass(frozen=True, kw_only=True, eq=False)
class GameDeclaration:
    create_state: Callable[[random.Random], Any]
    cast_spell: Callable[[Any, Sequence[Token], str, random.Random], object]
    runes: Sequence[Rune | str]
    advance_turn: Callable[[Any, random.Random], object] | None = None
    executors: Names = ("caster",)
    program_length: tuple[int, int] = (16, 24)
    get_legal_tokens: Callable[[Any], Iterable[Token]] | None = None
    is_terminal: Callable[[Any], object] | None = None
    get_snapshot: Callable[[Any], object] | None = None
    save_state: Callable[[Any], Any] | None = None
    load_state: Callable[[Any], Any] | None = None
    domains: Mapping[str, Sequence[str]] | None = None
    observation: Mapping[str, str] = field(default_factory=dict)
    causal: Sequence[str] = ()
    execution: Sequence[str] = ()
    time: Sequence[str] = ()
    invariants: Sequence[Invariant] = ()
    objectives: Sequence[Objective] = ()
    under_test: GameDeclaration | None = None

    def __post_init__(self) -> None:
        self._check_callbacks()
        self._check_paths()
        self._check_under_test()
        check_properties("Game", self.invariants, self.objectives)
        self.move_schema  # noqa: B018  (validates runes, executors and program_length)

    @property
    def callbacks(self) -> dict[str, Callable[..., Any]]:
        return {name: value for name in _PARAMETERS if (value := getattr(self, name)) is not None}

    @cached_property
    def move_schema(self) -> Schema:
        """A schema with the runes, the executors and one placeholder cell. It needs no survey."""
        is_list = isinstance(self.runes, Iterable) and not isinstance(self.runes, str | set)
        runes = list(islice(self.runes, MAX_NAMES + 1)) if is_list else []
        if not runes or not all(isinstance(rune, Rune | str) for rune in runes):
            raise SetupError(
                f"Game(runes={self.runes!r:.200}): give a list of names or Runes, such as "
                "['fire', Rune('aim', x=8, y=8)]."
            )
        return Schema(
            domains=[Domain("state", Boolean("state"))],
            runes=[Rune(rune) if isinstance(rune, str) else rune for rune in runes],
            executors=self.executors,
            program_length=self.program_length,
        )

    def _check_callbacks(self) -> None:
        for name, parameters in _PARAMETERS.items():
            if name in _REQUIRED_CALLBACKS or name in self.callbacks:
                check_callback(f"Game({name}=...)", getattr(self, name), parameters)
        for given, missing in ("save_state", "load_state"), ("load_state", "save_state"):
            if given in self.callbacks and missing not in self.callbacks:
                raise SetupError(f"Game({given}=...) has no {missing}. Give both, or neither.")

    def _check_paths(self) -> None:
        for name in _PATH_LISTS:
            _check_path_list(name, getattr(self, name))
        for name, example in ("domains", "{'life': ['units.*.hp']}"), ("observation", "{'a': 'b'}"):
            value = getattr(self, name)
            if not (isinstance(value, Mapping) or (name == "domains" and value is None)):
                raise SetupError(f"Game({name}={value!r:.200}): give a dict, such as {example}.")
        for name in parse_names(list(self.domains or ()), "the domains"):
            assert self.domains is not None
            _check_path_list(f"domains[{name!r}]", self.domains[name], may_be_empty=False)
        for belief, truth in self.observation.items():
            _check_path_list("observation", [belief, truth])
            if truth.split(".").count("*") > belief.split(".").count("*"):
                raise SetupError(
                    f"Game(observation={{{belief!r}: {truth!r}}}): the truth has more wildcards "
                    "than the belief. Give each belief one truth."
                )

    def _check_under_test(self) -> None:
        if (port := self.under_test) is None:
            return
        if not isinstance(port, GameDeclaration):
            raise SetupError(f"Game(under_test={port!r:.200}) is not a Game. Give a second Game.")
        if (self.advance_turn is None) != (port.advance_turn is None):
            raise SetupError(
                "Game(under_test=...): only one of the two games has advance_turn. Give it to both."
            )


def _check_path_list(argument: str, paths: object, *, may_be_empty: bool = True) -> None:
    is_list = isinstance(paths, list | tuple) and (bool(paths) or may_be_empty)
    if not is_list or not all(isinstance(path, str) and all(path.split(".")) for path in paths):  # type: ignore[attr-defined]
        raise SetupError(
            f"Game({argument}={paths!r:.200}): give a list of dotted paths, such as "
            "['creatures.*.hp']."
        )
