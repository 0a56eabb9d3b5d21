"""Execute jobs in a sandbox, and replace the sandbox when it exits."""

from contextlib import suppress
from pathlib import Path
from typing import Any

from magicka_runtime.games.universe import GameUniverse
from pytest_magicka.jobs.model import Job, JobResult, RunPlan
from pytest_magicka.project.loading import load_universe
from pytest_magicka.sandbox.crash_isolation import CrashIsolator
from pytest_magicka.sandbox.process import FIRST_HASH_SEED, Sandbox, SandboxExit


class Runner:
    """No behaviour of a runtime makes it raise: the `JobResult` says what went wrong."""

    plan: RunPlan  # must be set before the first job

    def __init__(self, root: Path, hash_seed: int = FIRST_HASH_SEED) -> None:
        self._root, self._hash_seed = root, hash_seed
        self._sandbox: Sandbox | None = None
        self._is_interrupted = False

    def start(self, job: Job[Any] | None = None) -> None:
        """Start the sandbox, and optionally the next job, without waiting for either."""
        with suppress(OSError):  # the first job tries again, and reports the error
            sandbox = self._get_sandbox()
            if job:
                sandbox.submit_job(job, self.plan)

    def execute_job[T](self, job: Job[T], *, isolates_crash: bool = True) -> JobResult[T]:
        """With `isolates_crash`, a fatal case is found and shrunk in further sandboxes."""
        result = self.send_job(job)
        if isinstance(result, JobResult):
            return result
        settings = self.plan.settings
        universe = load_universe(settings.universe or "", self._root)
        is_game = isinstance(universe, GameUniverse)
        isolator = CrashIsolator(universe.schema, is_game, settings.timeout, self.send_job)
        if isolates_crash:
            return isolator.isolate_crash(result)
        return JobResult(lost_reason=isolator.describe_exit(result))

    def send_job[T](self, job: Job[T]) -> JobResult[T] | SandboxExit:
        if self._is_interrupted:
            return JobResult(lost_reason="The run was interrupted.")
        try:
            sandbox = self._get_sandbox()
        except OSError as error:
            return JobResult(
                lost_reason=f"No sandbox can start: {error}. Free some space in TMPDIR."
            )
        try:
            result = sandbox.execute_job(job, self.plan)
        except BaseException:  # such as a plugin's timeout; the result would go to the next job
            self.close()
            raise
        if isinstance(result, SandboxExit):
            self.close()
        return result

    def _get_sandbox(self) -> Sandbox:
        self._sandbox = self._sandbox or Sandbox(self._root, self._hash_seed)
        return self._sandbox

    def interrupt(self) -> None:
        """End the running job, and start no other."""
        self._is_interrupted = True
        self.close()

    def close(self) -> None:
        """A later job gets a new sandbox."""
        if self._sandbox is not None:
            self._sandbox.close()
            self._sandbox = None
