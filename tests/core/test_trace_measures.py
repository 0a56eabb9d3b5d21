"""Each measure of a trace, against its definition."""

from dataclasses import replace

import numpy as np
import pytest

from magicka_runtime import Records
from magicka_runtime.trace import changes, effects
from magicka_runtime.trace.causal import compute_causality
from magicka_runtime.trace.consistency import describe_inconsistent_log, find_inconsistent_logs
from magicka_runtime.trace.responses import compute_responses
from tests.core import naive
from tests.core.universes import POND, UNIVERSES, generate_corpus

each_universe = pytest.mark.parametrize("name", UNIVERSES)


@each_universe
def test_causal_edges_rank_and_touched_domains(name):
    _, batch, records = generate_corpus(name)
    actual = compute_causality(batch, records)
    for run in range(len(batch)):
        causes = naive.compute_causes(batch, records, run)
        assert actual.edges[run] == sum(len(row - {cell}) for cell, row in causes.items())
        assert actual.rank[run] == naive.compute_causal_rank(causes)
        assert set(np.flatnonzero(actual.touched[run])) == naive.find_touched_domains(
            batch.schema, records, run
        )


def test_the_corpora_hold_wide_matrices_and_uneven_logs():
    assert compute_causality(*generate_corpus("loom")[1:]).rank.max() > 64
    assert len(set(generate_corpus("pond")[2].step_ends[:11, -1])) > 1


def check_responses(batch, records):
    actual = compute_responses(batch, records, 11)
    for execution, slot in np.ndindex(actual.alters_trace.shape):
        expected = naive.compute_response(batch, records, 11 * execution, 11 * execution + 1 + slot)
        assert {k: v[execution, slot].tolist() for k, v in actual._asdict().items()} == expected
    return actual


@each_universe
def test_responses(name):
    actual = check_responses(*generate_corpus(name)[1:])
    assert actual.alters_trace.any()
    assert not actual.hidden_read.any()


def test_responses_when_the_log_hides_the_reads_of_a_field():
    _, batch, original = generate_corpus("pond")
    records = original.take(slice(None))
    records.values[np.isin(records.cells, POND.cells(["wind"]))] = 0
    actual = check_responses(batch, records)
    assert 0 < actual.before_any_read.sum() < actual.hidden_read.sum()


@pytest.mark.parametrize("hidden_from", [0, 31, 32, 70])
def test_responses_when_only_late_steps_hide_their_reads(hidden_from):
    _, batch, original = generate_corpus("loom")
    records = original.take(slice(None))
    records.values[(records.cells >= 0) & (changes.compute_entry_steps(records) >= hidden_from)] = 0
    assert check_responses(batch, records).hidden_read.any()


def test_a_cell_that_starts_as_nan_in_both_runs_was_not_perturbed():
    _, batch, records = generate_corpus("pond")
    batch = batch.take([0, 0])
    records = records.take(np.array([0, 0]))
    mist = POND.index["mist"]
    batch.worlds[:, mist], records.states[1, :, mist] = np.nan, np.nan
    actual = compute_responses(batch, records, 2)
    assert actual.moves_last_turn.tolist() == [[True]]
    assert actual.moved_domains.tolist() == [[[False, False, True]]]


@each_universe
def test_the_consistency_check_finds_exactly_the_modified_runs(name):
    _, batch, original = generate_corpus(name)
    assert not find_inconsistent_logs(batch, original).any()
    records = original.take(slice(None))
    records.states[3, 0, 1] += 1
    records.values[7, 0] += 1
    assert np.flatnonzero(find_inconsistent_logs(batch, records)).tolist() == [3, 7]
    assert f"The cast left {batch.schema.cell_names[1]}" in describe_inconsistent_log(
        batch, records, 3
    )
    assert describe_inconsistent_log(batch, records, 7).startswith("Step 0, ")


