"""Find the run or the play that made a sandbox exit or hang."""

import signal
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from magicka_runtime import Schema
from magicka_runtime.games.playthrough import parse_journal
from pytest_magicka.failures.model import ROLE_NAMES, Failure, Kind
from pytest_magicka.guards.active_call import ActiveCall, BatchInputs
from pytest_magicka.guards.runtime import create_batch_failure
from pytest_magicka.jobs.diagnosis import RerunBatchJob, RerunPlayJob, RerunSegmentsJob
from pytest_magicka.jobs.model import Job, JobResult
from pytest_magicka.sampling.evidence import EvidenceSet
from pytest_magicka.sandbox.process import SandboxExit

# Lines with these come from faulthandler or from our own frames.
_IGNORED_OUTPUT = (
    "pytest_magicka", "magicka_runtime/adapters", "magicka_runtime/games", "<frozen",
    '"<string>", line 1 in <module>', "Extension modules", "hread 0x",
)  # fmt: skip
_MAX_OUTPUT_LINES, _MAX_LINE_LENGTH = 12, 200

type _FatalCall = tuple[SandboxExit, ActiveCall]


@dataclass(frozen=True)
class CrashIsolator:
    schema: Schema
    is_game: bool
    timeout: float
    send_job: Callable[[Job[None]], JobResult[None] | SandboxExit]  # to a new sandbox

    def isolate_crash(self, exit_: SandboxExit) -> JobResult[Any]:
        call = exit_.active_call.read_call(self.schema)
        if call and call.journal and not self.is_game:  # of many plays, in one call of native code
            job = RerunSegmentsJob(call.role, call.journal)
            exit_, call = self._send_rerun(job) or (exit_, None)
        if call is None or not call.has_case:
            return JobResult(lost_reason=self.describe_exit(exit_), is_fatal=True)
        evidence, reason = EvidenceSet(), f"A runtime {'hung' if exit_.has_hung else 'crashed'}."
        if call.batch is not None and len(call.batch) > 1:
            exit_, call = self._rerun_call(call) or (exit_, call)
        evidence.failures.append(self._create_failure(exit_, call))
        is_single = call.batch is None or len(call.batch) == 1
        if is_single and (smaller := self._rerun_call(call)):
            failure = self._create_failure(*smaller)
            evidence.failures.append(failure.model_copy(update={"shrunk": True, "count": 0}))
        return JobResult(evidence=evidence, lost_reason=reason, is_fatal=True)

    def describe_exit(self, exit_: SandboxExit) -> str:
        """Describe an exit that no case is known to have caused."""
        call, context = exit_.active_call.read_call(self.schema), ""
        if call and not call.has_case:
            is_starting = call.journal is None
            unreached = " in a perturbed or mutated state that no play reaches"
            context = " while starting" if is_starting else unreached
        subject = ROLE_NAMES[call.role] if call else "The sandbox"
        action = "hung" if exit_.has_hung else _describe_status(exit_.status)
        return f"{subject} {action}{context}.{_format_output(exit_.output)}"

    def _rerun_call(self, call: ActiveCall) -> _FatalCall | None:
        job: Job[None]
        if (batch := call.batch) is None:
            job = RerunPlayJob(call.role, parse_journal(call.journal or b""))
        else:
            job = RerunBatchJob(call.role, BatchInputs.extract(batch), batch.future, batch.origins)
        return self._send_rerun(job)

    def _send_rerun(self, job: Job[None]) -> _FatalCall | None:
        if isinstance(exit_ := self.send_job(job), SandboxExit):
            smaller = exit_.active_call.read_call(self.schema)
            return (exit_, smaller) if smaller and smaller.has_case else None
        return None

    def _create_failure(self, exit_: SandboxExit, call: ActiveCall) -> Failure:
        role, batch, journal = call
        kind: Kind = "hang" if exit_.has_hung else "crash"
        message = f"{ROLE_NAMES[role]} {format_exit_reason(exit_, self.timeout)}"
        details: dict[str, Any] = {"cause": f"{role} ended its process", "fatal": True}
        if batch is None:
            return Failure.of(kind, message, parse_journal(journal or b""), runtime=role, **details)
        return create_batch_failure(batch, kind, message, role).model_copy(update=details)


def format_exit_reason(exit_: SandboxExit, timeout: float) -> str:
    """Return the predicate of a sentence whose subject is the runtime."""
    timed_out = f"did not return within the timeout of {timeout:g} s"
    reason = timed_out if exit_.has_hung else _describe_status(exit_.status)
    return f"{reason}.{_format_output(exit_.output)}"


def _describe_status(status: int) -> str:
    if -status in list(signal.Signals):
        return f"was killed by {signal.Signals(-status).name}"
    return f"ended its process with status {status}"


def _format_output(output: str) -> str:
    lines = [
        "  " + "".join(c if c.isprintable() else "?" for c in line[:_MAX_LINE_LENGTH])
        for line in output.splitlines()
        if line.strip() and not any(text in line for text in _IGNORED_OUTPUT)
    ]
    return "\n".join(["\nIts last output:", *lines[-_MAX_OUTPUT_LINES:]]) if lines else ""
