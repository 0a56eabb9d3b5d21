"""The explanation of a case, with in-process runtimes. test_command.py uses sandboxes."""

from dataclasses import replace

import numpy as np
import pytest

from magicka_runtime import (
    BatchFunction,
    Domain,
    Float,
    RuneProgram,
    Schema,
    SetupError,
    Token,
    Universe,
    resolve,
    vm,
)
from magicka_strategies.bulk import Generator
from pytest_magicka.explain.analysis import CaseAnalysis
from pytest_magicka.explain.case_text import describe_case
from pytest_magicka.explain.cause_text import describe_causes
from pytest_magicka.explain.causes import find_causes
from pytest_magicka.explain.document import create_case_document
from pytest_magicka.explain.formatting import format_change
from pytest_magicka.explain.lookup import CaseTarget
from pytest_magicka.guards.runtime import guard_runtimes
from tests.explain import smithy
from tests.explain.smithy import CASE, create_rules, schema


def analyze_case(universe, case=CASE, *options, **target_fields):
    return CaseAnalysis(
        guard_runtimes(universe), CaseTarget("c0ffee", case, **target_fields), *options
    )


def explain_case(*arguments, **target_fields):
    return "\n".join(describe_case(analyze_case(*arguments, **target_fields)))


def explain_cell(universe, cell, *arguments):
    analysis = analyze_case(universe, *arguments)
    return "\n".join(
        describe_causes(analysis, find_causes(analysis.universe, analysis.reference_trace, cell))
    )


def test_a_cast_is_explained_with_the_declared_names():
    assert explain_case(smithy.healthy).splitlines() == [
        "Case c0ffee, from its seeds, cast by smith.",
        "The runtimes agree in its 6 runs.",
        "",
        "The cast has 4 runes.",
        "   0  forge(site=1)",
        "        read     heat[1]=5",
        "        fault    too_cold",
        "   1  stoke(site=0)",
        "        read     heat[0]=40, fuel=20",
        "        changed  heat[0] 40 -> 60 (+20)",
        "   2  sweep()",
        "        changed  soot 3 -> 0 (-3)",
        "   3  forge(site=0)",
        "        read     heat[0]=60",
        "        changed  blade raw -> keen",
        "",
        "In all, it changed 3 cells.",
        "        blade raw -> keen, heat[0] 40 -> 60 (+20), soot 3 -> 0 (-3)",
        "",
        "What followed, as (the world left alone) -> (the world after this cast):",
        "  turn 1: the cast shows in 3 cells.",
        "        blade raw -> keen, heat[0] 40 -> 60 (+20), soot 7 -> 6 (-1)",
        "  turn 2: the cast shows in 3 cells.",
        "        blade raw -> keen, heat[0] 40 -> 60 (+20), soot 11 -> 12 (+1)",
        "  turn 3: the cast shows in 3 cells.",
        "        blade raw -> keen, heat[0] 40 -> 60 (+20), soot 15 -> 18 (+3)",
    ]


def test_the_explained_run_is_the_one_in_which_the_runtimes_diverge():
    text = explain_case(smithy.diverging)
    assert "cast by apprentice, perturbation 2." in text
    assert "along shift fire:\n  fuel 20 -> 70 (+50)" in text
    assert "   1  stoke(site=0)  <-- the runtimes part here" in text
    assert "under test: read heat[0]=40, read fuel=70, write heat[0]=90" in text
    assert "They differ in 1 of the case's 6 runs." in text


def test_choosing_a_passing_run_does_not_hide_the_failing_one():
    text = explain_case(smithy.diverging, CASE, "smith")
    assert "cast by smith.\n" in text
    assert "in another run: cast by apprentice, perturbation 2." in text
    assert "<--" not in text


def test_runtimes_may_diverge_in_a_later_turn():
    def first_turn_only(world):
        if world.turn < 1:
            smithy.turn(world)

    text = explain_case(
        Universe(schema, reference=create_rules(), under_test=create_rules(turn=first_turn_only))
    )
    assert "The runtimes part in turn 2 after the cast." in text
    assert "soot after turn 2" in text


def test_a_reference_that_raises_is_explained_up_to_that_step():
    text = explain_case(smithy.raising)
    assert "changed  heat[0] 40 -> 99 (+59)" in text
    assert "   3  forge(site=0)  <-- the reference breaks here" in text
    assert "It raised ValueError: the blade shattered" in text
    assert "smithy.py" in text
    assert "What followed" not in text
    assert create_case_document(analyze_case(smithy.raising))["trace"] is None


def test_a_crash_that_requires_a_full_batch_is_not_attributed_to_a_step():
    def run_single_lane(batch):
        return create_rules().run(batch) if len(batch) == 1 else smithy.raise_value_error()

    text = explain_case(Universe(schema, reference=BatchFunction(run_single_lane)))
    assert "The reference breaks on the case's 6 runs together, and on none alone." in text
    assert "blade raw -> keen" in text