@each_universe
def test_directions(name):
    _, batch, records = generate_corpus(name)
    schema, before, after = batch.schema, batch.worlds, records.after_cast
    signs = np.where(schema.ordered, np.sign(after.astype(float) - before), 1)
    expected = (signs * naive.find_material_differences(schema, before, after))[
        :, : schema.domain_cell_count
    ]
    assert np.array_equal(effects.compute_directions(schema, before, after), expected)


def test_distances_do_not_overflow_int16_and_nan_differs_only_from_numbers():
    ends = np.array([[-32767], [32767]], np.int16)
    assert effects.find_material_differences(UNIVERSES["ring"].schema, ends, ends[::-1]).all()
    first, second = np.array([[np.nan, np.nan, np.inf], [np.nan, 0, np.inf]])
    assert effects.find_material_differences(POND, first, second).tolist() == [False, True, False]


@pytest.mark.parametrize("name", ["pond", "ring"])
def test_divergence(name):
    cases, batch, records = generate_corpus(name)
    schema, shape = batch.schema, (len(cases), len(batch.schema.executors), -1)
    after = records.after_cast[::11]
    changed = effects.compute_directions(schema, batch.worlds[::11], after).reshape(shape) != 0
    actual = effects.compute_divergence(schema, changed, after.reshape(shape))
    for case, final_states in enumerate(after.reshape(shape)):
        assert actual[case].tolist() == naive.compute_divergence(
            schema, cases.worlds[case, 0], final_states
        )
    assert actual.any()


@pytest.mark.parametrize("name", ["pond", "ring"])
def test_the_first_turn_in_which_a_cell_differs(name):
    _, batch, records = generate_corpus(name)
    idle_states = UNIVERSES[name].reference.run(batch.clear_programs()).states
    differs = naive.find_material_differences(batch.schema, records.states, idle_states)
    first = np.where(differs.any(axis=1), differs.argmax(axis=1), -1)
    assert np.array_equal(
        effects.find_first_differing_turns(batch.schema, records.states, idle_states), first
    )
    assert {-1, 0, 1} <= set(first.flat)


def test_row_hashes_distinguish_the_same_rows_as_unique():
    rows = np.random.default_rng(0).integers(-1, 2, (20_000, 9)).astype(np.int8)
    assert len(set(effects.hash_rows(rows))) == len(np.unique(rows, axis=0)) < len(rows)


def test_the_log_entry_by_entry():
    _, batch, records = generate_corpus("pond")
    cells = changes.get_entry_cells(records)
    steps = changes.compute_entry_steps(records)
    sizes = changes.compute_entry_changes(batch, records)
    for run in range(0, len(batch), 7):
        state, expected = batch.worlds[run].tolist(), []
        for step, (accesses, _) in enumerate(naive.list_steps(records, run)):
            for _, cell, value in accesses:
                size = value - state[cell] if POND.ordered[cell] else value != state[cell]
                state[cell] = value
                expected.append((cell, step, size))
        actual = list(zip(cells[run], steps[run], sizes[run], strict=True))
        assert actual[: len(expected)] == expected
        assert not sizes[run, len(expected) :].any()


def test_select_first_values_truncates_and_pads():
    chosen = np.array([[0, 1, 1, 1], [1, 0, 0, 0]], bool)
    values = np.arange(8).reshape(2, 4)
    assert changes.select_first_values(chosen, values, 2, -1).tolist() == [[1, 2], [4, -1]]


def test_records_of_unequal_capacity_concatenate():
    _, _, records = generate_corpus("pond")
    capacity = records.step_ends[0, -1]
    first = records.take(slice(1))
    trimmed = replace(first, cells=first.cells[:, :capacity], values=first.values[:, :capacity])
    joined = Records.concatenate([trimmed, records.take(slice(1, 3))])
    assert [naive.list_steps(joined, n) for n in range(3)] == [
        naive.list_steps(records, n) for n in range(3)
    ]
