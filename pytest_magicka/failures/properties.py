"""Check a user's invariants and objectives on a transition between states of any type."""

import math
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from numbers import Real
from typing import Any, NamedTuple

from magicka_runtime import GeneratedCase, Invariant, Objective, Play, SetupError
from magicka_runtime.errors import describe_error
from magicka_runtime.games.playthrough import GameCrash
from pytest_magicka.failures.log import FailureLog
from pytest_magicka.failures.model import AnyStoredCase, Failure, store_case


class Transition(NamedTuple):
    apply_to_before: Callable[
        [Callable[[object], Any]], Any
    ]  # applies a function to the earlier state
    after: object
    move: object  # for messages
    get_case: Callable[[], GeneratedCase | Play]


class BestScore(NamedTuple):
    score: float
    case: AnyStoredCase


def has_score_limit(objectives: Iterable[Objective]) -> bool:
    """Without one, a score can fail no gate, and so deserves less of a search's time."""
    return any(objective.max_score is not None for objective in objectives)


def compute_casts_per_score(objectives: Iterable[Objective]) -> int:
    """A score costs seven more moves. Both numbers are prime, so that no loop escapes scoring."""
    return 3 if has_score_limit(objectives) else 17


class Observer:
    """Receives what a search uses as feedback. This one ignores it."""

    def set_position(self, position: int) -> None:
        """Attribute what follows to the move with index `position`."""

    def begin_move(self) -> None: ...

    def end_move(self) -> None: ...

    def begin_invariant(self) -> None: ...

    def end_invariant(self, gate: str) -> None: ...

    def add_score(self, gate: str, score: float) -> None: ...


@dataclass
class PropertyChecker:
    """`check_counts` and `best_scores` are keyed by gate, and are a passing run's evidence."""

    check_counts: Counter[str] = field(default_factory=Counter)
    best_scores: dict[str, BestScore] = field(default_factory=dict)
    move_count: int = 0  # of plays
    cast_count: int = 0
    failure_log: FailureLog = field(default_factory=FailureLog)
    observer: Observer = field(default_factory=Observer)

    def check_invariant(self, invariant: Invariant, transition: Transition) -> Failure | None:
        self.check_counts[invariant.gate] += 1
        apply_to_before, after, move, get_case = transition

        def call_predicate(before: object) -> object:
            self.observer.begin_invariant()
            return invariant.predicate(before, after)

        try:
            result = apply_to_before(call_predicate)
            holds = None if result is None else bool(result)
        except (Exception, SystemExit) as error:
            raise _create_callback_error(invariant.location, move, error) from None
        self.observer.end_invariant(invariant.gate)
        if holds:
            return None
        if holds is None:
            raise SetupError(f"{invariant.location} returned None over {move}. Return a boolean.")
        message = f"The invariant {invariant.name!r} is false over this move: {move}."
        return Failure.create_violation(invariant.gate, message, get_case())

    def check_objective(
        self, objective: Objective, transition: Transition, idle: object
    ) -> Failure | None:
        """The transition is a cast and three turns. `idle` is the state after the turns alone."""
        move, get_case = transition.move, transition.get_case
        score = compute_score(objective, transition)
        idle_score = compute_score(objective, transition._replace(after=idle, move="three turns"))
        gain, gate = score - idle_score, objective.gate
        self.check_counts[gate] += 1
        self.observer.add_score(gate, gain)
        if gate not in self.best_scores or gain > self.best_scores[gate].score:
            self.best_scores[gate] = BestScore(gain, store_case(get_case()))
        if objective.max_score is None or gain <= objective.max_score:
            return None
        message = (
            f"The objective {objective.name!r} scores {gain:g}, above its max_score of "
            f"{objective.max_score:g}, when {move}: {score:g} after three turns, less "
            f"{idle_score:g} for casting nothing."
        )
        return Failure.create_violation(gate, message, get_case())


def compute_score(objective: Objective, transition: Transition) -> float:
    apply_to_before, after, move, _ = transition
    location = objective.location
    try:
        score = apply_to_before(lambda before: objective.compute_score(before, after))
    except (Exception, SystemExit) as error:
        raise _create_callback_error(location, move, error) from None
    if not isinstance(score, Real) or not math.isfinite(score):
        raise SetupError(f"{location} returned {score!r:.200} over {move}. Return a finite number.")
    return float(score)


def _create_callback_error(location: str, move: object, error: BaseException) -> BaseException:
    if isinstance(error, GameCrash):  # while the earlier state was being replayed
        return error
    return SetupError(
        f"{location} raised {describe_error(error)}\nThe move was: {move}. Make it accept the "
        "states before and after every move."
    )
