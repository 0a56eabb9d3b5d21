"""Check every property of the moves that plays of a universe of cells have made."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import NamedTuple

import numpy as np

from magicka_runtime import Batch, Play, Records, Universe, WorldSnapshot
from magicka_runtime.arrays import Array, is_different
from magicka_runtime.trace.causes import Cause, group_by_cause
from magicka_runtime.trace.compare import describe_difference, find_unequal_runs
from magicka_runtime.world.batch import FUTURE_TURNS, describe_turn
from pytest_magicka.failures.model import DETERMINISM, EQUIVALENCE, ROLE_NAMES, Failure
from pytest_magicka.failures.properties import PropertyChecker, Transition
from pytest_magicka.guards.runtime import (
    find_compiled_rules,
    record_native_call,
    run_around_crashes,
)
from pytest_magicka.sampling.cell_plays import PlayedMoves, execute_play, find_illegal_worlds
from pytest_magicka.sampling.steps import RUNE

type PlayGetter = Callable[[int], Play]  # from a move, the whole play that ends with it

_MAX_CRASHES = 4  # that a search isolates in one batch, since each costs several calls


class Finding(NamedTuple):
    """Moves that fail with one cause. A `Failure` is costly, so it is created only on demand."""

    cause: str
    moves: Array
    create_failure: Callable[[], Failure]  # for the first of `moves`


class _MoveText(NamedTuple):
    played: PlayedMoves
    move: int

    def __str__(self) -> str:
        return str(self.played.get_move(self.move))


class CellPlayChecker(PropertyChecker):
    def __init__(self, universe: Universe, gates: Collection[str]) -> None:
        super().__init__()
        self._universe, self.gates = universe, gates
        self._invariants = [item for item in universe.invariants if item.gate in gates]
        self._objectives = [item for item in universe.objectives if item.gate in gates]
        self.has_properties = bool(self._invariants or self._objectives)
        self.crash_count = 0
        self.crashing_runes: list[int] = []  # that a search has found to crash often

    def find_failures(self, play: Play, cause: str | None = None) -> list[Failure]:
        """Return the first failure of each cause, or of `cause`. Only the last cast is scored."""
        if not play.moves:
            return []
        played = execute_play(self._universe, play)
        moves = np.flatnonzero(played.is_completed)
        findings = [
            *self.check_runtimes(played, _bind_play(play), max_crashes=len(played)),
            *self.check_invariants(played, _bind_play(play), moves),
            *self.check_objectives(played, _bind_play(play), moves[~played.is_turn[moves]][-1:]),
        ]
        earliest: dict[str, Finding] = {}
        for finding in sorted(findings, key=lambda finding: finding.moves[0]):
            if cause in (None, finding.cause):
                earliest.setdefault(finding.cause, finding)
        return [finding.create_failure() for finding in earliest.values()]

    def is_last_move_violation(self, play: Play) -> bool:
        played = execute_play(self._universe, play)
        last = np.array([len(played) - 1])
        checks = self.check_invariants, self.check_objectives
        return bool(played.is_completed[-1]) and any(
            list(check(played, _bind_play(play), last)) for check in checks
        )

    def check_runtimes(
        self,
        played: PlayedMoves,
        get_play: PlayGetter,
        max_crashes: int = _MAX_CRASHES,
        traces: list[Array] | None = None,
    ) -> Iterator[Finding]:
        """Repeat the moves on each runtime. The comparisons of a compiled one go to `traces`."""
        self.check_counts[EQUIVALENCE] += int(played.is_completed.sum())
        suspects, is_risky = self._screen_moves(played, traces), np.zeros(len(played), bool)
        if self.crashing_runes:  # in one batch with others, they would keep those unchecked
            is_risky[played.step_moves[np.isin(played.steps[:, RUNE], self.crashing_runes)]] = True
            is_risky &= ~played.is_turn
        groups = suspects[~is_risky[suspects]], suspects[is_risky[suspects]]
        for moves, batch in chain(*map(played.iterate_batches, groups)):
            results: list[Records] = []
            for runtime in self._universe.runtimes.values():
                runs, records, crashes = run_around_crashes(runtime, batch, max_crashes)
                self.crash_count += len(crashes)
                for run, crash in crashes:
                    description = str(crash).replace(f" {describe_turn(1)};", ";")
                    message = f"{played.get_move(moves[run])}: {description}"
                    create = partial(
                        _create_failure, get_play, moves[run], crash.create_failure, message
                    )
                    yield Finding(crash.cause, moves[run : run + 1], create)
                if records is None:
                    break
                if len(runs) < len(batch):
                    moves, batch = moves[runs], batch.take(runs)
                    results = [earlier.take(runs) for earlier in results]
                results.append(records)
            else:
                yield from self._compare_repetition(played, moves, results[0])
                yield from self._compare_runtimes(batch, moves, results, get_play)

    def _screen_moves(self, played: PlayedMoves, traces: list[Array] | None) -> Array:
        """Return the moves that may fail. If all rules are compiled, few need a second run."""
        under_test, schema = self._universe.under_test, played.schema
        rules = under_test and find_compiled_rules(under_test, schema)
        if played.native is None or (under_test and not rules):
            return np.flatnonzero(played.is_tried)
        is_suspect = ~played.is_completed
        if under_test and rules:
            batch, expected = played.native
            with record_native_call(under_test, played.source):
                actual = rules.run_steps(batch, np.empty(0, bool), is_traced=traces is not None)
            if traces is not None:
                traces.append(actual.comparisons)
            is_unequal = find_unequal_runs(schema, expected.records, actual.records)
            if schema.tolerance.any():  # an illegal value may be within the tolerance
                is_unequal |= find_illegal_worlds(schema, actual.records.after_cast)
            is_suspect[played.step_moves[is_unequal | actual.has_raised]] = True
        return np.flatnonzero(is_suspect & played.is_tried)

    def _compare_repetition(
        self, played: PlayedMoves, moves: Array, records: Records
    ) -> Iterator[Finding]:
        schema, first, second = played.schema, played.after[moves], records.states[:, -1]
        is_unequal = is_different(first, second) & played.is_completed[moves, None]
        if played.native or DETERMINISM not in self.gates or not is_unequal.any():
            return
        is_unequal &= ~(abs(first.astype(float) - second) <= schema.tolerance)
        for run, cell in np.argwhere(is_unequal)[:1].tolist():
            values = (schema.format_value(cell, states[run, cell]) for states in (first, second))
            message = (
                f"{ROLE_NAMES['reference']} gives another result when a move of a long play is "
                f"repeated ({played.get_move(moves[run])}): {schema.cell_names[cell]} is "
                f"{' and then '.join(values)}. It is nondeterministic, or it keeps state that "
                "loading a world does not reset."
            )
            details = {"gate": DETERMINISM, "cause": DETERMINISM, "runtime": "reference"}
            case = played.get_case(moves[run])
            create = partial(Failure.of, "nondeterminism", message, case, None, **details)
            yield Finding(DETERMINISM, moves[is_unequal.any(axis=1)], create)

    def _compare_runtimes(
        self, batch: Batch, moves: Array, results: list[Records], get_play: PlayGetter
    ) -> Iterator[Finding]:
        if len(results) < 2 or EQUIVALENCE not in self.gates:
            return
        expected, actual = results
        unequal = np.flatnonzero(find_unequal_runs(batch.schema, expected, actual))
        for cause in group_by_cause(batch, expected, actual, unequal) if len(unequal) else ():

            def create_mismatch(cause: Cause = cause) -> Failure:
                run = int(cause.runs[0])
                play = get_play(moves[run])
                move = f"in move {len(play.moves):,} ({play.moves[-1]})"
                message = describe_difference(
                    batch, expected, actual, run, first_step=cause.step, move=move
                )
                related = cause.related_names
                return Failure.of(
                    "mismatch", message, play, cause=cause.name, related_causes=related
                )

            yield Finding(cause.name, moves[cause.runs], create_mismatch)

    def check_invariants(
        self, played: PlayedMoves, get_play: PlayGetter, moves: Array
    ) -> Iterator[Finding]:
        violated: set[tuple[str, int]] = set()  # a segment's later moves would only repeat it
        for move in moves.tolist() if self._invariants else ():
            self.observer.set_position(move)
            transition = _create_transition(played, get_play, move, played.get_after(move))
            for invariant in self._invariants:
                key = invariant.gate, played.segments[move]
                is_applicable = invariant.check_turns or not played.is_turn[move]
                if not is_applicable or key in violated:
                    continue
                if failure := self.check_invariant(invariant, transition):
                    violated.add(key)
                    yield _wrap_failure(failure, move)

    def check_objectives(
        self, played: PlayedMoves, get_play: PlayGetter, casts: Array
    ) -> Iterator[Finding]:
        if not (self._objectives and len(casts)):
            return
        reference, batch = self._universe.reference, played.build_batch(casts, FUTURE_TURNS)
        outcomes: list[dict[int, WorldSnapshot]] = []
        for variant in batch, batch.clear_programs():  # a crash in these turns is found by play
            runs, records, _ = run_around_crashes(reference, variant, _MAX_CRASHES)
            states = [] if records is None else records.states[:, -1].tolist()
            outcomes.append(
                {
                    move: _advance_world(played.get_before(move), numbers)
                    for move, numbers in zip(casts[runs].tolist(), states, strict=True)
                }
            )
        after, idle = outcomes
        for move in sorted(after.keys() & idle.keys()):
            self.observer.set_position(move)
            transition = _create_transition(played, get_play, move, after[move])
            for objective in self._objectives:
                if failure := self.check_objective(objective, transition, idle[move]):
                    yield _wrap_failure(failure, move)


def _bind_play(play: Play) -> PlayGetter:
    return lambda move: play.truncate(move + 1)


def _advance_world(world: WorldSnapshot, numbers: list[float]) -> WorldSnapshot:
    return replace(world, numbers=tuple(numbers), turn=world.turn + FUTURE_TURNS)


def _create_transition(
    played: PlayedMoves, get_play: PlayGetter, move: int, after: WorldSnapshot
) -> Transition:
    before = played.get_before(move)
    return Transition(
        lambda check: check(before), after, _MoveText(played, move), partial(get_play, move)
    )


def _wrap_failure(failure: Failure, move: int) -> Finding:
    return Finding(failure.cause or "", np.array([move]), lambda: failure)


def _create_failure(
    get_play: PlayGetter, move: int, create: Callable[[str, Play], Failure], message: str
) -> Failure:
    play = get_play(move)
    return create(f"In move {len(play.moves):,}, {message}", play)
