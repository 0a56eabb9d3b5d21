"""Record the moves of a batch of a game's trials, and how they changed the state."""

from collections.abc import Collection

import numpy as np

from magicka_runtime import Move, Play, Schema
from magicka_runtime.arrays import Array
from magicka_runtime.games.playthrough import Playthrough
from pytest_magicka.failures.model import SAVE_LOAD, Failure
from pytest_magicka.sampling.steps import StepCodec
from pytest_magicka.search.guided.feedback import UNKNOWN_RUNE, Feedback
from pytest_magicka.search.guided.inputs import Input, Trials
from pytest_magicka.search.guided.recorder import Recorder, limit_number
from pytest_magicka.search.guided.state_summary import StateSummarizer, Summary

_OBSERVATION_INTERVAL = 12  # moves between summaries of the state; the first and last have one


class GameLog:
    def __init__(
        self, schema: Schema, codec: StepCodec, recorder: Recorder, summarizer: StateSummarizer
    ) -> None:
        self._rune_indices = {name: index for index, name in enumerate(schema.rune_names)}
        self._codec, self._recorder, self._summarizer = codec, recorder, summarizer
        # By position.
        self._costs: list[int] = []
        self._runes: list[int] = []
        self._plays: list[tuple[Trials, int, Array]] = []  # with the trial and its played steps
        self._changes: list[float] = []  # flat rows of `Feedback.changes`
        self._observed_spans: list[tuple[int, int]] = []  # those of several moves
        self._blocked_runes: list[tuple[str, Collection[int]]] = []

    def begin_trial(self, trials: Trials, summaries: dict[object, Summary]) -> None:
        """`summaries` are those of the state that the trial starts from."""
        self._trials, self._summaries, self._moves = trials, summaries.copy(), list[Move]()
        self._first_position = self._first_unobserved = len(self._costs)
        self._recorder.set_position(len(self._costs))

    def begin_move(self, move: Move) -> None:
        self._recorder.set_position(len(self._costs))
        previous_cost = self._costs[-1] if self._moves else self._trials.cut
        self._costs.append(previous_cost + (len(move.spell) or 1))
        rune = self._rune_indices[move.spell[0].rune] if move.spell else -1
        self._runes.append(UNKNOWN_RUNE if move.spell[1:] else rune)
        self._moves.append(move)

    def end_move(self, playthrough: Playthrough, *, is_last: bool) -> None:
        if not (is_last or len(self._moves) % _OBSERVATION_INTERVAL == 1):
            return
        position = len(self._costs) - 1
        for name, summary in self._summarizer.iterate_parts(playthrough.get_view()):
            old = self._summaries.get(name, {})
            for key, value in summary.items() - old.items():
                self._changes += position, key, old.get(key, 0), value
            self._summaries[name] = summary
        if position > self._first_unobserved:
            self._runes[position] = UNKNOWN_RUNE
            self._observed_spans.append((self._first_unobserved, position))
        self._first_unobserved = position + 1

    def end_trial(self, trial: int, failures: Collection[Failure]) -> int:
        """Return the number of moves that it made."""
        self._recorder.end_move()
        steps = self._codec.encode_moves(self._moves)
        self._plays += [(self._trials, trial, steps)] * len(self._moves)
        for failure in failures:
            if failure.kind != "violation" or failure.gate == SAVE_LOAD:
                self._exclude_moves(failure.cause or "", failure.case.size, failure.get_play())
        return len(self._moves)

    def _exclude_moves(self, cause: str, step_count: int, play: Play) -> None:
        """A play cannot go on after a crash or a divergence, so those moves must not be kept."""
        for position in range(self._first_position, len(self._costs)):
            self._costs[position] *= self._costs[position] < step_count
        tokens = play.moves[-1].spell if play.moves else ()
        tokens = tokens or tuple(token for move in play.moves for token in move.spell)
        self._blocked_runes.append((cause, {self._rune_indices[token.rune] for token in tokens}))

    def get_input(self, position: int) -> Input:
        trials, trial, steps = self._plays[position]
        return trials.create_input(trial, steps[: self._costs[position] - trials.cut])

    def create_feedback(self) -> Feedback:
        costs, runes = np.array(self._costs, np.int64), np.array(self._runes, np.int64)
        try:
            changes = np.array(self._changes, float)
        except OverflowError:  # an integer that no float holds
            changes = np.array(list(map(limit_number, self._changes)))
        return Feedback(
            costs,
            runes,
            self.get_input,
            changes=changes.reshape(-1, 4),
            blocked_runes=self._blocked_runes,
        )

    def combine_margins(self, margins: Array) -> None:
        """A change may be due to any move since the last summary, so it gets their worst margin."""
        for first, last in self._observed_spans if margins.shape[1] else ():
            margins[last] = np.fmin.reduce(margins[first : last + 1])