def test_the_error_of_a_reference_that_never_runs_is_reported():
    text = explain_case(Universe(schema, reference=BatchFunction(lambda batch: None)))
    assert "The reference breaks before the first rune.\n  It returned NoneType" in text


def test_an_unlogged_write_is_reported():
    def run_with_unlogged_write(batch):
        records = create_rules().run(batch)
        records.states[:, 0, schema.index["fuel"]] = 1
        return records

    assert "The cast left fuel at 1" in explain_case(
        Universe(schema, reference=BatchFunction(run_with_unlogged_write))
    )


def test_drift_names_the_hashes_that_changed():
    hashes = resolve(create_rules(), CASE).replay_record
    assert "corpus" not in explain_case(smithy.healthy, hashes=hashes)
    static = Universe(schema, reference=create_rules(turn=lambda world: None))
    assert "These hashes differ: future." in explain_case(static, hashes=hashes)


@pytest.mark.parametrize(
    ("tokens", "expected_text"),
    [
        ((), "The cast has 0 runes."),
        ((Token("quench"),), "(no such rune)\n        fault    malformed"),
        ((Token("stoke", (9,)),), "stoke(site=9)\n        fault    malformed"),
    ],
)
def test_empty_and_malformed_programs_are_explained(tokens, expected_text):
    case = replace(CASE, program=RuneProgram(tokens))
    assert expected_text in explain_case(smithy.healthy, case)
    assert "No rune wrote it." in explain_cell(smithy.healthy, "soot", case)


def test_why_follows_reads_backwards_and_omits_other_steps():
    assert explain_cell(smithy.healthy, "blade").splitlines()[3:] == [
        "blade is raw at first and keen after the cast, then keen, keen, keen in the turns that "
        "follow.",
        "",
        "The steps that lead to it, the latest first:",
        "   3  forge(site=0)",
        "        wrote    blade raw -> keen",
        "        from     heat[0]=60 (step 1)",
        "   1  stoke(site=0)",
        "        wrote    heat[0] 40 -> 60 (+20)",
        "        from     heat[0]=40, fuel=20",
        "",
        "They go back to 2 cells of the world as it began:",
        "  heat[0], fuel",
        "",
        "blade comes out otherwise if one step is left out:",
        "  step 1: raw, not keen, after the cast",
        "  step 3: raw, not keen, after the cast",
    ]


def test_why_finds_a_cause_that_acts_only_through_a_turn():
    assert "step 1: 4, not 6, after turn 1" in explain_cell(smithy.healthy, "soot")


def test_why_agrees_with_the_traces_information_flow():
    case = Generator(vm.universe).draw(("explain",), np.arange(1))[0]
    analysis = analyze_case(replace(vm.universe, under_test=None), case)
    flow = resolve(vm.universe.reference, case).trace.information_flow
    written = {cell for _, cell in flow.edges}
    assert len(written) > 10
    for cell in written:
        origins = find_causes(analysis.universe, analysis.reference_trace, cell).origins
        assert set(origins) == set(flow.predecessors(cell))


def test_a_black_box_is_explained_by_experiments_instead_of_reads():
    assert "This engine logs no reads." in explain_case(smithy.black_box)
    assert "this universe has no turn" in explain_case(smithy.black_box)
    assert explain_cell(smithy.black_box, "heat[0]").splitlines()[-3:] == [
        "heat[0] comes out otherwise if one cell starts at the far end of its range:",
        "  heat[0]: 99, not 60, after the cast",
        "  fuel: 99, not 60, after the cast",
    ]


def test_unequal_floats_are_never_formatted_as_equal():
    floats = Schema(domains=[Domain("air", Float("wind", 0, 1))], runes=schema.runes)
    assert format_change(floats, "wind", 1 / 3, 0.5) == "wind 0.333333 -> 0.5 (+0.166667)"
    assert format_change(floats, "wind", 0.5, 0.500000001) == "wind 0.5 -> 0.500000001 (+1e-09)"


def test_experiments_use_only_valid_worlds():
    constrained = replace(smithy.black_box, valid=lambda world: world.fuel < 90)
    assert "fuel:" not in explain_cell(constrained, "heat[0]")


@pytest.mark.parametrize(
    ("explain", "expected_text"),
    [
        (lambda: explain_case(smithy.healthy, CASE, "smit"), "Did you mean 'smith'"),
        (lambda: explain_case(smithy.healthy, CASE, None, 3), "Give a number up to 2"),
        (lambda: explain_cell(smithy.healthy, "sot"), "Did you mean 'soot'"),
        (lambda: explain_cell(smithy.healthy, "heat"), r"Name one, such as 'heat\[0\]'"),
    ],
)
def test_an_invalid_name_raises_an_error_with_the_fix(explain, expected_text):
    with pytest.raises(SetupError, match=expected_text):
        explain()
