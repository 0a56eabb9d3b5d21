"""User tests as gates: markers, fixtures, and the promotion of Hypothesis examples."""

from tests.plugin.host import HostProject

GATES = """
import pytest

@pytest.mark.anti_collapse
def test_sand_is_moved(magicka_figures):
    assert 0.5 < magicka_figures["domain_mutation"]["sand"] <= 1

@pytest.mark.anti_collapse
def test_misspelt(magicka_figures):
    magicka_figures["domain_mutaton"]

@pytest.mark.replay
def test_fixtures(magicka_universe, magicka_reference):
    assert magicka_reference is magicka_universe.reference

@pytest.mark.equivalence
def test_second_runtime(magicka_under_test):
    raise AssertionError("there is none")

def test_ordinary():
    pass
"""
PROPERTIES = """
import pytest
from hypothesis import given, settings, strategies as st
from game import universe
from magicka_strategies import worlds

@pytest.mark.metamorphic
@settings(deadline=None)
@given(world=worlds(universe))
def test_dunes(magicka_reference, world):
    assert world.sand[1] < 40

class TestPlain:
    @pytest.mark.replay
    @pytest.mark.parametrize("limit", [5, 10**9])
    @settings(deadline=None)
    @given(st.lists(st.integers(0, 100), min_size=1))
    def test_mutating(self, limit, numbers):
        assert numbers.pop() < limit

@pytest.mark.replay
@settings(deadline=None)
@given(st.builds(object))
def test_opaque(thing):
    assert thing is None

@settings(deadline=None)
@given(st.integers())
def test_unmarked(number):
    assert number < 3
"""
OTHER_SHAPES = """
import pytest, unittest
from hypothesis import given, settings, strategies as st

pytestmark = pytest.mark.replay

@settings(deadline=None)
@given(st.integers(0, 3))
def test_two_bugs(number):
    assert 1 / number > 0.5

class Case(unittest.TestCase):
    @settings(deadline=None)
    @given(st.text("0"))
    def test_short(self, text):
        self.assertLess(len(text), 2)

@pytest.mark.xfail
@given(st.booleans())
def test_known(flag):
    assert flag
"""
ONE_PROPERTY = """
import pytest
from hypothesis import Phase, given, settings, strategies as st

@pytest.mark.replay
@settings(deadline=None)
@given(st.integers(0, 100))
def test_small(number):
    assert number < 50
"""


def test_marked_tests_are_gates_in_their_reports_and_get_figures_when_selected_alone(tmp_path):
    host = HostProject.create_with_game(tmp_path)
    host.write("test_game.py", GATES)
    result = host.run_fast("-k", "test_game", "--magicka-only")
    assert host.get_gate_ids("passed") == {
        "test_game.py::test_sand_is_moved",
        "test_game.py::test_fixtures",
    }, result.stdout
    assert "Did you mean 'domain_mutation'?" in result.stdout
    assert (
        host.read_gate("compression_resistance_report", "test_game.py::test_misspelt")["measured"]
        == 1
    )
    skipped = host.read_gate("runtime_equivalence_report", "test_game.py::test_second_runtime")
    assert skipped["status"] == "not_run"


def test_without_a_flag_fixtures_work_and_figures_skip_with_a_reason(tmp_path):
    host = HostProject.create_with_game(tmp_path)
    host.write("test_game.py", GATES)
    result = host.run_pytest("-rs")
    assert "2 passed, 3 skipped" in result.stdout
    assert "Add --magicka-fast or --magicka-full" in result.stdout
    assert not (tmp_path / "magicka-reports").exists()


def test_final_examples_are_promoted_in_ci_under_xdist_and_outlive_their_strategies(tmp_path):
    host = HostProject.create_with_game(tmp_path)
    host.env["CI"] = "true"
    host.write("test_game.py", PROPERTIES)
    result = host.run_fast("-k", "test_game", "-n2")
    (_, numbers), (owner, world) = promoted = host.list_promoted_examples()
    assert numbers == {"numbers": [5]}
    assert owner == "test_game.py::test_dunes"
    cells = world["world"]["WorldSnapshot"]["cells"]
    assert cells["sand[1]"] >= 40
    assert "test_opaque: its failing example was not promoted" in result.stdout
    assert host.read_report("run")["promoted"]

    host.edit("test_game.py", "integers(0, 100)", "just(0)")
    host.edit(
        "test_game.py", "worlds(universe))", "worlds(universe).filter(lambda w: w.sand[1] < 40))"
    )
    rerun = host.run_pytest("-k", "dunes or mutating", "--tb=line")
    assert "2 failed, 1 passed" in rerun.stdout
    assert f"assert {cells['sand[1]']} < 40" in rerun.stdout
    assert host.list_promoted_examples() == promoted


def test_without_a_flag_an_example_is_promoted_and_is_never_silently_skipped(tmp_path):
    host = HostProject.create_with_game(tmp_path)
    host.write("tests/test_game.py", ONE_PROPERTY)
    assert "were promoted to" in host.run_pytest().stdout
    assert host.list_promoted_examples() == [("tests/test_game.py::test_small", {"number": 50})]

    host.edit("tests/test_game.py", "0, 100", "0, 9")
    host.edit("tests/test_game.py", "deadline=None", "phases=[Phase.generate], deadline=None")
    assert "Keep Phase.explicit" in HostProject(tmp_path / "tests").run_pytest().stdout

    host.edit("tests/test_game.py", "number", "amount")
    renamed = host.run_pytest()
    assert renamed.returncode == 1
    assert "can no longer be replayed: it was found with the arguments number" in renamed.stdout

    host.edit("tests/test_game.py", "phases=[Phase.generate], ", "")
    host.run_magicka("corpus", "migrate", "--rename=number=amount", "--reason=Renamed")
    assert "assert 50 <" in host.run_pytest().stdout


def test_each_of_several_bugs_is_promoted_also_from_unittest_but_no_expected_failure(tmp_path):
    host = HostProject.create_with_game(tmp_path)
    host.write("test_game.py", OTHER_SHAPES)
    result = host.run_pytest()
    assert host.list_promoted_examples() == [
        ("test_game.py::Case::test_short", {"text": "00"}),
        ("test_game.py::test_two_bugs", {"number": 0}),
        ("test_game.py::test_two_bugs", {"number": 2}),
    ]
    assert "pytest_magicka/" not in result.stdout
