"""The results of `resolve`, checked against networkx and the naive implementations."""

import json
from itertools import combinations

import networkx as nx
import numpy as np
import pytest

from magicka_runtime import GeneratedCase, RuneProgram, SetupError, Token, WorldSnapshot, resolve
from magicka_runtime.trace.causal import compute_causality
from magicka_runtime.world.cases import Cases
from tests.core import naive
from tests.core.universes import POND, UNIVERSES, generate_corpus, pond


def compute_flow_by_reachability(steps, names):
    """Return the flow edges. Each write is a node, linked to the earlier reads of its step."""
    graph, latest = nx.DiGraph(), {}
    for step, (accesses, _) in enumerate(steps):
        sources = []
        for index, (is_write, cell, _) in enumerate(accesses):
            if is_write:
                latest[cell] = step, index
                graph.add_node(latest[cell])
                graph.add_edges_from((source, latest[cell]) for source in sources)
            else:
                sources.append(latest.get(cell, names[cell]))
    return {
        (source, names[cell])
        for cell, write in latest.items()
        for source in nx.ancestors(graph, write)
        if isinstance(source, str)
    }


@pytest.mark.parametrize(("name", "index"), [("ring", 1), *(("pond", n) for n in range(8))])
def test_the_eight_views(name, index):
    cases, batch, records = generate_corpus(name)
    schema, runtime, names = batch.schema, UNIVERSES[name].reference, batch.schema.cell_names
    first, run = index * batch.lanes, index * batch.lanes + 11
    trace = resolve(runtime, cases[index], schema.executors[1]).trace
    steps = naive.list_steps(records, run)
    causes = naive.compute_causes(batch, records, run)
    accesses = [(s, w, names[cell]) for s, (step, _) in enumerate(steps) for w, cell, _ in step]
    assert set(trace.read_graph.edges) == {(cell, s) for s, w, cell in accesses if not w}
    assert set(trace.write_graph.edges) == {(s, cell) for s, w, cell in accesses if w}
    edges = {(names[read], names[cell]) for cell, row in causes.items() for read in row - {cell}}
    assert set(trace.causal_graph.edges) == edges
    assert len(edges) == compute_causality(batch, records).edges[run]
    assert trace.causal_rank == naive.compute_causal_rank(causes)
    assert set(trace.information_flow.edges) == compute_flow_by_reachability(steps, names)

    idle_states = runtime.run(batch.take([run]).clear_programs()).states[0]
    differences = np.argwhere(records.states[run] != idle_states)
    assert set(trace.temporal_graph.edges) == {(f"turn {t}", names[c]) for t, c in differences if t}

    world, final_states = batch.worlds[run], records.after_cast[first : first + batch.lanes : 11]
    pairs = combinations(schema.executors, 2)
    shares = naive.compute_divergence(schema, world, final_states)
    assert trace.executor_divergence == dict(zip(pairs, shares, strict=True))

    for slot, actual in enumerate(trace.perturbation_response):
        expected = naive.compute_response(batch, records, run, run + 1 + slot)
        moved = [
            schema.domain_names[domain] for domain in np.flatnonzero(expected["moved_domains"])
        ]
        flags = {key: expected[key] for key in ("alters_trace", "alters_delta", "alters_future")}
        axis = cases.axis_names[cases.axes[index, slot]]
        assert actual == {"axis": axis, "moved_domains": moved, **flags}
    assert slot == 9

    marks = np.where(schema.ordered & (final_states[1] < world), "-", "+")
    marks[~naive.find_material_differences(schema, world, final_states[1])] = "."
    assert trace.behaviour_fingerprint == "".join(marks[: schema.domain_cell_count])
    assert json.loads(json.dumps(trace.as_json()))["causal_rank"] == trace.causal_rank


def test_a_result_uses_the_declared_names():
    world = WorldSnapshot.of(POND, {"heat": [40, 0, 0], "wind": [80, 0]}, turn=7)
    program = RuneProgram((Token("boil", (0,)), Token("boil", (3,)), Token("boil", (0,))))
    result = resolve(pond.reference, GeneratedCase(world, program))
    assert result.delta == {"lit": (False, True), "phase": (0, 2)}
    assert result.faults == ((0, "dark"), (1, "malformed"))
    assert [state.turn for state in result.states] == [7, 8, 9, 10]
    assert [state.wind[1] for state in result.states] == [0, 40, 60, 70]
    assert result.trace.steps[2].format(POND).endswith("read heat[0]=40, write phase=steam")
    assert result.trace.perturbation_response == []


def test_an_empty_program_resolves_to_nothing():
    result = resolve(pond.reference, GeneratedCase(WorldSnapshot.of(POND, {}), RuneProgram(())))
    assert (result.delta, result.faults, result.trace.causal_rank) == ({}, (), 0)


def test_an_unknown_executor_is_rejected_with_a_suggestion():
    with pytest.raises(SetupError, match="Did you mean 'adept'"):
        resolve(pond.reference, generate_corpus("pond")[0][0], "adapt")


@pytest.mark.parametrize("name", UNIVERSES)
def test_cases_round_trip_between_objects_and_arrays(name):
    cases = generate_corpus(name)[0]
    objects = [cases[index] for index in range(len(cases))]
    restored = Cases.from_cases(objects)
    assert np.array_equal(restored.worlds, cases.worlds)
    assert [restored[index] for index in range(len(cases))] == objects
