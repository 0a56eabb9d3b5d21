"""The child's side of a sandbox: read a job, execute it, and write its result."""

import ctypes
import faulthandler
import gc
import math
import os
import pickle
import signal
import sys
import time
import traceback
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

from magicka_runtime import SetupError, Universe
from magicka_runtime.compiled_cache import rekey_user_caches
from magicka_runtime.games.playthrough import GameCrash
from magicka_runtime.games.universe import GameUniverse, create_universe
from magicka_runtime.world.records import MAX_LOG_BYTES, LogTooLarge
from magicka_strategies.choices import draw_choices
from pytest_magicka.failures.game_failures import create_crash_failure
from pytest_magicka.guards.active_call import ActiveCallRecord
from pytest_magicka.guards.budget import BUDGET_ENDED, BudgetExpired, MoveMonitor
from pytest_magicka.guards.runtime import GuardedRuntime, RuntimeCrash, guard_runtimes
from pytest_magicka.jobs.model import RUNTIME_CRASHED, Job, JobContext, JobResult, RunPlan
from pytest_magicka.jobs.preparation import PreflightJob, SurveyJob
from pytest_magicka.jobs.search import CacheDetectionJob
from pytest_magicka.project.git import find_git_root
from pytest_magicka.project.loading import load_universe
from pytest_magicka.project.settings import Settings
from pytest_magicka.project.shadowing import check_working_tree_is_loaded
from pytest_magicka.sampling.probes import BLOCK_DIVISOR
from pytest_magicka.sandbox.hooks import guard_hooks
from pytest_magicka.sandbox.input_files import InputObserver
from pytest_magicka.search.evidence import PerturbedFindings

_SET_PARENT_DEATH_SIGNAL = 1
# For each attempt at a job, the divisor of its block size and the byte limit of a block's logs.
_BLOCK_LIMITS = (1, 128 << 20), (16, 128 << 20), (256, 128 << 20), (1 << 20, 512 << 20)
_GUARANTEED_MOVES = 100  # for the first job of each kind, so that any budget gives some evidence


