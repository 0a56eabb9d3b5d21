"""The causal structure of a cast: its edges, its rank and the domains that it touches."""

from typing import NamedTuple

import numpy as np

from magicka_runtime.arrays import Array, is_different
from magicka_runtime.compiling import kernel
from magicka_runtime.world.batch import Batch
from magicka_runtime.world.records import Log, Records

_ONE = np.uint64(1)


class Causality(NamedTuple):
    edges: Array  # [run]: distinct pairs of different cells, one read and one changed by a step
    rank: Array  # [run]
    touched: Array  # [run, domain]: read or written


def compute_causality(batch: Batch, records: Records) -> Causality:
    """Compute the GF(2) rank of a matrix in which each changed cell marks its steps' reads.

    The result is the lower of the ranks with and without self-reads, so that independent counters
    have rank 0. The cost is quadratic in the number of changed cells.
    """
    schema, run_count = batch.schema, len(batch)
    max_rows = min(schema.cell_count, records.cells.shape[1])
    word_count = max_rows // 64 + 1
    touched = np.zeros((run_count, len(schema.domains) + 1), bool)  # last column: non-domain cells
    result = np.empty(run_count, np.int64), np.empty(run_count, np.int64)
    scratch = (
        np.empty((2, word_count, max_rows), np.uint64),
        np.empty(word_count, np.uint64),
        np.empty((3, schema.cell_count), np.int64),
    )
    _measure_runs(batch.worlds, records.log, schema.domain_of, batch.worlds[0].copy(), scratch,
             *result, touched)  # fmt: skip
    return Causality(*result, touched[:, :-1])


@kernel
def _measure_runs(
    worlds: Array,
    log: Log,
    domain_of: Array,
    state: Array,
    scratch: tuple[Array, Array, Array],
    edges: Array,
    rank: Array,
    touched: Array,
) -> None:
    cells, values, ends, _ = log
    matrices, step_reads, tables = scratch
    with_self, without_self = matrices[0], matrices[1]
    # Only the cells that a run uses get a column or a row, so large worlds cost little.
    column_of, row_of, cell_of_row = tables[0], tables[1], tables[2]
    for run in range(len(worlds)):
        for cell in range(len(state)):
            state[cell], column_of[cell], row_of[cell] = worlds[run, cell], -1, -1
        columns = rows = start = 0
        for end in ends[run]:
            for word in range(len(step_reads)):
                step_reads[word] = 0
            for entry in range(start, end):
                code = cells[run, entry]
                cell = code ^ (code >> 15)
                touched[run, domain_of[cell]] = True
                if code >= 0:
                    is_new = column_of[cell] < 0
                    column = column_of[cell] = columns if is_new else column_of[cell]
                    columns += is_new
                    step_reads[column >> 6] |= _ONE << np.uint64(column & 63)
            for entry in range(start, end):
                cell = ~cells[run, entry]
                if cell >= 0 and is_different(state[cell], values[run, entry]):
                    state[cell] = values[run, entry]
                    is_new = row_of[cell] < 0
                    row = row_of[cell] = rows if is_new else row_of[cell]
                    cell_of_row[row] = cell
                    rows += is_new
                    for word in range(len(step_reads)):
                        previous = np.uint64(0) if is_new else with_self[word, row]
                        with_self[word, row] = previous | step_reads[word]
            start = end
        words, edges[run] = (columns + 63) >> 6, 0
        for word in range(words):
            for row in range(rows):
                column = column_of[cell_of_row[row]]
                self_bit = _ONE << np.uint64(column & 63) if column >> 6 == word else np.uint64(0)
                without_self[word, row] = with_self[word, row] & ~self_bit
                edges[run] += _count_bits(without_self[word, row])
        rank_with_self = _compute_gf2_rank(with_self, words, rows, rows)
        rank[run] = _compute_gf2_rank(without_self, words, rows, rank_with_self)


def _count_bits(word: np.uint64) -> int:
    count = 0
    while word:  # LLVM makes this loop one instruction
        word &= word - _ONE
        count += 1
    return count


def _compute_gf2_rank(matrix: Array, words: int, rows: int, max_rank: int) -> int:
    """Return the rank, up to `max_rank`, of a [word, row] bit matrix by in-place elimination."""
    rank = 0
    for pivot in range(rows - 1, -1, -1):
        first = 0
        while first < words and matrix[first, pivot] == 0:
            first += 1
        if first == words:
            continue
        if rank == max_rank:
            break
        rank += 1
        leading = matrix[first]
        bit = leading[pivot] & (~leading[pivot] + _ONE)
        for word in range(first + 1, words):
            word_row, bits = matrix[word], matrix[word, pivot]
            for row in range(pivot):
                word_row[row] ^= bits if leading[row] & bit else np.uint64(0)
        bits = leading[pivot]
        for row in range(pivot):
            leading[row] ^= bits if leading[row] & bit else np.uint64(0)
    return rank
