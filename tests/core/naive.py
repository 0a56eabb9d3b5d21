"""Naive implementations of the trace measures, used as oracles for the kernels."""

from itertools import combinations

import numpy as np


def list_steps(records, run):
    """Return (accesses, fault) for each step. An access is (is_write, cell, value)."""
    entries = [
        (code < 0, max(code, ~code), value)
        for code, value in zip(
            records.cells[run].tolist(), records.values[run].tolist(), strict=True
        )
    ]
    ends = [0, *records.step_ends[run].tolist()]
    return [(entries[ends[s] : ends[s + 1]], fault) for s, fault in enumerate(records.faults[run])]


def list_reads(accesses):
    return [(cell, value) for is_write, cell, value in accesses if not is_write]


def list_writes(accesses):
    return [(cell, value) for is_write, cell, value in accesses if is_write]


def compute_causes(batch, records, run):
    """Map each changed cell to the cells read by the steps that changed it."""
    state, causes = batch.worlds[run].tolist(), {}
    for accesses, _ in list_steps(records, run):
        for cell, value in list_writes(accesses):
            if state[cell] != value:
                causes.setdefault(cell, set()).update(cell for cell, _ in list_reads(accesses))
            state[cell] = value
    return causes


def compute_gf2_rank(rows):
    basis = []
    for row in rows:
        bits = sum(1 << column for column in row)
        for basis_vector in basis:
            bits = min(bits, bits ^ basis_vector)
        basis += [bits] if bits else []
    return len(basis)


def compute_causal_rank(causes):
    return min(
        compute_gf2_rank(causes.values()),
        compute_gf2_rank(row - {cell} for cell, row in causes.items()),
    )


def find_touched_domains(schema, records, run):
    cells = {cell for accesses, _ in list_steps(records, run) for _, cell, _ in accesses}
    return {int(schema.domain_of[cell]) for cell in cells} - {-1}


def find_material_differences(schema, first, second):
    return np.abs(first.astype(float) - second) >= schema.grain


def compute_delta(schema, before, after):
    """Return each cell's difference, or its new value if the cell is unordered."""
    return [
        new - old if ordered else None if new == old else new
        for old, new, ordered in zip(before.tolist(), after.tolist(), schema.ordered, strict=True)
    ]


def compute_response(batch, records, base, run):
    schema, unperturbed = batch.schema, batch.worlds[base] == batch.worlds[run]
    pairs = list(zip(list_steps(records, base), list_steps(records, run), strict=True))
    same_reads = [list_reads(a) == list_reads(b) for (a, _), (b, _) in pairs]
    hidden = [
        same and (list_writes(a), fault) != (list_writes(b), other)
        for same, ((a, fault), (b, other)) in zip(same_reads, pairs, strict=True)
    ]
    base_states, run_states = records.states[base], records.states[run]
    differs = find_material_differences(schema, base_states, run_states) & unperturbed
    return {
        "alters_trace": any(
            [e[:2] for e in a] != [e[:2] for e in b] or list_writes(a) != list_writes(b)
            for (a, _), (b, _) in pairs
        ),
        "hidden_read": any(hidden),
        "before_any_read": any(hidden[: [*same_reads, False].index(False)]),
        "alters_reads": not all(same_reads),
        "alters_delta": compute_delta(schema, batch.worlds[base], base_states[0])
        != compute_delta(schema, batch.worlds[run], run_states[0]),
        "alters_future": ((base_states != run_states) & unperturbed)[1:].any(),
        "moves_last_turn": differs[-1].any(),
        "moved_domains": [
            differs[[0, -1]][:, schema.domain_of == domain].any()
            for domain in range(len(schema.domains))
        ],
    }


def compute_divergence(schema, world, final_states):
    """Return the divergence of each pair of executors."""
    shares, in_domain = [], schema.domain_of >= 0
    for first, second in combinations(final_states, 2):
        either = (
            find_material_differences(schema, world, first)
            | find_material_differences(schema, world, second)
        ) & in_domain
        shares.append(
            (find_material_differences(schema, first, second) & either).sum() / max(either.sum(), 1)
        )
    return shares


def compute_changes(schema, before, after):
    """Return each domain cell's change as one column, or one-hot columns if it is unordered."""
    blocks = []
    for cell in range(schema.domain_cell_count):
        old = before[:, [cell]].astype(float)
        new = after[:, [cell]].astype(float)
        values = np.arange(schema.span[cell] + 1)
        blocks.append(
            new - old if schema.ordered[cell] else (new == values) * 1.0 - (old == values)
        )
    return blocks


def compute_best_direction_share(vectors):
    nonzero = vectors[np.abs(vectors).sum(axis=1) > 0]
    units = nonzero / np.linalg.norm(nonzero, axis=1, keepdims=True)
    if not len(units):
        return 1.0
    # Two orthogonal groups of equal size give exactly 1/2, which LAPACK misses by an ulp.
    return round(np.linalg.svd(units, compute_uv=False)[0] ** 2 / len(units), 12)
