"""Play trials on a `Game`."""

import random
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from types import CodeType

from magicka_runtime import Play
from magicka_runtime.games.declaration import GameDeclaration
from magicka_runtime.games.players import RandomPlayer, play_moves
from magicka_runtime.games.playthrough import GameCrash, GameDriver, Playthrough
from magicka_runtime.games.universe import GameUniverse
from magicka_runtime.trace.comparisons import compute_site
from pytest_magicka.failures.model import DETERMINISM
from pytest_magicka.failures.plays import PlayChecker
from pytest_magicka.replay.determinism import find_nondeterminism
from pytest_magicka.sampling.steps import STARTS_MOVE, StepCodec
from pytest_magicka.search.guided.branches import observe_branches
from pytest_magicka.search.guided.feedback import Feedback
from pytest_magicka.search.guided.game_log import GameLog
from pytest_magicka.search.guided.inputs import Input, Operands, Start, Trials
from pytest_magicka.search.guided.instrumentation import Instrumentation
from pytest_magicka.search.guided.recorder import Recorder
from pytest_magicka.search.guided.state_summary import StateSummarizer
from pytest_magicka.search.guided.trial_player import TrialPlayer

_SAMPLE_MOVES = 96  # that choose the comparisons to instrument
_SEED_BITS = 32
_REPLAY_WORK = 0.25  # of a move that nothing checks
_START_WORK = 1.5  # of create_state, or of a copy
_MIN_CHECKPOINT_MOVES = 4  # since the previous one

_instrumentations: dict[GameDriver, Instrumentation] = {}  # for the life of the sandbox


