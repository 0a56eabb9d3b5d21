"""Measure the line and branch coverage of the Python reference on the stored cases."""

import glob
from collections.abc import Iterator, Sequence
from pathlib import Path
from types import FunctionType

import coverage

from magicka_runtime.dependencies import iterate_code_objects
from pytest_magicka.gates.coverage.source_coverage import FileCoverage
from pytest_magicka.mutation.pool import CasePool
from pytest_magicka.mutation.rules_source import RuleSource
from pytest_magicka.sampling.volumes import POOL_CASES


def measure_source_coverage(source: RuleSource, pool: CasePool) -> list[FileCoverage]:
    """Return each file's line and branch coverage. Stop early at full coverage."""
    bodies = _collect_body_lines(source.functions)
    meter = coverage.Coverage(data_file=None, config_file=False, branch=True)
    meter.set_option("run:include", [glob.escape(file) for file in bodies])
    meter.set_option("run:disable_warnings", ["no-data-collected", "already-imported"])
    meter.clear_exclude()  # a pragma must not exempt a line from the gate
    meter.clear_exclude("partial")
    files: list[FileCoverage] = []
    for batch, _ in pool.iterate_blocks(POOL_CASES, perturbed=False):
        with meter.collect():
            source.run(batch)
        files = list(_iterate_file_coverage(meter, bodies))
        if not any(file.missed for file in files):
            break
    return files


def _collect_body_lines(functions: Sequence[FunctionType]) -> dict[str, set[int]]:
    """Return line numbers by file, without `def` lines, which run at import."""
    bodies: dict[str, set[int]] = {}
    for function in functions:
        code = function.__code__
        lines = {
            line for part in iterate_code_objects(code) for *_, line in part.co_lines() if line
        }
        bodies.setdefault(code.co_filename, set()).update(lines - {code.co_firstlineno})
    return bodies


def _iterate_file_coverage(
    meter: coverage.Coverage, bodies: dict[str, set[int]]
) -> Iterator[FileCoverage]:
    for file, body in sorted(bodies.items()):
        _, statements, _, missing, _ = meter.analysis2(file)
        branches = {line: exits for line, exits in meter.branch_stats(file).items() if line in body}
        missed = [str(line) for line in missing if line in body]
        missed += [
            f"{line} (a branch)"
            for line, (exits, taken) in branches.items()
            for _ in range(exits - taken)
        ]
        total = len(body.intersection(statements)) + sum(exits for exits, _ in branches.values())
        if total:
            yield FileCoverage(Path(file).name, total, missed)
