"""Describe a play move by move. It runs in a sandbox, which isolates crashes."""

import pdb
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from itertools import pairwise
from textwrap import indent
from typing import Any

from magicka_runtime import Play, SetupError, Universe
from magicka_runtime.errors import suggest_name
from magicka_runtime.games.playthrough import GameCrash
from magicka_runtime.games.state.differences import Difference, find_differences
from magicka_runtime.games.universe import GameUniverse
from magicka_runtime.world.cases import CaseSeeds
from pytest_magicka.explain.formatting import format_count, wrap_items
from pytest_magicka.explain.lookup import PlayTarget
from pytest_magicka.failures.model import Failure, StoredPlay, format_world, store_case
from pytest_magicka.failures.reproduction import format_reproduction
from pytest_magicka.jobs.diagnosis import PlayAnalysis, TracePlayJob
from pytest_magicka.jobs.model import RunPlan
from pytest_magicka.jobs.preparation import SurveyJob
from pytest_magicka.project.settings import Project
from pytest_magicka.replay.determinism import Recording
from pytest_magicka.replay.workload import list_changed_hashes
from pytest_magicka.sandbox.runner import Runner

_MAX_CHANGES = 12  # shown for one move
_HASH_CONTENTS = {
    "trace": "the legal tokens, the moves or their faults",
    "delta": "the state after the first move",
    "future": "the state after the last move",
}


@dataclass(frozen=True)
class PlayTrace:
    target: PlayTarget
    recording: Recording
    failures: list[Failure]
    drifted_hashes: list[str]

    @property
    def play(self) -> Play:
        """The play, including any move that crashes, which the recording lacks."""
        cases = (failure.case for failure in self.failures)
        plays = [self.recording.play, *(c.build() for c in cases if isinstance(c, StoredPlay))]
        return max(plays, key=lambda play: len(play.moves))

    def list_changes(self) -> list[list[Difference]]:
        """Return the state differences of each completed move."""
        snapshots = (observation.snapshot for observation in self.recording.observations)
        return [list(find_differences(*pair)) for pair in pairwise(snapshots)]

    def to_json(self) -> dict[str, Any]:
        changes, observations = self.list_changes(), self.recording.observations[1:]
        moves = [
            {"executor": executor, "spell": [token._asdict() for token in spell]}
            for executor, spell in self.play.moves
        ]
        for move, differences, observation in zip(moves, changes, observations, strict=False):
            rows = [{"path": path, "before": old, "after": new} for path, old, new in differences]
            move |= {"fault": observation.fault, "changes": rows}
        findings = [{"kind": f.kind, "gate": f.gate, "message": f.message} for f in self.failures]
        header = {"id": self.target.id, "seed": self.play.seed, "drifted": self.drifted_hashes}
        return header | {"moves": moves, "findings": findings}


def trace_play(project: Project, target: PlayTarget) -> PlayTrace:
    with closing(Runner(project.root)) as runner:
        runner.plan = RunPlan(project.settings)
        if is_game := not (target.play and target.play.world):
            survey = runner.execute_job(SurveyJob()).raise_setup_error().value
            runner.plan = RunPlan(project.settings, survey=survey)
        job = TracePlayJob(target.play or CaseSeeds.parse(target.id))
        result = runner.execute_job(job).raise_setup_error()
        analysis, failures = result.value, result.evidence.failures[:1]
        if failures and analysis is None and is_game:  # the process exited, so stop before that
            stored = store_case(failures[0].get_play().truncate(-1))
            assert isinstance(stored, StoredPlay)
            job = TracePlayJob(stored, checks_properties=False)
            analysis = runner.execute_job(job).raise_setup_error().value
    if not (analysis or failures):
        raise SetupError(result.lost_reason)
    recording, diagnostics, hashes = analysis or PlayAnalysis(Recording(Play(0), []))
    drifted = list_changed_hashes(target.hashes or (), hashes)
    return PlayTrace(target, recording, [*diagnostics, *failures], drifted)


def describe_play(
    trace: PlayTrace, universe: Universe, universe_name: str, path: str | None
) -> Iterator[str]:
    """With `path`, only the moves that change it or something below it."""
    target, play, changes = trace.target, trace.play, trace.list_changes()
    size = format_count(len(play.moves), "move")
    yield f"Play {target.id}, {target.origin}: seed {play.seed}, {size}."
    if target.play and (world := target.play.build(universe.schema).world):
        yield format_world(world)
    if path is not None:
        changes = _select_changes(changes, path)
        yield f"The moves that change {path}:"
    yield ""
    for index, move in enumerate(play.moves):
        if index >= len(changes):
            yield f"{index + 1:>4}  {move}  <-- the game breaks here"
            break
        if path is None or changes[index]:
            yield f"{index + 1:>4}  {move}"
            texts = [f"{name} {old} -> {new}" for name, old, new in changes[index]]
            yield from wrap_items("        changed  ", texts or ["nothing"], _MAX_CHANGES)
            fault = trace.recording.observations[index + 1].fault
            yield from wrap_items("        fault    ", [fault] if fault is not None else [])
    yield from _describe_findings(trace, universe, universe_name)


def _select_changes(changes: list[list[Difference]], path: str) -> list[list[Difference]]:
    def is_related(changed: str) -> bool:
        shorter, longer = sorted((changed, path), key=len)
        return longer.startswith(shorter) and longer[len(shorter) : len(shorter) + 1] in ".["

    selected = [[change for change in move if is_related(change.path)] for move in changes]
    if not any(selected):
        changed = dict.fromkeys(change.path for move in changes for change in move)
        raise SetupError(f"No move of this play changes {path!r}. {suggest_name(path, changed)}")
    return selected


def _describe_findings(trace: PlayTrace, universe: Universe, name: str) -> Iterator[str]:
    def list_tests(failure: Failure) -> list[str]:
        if isinstance(universe, GameUniverse):
            return [format_reproduction(failure, universe.game, name)]
        return []

    stored = trace.target.failure
    for failure in trace.failures:
        yield from ("", failure.message, *list_tests(failure))
    if stored and stored.needs_two_processes:
        yield from ("", "It was promoted for this, which a single play cannot show:")
        yield from (indent(stored.message, "  "), *list_tests(stored))
    elif not (trace.failures or trace.drifted_hashes):
        yield from ("", "Every property holds in this play.")
        yield from ("It was promoted for this:", indent(stored.message, "  ")) if stored else ()
    if trace.drifted_hashes:
        yield from ("", "The game no longer does what the corpus recorded. These differ:")
        yield from (f"  {name}: {_HASH_CONTENTS[name]}" for name in trace.drifted_hashes)
        yield "If the change is meant, accept it with `magicka corpus migrate --reason 'why'`."


def debug_play(universe: GameUniverse, play: Play) -> None:
    """Replay in this process, and stop in the callback of the last move."""
    game = universe.game
    try:
        playthrough = universe.drivers["reference"].replay(play.truncate(-1))
        for executor, spell in play.moves[-1:]:
            if executor is not None:
                pdb.runcall(game.cast_spell, playthrough.state, spell, executor, playthrough.rng)
            elif game.advance_turn:
                pdb.runcall(game.advance_turn, playthrough.state, playthrough.rng)
    except Exception as error:
        cause = error.error if isinstance(error, GameCrash) else error
        print(f"The game raised {cause!r}.")
        pdb.post_mortem(cause.__traceback__)