class GameTarget:
    speedup = 1
    batch_size = 96
    min_play_count = min_draw_size = 1
    trial_count = 4
    fragment_rate = 1.0

    def __init__(self, universe: GameUniverse, gates: Collection[str], seed: int) -> None:
        self._universe, self._gates = universe, gates
        self._driver, self._codec = universe.drivers["reference"], StepCodec(universe.schema)
        self._random = random.Random(seed + 1)
        self.checker = PlayChecker(universe, gates)
        self.checker.observer = self._recorder = Recorder(universe)
        self._summarizer = StateSummarizer(
            self._driver.constants.by_id, self._recorder.predicate_names
        )
        # A declared minimum may be a rule of the game. The default one is only a typical size.
        is_declared = universe.game.program_length != GameDeclaration.program_length
        self.min_length = universe.schema.program_length[0] if is_declared else 1
        self.work, self.play_count = 0.0, 0

    @contextmanager
    def instrument(self) -> Iterator[None]:
        def add_branch(code: CodeType, source: int, destination: int) -> None:
            name = f"{code.co_qualname}:{code.co_firstlineno}:{source}"
            self._recorder.add_branch(compute_site(name, destination))

        if self._driver not in _instrumentations:
            _instrumentations[self._driver] = Instrumentation.create_selective(self._play_sample)
        vars(self._driver).pop("partial_copier", None)  # it adapts to the jobs that ran before
        instrumentation = _instrumentations[self._driver]
        with instrumentation.install(self._recorder), observe_branches(add_branch):
            yield

    def _play_sample(self) -> int:
        vars(self._driver).pop("partial_copier", None)
        checker = PlayChecker(self._universe, self._gates)
        for seed in range(_SAMPLE_MOVES):
            if (move_count := min(_SAMPLE_MOVES - checker.move_count, _SAMPLE_MOVES // 3)) > 0:
                checker.search(seed, RandomPlayer(self._universe.schema, seed), move_count)
        return checker.move_count

    def draw_start(self) -> Start:
        return self._random.getrandbits(_SEED_BITS)

    def mutate_start(self, start: Start, operands: Operands, count: int) -> Sequence[Start]:
        return [self.draw_start() for _ in range(count)]

    def get_start(self, play: Play) -> Start:
        return play.seed

    def create_play(self, input_: Input) -> Play:
        assert isinstance(input_.start, int)
        return Play(input_.start, tuple(self._codec.iterate_moves(input_.steps)))

    def check_determinism(self, inputs: Sequence[Input], max_moves: float) -> None:
        move_count = 0.0
        for input_ in inputs if DETERMINISM in self._gates else ():
            size = _START_WORK + int(input_.steps[:, STARTS_MOVE].sum())
            if move_count + size > max_moves:
                continue
            play, move_count = self.create_play(input_), move_count + size
            for driver in self._universe.drivers.values():
                if failure := find_nondeterminism(driver, play):
                    self.checker.failure_log.add(DETERMINISM, failure.case.size, lambda: failure)
                    return

    def execute(self, batch: Sequence[Trials], avoided_runes: Collection[int]) -> Feedback:
        log = GameLog(self._universe.schema, self._codec, self._recorder, self._summarizer)
        for trials in batch:
            with suppress(GameCrash):  # only a nondeterministic game crashes in a repeated move
                self._execute_trials(trials, log)
        self._driver.end_moves()
        feedback = log.create_feedback()
        self._recorder.move_to_feedback(
            feedback, self.checker, lambda position: self.create_play(log.get_input(position))
        )
        log.combine_margins(feedback.margins)
        return feedback

    def _execute_trials(self, trials: Trials, log: GameLog) -> None:
        for trial, seed in enumerate(trials.starts):
            assert isinstance(seed, int)
            log.begin_trial(trials, {})
            self._execute_trial(trials, trial, partial(self._driver.start, seed), log)
        if trials.starts:
            return
        self.work += _START_WORK
        origin = self._resume_parent(trials)
        summaries = dict(self._summarizer.iterate_parts(origin.get_view()))
        for trial in range(0 if origin.is_terminal() else len(trials.suffixes)):
            replay_count = self.checker.count_replays() + (not self._driver.traits.is_copyable)
            self.work += _REPLAY_WORK * replay_count * len(origin.moves)
            log.begin_trial(trials, summaries)
            self._execute_trial(trials, trial, origin.fork, log)

    def _resume_parent(self, trials: Trials) -> Playthrough:
        parent = trials.parent
        assert isinstance(parent.start, int)
        index, checkpoint = parent.find_checkpoint(trials.cut)
        assert isinstance(checkpoint, Playthrough | None)
        if checkpoint and index == trials.cut:
            return checkpoint
        playthrough = checkpoint.fork() if checkpoint else self._driver.start(parent.start)
        moves = list(self._codec.iterate_moves(parent.steps[index : trials.cut]))
        for move in moves:
            playthrough.apply(move)
        self.work += _REPLAY_WORK * len(moves)
        playthrough.freeze()
        if self._driver.traits.is_copyable and len(moves) >= _MIN_CHECKPOINT_MOVES:
            parent.add_checkpoint(trials.cut, playthrough)
        return playthrough

    def _execute_trial(
        self, trials: Trials, trial: int, start: Callable[[], Playthrough], log: GameLog
    ) -> None:
        checker, steps = self.checker, trials.suffixes[trial]
        moves = self._codec.iterate_moves(steps, self.min_length)
        player = TrialPlayer(self._universe.schema, steps, moves, self._random, log)
        failures = checker.search_from(
            start, player, player.observe_move, scores_every_cast=trials.scores_every_cast
        )
        self.play_count += 1
        self.work += _START_WORK + log.end_trial(trial, failures)


def has_process_caches(universe: GameUniverse) -> bool:
    """Return whether a repeated sample takes other branches, as after a memo or a lazy import.

    The feedback of such a game depends on what its process ran before. Call this in a new one.
    """
    driver, branch_sets = universe.drivers["reference"], list[set[object]]()
    for _ in range(2):
        branch_sets.append(branches := set[object]())
        with observe_branches(lambda *branch: branches.add(branch)), suppress(GameCrash):
            play_moves(driver, 0, RandomPlayer(universe.schema, 0), _SAMPLE_MOVES // 3)
    driver.end_moves()
    return branch_sets[0] != branch_sets[1]
