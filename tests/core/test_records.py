"""Comparison, validation and hashing of records."""

import hashlib
import struct
from dataclasses import replace

import numpy as np
import pytest

from magicka_runtime import Batch, BatchFunction, RuneProgram, Token, WorldSnapshot
from magicka_runtime.trace.compare import describe_difference, find_unequal_runs
from magicka_runtime.trace.hashes import compute_case_hashes
from magicka_runtime.trace.resolution import run_checked
from magicka_runtime.trace.validity import find_defect
from tests.core import naive
from tests.core.universes import POND, generate_corpus, pond

DEPTH, MIST = POND.index["depth[0]"], POND.index["mist"]


def create_single_run():
    """Return a run that reads three cells, writes depth[0], and ends on a malformed token."""
    world = WorldSnapshot.of(POND, {"phase": "water", "depth": [1, 4]})
    batch = Batch.of(world, RuneProgram((Token("flood"), Token("?"))), "adept")
    return batch, pond.reference.run(batch)


@pytest.mark.parametrize(
    ("array", "index", "change", "expected_text"),
    [
        ("values", 3, 0.005, None),
        ("values", 3, 0.02, "step 0, flood()"),
        ("values", 3, np.nan, "write depth[0]=nan"),
        ("values", 2, 1, "read wind[0]=1"),
        ("cells", 2, 1, "read wind[1]=0"),
        ("faults", 0, 2, "fault dry"),
        ("step_ends", 0, -1, "step 0"),
        ("states", (2, DEPTH), 0.005, None),
        ("states", (2, DEPTH), 0.02, "depth[0] after turn 2"),
        ("states", (0, MIST), 1e-12, "mist after the cast"),
    ],
)
def test_records_differ_only_beyond_a_cells_tolerance(array, index, change, expected_text):
    batch, records = create_single_run()
    other = records.take(slice(None))
    getattr(other, array)[0][index] += change
    assert find_unequal_runs(POND, records, other).tolist() == [expected_text is not None]
    assert (expected_text or "are equal") in describe_difference(batch, records, other, 0)


@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_nan_and_infinity_equal_themselves(value):
    batch, records = create_single_run()
    records.values[0, 3] = records.states[0, 1, MIST] = value
    assert not find_unequal_runs(POND, records, records.take(slice(None))).any()
    assert "are equal" in describe_difference(batch, records, records, 0)


@pytest.mark.parametrize("name", ["pond", "ring"])
def test_entries_past_the_log_are_neither_compared_nor_hashed(name):
    _, batch, records = generate_corpus(name)
    other = records.take(slice(None))
    other.cells[~other.used], other.values[~other.used] = 77, 77
    assert not find_unequal_runs(batch.schema, records, other).any()
    assert compute_case_hashes(batch, records) == compute_case_hashes(batch, other)
    other.values[5, 0] += 1
    assert np.flatnonzero(find_unequal_runs(batch.schema, records, other)).tolist() == [5]


@pytest.mark.parametrize(
    ("array", "index", "value", "expected_text"),
    [
        ("step_ends", 0, -1, "step_ends that fall"),
        ("step_ends", 1, 2, "step_ends that fall"),
        ("step_ends", 1, 10_000, "overrun the log"),
        ("cells", 0, POND.cell_count, "cell number"),
        ("cells", 0, ~POND.cell_count, "cell number"),
        ("faults", 0, 3, "fault code"),
        ("faults", 0, -3, "fault code"),
        ("faults", 1, 0, "logged no fault"),
        ("states", (0, 0), 101, "heat[0] at 101 after the cast; it holds integers in -100..100"),
        ("states", (3, 0), 0.5, "heat[0] at 0.5 after turn 3"),
        ("states", (1, 0), np.nan, "heat[0] at nan after turn 1"),
    ],
)
def test_each_defect_of_a_record_is_named(array, index, value, expected_text):
    batch, records = create_single_run()
    assert find_defect(batch, records) is None
    getattr(records, array)[0][index] = value
    assert expected_text in find_defect(batch, records)


def test_a_batch_function_with_the_wrong_layout_is_rejected():
    batch, records = create_single_run()
    assert run_checked(BatchFunction(lambda _: records), batch) is records
    for returned, expected_text in [
        (None, "returned NoneType"),
        (replace(records, faults=[[0, 0]]), "faults as list"),
        (replace(records, cells=records.cells.astype(int)), "cells as int64"),
        (replace(records, states=records.states[:, :1]), "states as float64"),
    ]:
        with pytest.raises(ValueError, match=expected_text):
            run_checked(BatchFunction(lambda _, returned=returned: returned), batch)


@pytest.mark.parametrize(("name", "code"), [("pond", "d"), ("ring", "h")])
def test_hashes_cover_little_endian_bytes_of_one_case(name, code):
    _, batch, records = generate_corpus(name)
    runs, length = range(batch.lanes, 2 * batch.lanes), batch.lengths[1]
    entries = [
        e for run in runs for accesses, _ in naive.list_steps(records, run) for e in accesses
    ]

    def compute_digest(*parts):
        packed = (struct.pack(f"<{np.size(a)}{kind}", *np.ravel(a).tolist()) for kind, a in parts)
        return hashlib.sha256(b"".join(packed)).hexdigest()[:16]

    assert compute_case_hashes(batch, records)[1] == (
        compute_digest(
            ("i", records.step_ends[runs, :length]),
            ("h", records.faults[runs, :length]),
            ("h", [~cell if is_write else cell for is_write, cell, _ in entries]),
            (code, [value + 0 for _, _, value in entries]),
        ),
        compute_digest((code, records.after_cast[runs] - batch.worlds[runs] + 0)),
        compute_digest((code, records.states[runs, 1:] + 0)),
    )


def test_all_nans_hash_equally_and_so_do_both_zeros():
    batch, records = create_single_run()
    other = records.take(slice(None))
    records.states[0, 1, :2], other.states[0, 1, :2] = (np.nan, 0.0), (-np.nan, -0.0)
    assert compute_case_hashes(batch, records) == compute_case_hashes(batch, other)
