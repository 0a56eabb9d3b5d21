"""Python rules: plain functions over named cells, with every access logged."""

__lazy_modules__ = ["magicka_runtime.adapters.rules.compiled"]

import copy
import inspect
from collections.abc import Callable, Sequence
from typing import NamedTuple, Self

from magicka_runtime.adapters.rules.compiled import CompiledRules, NotCompilable
from magicka_runtime.adapters.rules.interpreted import Row, Rule, World, create_interpreter
from magicka_runtime.adapters.rules.spot_check import SpotChecked
from magicka_runtime.callbacks import get_signature
from magicka_runtime.errors import SetupError, suggest_name
from magicka_runtime.world.batch import Batch
from magicka_runtime.world.records import Records
from magicka_runtime.world.schema import Schema

__all__ = ["PythonRules", "Row", "World"]

_MAX_INTERPRETED_SHARE = 0.01
_DEOPTIMIZATION_NOTE = (
    "Many runs are interpreted, which is slow, because compiled arithmetic would differ from "
    "Python's in them. The usual causes are an integer past 64 bits and arithmetic on an int16 or "
    "float32 array. Mask a hash to 63 bits or fewer in the function that computes it, and use "
    "int64 or float64 arrays."
)


class _Runner(NamedTuple):
    run: Callable[[Batch], Records]
    compiled: "CompiledRules | None" = None  # noqa: UP037  (evaluating it would import numba)
    notes: Sequence[str] = ()


class PythonRules:
    """One function for each rune, named after it or given by keyword, and one for a turn.

    A rune is called as `rune(world, *operands)` and a turn as `turn(world)`. They are compiled by
    numba where it can compile them, and interpreted otherwise or with `compiled=False`.
    """

    logs_reads = True

    def __init__(
        self, *runes: Rule, turn: Rule | None = None, compiled: bool = True, **named: Rule
    ) -> None:
        self.runes: dict[str, Rule] = {}
        for name, rule in [*((_unwrap_rule(r).__name__, r) for r in runes), *named.items()]:
            if name in self.runes:
                raise SetupError(
                    f"{_format_location(_unwrap_rule(rule))}: PythonRules has two rules named "
                    f"{name!r}. Drop one, or give each by keyword, as in "
                    "PythonRules(kindle=first, quench=second)."
                )
            self.runes[name] = _unwrap_rule(rule)
        self.turn = None if turn is None else _unwrap_rule(turn)
        self.compiled = compiled
        self._runners: dict[Schema, _Runner] = {}

    @property
    def passes_turns(self) -> bool:
        return self.turn is not None

    @property
    def definition(self) -> object:
        return sorted(self.runes.items()), self.turn

    def interpreted(self) -> Self:
        """Return an interpreted copy of the rules, for a debugger, coverage or mutants."""
        duplicate = copy.copy(self)
        duplicate.runes, duplicate.compiled, duplicate._runners = dict(self.runes), False, {}
        return duplicate

    def prepare(self, schema: Schema) -> Sequence[str]:
        """Return notes for the user, including whether the guards have deoptimized many runs."""
        if schema not in self._runners:
            self._runners[schema] = self._build_runner(schema)
        _, compiled, notes = self._runners[schema]
        if compiled and compiled.interpreted_count > compiled.run_count * _MAX_INTERPRETED_SHARE:
            return (_DEOPTIMIZATION_NOTE,)
        return notes

    def get_compiled(self, schema: Schema) -> CompiledRules | None:
        self.prepare(schema)
        return self._runners[schema].compiled

    def is_compiled(self, schema: Schema) -> bool:
        return self.get_compiled(schema) is not None

    def run(self, batch: Batch) -> Records:
        self.prepare(batch.schema)
        return self._runners[batch.schema].run(batch)

    def _build_runner(self, schema: Schema) -> _Runner:
        rules = self._sort_rules(schema)
        interpreted = create_interpreter(schema, rules, self.turn)
        if not self.compiled:
            return _Runner(interpreted)

        try:
            compiled = CompiledRules(schema, rules, self.turn, interpreted)
        except NotCompilable as error:
            note = (
                f"The rules run interpreted, often over 100 times slower. {error}, "
                "or pass compiled=False to PythonRules to skip the attempt."
            )
            return _Runner(interpreted, notes=(note,))
        return _Runner(SpotChecked(compiled, interpreted), compiled)

    def _sort_rules(self, schema: Schema) -> list[Rule]:
        for name in self.runes:
            if name not in schema.rune_names:
                raise SetupError(
                    f"{_format_location(self.runes[name])}: the schema declares no rune {name!r}. "
                    f"{suggest_name(name, schema.rune_names)}"
                )
        for rune in schema.runes:
            if rune.name not in self.runes:
                raise SetupError(f"Rune {rune.name!r} has no rule. Give PythonRules a function.")
            _check_arguments(self.runes[rune.name], ["world", *(name for name, _ in rune.operands)])
        if self.turn is not None:
            _check_arguments(self.turn, ["world"])
        return [self.runes[name] for name in schema.rune_names]


def _unwrap_rule(rule: Rule) -> Rule:
    """Validate `rule` and return its Python function, unwrapping a numba dispatcher."""
    rule = getattr(rule, "py_func", rule)
    if not inspect.isfunction(rule):
        raise SetupError(
            f"PythonRules got {rule!r}. Give it plain functions, as in "
            "PythonRules(kindle, quench, turn=pass_turn)."
        )
    if inspect.isgeneratorfunction(rule) or inspect.iscoroutinefunction(rule):
        raise SetupError(
            f"{_format_location(rule)}: calling it would do nothing. Drop `yield` or `async`."
        )
    return rule


def _check_arguments(rule: Rule, arguments: list[str]) -> None:
    """Raise SetupError unless `rule` takes `arguments` in order, since they are positional."""
    try:
        bound = get_signature(rule).bind(*arguments).arguments
    except TypeError:
        bound = None
    if bound is None or any(name in arguments and name != value for name, value in bound.items()):
        expected = f"{rule.__name__}({', '.join(arguments)})"
        raise SetupError(f"{_format_location(rule)}: to match the schema, define it as {expected}.")


def _format_location(rule: Rule) -> str:
    return f"{rule.__code__.co_filename}:{rule.__code__.co_firstlineno}"
