"""Satisfiability of a skill's condition: a token, a call such as `window(ticks=3)`, or text."""

import re
from collections.abc import Callable, Set
from functools import lru_cache
from math import inf
from typing import Annotated, Any, NamedTuple

from pydantic import Field, ValidationError

from magicka_runtime.loadout import CHARGE_AVAILABLE, Loadout
from magicka_runtime.loadout.fields import Frozen, NotBool, Number
from pytest_magicka.layers.reports.records import WarningCode
from pytest_magicka.layers.suggestions import describe_unknown_name, suggest_name

_MAX_SUGGESTED_TOKENS = 2_000
_CALL = re.compile(r"(?P<kind>[^\W\d]\w*)\(")
_ARGUMENT = re.compile(
    r"""\s*(?P<name>[^\W\d]\w*)\s*=\s*
        (?:"(?P<double>[^"]*)"|'(?P<single>[^']*)'|(?P<bare>[\w.+-]+))\s*(?:,|\Z)""",
    re.VERBOSE,
)


class Moment(NamedTuple):
    """The elapsed ticks and occurrence count at which a timed condition is evaluated."""

    elapsed: float = 0
    occurrences: float = 0


class Temporality(Frozen):
    """The arguments of one kind of timed condition."""

    def witness(self) -> Moment:
        """Return the earliest `Moment` at which the condition can hold."""
        return Moment()


class Window(Temporality):
    ticks: Number


class Accumulate(Temporality):
    threshold: Number
    cap: Annotated[float, Field(ge=-inf), NotBool] = inf  # the bound rejects NaN

    def witness(self) -> Moment:
        return Moment(occurrences=self.threshold)


_KINDS: dict[str, tuple[type[Temporality], Callable[[Any, Moment], bool]]] = {}


def register_temporality[T: Temporality](
    kind: str, model: type[T], evaluator: Callable[[T, Moment], bool]
) -> None:
    """Register `kind(...)` as a condition whose arguments are the fields of `model`."""
    if not _CALL.fullmatch(f"{kind}("):
        raise ValueError(f"kind={kind!r} is not an identifier. Use letters, digits and _.")
    if not issubclass(model, Temporality):
        raise TypeError(f"{model.__name__} must be a subclass of Temporality.")
    _KINDS[kind] = model, evaluator


register_temporality("window", Window, lambda window, moment: moment.elapsed < window.ticks)
register_temporality(
    "accumulate",
    Accumulate,
    lambda rule, moment: min(moment.occurrences, rule.cap) >= rule.threshold,
)


class ConditionResult(NamedTuple):
    """The result of `check_condition`. An undecided condition warns, and counts as satisfiable."""

    warning: WarningCode | None = None
    reason: str = ""

    @property
    def is_satisfiable(self) -> bool:
        return self.warning is not WarningCode.UNSATISFIABLE_CONDITION


def collect_available_tokens(loadout: Loadout) -> frozenset[str]:
    """Return the tokens that the environment supplies or a skill of `loadout` produces."""
    produced = (skill.produced_tokens for skill in loadout.skills)
    return frozenset({CHARGE_AVAILABLE, *loadout.vocabulary.ambient}).union(*produced)


def check_condition(
    text: str | None, tokens: Set[str], available_tokens: Set[str]
) -> ConditionResult:
    if text is None or text in available_tokens:
        return ConditionResult()
    if text in tokens:
        reason = "never holds, because nothing in the loadout emits or applies it."
        return ConditionResult(WarningCode.UNSATISFIABLE_CONDITION, reason)
    if call := _CALL.match(text):
        return _check_call(call["kind"], text)
    reason = f"was not checked and is assumed to hold. {_suggest_token(text, frozenset(tokens))}"
    return ConditionResult(WarningCode.OPAQUE_CONDITION, reason.strip())


@lru_cache(maxsize=4_096)
def _suggest_token(text: str, tokens: frozenset[str]) -> str:
    """Cached and bounded, since every loadout compares the same conditions with every token."""
    return suggest_name(text, tokens, cutoff=0.75) if len(tokens) <= _MAX_SUGGESTED_TOKENS else ""


def parse_temporality(text: str) -> Temporality:
    """Parse `kind(name=value, ...)` without evaluating it, or raise `ValueError`."""
    call = _CALL.match(text)
    if not call or not text.endswith(")"):
        raise ValueError("Write it as kind(name=value, ...).")
    if call["kind"] not in _KINDS:
        raise ValueError(describe_unknown_name("kind of condition", call["kind"], _KINDS))
    model, _ = _KINDS[call["kind"]]
    arguments = _parse_arguments(text[call.end() : -1].strip())
    for name in sorted(arguments.keys() - model.model_fields.keys()):
        raise ValueError(describe_unknown_name("argument", name, model.model_fields))
    try:
        return model.model_validate(arguments)
    except ValidationError as error:
        problems = (": ".join([*map(str, e["loc"]), e["msg"]]) + "." for e in error.errors())
        raise ValueError(" ".join(problems)) from None


def _parse_arguments(text: str) -> dict[str, str]:
    arguments: dict[str, str] = {}
    offset = 0
    while offset < len(text):
        if not (argument := _ARGUMENT.match(text, offset)):
            raise ValueError(f"Expected name=value at {text[offset:]!r:.40}.")
        if argument["name"] in arguments:
            raise ValueError(f"{argument['name']!r} is given twice. Keep one.")
        arguments[argument["name"]] = argument[argument.lastgroup or "bare"]
        offset = argument.end()
    return arguments


def _check_call(kind: str, text: str) -> ConditionResult:
    try:
        temporality = parse_temporality(text)
    except ValueError as error:
        reason = f"does not parse and is assumed to hold. {error}"
        return ConditionResult(WarningCode.UNPARSEABLE_CONDITION, reason)
    _, evaluator = _KINDS[kind]
    try:
        holds = bool(evaluator(temporality, temporality.witness()))
    except Exception as error:  # the evaluator is the user's code
        reason = f"is assumed to hold, because its evaluator raised {error!r}."
        return ConditionResult(WarningCode.CONDITION_EVALUATION_ERROR, reason)
    if holds:
        return ConditionResult()
    reason = "never holds, even at its best moment."
    return ConditionResult(WarningCode.UNSATISFIABLE_CONDITION, reason)
