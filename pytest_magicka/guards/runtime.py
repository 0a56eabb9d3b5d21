"""Wrap a runtime so that each call is recorded, timed and validated."""

import pickle
import re
import time
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from magicka_runtime import (
    Batch,
    GeneratedCase,
    Play,
    PythonRules,
    Records,
    Runtime,
    Schema,
    SetupError,
    Universe,
    WritesOnly,
)
from magicka_runtime.arrays import Array
from magicka_runtime.errors import describe_error, locate_error
from magicka_runtime.trace.validity import find_defect
from magicka_runtime.world.cases import CaseSeeds
from pytest_magicka.failures.model import ROLE_NAMES, Failure, Kind
from pytest_magicka.guards.active_call import ActiveCallRecord
from pytest_magicka.guards.budget import Budget

if TYPE_CHECKING:
    from magicka_runtime.adapters.rules.compiled import CompiledRules

STARTUP_TIMEOUT_FACTOR = 10  # times the timeout, for compiling
_DEFECT_DETAILS = re.compile(r"\[\d+\]| at \S+ after .*|\([\d, ]*\)")  # that vary with the case


class RuntimeCrash(Exception):
    """A runtime raised an exception or returned invalid records."""

    def __init__(
        self, runtime: GuardedRuntime, batch: Batch, description: str, location: str = ""
    ) -> None:
        super().__init__(f"{ROLE_NAMES[runtime.role]} {description}")
        self.runtime, self.batch, self.description = runtime, batch, description
        self.cause = f"{runtime.role} {location or _DEFECT_DETAILS.sub('', description)}"

    def create_failure(self, message: str, play: Play) -> Failure:
        return Failure.of("crash", message, play, cause=self.cause, runtime=self.runtime.role)

    def isolate(self) -> Failure:
        """Bisect the batch while one half still fails, down to a single run if possible."""
        crash = self
        while len(batch := crash.batch) > 1:
            if (count := len(batch.tokens)) == 1:
                batch, count = batch.take(range(len(batch))), len(batch)
            try:
                crash.runtime.run(batch.take_programs(0, count // 2))
                crash.runtime.run(batch.take_programs(count // 2, count))
            except RuntimeCrash as smaller:
                crash = smaller
            else:
                break
        failure = create_batch_failure(crash.batch, "crash", str(crash), crash.runtime.role)
        return failure.model_copy(update={"cause": crash.cause})


class PartialRecords(NamedTuple):
    runs: Array  # those that `records` has
    records: Records | None
    crashes: list[tuple[int, RuntimeCrash]]  # each with its run


def run_around_crashes(runtime: Runtime, batch: Batch, max_crashes: int = 16) -> PartialRecords:
    """Bisect `batch`, which has one lane, around the runs that crash.

    After `max_crashes`, a part that crashes is skipped whole.
    """
    runs, parts, crashes = list[Array](), list[Records](), list[tuple[int, RuntimeCrash]]()

    def run_range(start: int, stop: int) -> bool:
        try:
            parts.append(runtime.run(batch.take_programs(start, stop)))
        except RuntimeCrash as crash:
            if stop - start == 1:
                crashes.append((start, crash))
            elif len(crashes) < max_crashes:
                middle = (start + stop) // 2
                if run_range(start, middle) & run_range(middle, stop):
                    raise  # no single run causes it
            return False
        runs.append(np.arange(start, stop))
        return True

    if run_range(0, len(batch)):
        return PartialRecords(runs[0], parts[0], [])
    records = Records.concatenate(parts) if parts else None
    return PartialRecords(np.concatenate([np.empty(0, np.int64), *runs]), records, crashes)


def create_batch_failure(
    batch: Batch, kind: Kind, message: str, role: str | None = None
) -> Failure:
    """Return a failure for the first run of `batch`. `role` names the runtime that failed."""
    origins = batch.origins
    seeds = (
        CaseSeeds(*origins[0].tolist()) if origins is not None and origins[0, 1:].any() else None
    )
    if len(batch) == 1:
        message = f"Cast by {batch.get_executor(0)}: {message}"
    else:
        message = f"In a batch of {len(batch):,} runs, and in no part of it alone: {message}"
    case = GeneratedCase(batch.get_world(0), batch.program(0))
    return Failure.of(kind, message, case, seeds, runtime=role)


class GuardedRuntime:
    """Splits batches so that each call to a correct runtime takes far less than `timeout`."""

    def __init__(
        self,
        inner: Runtime,
        role: str,
        active_call: ActiveCallRecord | None = None,
        timeout: float = 60,
    ) -> None:
        self.inner, self.role, self._active_call, self._timeout = inner, role, active_call, timeout
        self.logs_reads, self.passes_turns = inner.logs_reads, inner.passes_turns
        self.seconds = 0.0  # of CPU in this process, inside the runtime
        self.budget: Budget | None = None
        self._steps_per_call = 1.0
        self._wall_seconds: float | None = None  # after the first call, which may compile

    @property
    def definition(self) -> object:
        return self.inner.definition

    def prepare(self, schema: Schema) -> Sequence[str]:
        if self._active_call:
            self._active_call.begin_call(self.role, None, self._timeout * STARTUP_TIMEOUT_FACTOR)
        try:
            return self.inner.prepare(schema)
        except SetupError:
            raise
        except Exception as error:
            message = f"{ROLE_NAMES[self.role]} could not start: {describe_error(error)}"
            raise SetupError(message) from None
        finally:
            if self._active_call:
                self._active_call.end_call()

    def run(self, batch: Batch) -> Records:
        parts, start, program_steps = [], 0, batch.lanes * (batch.steps + batch.future)
        while start < len(batch.tokens):
            size = max(int(self._steps_per_call / program_steps), 1)
            is_unsplit = size >= len(batch.tokens) and not start
            part = batch if is_unsplit else batch.take_programs(start, start + size)
            if self.budget:
                self.budget.check(self._wall_seconds or 0)
            started = time.perf_counter()
            parts.append(self.call(part))
            elapsed = time.perf_counter() - started
            self._wall_seconds = 0 if self._wall_seconds is None else self._wall_seconds + elapsed
            steps_per_second = len(part.tokens) * program_steps / elapsed
            max_steps = steps_per_second * min(self._timeout / 30, 1)
            self._steps_per_call = (
                max_steps if len(part.tokens) >= size else max(max_steps, size * program_steps)
            )
            start += size
        return parts[0] if len(parts) == 1 else Records.concatenate(parts)

    def call(self, batch: Batch) -> Records:
        active_call, description, location = self._active_call, None, ""
        if active_call:
            active_call.begin_call(self.role, batch, self._timeout)
        started = time.process_time()
        try:
            records = self.inner.run(batch)
        except (Exception, SystemExit) as error:
            description, location = f"raised {describe_error(error)}", locate_error(error)
        self.seconds += time.process_time() - started
        if active_call:
            active_call.end_call()
            if active_call.restore_inputs(batch) and not description:
                description = "altered its input. It must copy the batch's arrays first"
        if description := description or find_defect(batch, records):
            raise RuntimeCrash(self, batch, description, location)
        return records

    @contextmanager
    def record_call(self, inputs: object) -> Iterator[None]:
        """Guard a call that bypasses `run`. After a fatal fault, crash isolation gets `inputs`."""
        if self.budget:
            self.budget.check(self._wall_seconds or 0)
        if self._active_call:
            deadline = time.monotonic() + self._timeout
            self._active_call.begin_move(self.role, pickle.dumps(inputs), deadline)
        started = time.process_time()
        yield
        self.seconds += time.process_time() - started
        if self._active_call:
            self._active_call.end_call()


def record_native_call(runtime: Runtime, inputs: object) -> AbstractContextManager[None]:
    return runtime.record_call(inputs) if isinstance(runtime, GuardedRuntime) else nullcontext()


def find_compiled_rules(runtime: Runtime, schema: Schema) -> CompiledRules | None:
    if isinstance(runtime, GuardedRuntime | WritesOnly):
        inner = runtime.runtime if isinstance(runtime, WritesOnly) else runtime.inner
        return find_compiled_rules(inner, schema)
    return runtime.get_compiled(schema) if isinstance(runtime, PythonRules) else None


def guard_runtimes(
    universe: Universe, active_call: ActiveCallRecord | None = None, timeout: float = 60
) -> Universe:
    runtimes = {
        role: GuardedRuntime(r, role, active_call, timeout) for role, r in universe.runtimes.items()
    }
    return replace(universe, **runtimes)  # type: ignore[arg-type]
