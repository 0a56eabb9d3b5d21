"""A universe whose runtimes run in a sandbox, which isolates crashes and hangs."""

from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import replace

from magicka_runtime import Batch, Records, Runtime, SetupError, Universe
from pytest_magicka.failures.model import ROLE_NAMES
from pytest_magicka.guards.active_call import BatchInputs
from pytest_magicka.guards.runtime import GuardedRuntime, RuntimeCrash
from pytest_magicka.jobs.diagnosis import CastJob
from pytest_magicka.jobs.model import RunPlan
from pytest_magicka.project.settings import Project
from pytest_magicka.sandbox.crash_isolation import format_exit_reason
from pytest_magicka.sandbox.process import SandboxExit
from pytest_magicka.sandbox.runner import Runner

_TIMEOUT_AFTER_HANG = 10  # seconds, for each of the short runs that then locate the step


@contextmanager
def run_in_sandbox(
    universe: Universe, project: Project, notify: Callable[[str], None]
) -> Iterator[Universe]:
    """Yield a universe whose runtimes raise `RuntimeCrash` for any failure.

    `notify` is called before a long wait.
    """
    with closing(Runner(project.root)) as runner:
        runner.plan = RunPlan(project.settings)
        runtimes = universe.runtimes.items()
        remote = {role: _RemoteRuntime(inner, role, runner, notify) for role, inner in runtimes}
        yield replace(universe, **remote)  # type: ignore[arg-type]


class _RemoteRuntime(GuardedRuntime):
    def __init__(
        self, inner: Runtime, role: str, runner: Runner, notify: Callable[[str], None]
    ) -> None:
        super().__init__(inner, role)
        self._runner, self._notify = runner, notify

    def run(self, batch: Batch) -> Records:
        result = self._runner.send_job(CastJob(self.role, BatchInputs.extract(batch), batch.future))
        if isinstance(result, SandboxExit):
            raise self._handle_exit(result, batch)
        if result.value is None:
            raise SetupError(result.setup_error or result.lost_reason)
        if isinstance(result.value, str):
            raise RuntimeCrash(self, batch, result.value)
        return result.value

    def _handle_exit(self, exit_: SandboxExit, batch: Batch) -> Exception:
        settings, call = self._runner.plan.settings, exit_.active_call.read_call(batch.schema)
        reason = format_exit_reason(exit_, settings.timeout)
        if call is None or call.batch is None:
            role_name = ROLE_NAMES[call.role] if call else "The sandbox"
            return SetupError(f"{role_name}, while starting, {reason}")
        if exit_.has_hung and settings.timeout > _TIMEOUT_AFTER_HANG:
            settings = settings.model_copy(update={"timeout": _TIMEOUT_AFTER_HANG})
            self._runner.plan = RunPlan(settings)
            self._notify(f"{ROLE_NAMES[self.role]} hangs. Looking for the step, in shorter tries.")
        return RuntimeCrash(self, batch, reason)
