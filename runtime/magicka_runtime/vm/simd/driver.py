"""Transpose runs into lanes, execute them, and transpose the results into records."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from magicka_runtime import Batch, Records
from magicka_runtime.arrays import Array
from magicka_runtime.compiling import compile_function
from magicka_runtime.vm.simd import lanes
from magicka_runtime.vm.simd.lanes import BLOCK, WIDTH, Lanes, load, store, transpose_block
from magicka_runtime.vm.simd.log import Buffers

type StepFunction = Callable[[Buffers, int, Lanes, Array], tuple[int, Lanes]]


def create_batch_function(
    cast_step: StepFunction, pass_turn: Callable[[Array], None], step_entries: Array
) -> Callable[[Batch], Records]:
    """`step_entries` has the most log entries that a step of each rune makes."""
    run_programs = _compile_loop(cast_step, pass_turn)

    def run_batch(batch: Batch) -> Records:
        entries = step_entries.take(batch.tokens[..., 0], mode="clip") * batch.within_programs
        capacity, cells = int(entries.sum(axis=1).max(initial=1)), batch.schema.cell_count
        records = Records.empty(batch, capacity)
        sizes = (1 + batch.future) * cells, capacity, capacity, batch.steps, 1
        scratch = tuple(np.zeros((size, WIDTH), np.int16) for size in sizes)
        inputs = batch.worlds, batch.executors, batch.tokens, batch.lengths
        states = records.states.reshape(len(batch), sizes[0])
        run_programs(*map(np.ascontiguousarray, inputs), records.log, states, scratch)
        return records

    return run_batch


def _compile_loop(cast_step: StepFunction, pass_turn: Callable[[Array], None]) -> Any:
    def run_programs(
        worlds: Array,
        executors: Array,
        tokens: Array,
        lengths: Array,
        log: tuple[Array, ...],
        states: Array,
        scratch: tuple[Array, ...],
    ) -> None:
        lane_states, cells, values, faults, casters = scratch
        width, lane_count = worlds.shape[1], len(worlds) // max(len(tokens), 1)
        for program in range(len(tokens)):
            count = min(WIDTH, lane_count)
            for offset in range(0, lane_count, WIDTH):
                # The last group overlaps the one before, since only whole blocks transpose fast.
                first = program * lane_count + min(offset, lane_count - count)
                entry, ends = 0, log[2][first]
                _transpose(worlds[first:], lane_states, count, width)
                for lane in range(count):
                    casters[0, lane] = executors[first + lane]
                for step in range(tokens.shape[1]):
                    store(faults, step, 0)
                    if step < lengths[program]:
                        buffers, token = (lane_states, cells, values), tokens[program, step]
                        entry, fault = cast_step(buffers, entry, load(casters, 0), token)
                        store(faults, step, fault)
                    ends[step] = entry
                for start in range(width, len(lane_states), width):
                    for cell in range(start, start + width):
                        store(lane_states, cell, load(lane_states, cell - width))
                    pass_turn(lane_states[start:])
                _transpose(cells, log[0][first:], entry, count)
                _transpose(values, log[1][first:], entry, count)
                _transpose(faults, log[3][first:], len(faults), count)
                _transpose(lane_states, states[first:], len(lane_states), count)
                for run in range(first + 1, first + count):
                    for step in range(len(ends)):
                        log[2][run, step] = ends[step]

    return compile_function(run_programs, Path(lanes.__file__), _nrt=False, error_model="numpy")


def _transpose(source: Array, target: Array, rows: int, columns: int) -> None:
    """Transpose the first `rows` and `columns`. The last block on each axis may overlap."""
    if rows < BLOCK or columns < BLOCK:
        for column in range(columns):
            for row in range(rows):
                target[column, row] = source[row, column]
        return
    source_stride, target_stride = source.shape[1], target.shape[1]
    for left in range(0, columns, BLOCK):
        for top in range(0, rows, BLOCK):
            row, column = min(top, rows - BLOCK), min(left, columns - BLOCK)
            transpose_block(
                source,
                row * source_stride + column,
                source_stride,
                target,
                column * target_stride + row,
                target_stride,
            )
