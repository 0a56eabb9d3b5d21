"""Compile a set of rules, with the loop that drives them, into one native function."""

import re
import warnings
from collections.abc import Callable, Sequence
from contextlib import nullcontext, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from types import FunctionType
from typing import Any, NamedTuple

import numba
import numpy as np

from magicka_runtime.adapters.rules import native_world
from magicka_runtime.adapters.rules.checked_pipeline import CheckedCompiler, CheckedNumpyCompiler
from magicka_runtime.adapters.rules.comparison_trace import record_comparisons, trace_comparison
from magicka_runtime.adapters.rules.freezing import freeze_value
from magicka_runtime.adapters.rules.interpreted import MAX_LOG_ENTRIES, NO_EXECUTOR, Rule
from magicka_runtime.adapters.rules.native_world import close_step
from magicka_runtime.arrays import Array
from magicka_runtime.compiling import compile_function
from magicka_runtime.dependencies import collect_dependencies
from magicka_runtime.trace.comparisons import MARKER
from magicka_runtime.world.batch import Batch
from magicka_runtime.world.records import Log, Records, get_max_capacity
from magicka_runtime.world.schema import MALFORMED, Schema

# Source files that affect the compiled code but that it does not call.
_SOURCE_FILES = sorted(Path(__file__).parent.glob("*.py"))
_MIN_ENTRIES_PER_STEP = 8
_RUN, _LONGEST = range(2)  # the fields of `progress`

type _Fallback = Callable[[Batch, int], Records]  # from a batch of one run, and its index

# Bound in a copy of the globals of `_run_batch` for each set of rules.
cast_token: Callable[[Any, Array], None]
pass_turn: Rule
open_world: Callable[..., Any]


class NotCompilable(Exception):
    """numba cannot compile the rules. The message names the line."""


class StepResults(NamedTuple):
    records: Records
    has_raised: Array  # [run]; such a run changes nothing
    comparisons: Array  # in the format of trace/comparisons.py, with runs as positions


