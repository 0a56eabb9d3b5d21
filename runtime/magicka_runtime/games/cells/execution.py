"""One run of a game: spells with a turn between them, and then the future turns."""

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from magicka_runtime.games.cells.layout import ILLEGAL_TOKEN
from magicka_runtime.games.cells.projection import Binding
from magicka_runtime.games.cells.reads import ReadObserver
from magicka_runtime.games.cells.results import RunResult, StepResult, get_fault_code
from magicka_runtime.games.cells.starts import Start, Starts
from magicka_runtime.games.players import SpellBuilder
from magicka_runtime.games.playthrough import GameCrash, Playthrough
from magicka_runtime.world.batch import Batch
from magicka_runtime.world.plays import TURN, Move
from magicka_runtime.world.runes import Token
from magicka_runtime.world.schema import GAME_OVER


class RunInput(NamedTuple):
    start: Start
    changes: list[tuple[int, float]]  # the perturbation, as cells and their values
    executor: str
    checks_invariants: bool


class Spell(NamedTuple):
    tokens: list[Token]
    steps: list[int]  # each token's index in the program


class _Cast(NamedTuple):
    token_count: int
    reads: list[int]
    fault: str | None
    cells: bytes  # after it


class Execution:
    """The state after the cast is the start plus what the spells changed, without the turns."""

    def __init__(
        self,
        starts: Starts,
        batch: Batch,
        run: RunInput,
        observer: ReadObserver | None,
        findings: Counter[tuple[str, str]],
    ) -> None:
        self._starts, self._batch, self._run = starts, batch, run
        self._observer, self._findings, self._game = observer, findings, starts.driver.game
        self._moves: list[Move] = []
        self._result = RunResult([], {}, [])
        self._playthrough, self._binding = self._resume_start()

    def play(self, spells: list[Spell]) -> RunResult:
        initial = self._read_cells(self._playthrough, self._binding)
        total = self._cast_spell(spells[0], initial)
        for spell in spells[1:]:
            self._pass_turn()
            self._binding = self._bind(self._playthrough)  # entities and containers have changed
            self._hold_changes(self._playthrough, self._binding)
            before = self._read_cells(self._playthrough, self._binding)
            total = self._add_changes(total, before, self._cast_spell(spell, before))
        self._result.states.append(total)
        for _ in range(self._batch.future):
            self._pass_turn()
            self._result.states.append(self._read_cells(self._playthrough, self._binding))
        return self._result

    def _add_changes(self, total: bytes, before: bytes, after: bytes) -> bytes:
        if before == after:
            return total
        sums, old, new = np.frombuffer(total).copy(), np.frombuffer(before), np.frombuffer(after)
        cells = np.flatnonzero(old != new)
        with np.errstate(all="ignore"):
            added = sums[cells] + new[cells] - old[cells]
        sums[cells] = np.where(self._batch.schema.ordered[cells], added, new[cells])
        return sums.tobytes()

    def _cast_spell(self, spell: Spell, before: bytes) -> bytes:
        """Log the legal prefix of `spell`, and return the cells after it."""
        playthrough, faults, schema = self._playthrough, self._result.faults, self._batch.schema
        is_over = bool(spell.tokens) and playthrough.is_terminal()
        move = Move(self._run.executor, () if is_over else tuple(spell.tokens))
        tokens = SpellBuilder(self._fork).select_legal_prefix(playthrough, move)
        if len(tokens) < len(spell.tokens):
            code = GAME_OVER if is_over else get_fault_code(schema, ILLEGAL_TOKEN)
            faults[spell.steps[len(tokens)]] = code
        if not tokens:
            return before
        earlier = self._fork() if self._run.checks_invariants and self._game.invariants else None
        casts = [*self._cast_prefixes(tokens), self._cast(playthrough, self._binding, tokens)]
        self._moves.append(move._replace(spell=tokens))
        if earlier:
            self._record_violations(earlier.state, playthrough.state)
        if faulted := next((cast for cast in casts if cast.fault is not None), None):
            assert faulted.fault is not None
            faults[spell.steps[faulted.token_count - 1]] = get_fault_code(schema, faulted.fault)
        self._result.steps.extend(_split_into_steps(casts, spell.steps, before))
        return casts[-1].cells

    def _cast_prefixes(self, tokens: tuple[Token, ...]) -> Iterator[_Cast]:
        for length in range(1, len(tokens) if self._batch.by_token else 0):
            fork = self._fork()
            yield self._cast(fork, self._bind(fork), tokens[:length])

    def _cast(self, playthrough: Playthrough, binding: Binding, tokens: tuple[Token, ...]) -> _Cast:
        if observer := self._observer:
            observer.begin(binding)
            playthrough.state = binding.containers[0]
        try:
            fault = self._apply_move(playthrough, Move(self._run.executor, tokens))
        finally:
            reads = observer.end(distinct=not self._batch.by_token) if observer else []
        return _Cast(len(tokens), reads, fault, self._read_cells(playthrough, binding))

    def _pass_turn(self) -> None:
        if self._game.advance_turn and not self._playthrough.is_terminal():
            self._apply_move(self._playthrough, TURN)
            self._moves.append(TURN)

    def _apply_move(self, playthrough: Playthrough, move: Move) -> str | None:
        if reroll := self._batch.reroll:
            playthrough.rng.seed((playthrough.seed * 1024 + len(playthrough.moves)) * 1024 + reroll)
        return playthrough.apply(move)

    def _resume_start(self) -> tuple[Playthrough, Binding]:
        playthrough = self._starts.resume(self._run.start)
        binding = self._bind(playthrough)
        if self._run.changes or self._batch.reroll:
            playthrough.mark_perturbed()
        self._write_cells(playthrough, binding, self._run.changes)
        return playthrough, binding

    def _hold_changes(self, playthrough: Playthrough, binding: Binding) -> None:
        """Otherwise a domain that an attack has removed would be back after one turn."""
        if self._batch.holds_changes and self._run.changes:
            is_present = self._starts.projection.find_present_cells(playthrough.state)
            constants = self._starts.driver.constants.by_id
            changes = [
                (cell, value)
                for cell, value in self._run.changes
                if is_present[cell] and binding.is_writable(cell, constants)
            ]
            if changes:
                playthrough.mark_perturbed()
                self._write_cells(playthrough, binding, changes)

    def _write_cells(
        self, playthrough: Playthrough, binding: Binding, changes: list[tuple[int, float]]
    ) -> None:
        try:
            for cell, value in changes:
                binding.write(cell, value)
        except Exception as error:  # a setter may reject the value
            role = self._starts.driver.role
            raise GameCrash(role, "a setter", playthrough.play, error) from error

    def _fork(self) -> Playthrough:
        """Return the present state again. A plain replay would lose the perturbation."""
        if not self._moves or (fork := self._playthrough.copy()) is None:
            fork, _ = self._resume_start()
            for move in self._moves:
                self._apply_move(fork, move)
                if move is TURN:
                    self._hold_changes(fork, self._bind(fork))
        fork.is_replayable = False
        return fork

    def _bind(self, playthrough: Playthrough) -> Binding:
        binding = self._starts.projection.bind(self._starts.get_root(playthrough))
        playthrough.is_replayable = False  # the binding refers to this state object
        return binding

    def _read_cells(self, playthrough: Playthrough, binding: Binding) -> bytes:
        return self._starts.projection.read(self._starts.get_root(playthrough), binding.slots)

    def _record_violations(self, before: object, after: object) -> None:
        for invariant in self._game.invariants:
            with suppress(Exception):  # a predicate may raise on a state that play cannot reach
                if not invariant.predicate(before, after):
                    self._findings[invariant.gate, "violated by a cast"] += 1


def _split_into_steps(casts: list[_Cast], steps: list[int], before: bytes) -> Iterator[StepResult]:
    """Yield each token's step, with the reads that its prefix adds to the previous prefix."""
    earlier_reads = Counter[int]()
    for cast in casts:
        reads = cast.reads
        if len(casts) > 1:
            counts = Counter(reads)
            reads, earlier_reads = list(counts - earlier_reads), counts
        yield StepResult(steps[cast.token_count - 1], [*dict.fromkeys(reads)], before, cast.cells)
        before = cast.cells
