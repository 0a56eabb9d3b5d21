"""The parent's side of a sandbox: start it, exchange pickled messages, and enforce the timeout."""

import os
import pickle
import signal
import subprocess
import sys
import tempfile
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from threading import Thread
from typing import Any, NamedTuple

from pytest_magicka.guards.active_call import ActiveCallRecord
from pytest_magicka.jobs.model import Job, JobResult, RunPlan

FIRST_HASH_SEED, SECOND_HASH_SEED = 1, 2
# Imports create no garbage, so the collector stays off until they finish.
_MAIN = "import gc; gc.disable(); from pytest_magicka.sandbox.server import main; main()"
_POLL_SECONDS = 0.1
_MAX_OUTPUT_BYTES = 4_000
# BLAS threads would compete with the workers, and change how sums round.
_SINGLE_THREAD = dict.fromkeys(
    ("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"), "1"
)


class SandboxExit(NamedTuple):
    has_hung: bool
    status: int
    output: str
    active_call: ActiveCallRecord


def _start_thread(target: Callable[[], None]) -> Thread:
    """Unlike an executor's threads, a daemon lets the process exit while a sandbox is open."""
    thread = Thread(target=target, daemon=True)
    thread.start()
    return thread


def _join_thread(thread: Thread, timeout: float) -> bool:
    thread.join(timeout)
    return not thread.is_alive()


class Sandbox:
    """The process starts at once, so that its imports overlap with its parent's work."""

    def __init__(self, root: Path, hash_seed: int) -> None:
        # The file has no name, so not even a kill leaves it behind.
        self._file = tempfile.TemporaryFile(prefix="magicka-")  # noqa: SIM115
        self._active_call = ActiveCallRecord(self._file)
        self._plan: RunPlan | None = None
        self._job_threads: list[Thread] = []  # of the submitted job, if there is one
        self._result: JobResult[Any] | None = None
        self._has_hung = False
        self._output = b""
        variables = {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))}
        variables |= {"PYTHONHASHSEED": str(hash_seed)} | _SINGLE_THREAD
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-c", _MAIN, root, str(self._file.name)],
            pass_fds=[] if sys.platform == "win32" else [self._file.fileno()],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            cwd=root,
            env=os.environ | variables,
            start_new_session=True,  # so that a runtime's own children can be killed with it
        )
        self._output_thread = _start_thread(self._read_output)

    def _read_output(self) -> None:
        assert self._process.stderr is not None
        with self._process.stderr as stream:
            while chunk := os.read(stream.fileno(), 1 << 16):
                self._output = (self._output + chunk)[-_MAX_OUTPUT_BYTES:]

    def submit_job(self, job: Job[Any], plan: RunPlan) -> None:
        """Start `job` without waiting. `plan` is sent only if it has changed."""
        request = pickle.dumps((job, None if plan is self._plan else plan))
        self._plan, self._result = plan, None
        self._active_call.end_call()
        exchange = _start_thread(partial(self._exchange_messages, request))
        self._job_threads = [exchange, _start_thread(partial(self._enforce_timeout, exchange))]

    def _exchange_messages(self, request: bytes) -> None:
        assert self._process.stdin is not None
        assert self._process.stdout is not None
        with suppress(BrokenPipeError, EOFError, pickle.UnpicklingError):  # the process has exited
            self._process.stdin.write(request)
            self._process.stdin.flush()
            self._result = pickle.load(self._process.stdout)

    def _enforce_timeout(self, exchange: Thread) -> None:
        while not _join_thread(exchange, _POLL_SECONDS) and self._process.poll() is None:
            if self._active_call.is_overdue:
                self._has_hung = True
                self._kill_process()

    def execute_job[T](self, job: Job[T], plan: RunPlan) -> JobResult[T] | SandboxExit:
        """If a job was submitted earlier, `job` must be that one."""
        if not self._job_threads:
            self.submit_job(job, plan)
        self._job_threads[-1].join()
        if self._result is not None and not self._has_hung:
            self._job_threads = []
            return self._result
        with suppress(subprocess.TimeoutExpired):  # an exiting process closes its pipes first
            self._process.wait(5)
        self._kill_process()
        self._output_thread.join(1)
        self._active_call.remap_file()
        output = self._output.decode(errors="replace")
        return SandboxExit(self._has_hung, self._process.returncode, output, self._active_call)

    def _kill_process(self) -> None:
        with suppress(ProcessLookupError, PermissionError):
            if sys.platform == "win32":
                self._process.kill()
            else:
                os.killpg(self._process.pid, signal.SIGKILL)
        self._process.wait()

    def close(self) -> None:
        """A daemon that a runtime started may hold the pipes open, so the waits are bounded."""
        self._kill_process()
        self._output_thread.join(_POLL_SECONDS)
        if all(_join_thread(thread, 1) for thread in self._job_threads):
            for pipe in filter(None, (self._process.stdin, self._process.stdout)):
                with suppress(BrokenPipeError):
                    pipe.close()
        self._file.close()