def _run_batch(inputs: tuple[Array, ...], log: Log, states: Array, progress: Array) -> None:
    """Execute the runs from `progress[_RUN]` on, and keep `progress` up to date.

    `progress[_LONGEST]` exceeds the capacity if a log was truncated. `CompiledRules.run_steps`
    describes `continues`, and a run without an executor.
    """
    worlds, executors, turns, seeds, tokens, lengths, well_formed, continues = inputs
    future = states.shape[1] - 1
    cells, values, ends, faults = log
    lanes, first_run = len(worlds) // max(len(tokens), 1), progress[_RUN]
    for program in range(first_run // max(lanes, 1), len(tokens)):
        for run in range(max(program * lanes, first_run), (program + 1) * lanes):
            progress[_RUN] = run
            trace_comparison(MARKER, run, 0)
            if run < len(continues) and continues[run]:
                _copy_cells(states[run - 1, future], worlds[run])
            state, run_cells, run_values = states[run, 0], cells[run], values[run]
            _copy_cells(worlds[run], state)
            context = executors[run], turns[run], seeds[run]
            world = open_world(state, run_cells, run_values, len(run_cells), *context)  # noqa: F821
            for step in range(tokens.shape[1]):
                is_cast = step < lengths[program]
                if is_cast and well_formed[program, step]:
                    cast_token(world, tokens[program, step])  # noqa: F821
                ends[run, step], fault = close_step(world)
                faults[run, step] = MALFORMED if is_cast > well_formed[program, step] else fault
            progress[_LONGEST] = max(progress[_LONGEST], close_step(world)[0])
            for turn in range(1 if executors[run] == NO_EXECUTOR else future):
                next_state = states[run, min(turn + 1, future)]
                _copy_cells(states[run, turn], next_state)
                context = np.int16(NO_EXECUTOR), turns[run] + turn, seeds[run]
                pass_turn(open_world(next_state, run_cells, run_values, 0, *context))  # noqa: F821


def _copy_cells(source: Array, target: Array) -> None:
    for cell in range(len(source)):
        target[cell] = source[cell]


def _skip_turn(world: object) -> None:
    pass


def _generate_dispatcher(schema: Schema, rules: Sequence[Rule]) -> Rule:
    """Generate an if chain that calls a token's rule, since numba has no fast function table."""
    lines = ["def cast_token(world, token):", "    rune = token[0]"]
    for index, rune in enumerate(schema.runes):
        operands = "".join(f", wide(token[{1 + n}])" for n in range(len(rune.operands)))
        lines.append(f"    {'elif' if index else 'if'} rune == {index}:")
        lines.append(f"        rule_{index}(world{operands})")
    names: dict[str, Any] = {f"rule_{index}": rule for index, rule in enumerate(rules)}
    names |= {"wide": np.int64, "__name__": __name__}
    exec("\n".join(lines), names)
    dispatch: Rule = names["cast_token"]
    return dispatch


class CompiledRules:
    """Runs compiled rules, and falls back to `interpret` for a run that raises or deoptimizes."""

    def __init__(
        self,
        schema: Schema,
        rules: Sequence[Rule],
        turn: Rule | None,
        interpret: Callable[[Batch], Records],
    ) -> None:
        self._interpret, self._entries_per_step = interpret, _MIN_ENTRIES_PER_STEP
        self.run_count = self.interpreted_count = 0
        *casts, pass_turn = freeze_value((*rules, turn or _skip_turn))
        names = globals() | {
            "cast_token": _generate_dispatcher(schema, casts),
            "pass_turn": pass_turn,
            "open_world": native_world.create_world_opener(schema),
        }
        driver = FunctionType(_run_batch.__code__, names)
        dependencies = collect_dependencies(casts, pass_turn)
        compiler = CheckedNumpyCompiler if dependencies.has_numpy_values else CheckedCompiler
        self._run_batch = compile_function(
            driver,
            schema.digest,
            _SOURCE_FILES,
            helper_options={"boundscheck": True, "pipeline_class": compiler},
            is_cacheable=dependencies.is_exact,
        )
        try:
            with warnings.catch_warnings(action="ignore"):
                self._run_batch.compile(_build_signature(schema))
        except Exception as error:  # numba's errors have no common base class
            raise NotCompilable(
                _describe_compile_error(error, [*rules, turn] if turn else rules)
            ) from None
        self._run_batch.disable_compile()

    def __call__(self, batch: Batch) -> Records:
        return self._execute(batch, np.empty(0, bool), lambda run, _: self._interpret(run), None)

    def run_steps(self, steps: Batch, continues: Array, *, is_traced: bool) -> StepResults:
        """Execute the steps of plays. Each run is one token, or a turn if it has NO_EXECUTOR.

        A run with `continues` starts from the result of the previous run, which is also written to
        its row of `steps.worlds`. `steps.future` must be 0.
        """
        has_raised, traces = np.zeros(len(steps), bool), list[Array]()
        interpret = partial(self._interpret_step, has_raised)
        records = self._execute(steps, continues, interpret, traces if is_traced else None)
        return StepResults(records, has_raised, traces[-1] if traces else np.empty((0, 3), "f4"))

    def _interpret_step(self, has_raised: Array, step: Batch, run: int) -> Records:
        try:
            if step.executors[0] != NO_EXECUTOR:
                return self._interpret(step)
            records = self._interpret(replace(step, future=1))
            return replace(records, states=records.states[:, 1:])
        except Exception, SystemExit:
            has_raised[run] = True
            return self._interpret(step.clear_programs())

    def _execute(
        self, batch: Batch, continues: Array, interpret: _Fallback, traces: list[Array] | None
    ) -> Records:
        arrays = batch.worlds, batch.executors, batch.turns, batch.seeds, batch.tokens
        masks = batch.schema.well_formed(batch.tokens), continues
        inputs = tuple(
            np.require(a, requirements=("C", "W")) for a in (*arrays, batch.lengths, *masks)
        )
        capacity = min(self._entries_per_step * batch.steps, MAX_LOG_ENTRIES)
        capacity = min(capacity, get_max_capacity(len(batch), batch.schema.dtype))
        while True:  # at most twice, unless the rules have their own state
            records = Records.empty(batch, capacity)
            with nullcontext() if traces is None else record_comparisons(traces):
                longest = self._fill_records(batch, inputs, records, interpret)
            if not capacity // 8 <= longest <= capacity:  # shrink again after a rare long log
                needed = longest * 9 // 8 // batch.steps + 1
                self._entries_per_step = max(needed, _MIN_ENTRIES_PER_STEP)
            if longest <= capacity:
                return records
            capacity = longest

    def _fill_records(
        self, batch: Batch, inputs: tuple[Array, ...], records: Records, interpret: _Fallback
    ) -> int:
        """Execute `batch` into `records`, and return the length of the longest log."""
        progress = np.zeros(2, np.int64)
        self.run_count += len(batch)
        while True:
            with suppress(Exception):
                self._run_batch(inputs, records.log, records.states, progress)
                return int(progress[_LONGEST])
            run = int(progress[_RUN])
            interpreted = interpret(batch.take([run]), run)
            self.interpreted_count += 1
            progress[:] = run + 1, max(progress[_LONGEST], interpreted.step_ends[0, -1])
            records.put(np.array([run]), interpreted)


def _build_signature(schema: Schema) -> tuple[Any, ...]:
    cell, i16, i32, i64 = numba.from_dtype(schema.dtype), numba.int16, numba.int32, numba.int64
    inputs = cell[:, ::1], i16[::1], i64[::1], i64[::1], i32[:, :, ::1], i32[::1]
    log = i16[:, ::1], cell[:, ::1], i32[:, ::1], i16[:, ::1]
    pack = numba.types.Tuple
    masks = numba.boolean[:, ::1], numba.boolean[::1]
    return pack([*inputs, *masks]), pack(log), cell[:, :, ::1], i64[::1]


def _describe_compile_error(error: Exception, rules: Sequence[Rule]) -> str:
    """Locate the line that caused `error`. numba lists the innermost location first."""
    text = re.sub(r"\x1b\[[0-9;]*m", "", str(error))
    locations = re.findall(r'File "([^"]+)", line (\d+)', text)
    locations[:0] = re.findall(r"Raised from (.+) \((\d+)\)", text)  # unsupported bytecode
    files = {source_file.resolve() for source_file in collect_dependencies(rules).files}
    for file, line in locations:
        if (path := Path(file).resolve()) in files:
            source = path.read_text(encoding="utf-8").splitlines()[int(line) - 1].strip()
            return f"numba cannot compile {path}:{line}: `{source}`. Rewrite that line"
    for file, line in locations:  # rules from a REPL or from exec have no source file
        if file in {rule.__code__.co_filename for rule in rules}:
            return f"numba cannot compile {file}:{line}. Rewrite that line"
    return "numba cannot compile them, and names no line. Use only plain functions and numbers"
