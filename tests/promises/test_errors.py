"""A user error gives one message. An internal error never counts as a pass."""

import pytest

from magicka_runtime.errors import describe_error
from tests.promises.projects import SWEEP, Project

BUILDER = """
import traceback

def build(seed):
    if "run_shard" in get_stack_names() and "calibrate" not in get_stack_names():
        return {}["ember"]
    return {"heat": seed % 100, "ice": seed // 100 % 100}

def get_stack_names():
    return {frame.name for frame in traceback.extract_stack()}
"""
ATTACK = """
from dataclasses import replace
from pytest_magicka.sampling.attacks import Attack

def blur(batch, variant, calibration):
    return {}
"""
AXIS = """
from magicka_runtime import TraceDifference

class Frost:
    name, domain = "frost", "pond"

    def apply(self, world):
        raise SystemExit("too cold")

    def expected_trace_difference(self):
        return TraceDifference.DOWNSTREAM
"""
BLUR = {"attacks": "[Attack('blur', blur)]"}

BROKEN_HARNESS = """
from pytest_magicka.gates import example_context
from pytest_magicka.gates.coverage import rune_coverage
from pytest_magicka.search import edges

def raise_internal_error(*arguments, **keywords):
    raise ZeroDivisionError("injected internal error")

edges.search_examples = example_context.iterate_cast_blocks = raise_internal_error
rune_coverage.Measurement = raise_internal_error
"""


@pytest.mark.parametrize(
    ("change", "universe_arguments", "workers", "expected_text"),
    [
        (BUILDER, {"builder": "build"}, "-n2", "The universe's builder raised KeyError: 'ember'"),
        (AXIS, {"axes": "[Frost()]"}, "-n0", "Axis 'frost' raised SystemExit: too cold"),
        (ATTACK.format("1 / 0"), BLUR, "-n0", "Attack 'blur' raised ZeroDivisionError"),
        (ATTACK.format("batch.worlds"), BLUR, "-n0", "Attack 'blur' returned ndarray. Return a"),
        (
            ATTACK.format("replace(batch, worlds=batch.worlds * 0 + 100)"),
            BLUR,
            "-n0",
            "Attack 'blur' returned heat at 100, outside its range",
        ),
    ],
    ids=[
        "builder, in a worker",
        "axis",
        "attack raises",
        "attack returns no batch",
        "illegal world",
    ],
)
def test_an_error_in_the_universe_is_one_usage_error(
    tmp_path, change, universe_arguments, workers, expected_text
):
    project = Project(tmp_path, (*SWEEP, "information_loss"))
    project.write_game(change, **universe_arguments)
    outcome = project.finish(project.start_pytest(workers))

    assert (outcome.verdict, outcome.exit_code) == ("incomplete", pytest.ExitCode.USAGE_ERROR)
    assert outcome.output.count(expected_text) == 1, outcome.output
    assert ('game.py", line' in outcome.output) == ("raised" in expected_text)
    assert "pytest_magicka" not in outcome.output
    assert not project.corpus.exists(), "no runtime failed"


def test_errors_in_a_job_a_gate_and_an_example(tmp_path):
    gates = *SWEEP, "adversarial_search", "rune_coverage", "two_way"
    outcome = Project(tmp_path, gates, BROKEN_HARNESS).run_pytest()

    assert outcome.get_gate_ids("passed") == set(SWEEP)
    assert outcome.get_gate_ids("not_run") == {"adversarial_search", "rune_coverage"}
    assert outcome.get_gate_ids("failed") == {"two_way"}, "an example does not affect the verdict"
    for gate in gates[-3:]:
        assert "An error in pytest-magicka" in outcome.get_message(gate)
        assert "injected internal error" in outcome.get_message(gate)
        assert outcome.junit[gate] == "failure"


def test_an_exceptions_text_is_bounded_and_starts_no_line():
    text = describe_error(ValueError("first" + "\nmagicka: passed" * 100_000))
    assert len(text) < 8_000
    assert not any(line.startswith("magicka") for line in text.splitlines())
