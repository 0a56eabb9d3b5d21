from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from magicka_runtime import resolve, vm
from magicka_runtime.trace.compare import find_unequal_runs
from magicka_runtime.vm import loom
from magicka_strategies import cases, rune_programs, worlds
from magicka_strategies.bulk import Generator

pytestmark = pytest.mark.parametrize("universe", [loom.universe, vm.universe], ids=["Loom", "Ring"])


@settings(max_examples=50, deadline=None, derandomize=True)
@given(data=st.data())
def test_the_optimized_runtime_equals_the_reference_on_edge_cases(universe, data):
    program = rune_programs(universe, max_runes=40, malformed=True)
    case = data.draw(cases(universe, world=worlds(universe, at_limits=True), program=program))
    assert resolve(universe.under_test, case) == resolve(universe.reference, case)


@pytest.mark.parametrize("future", [0, 3])
@pytest.mark.parametrize("lanes", [1, 15, 16, 17, 63, 64, 65, 110])
def test_the_optimized_runtime_equals_the_reference_for_any_lane_count(universe, lanes, future):
    generated = Generator(universe).draw(("test",), np.arange(5)).build_batch()
    runs = generated.take(np.arange(2 * lanes))
    batch = replace(runs, tokens=generated.tokens[:2], lengths=generated.lengths[:2], future=future)
    records = universe.reference.run(batch), universe.under_test.run(batch)
    assert not find_unequal_runs(universe.schema, *records).any()
