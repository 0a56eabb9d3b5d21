import importlib
import textwrap
from collections import Counter
from dataclasses import replace

import pytest

from magicka_runtime import PythonRules, SetupError
from magicka_runtime.vm import universe as ring
from magicka_strategies.bulk import Generator
from pytest_magicka.gates.coverage.source_coverage import CoverageEvidence
from pytest_magicka.gates.evaluation import evaluate_gate
from pytest_magicka.gates.in_process import create_sampling_context
from pytest_magicka.gates.model import GateContext
from pytest_magicka.gates.mutation.mutation_control import ControlEvidence
from pytest_magicka.gates.mutation.records import MutantEvidence, MutantRecord
from pytest_magicka.gates.registry import CUSTOM, GATES, SPECIFICATION
from pytest_magicka.mutation.model import Mutant, altering
from pytest_magicka.mutation.source_coverage import measure_source_coverage
from pytest_magicka.mutation.tester import MutationTester
from pytest_magicka.replay.workload import Workload, draw_baseline_seeds
from pytest_magicka.sampling.evidence import EvidenceSet
from pytest_magicka.sampling.volumes import FAST, FULL

TINY = """
    from magicka_runtime import *

    schema = Schema(domains=[Domain("d", Integer("x", 0, 99, count=2))], runes=[Rune("push", n=2)])

    {helpers}
    def push(world, site):
    {body}

    universe = Universe(schema, reference=PythonRules(push, compiled=False))
"""


def create_workload(universe, cases=64):
    return Workload(draw_baseline_seeds(Generator(universe), cases))


def create_tester(universe, profile=CUSTOM, **options):
    return MutationTester(
        create_sampling_context(universe, 0, FAST, profile),
        profile,
        create_workload(universe),
        **options,
    )


def evaluate_evidence(name, value, volumes=FAST):
    context = GateContext(ring, volumes, EvidenceSet())
    context.evidence.add(value)
    return evaluate_gate(GATES[name], context, SPECIFICATION)


@pytest.fixture
def write_universe(tmp_path, monkeypatch):
    def write(*lines, helpers=""):
        body = "\n".join(f"    {line}" for line in lines)
        (tmp_path / f"{tmp_path.name}.py").write_text(
            textwrap.dedent(TINY).format(body=body, helpers=helpers)
        )
        monkeypatch.syspath_prepend(tmp_path)
        return importlib.import_module(tmp_path.name).universe

    return write


def measure_coverage(universe):
    tester = create_tester(universe)
    return measure_source_coverage(tester.rule_source, tester.pool)


def run_source_mutants(universe):
    tester = create_tester(universe)
    return [
        tester.test_mutant(mutant)
        for mutant in tester.list_runtime_mutants()
        if mutant.family == "source"
    ]


def test_a_fast_run_takes_the_same_mutants_of_the_runtime_from_both_families():
    chosen = [create_tester(ring, is_exhaustive=False).list_runtime_mutants() for _ in range(2)]
    assert [mutant.name for mutant in chosen[0]] == [mutant.name for mutant in chosen[1]]
    assert Counter(mutant.family for mutant in chosen[0]) == {"behaviour": 25, "source": 25}


def test_an_equivalent_mutant_survives_and_is_shown_as_a_diff(write_universe):
    universe = write_universe(
        "value = world.x[site]", "if value > 50:", "    value = 50", "world.x[site] = value"
    )
    result = evaluate_evidence("no_survivors", MutantEvidence(run_source_mutants(universe)))
    assert result.status == "failed"
    assert "-    if value > 50:\n+    if value >= 50:" in result.message


def test_an_exclusion_needs_a_reason_and_is_listed(write_universe):
    universe = write_universe(
        "value = world.x[site]",
        "if value > 50:  # magicka: equivalent, 50 is 50 either way",
        "    value = 50  # magicka: equivalent,",
        "world.x[site] = value",
    )
    assert set(create_tester(universe).exclusions.values()) == {"50 is 50 either way"}
    assert {verdict.status for verdict in run_source_mutants(universe)} == {"killed"}


def test_a_nonterminating_mutant_is_stopped_by_its_step_budget(write_universe):
    universe = write_universe(
        "n = world.x[site]", "while n > 9:", "    n -= 10", "world.x[site] = n"
    )
    assert any("step budget" in verdict.note for verdict in run_source_mutants(universe))


def test_mutation_testing_restores_the_rules(write_universe):
    universe = write_universe("world.x[site] //= 2")
    code = universe.reference.runes["push"].__code__
    assert run_source_mutants(universe)
    assert universe.reference.runes["push"].__code__ is code


def test_an_error_in_the_harness_kills_nothing():
    broken = Mutant("broken", lambda runtime: 1 / 0, "runtime_equivalence")
    verdict = create_tester(ring).test_mutant(broken)
    assert verdict.status == "error"
    assert evaluate_evidence("no_survivors", MutantEvidence([verdict])).status == "failed"


