"""One seed gives one set of figures, and every report format agrees on them."""

import math
import re
from decimal import Decimal

import pytest

from pytest_magicka.gates.registry import GATES
from tests.promises.projects import Project

# One of each kind of threshold, whose figure has no interval.
THRESHOLD_KEYS = "distinct_runes.strength", "causal_edges", "rune_laws", "factor_models.one"
NO_OP_RULES = """
def burn(world, logs):
    world.heat = world.heat

def melt(world):
    world.ice = world.ice

rules = PythonRules(burn, melt, turn=cool, compiled=False)
"""


def test_any_number_of_workers_gives_the_same_figures(tmp_path):
    volumes = {"executions": 200, "worlds": 50, "mutants": 3, "mutant_executions": 40}
    project = Project(tmp_path)
    project.configure(GATES, volumes, {"generated_cases.rank": 0, "generated_cases.entropy": 0})
    serial, parallel, without_xdist = (
        project.run_pytest(option) for option in ("-n0", "-n2", "-pno:xdist")
    )

    assert len(serial.get_gate_ids("passed")) > 10
    assert len(serial.get_gate_ids("failed")) > 10, (
        "so that messages and witnesses are compared too"
    )
    assert "2 workers" in parallel.output
    assert parallel.figures == serial.figures
    assert without_xdist.figures == serial.figures


def parse_number(shown):
    return Decimal(re.sub(r"[^\d.-]", "", shown))


def test_just_under_at_and_just_over_each_kind_of_threshold(tmp_path):
    gates = [key.partition(".")[0] for key in THRESHOLD_KEYS]
    project = Project(tmp_path, gates)
    others = {
        GATES[gate].get_threshold_key(name): -9.0 if limit.comparison == "at least" else 9.0
        for gate in gates
        for name, limit in GATES[gate].limits.items()
    }
    first = project.run_pytest().gates
    checks = {
        key: next(
            c for c in first[gate]["checks"] if GATES[gate].get_threshold_key(c["name"]) == key
        )
        for key, gate in zip(THRESHOLD_KEYS, gates, strict=True)
    }
    assert {(check["comparison"], check["unit"]) for check in checks.values()} == {
        ("at least", "share"), ("at least", "count"), ("at most", "share"), ("under", "share"),
    }  # fmt: skip

    def get_failed_gates(inclusive, strict):
        """Move each threshold one ulp from its figure and run: 1 relaxes, -1 tightens."""
        thresholds = {}
        for key, check in checks.items():
            relaxation = strict if check["comparison"] == "under" else inclusive
            direction = -relaxation if check["comparison"] == "at least" else relaxation
            thresholds[key] = math.nextafter(check["measured"], check["measured"] + direction)
        project.configure(gates, thresholds=others | thresholds)
        outcome = project.run_pytest()
        for gate in gates:
            tightest = outcome.gates[gate]["checks"][0]
            shown = parse_number(tightest["shown_measured"]) - parse_number(
                tightest["shown_threshold"]
            )
            exact = tightest["measured"] - tightest["threshold"]
            assert (shown < 0, shown > 0) == (exact < 0, exact > 0), tightest
        assert not outcome.get_gate_ids("not_run")
        return outcome.get_gate_ids("failed")

    assert get_failed_gates(inclusive=0, strict=1) == set()
    assert get_failed_gates(inclusive=1, strict=0) == {"factor_models"}
    assert get_failed_gates(inclusive=-1, strict=-1) == set(gates)


def test_a_nan_figure_fails_the_most_lenient_threshold(tmp_path):
    project = Project(tmp_path, change=NO_OP_RULES)
    project.configure(["two_way"], thresholds={"two_way": -1e9})
    outcome = project.run_pytest()

    assert outcome.get_gate_ids("failed") == {"two_way"}
    assert outcome.gates["two_way"]["measured"] is None
    assert re.search(r"^two_way +failed +no figure", outcome.output, re.MULTILINE)


def test_a_nan_threshold_is_rejected(tmp_path):
    project = Project(tmp_path, thresholds={"two_way": math.nan})
    outcome = project.finish(project.start_pytest())

    assert outcome.exit_code == pytest.ExitCode.USAGE_ERROR
    assert "thresholds.two_way = nan" in outcome.output
