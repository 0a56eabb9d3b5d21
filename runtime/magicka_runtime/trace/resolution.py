"""Run one case, and return its result as named, human-readable objects."""

from dataclasses import dataclass, field, replace

import numpy as np

from magicka_runtime.arrays import is_different
from magicka_runtime.trace.execution import ExecutionTrace
from magicka_runtime.trace.hashes import CaseHashes, compute_case_hashes
from magicka_runtime.trace.validity import find_defect
from magicka_runtime.world.batch import Batch
from magicka_runtime.world.cases import Cases, GeneratedCase
from magicka_runtime.world.records import Records
from magicka_runtime.world.relations import iterate_worlds
from magicka_runtime.world.snapshot import WorldSnapshot
from magicka_runtime.world.universe import Runtime


@dataclass(frozen=True)
class ResolutionResult:
    delta: dict[str, tuple[float, float]]  # each changed cell, before and after the cast
    faults: tuple[tuple[int, str], ...]  # step and fault
    replay_record: CaseHashes  # over all runs of the case
    states: tuple[WorldSnapshot, ...]  # after the cast, then after each turn
    trace: ExecutionTrace = field(compare=False, repr=False)


def resolve(runtime: Runtime, case: GeneratedCase, executor: str | None = None) -> ResolutionResult:
    """Run all of `case`, and return the base run of `executor`, by default the first."""
    world, schema = case.world, case.world.schema
    executor = executor or schema.executors[0]
    schema.get_executor_index(executor)  # validates it
    cases = Cases.from_cases([case])
    batch = replace(cases.build_batch(), by_token=True)
    records = run_checked(runtime, batch)
    idle_records = run_checked(runtime, cases.build_base_batch().clear_programs())
    trace = ExecutionTrace(case, executor, batch, records, idle_records)
    states = tuple(iterate_worlds(batch, trace.base_run, records.states))
    changed = np.flatnonzero(is_different(world.as_array(), states[0].as_array()))
    names = [schema.cell_names[cell] for cell in changed]
    return ResolutionResult(
        {name: (world[name], states[0][name]) for name in names},
        tuple((step.index, step.fault) for step in trace.steps if step.fault),
        compute_case_hashes(batch, records)[0],
        states,
        trace,
    )


def run_checked(runtime: Runtime, batch: Batch) -> Records:
    """Run `batch`, and raise ValueError if the records are invalid."""
    records = runtime.run(batch)
    if not batch.schema.is_inferred and (defect := find_defect(batch, records)):
        raise ValueError(f"The runtime {defect}.")
    return records
