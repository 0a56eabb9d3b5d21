import pytest

from magicka_runtime import BatchFunction, PythonRules, SetupError, Universe, WritesOnly
from magicka_runtime.trace.compare import find_unequal_runs
from magicka_runtime.trace.steps import decode_steps
from tests.engines.abacus import (
    FLOAT_SCHEMA,
    RULES,
    SCHEMA,
    create_child_process,
    create_single_run,
    generate_batch,
)


@pytest.mark.parametrize(("schema", "option"), [(SCHEMA, "--int16"), (FLOAT_SCHEMA, "--floats")])
def test_rules_equal_an_engine_that_keeps_no_log(schema, option):
    engine = create_child_process("--no-log", option)
    rules = WritesOnly(RULES)
    for batch in (generate_batch(20, schema), generate_batch(2, schema).clear_programs()):
        assert not find_unequal_runs(schema, rules.run(batch), engine.run(batch)).any()


def test_only_what_a_step_leaves_changed_is_kept_in_the_order_of_the_cells():
    def slide(world, rod):
        world.mark = 1
        world.beads[1] += 1
        world.beads[1] -= 1
        world.mark = 2
        world.beads[rod] = 9

    rules = WritesOnly(PythonRules(slide, stamp=lambda world: None, compiled=False))
    batch = create_single_run(("slide", 2), ("stamp",), ("slide", 2), ("slide", 0))
    assert [step.format(SCHEMA) for step in decode_steps(batch, rules.run(batch), 0)] == [
        "write beads[2]=9, write mark=2",
        "nothing",
        "nothing",
        "write beads[0]=9",
    ]


def test_an_invalid_result_is_returned_unchanged_for_validation():
    assert (
        WritesOnly(BatchFunction(lambda batch: "nonsense")).run(create_single_run()) == "nonsense"
    )


def test_runtimes_with_incomparable_logs_are_rejected_with_the_fix():
    with pytest.raises(SetupError, match=r"Write reference=WritesOnly\(\.\.\.\)"):
        Universe(SCHEMA, reference=RULES, under_test=create_child_process("--no-log"))
    with pytest.raises(SetupError, match=r"Write under_test=WritesOnly\(\.\.\.\)"):
        Universe(SCHEMA, reference=create_child_process("--no-log"), under_test=RULES)