def test_a_mutant_that_fails_another_gate_than_its_own_survives():
    crashing = Mutant("crashing", altering(lambda runtime, batch: None), "runtime_equivalence")
    assert create_tester(ring).test_mutant(crashing).status == "survived"


def test_a_custom_mutant_must_expect_an_existing_gate():
    universe = replace(ring, mutators=[Mutant("mine", lambda runtime: runtime, "two_ways")])
    with pytest.raises(SetupError, match="Did you mean 'two_way'"):
        create_tester(universe).list_runtime_mutants()


def test_mutant_count_counts_distinct_structural_mutants_alone():
    def evaluate_count(family, names):
        mutants = [MutantRecord("killed", "", "", name, family) for name in names]
        return evaluate_evidence("mutant_count", MutantEvidence(mutants), FULL).status

    assert evaluate_count("domain", range(500)) == "passed"
    assert evaluate_count("domain", [*range(499), 0]) == "failed"
    assert {evaluate_count(family, range(500)) for family in ("behaviour", "source", "own")} == {
        "failed"
    }


def test_a_universe_that_fails_unmutated_fails_mutation_control(write_universe):
    controls = list(create_tester(write_universe("world.x[site] //= 2")).test_universe_controls())
    result = evaluate_evidence("mutation_control", ControlEvidence(controls))
    assert result.status == "failed"
    assert "two_way" in result.message


def test_a_branch_that_no_case_takes_fails_source_coverage(write_universe):
    universe = write_universe(
        "if world.x[site] > 99:  # pragma: no cover", "    return", "world.x[site] //= 2"
    )
    result = evaluate_evidence("source_coverage", CoverageEvidence(measure_coverage(universe)))
    assert result.status == "failed"
    assert f"{universe.reference.runes['push'].__module__}.py:9" in result.message


DEAD_BRANCH = "17 if value > 300 else value // 2"
INDIRECT = {
    "lambda": f"first, curve = lambda value: 1, lambda value: {DEAD_BRANCH}",
    "njit": f"import numba\n@numba.njit\ndef curve(value): return {DEAD_BRANCH}",
    "memoized": f"import functools\n@functools.cache\ndef curve(value): return {DEAD_BRANCH}",
    "generic": f"import typing\ndef curve[T](value: T): return typing.cast(T, {DEAD_BRANCH})",
    "single dispatch": "import functools\n@functools.singledispatch\ndef curve(value): ...\n"
    f"@curve.register(int)\ndef _(value): return {DEAD_BRANCH}",
    "private method": f"class Curve:\n def __bend(self, value): return {DEAD_BRANCH}\n"
    " def __call__(self, value): return self.__bend(value)\ncurve = Curve()",
    "by name": f"def hidden(value): return {DEAD_BRANCH}\n"
    "def curve(value): return globals()['hid' 'den'](value)",
}


@pytest.mark.parametrize("form", INDIRECT)
def test_code_that_the_rules_reach_indirectly_is_mutated(form, write_universe):
    universe = write_universe("world.x[site] = curve(world.x[site])", helpers=INDIRECT[form])
    verdicts = run_source_mutants(universe)
    diffs = "".join(verdict.diff for verdict in verdicts)
    assert "18 if value > 300" in diffs
    assert "value // 3" not in diffs
    assert {verdict.status for verdict in verdicts} == {"killed", "survived"}


def test_a_function_that_cannot_be_mutated_is_listed(write_universe):
    helpers = (
        "import numba\n@numba.njit\ndef mix(value): return value * 2**62 % 7\n"
        "exec('def typed(value): return value')"
    )
    tester = create_tester(
        write_universe("world.x[site] = typed(mix(world.x[site]))", helpers=helpers)
    )
    assert [text.partition(".")[2] for text in tester.rule_source.skipped] == [
        "mix, which runs only as compiled code, or gives other results in Python",
        "typed, which has no source file",
    ]


def test_the_source_of_the_runtime_under_test_is_not_mutated(write_universe):
    def port(world, site):
        world.x[site] >>= 1

    universe = write_universe("world.x[site] //= 2")
    universe = replace(universe, under_test=PythonRules(push=port, compiled=False))
    assert create_tester(universe).rule_source.functions == [universe.reference.runes["push"]]


def test_a_registered_handler_that_is_never_called_fails_source_coverage(write_universe):
    helpers = (
        "import functools\n@functools.singledispatch\ndef curve(value):\n return value // 2\n"
        "@curve.register(str)\ndef _(value):\n return 0"
    )
    universe = write_universe("world.x[site] = curve(world.x[site])", helpers=helpers)
    assert (
        evaluate_evidence("source_coverage", CoverageEvidence(measure_coverage(universe))).status
        == "failed"
    )
