"""A game as a `Runtime`: a run resumes its world's start, perturbs it, casts and passes turns."""

import signal
import threading
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property

import numpy as np

from magicka_runtime.arrays import Array, is_different
from magicka_runtime.games.cells.execution import Execution, RunInput, Spell
from magicka_runtime.games.cells.layout import CRASH
from magicka_runtime.games.cells.reads import ReadObserver
from magicka_runtime.games.cells.results import RunResult, build_records, get_fault_code
from magicka_runtime.games.cells.starts import Starts
from magicka_runtime.games.playthrough import GameCrash, GameDriver
from magicka_runtime.world.batch import Batch
from magicka_runtime.world.records import Records
from magicka_runtime.world.schema import MALFORMED, NEXT_SPELL, Schema

_INVARIANT_INTERVAL = 8  # perturbed runs per check, since each check copies the state
_PERTURBED_CPU_SECONDS = 2


class GameRuntime:
    """A game casts a spell in one call, so the log attributes all accesses to its last token.

    For a batch with `by_token`, each prefix of the spell is cast to attribute them per token.
    """

    def __init__(
        self, driver: GameDriver, starts: Starts | None = None, *, observes_reads: bool = False
    ) -> None:
        self.driver, self._starts, self.logs_reads = driver, starts, observes_reads
        self.passes_turns = driver.game.advance_turn is not None
        # Crashes and violated invariants in perturbed states, by gate and description.
        self.perturbed_findings = Counter[tuple[str, str]]()

    @property
    def starts(self) -> Starts:
        assert self._starts is not None, "this game was surveyed without its cells"
        return self._starts

    @cached_property
    def _observer(self) -> ReadObserver | None:
        if not self.logs_reads:
            return None
        return ReadObserver(self.starts.projection, self.driver.constants.by_id)

    @property
    def definition(self) -> object:
        return self.driver.files

    def prepare(self, schema: Schema) -> Sequence[str]:
        return ()

    def find_scored_cells(self, seeds: Iterable[int]) -> Array:
        """Return a [cell] mask of what the objectives read, in the starts of `seeds`."""
        starts, objectives = self.starts, self.driver.game.objectives
        mask = np.zeros(starts.samples.shape[1], bool)
        if not (objectives and (observer := self._observer)):
            return mask
        for start in map(starts.get, seeds):
            observer.begin(binding := starts.projection.bind(starts.resume(start).state))
            for objective in objectives:
                with suppress(Exception):  # its own gate reports the error
                    objective.compute_score(binding.containers[0], binding.containers[0])
            mask[observer.end(distinct=True)] = True
        self.driver.end_moves()
        return mask

    def run(self, batch: Batch) -> Records:
        initial, writable = self.starts.get_worlds(batch.seeds)
        changed, results = is_different(batch.worlds, initial) & writable, []
        try:
            for index, seed in enumerate(batch.seeds.tolist()):
                if index % batch.lanes == 0:
                    spells, malformed = _split_program(batch, index // batch.lanes)
                cells = np.flatnonzero(changed[index])
                changes = list(
                    zip(cells.tolist(), batch.worlds[index, cells].tolist(), strict=True)
                )
                is_checked = bool(changes and batch.future and index % _INVARIANT_INTERVAL == 1)
                run = RunInput(
                    self.starts.get(seed), changes, batch.get_executor(index), is_checked
                )
                results.append(self._run_guarded(batch, index, run, spells))
                results[-1].faults.update(dict.fromkeys(malformed, MALFORMED))
        finally:
            self.driver.end_moves()
        return build_records(batch, results)

    def _run_guarded(
        self, batch: Batch, index: int, run: RunInput, spells: list[Spell]
    ) -> RunResult:
        """Execute `run`. Propagate a crash only if play could reproduce it."""
        shortest, longest = batch.schema.program_length
        is_altered = bool(run.changes or batch.reroll)
        observer = self._observer if batch.needs_reads else None
        try:
            with _limit_cpu_time(is_altered):
                execution = Execution(self.starts, batch, run, observer, self.perturbed_findings)
                return execution.play(spells)
        except GameCrash as crash:
            sizes = (len(spell.tokens) for spell in spells if spell.tokens)
            if not is_altered and all(shortest <= size <= longest for size in sizes):
                raise
            self.perturbed_findings["no_crashes", str(crash)[:200]] += 1
            faults = dict.fromkeys(spells[-1].steps[-1:], get_fault_code(batch.schema, CRASH))
            return RunResult([], faults, [batch.worlds[index].tobytes()] * (1 + batch.future))


def _split_program(batch: Batch, program: int) -> tuple[list[Spell], list[int]]:
    """Return the spells of `program`, and the steps of its malformed tokens."""
    schema, spells, malformed = batch.schema, [Spell([], [])], []
    for step, row in enumerate(batch.tokens[program, : batch.lengths[program]].tolist()):
        if row[0] == NEXT_SPELL:
            spells.append(Spell([], []))
        elif schema.is_valid_token(token := schema.decode_token(row)):
            spells[-1].tokens.append(token)
            spells[-1].steps.append(step)
        else:
            malformed.append(step)
    return spells, malformed


@contextmanager
def _limit_cpu_time(is_perturbed: bool) -> Iterator[None]:
    """Raise TimeoutError on an infinite loop in a perturbed state, so the process survives."""
    is_possible = hasattr(signal, "setitimer") and threading.current_thread().name == "MainThread"
    if not (is_perturbed and is_possible):
        yield
        return
    if signal.getsignal(signal.SIGVTALRM) is not _raise_timeout:
        signal.signal(signal.SIGVTALRM, _raise_timeout)
    signal.setitimer(signal.ITIMER_VIRTUAL, _PERTURBED_CPU_SECONDS)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)


def _raise_timeout(*_: object) -> None:
    raise TimeoutError(f"no return within {_PERTURBED_CPU_SECONDS} s of CPU time")