class Server:
    def __init__(self, root: Path, active_call: ActiveCallRecord) -> None:
        self._root, self._active_call = root, active_call
        self._top = find_git_root(root) or root
        self._universe: Universe | None = None
        self._context: JobContext | None = None
        self._monitor: MoveMonitor | None = None  # of a game
        self._initial_modules = set(sys.modules)
        self._inputs = InputObserver(self._top)

    def serve_job[T](self, job: Job[T], plan: RunPlan | None) -> JobResult[T]:
        """Retry with smaller blocks while their logs exceed the limit."""
        start_time, start_runtime_seconds = time.process_time(), self._sum_runtime_seconds()
        for divisor, max_bytes in _BLOCK_LIMITS:
            try:
                with BLOCK_DIVISOR.set(divisor), MAX_LOG_BYTES.set(max_bytes):
                    result = self._execute_job(job, plan)
                break
            except LogTooLarge as error:
                self._active_call.end_call()
                result = JobResult(
                    setup_error=f"A cast made {error}, which needs over {max_bytes >> 20} MB. Read "
                    "each cell once, into a local variable, outside the loop that uses it."
                )
        result.cpu_seconds = time.process_time() - start_time
        result.runtime_seconds = self._sum_runtime_seconds() - start_runtime_seconds
        result.input_files = self._inputs.collect_new_paths()
        result.has_spawned = self._inputs.has_spawned
        return result

    def _execute_job[T](self, job: Job[T], plan: RunPlan | None) -> JobResult[T]:
        result: JobResult[T] = JobResult()
        try:
            result.value = job.execute(self._prepare_job(job, plan), result.evidence)
            if isinstance(job, PreflightJob):  # by now the rules have made their lazy imports
                check_working_tree_is_loaded(self._list_new_modules(), self._root, self._top)
        except (RuntimeCrash, GameCrash) as crash:
            result.evidence.failures.append(
                create_crash_failure(crash) if isinstance(crash, GameCrash) else crash.isolate()
            )
            result.lost_reason = RUNTIME_CRASHED
        except BudgetExpired:
            result.has_expired = True
            result.lost_reason = "" if self._monitor and job.is_interruptible else BUDGET_ENDED
        except SetupError as error:
            result.setup_error = str(error)
        except OSError as error:
            result.lost_reason = f"The job {job.name} could not be done: {error}."
        except Exception:  # the user's code is guarded, and raises one of the types above
            result.lost_reason = f"An error in pytest-magicka:\n{traceback.format_exc()}"
        if isinstance(self._universe, GameUniverse):
            findings = self._universe.runtime.perturbed_findings
            for (gate, description), count in findings.items():
                result.evidence.add(PerturbedFindings({gate: {description: count}}))
            findings.clear()
        return result

    def _prepare_job(self, job: Job[Any], plan: RunPlan | None) -> JobContext:
        # Observation slows id(), which copying a game's states calls often. So for a game only the
        # first sandbox observes. That one also replays the corpus and new long plays.
        if isinstance(job, CacheDetectionJob | SurveyJob | PreflightJob):
            self._inputs.start()
        if plan:
            self._context = self._create_context(plan)
        assert self._context is not None
        if self._monitor:
            deadline = self._context.plan.deadlines.get(type(job), math.inf)
            self._monitor.set_deadline(deadline, 0 if job.part else _GUARANTEED_MOVES)
        else:
            self._inputs.start()
        return self._context

    def _create_context(self, plan: RunPlan) -> JobContext:
        self._universe = self._universe or self._load_universe(plan.settings)
        if not isinstance(self._universe, GameUniverse):
            for runtime in self._universe.runtimes.values():
                assert isinstance(runtime, GuardedRuntime)
                runtime.prepare(self._universe.schema)
                runtime.budget = plan.budget
        elif plan.survey and not (self._context and self._context.plan.survey):
            self._universe = create_universe(self._universe.drivers, plan.survey)
        return JobContext(self._universe, plan, self._root, self._active_call)

    def _load_universe(self, settings: Settings) -> Universe:
        rekey_user_caches()
        universe = load_universe(settings.universe or "", self._root)
        if not isinstance(universe, GameUniverse):
            return guard_runtimes(guard_hooks(universe), self._active_call, settings.timeout)
        self._monitor = MoveMonitor(self._active_call, settings.timeout)
        for driver in universe.drivers.values():
            driver.monitor = self._monitor
        return universe

    def _list_new_modules(self) -> list[ModuleType]:
        modules = (m for name, m in list(sys.modules.items()) if name not in self._initial_modules)
        return [module for module in modules if issubclass(type(module), ModuleType)]

    def _sum_runtime_seconds(self) -> float:
        if isinstance(self._universe, GameUniverse):
            return sum(driver.seconds for driver in self._universe.drivers.values())
        runtimes = self._universe.runtimes.values() if self._universe else ()
        return sum(runtime.seconds for runtime in runtimes if isinstance(runtime, GuardedRuntime))


def _open_record(name: str) -> ActiveCallRecord:
    """Open the parent's temporary file, which is inherited, or on Windows opened by its name."""
    if sys.platform == "win32":
        descriptor = os.open(name, os.O_RDWR | os.O_TEMPORARY | os.O_BINARY)
    else:
        descriptor = int(name)
        os.set_inheritable(descriptor, False)
    return ActiveCallRecord(os.fdopen(descriptor, "r+b"))


def main() -> None:
    root, record_name = sys.argv[1:]
    if sys.platform == "linux":  # a loop in compiled code would not notice that its parent died
        ctypes.CDLL(None).prctl(_SET_PARENT_DEATH_SIGNAL, signal.SIGKILL)
    # The pipes get new descriptors, so that a runtime's own input and output cannot reach them.
    requests = os.fdopen(os.dup(0), "rb")
    results = os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    faulthandler.enable(c_stack=False)  # addresses would make each report of one crash differ
    # Freeing one large block raises glibc's mmap threshold. Otherwise it returns each batch's
    # records to the system, and the next batch pays for the page faults again.
    np.empty(31 << 20, np.uint8)
    draw_choices(
        np.zeros(1, np.int64), "", 1
    )  # start numba while the parent prepares the first job
    gc.freeze()
    gc.enable()
    server = Server(Path(root), _open_record(record_name))
    while requests.peek(1):
        results.write(pickle.dumps(server.serve_job(*pickle.load(requests))))
        results.flush()
