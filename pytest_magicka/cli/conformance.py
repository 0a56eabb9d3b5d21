"""`magicka conformance`: check that a child process implements the protocol."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import click
import numpy as np

from magicka_runtime import Batch, ChildProcess, EngineError, Records, SetupError
from magicka_runtime.adapters.child_process.frames import MAX_RUNS
from magicka_runtime.arrays import Array, is_different
from magicka_runtime.names import escape_text
from magicka_runtime.trace.compare import describe_difference, find_unequal_runs
from magicka_runtime.trace.consistency import describe_inconsistent_log, find_inconsistent_logs
from magicka_runtime.trace.validity import find_defect
from magicka_runtime.world.schema import MALFORMED
from magicka_strategies.bulk import Generator
from pytest_magicka.cli._shared import open_project, universe_option
from pytest_magicka.project.loading import load_universe
from pytest_magicka.project.settings import Project

CASE_COUNT = 8
PIPE_BYTES = 1 << 16
INT32 = np.iinfo(np.int32)


@click.command()
@universe_option
@click.option(
    "--timeout",
    type=click.FloatRange(0, min_open=True),
    default=60.0,
    show_default=True,
    help="Seconds to wait for each frame.",
)
def command(universe: str | None, timeout: float) -> None:
    """Check that the universe's child processes implement the protocol.

    Exits with 1 if one does not. The gates, not this command, check its rules.
    """
    with open_project(universe) as project:
        sessions = _create_sessions(project, timeout)
    passed = [_run_checks(role, session) for role, session in sessions.items()]
    if not all(passed):
        raise SystemExit(1)


def _create_sessions(project: Project, timeout: float) -> dict[str, _EngineSession]:
    universe = load_universe(project.require_universe(), project.root)
    engines = {
        # The gates run an engine from the project's root, wherever pytest was started.
        role: replace(runtime, timeout=timeout, cwd=project.root / (runtime.cwd or "."))
        for role, runtime in universe.runtimes.items()
        if isinstance(runtime, ChildProcess)
    }
    if not engines:
        raise SetupError("The universe has no ChildProcess, so there is no protocol to check.")
    runs = Generator(universe).draw(("conformance",), np.arange(CASE_COUNT)).build_batch()
    return {role: _EngineSession(engine, runs) for role, engine in engines.items()}


def _run_checks(role: str, session: _EngineSession) -> bool:
    """Stop at the first failure, since each check depends on the previous ones."""
    click.echo(f"{role}: {' '.join(map(str, session.engine.command))}")
    for title, check in _CHECKS.items():
        try:
            check(session)
        except (_ProtocolError, EngineError, SetupError) as error:
            click.echo(f"  {click.style('FAIL', fg='red')}  {title}\n\n{escape_text(str(error))}")
            return False
        click.echo(f"  {click.style('ok', fg='green')}    {title}")
    return True


class _ProtocolError(Exception):
    """A well-formed frame has invalid content."""


@dataclass
class _EngineSession:
    engine: ChildProcess
    runs: Batch

    @cached_property
    def records(self) -> Records:
        return self.run(self.runs)

    def run(self, batch: Batch) -> Records:
        records = self.engine.run(batch)
        if defect := find_defect(batch, records):
            raise _ProtocolError(f"The engine {defect}.")
        return records

    def check_repeatable(self, runs: Array, advice: str) -> None:
        """Check that `runs`, each sent with its own program, reproduce their records."""
        batch = self.runs.take(runs)
        first = self.records.take(runs)
        repeated = self.run(batch)
        for run in np.flatnonzero(find_unequal_runs(batch.schema, first, repeated)).tolist():
            difference = describe_difference(batch, first, repeated, run, ("first", "again"))
            raise _ProtocolError(f"{difference}\n{advice}")


def _check_empty_programs(session: _EngineSession) -> None:
    batch = session.runs.clear_programs()
    returned = session.run(batch).after_cast
    for run, cell in np.argwhere(is_different(batch.worlds, returned)):
        sent = batch.schema.format_value(cell, batch.worlds[run, cell])
        received = batch.schema.format_value(cell, returned[run, cell])
        name = batch.schema.cell_names[cell]
        raise _ProtocolError(f"{name} was sent as {sent} and came back as {received}.")


def _check_logs(session: _EngineSession) -> None:
    for run in np.flatnonzero(find_inconsistent_logs(session.runs, session.records)).tolist():
        raise _ProtocolError(describe_inconsistent_log(session.runs, session.records, run))


def _check_order_independence(session: _EngineSession) -> None:
    advice = "Run r casts program r / lanes, and must keep nothing from the runs before it."
    session.check_repeatable(np.arange(len(session.runs))[::-1], advice)


def _check_zero_turns(session: _EngineSession) -> None:
    after_cast = session.run(replace(session.runs, future=0)).after_cast
    if is_different(after_cast, session.records.after_cast).any():
        raise _ProtocolError("The state after the cast changed when no turns were asked for.")


def _check_malformed_tokens(session: _EngineSession) -> None:
    schema = session.runs.schema
    tokens = [[rune] + [0] * (schema.token_width - 1) for rune in _list_invalid(len(schema.runes))]
    for rune_id, rune in enumerate(schema.runes):
        for operand_index, (_, size) in enumerate(rune.operands):
            padding = [0] * (schema.token_width - 2 - operand_index)
            prefix = [rune_id, *[0] * operand_index]
            tokens += [[*prefix, value, *padding] for value in _list_invalid(size)]
    batch = replace(
        session.runs.take([0] * len(tokens)),
        tokens=np.array(tokens, np.int32)[:, None],
        lengths=np.ones(len(tokens), np.int32),
    )
    records = session.engine.run(batch)
    changed = is_different(batch.worlds, records.after_cast).any(axis=1)
    for run in np.flatnonzero((records.faults[:, 0] != MALFORMED) | changed):
        raise _ProtocolError(
            f"The token {tokens[run]} must log fault {MALFORMED} and change nothing."
        )


def _list_invalid(size: int) -> list[int]:
    return [-1, size, INT32.min, INT32.max]


def _check_large_frame(session: _EngineSession) -> None:
    runs = min(MAX_RUNS, 2 + 2 * PIPE_BYTES // session.runs.worlds[0].nbytes)
    advice = "A frame may arrive in pieces. Read until all of it is there."
    session.check_repeatable(np.arange(runs) % len(session.runs), advice)


def _check_new_process(session: _EngineSession) -> None:
    advice = "Derive randomness only from the world's seed: not clocks, addresses or hash order."
    session.check_repeatable(np.arange(len(session.runs)), advice)
    session.engine.close()


_CHECKS: dict[str, Callable[[_EngineSession], object]] = {
    "its hello fits the schema": lambda session: session.engine.prepare(session.runs.schema),
    "an empty program leaves the world as it was": _check_empty_programs,
    "its logs explain its states": _check_logs,
    "a run is the same in any order and any batch": _check_order_independence,
    "it passes only the turns that are asked for": _check_zero_turns,
    "a malformed token is a fault": _check_malformed_tokens,
    "it takes a frame larger than a pipe": _check_large_frame,
    "it exits when stdin ends": lambda session: session.engine.close(),
    "a new process gives the same records": _check_new_process,
}
