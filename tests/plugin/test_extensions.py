"""User-defined relations, axes, attacks and mutators."""

import pytest

from tests.plugin.host import HostProject

METAMORPHIC = "metamorphic_response_report"
RELATIONS = """
def mirror_world(world):
    return {"sand": world.sand[::-1], "wind": world.wind[::-1]}

def mirror_token(token):
    return Token(token.rune, (1 - token.operands[0],))

sand = Conservation("sand", lambda world: sum(world.sand))
mirror = Symmetry("mirror", mirror_world, mirror_token)
"""
ADDITIONS = """
from dataclasses import replace
from pytest_magicka import Attack, Mutant, TraceDifference, altering

class Sandstorm:
    name, domain = "sandstorm", "sand"

    def apply(self, world):
        return world.updated({"sand": [99 - amount for amount in world.sand]})

    def expected_trace_difference(self):
        return TraceDifference.NONE

def run_as_giant(runtime, batch):
    return runtime.run(replace(batch, executors=batch.executors * 0 + 1))

harmless = Attack("harmless", lambda batch, variant, calibration: batch)
mutants = [
    Mutant("giants only", altering(run_as_giant), "replay_drift"),
    Mutant("no change", lambda runtime: runtime, "replay_drift"),
]
"""


def test_a_violated_relation_is_shrunk_promoted_and_replayed_first_until_it_is_fixed(tmp_path):
    host = HostProject.create_with_game(tmp_path, "relations=[sand, mirror]", RELATIONS)
    correct, leaky = "+= amount", "+= amount - (amount > 20 and site == 1)"
    host.edit("game.py", correct, leaky)
    result = host.run_fast("-k", "relation::")
    assert host.get_gate_ids("failed") == {"relation::sand", "relation::mirror"}
    assert "the quantity was 21, and is 20 after the cast" in result.stdout
    assert "and the symmetry needs" in result.stdout
    promoted = host.list_promoted_examples()
    case = dict(promoted)["relation::sand"]
    assert case["program"] == [["drift", [1]]]
    assert case["world"] == {"sand[0]": 0, "sand[1]": 21, "wind[0]": 0, "wind[1]": 42}

    host.run_fast("-k", "relation::", "--magicka-seed=9")
    assert host.read_gate(METAMORPHIC, "relation::sand")["n"] == 2  # one case, by both executors
    assert host.list_promoted_examples() == promoted

    host.edit("game.py", leaky, correct)
    assert host.run_fast("-k", "relation::").returncode == 0
    assert host.read_gate(METAMORPHIC, "relation::mirror")["n"] == 2 + 200


def test_an_invalid_relation_fails_with_one_message(tmp_path):
    relations = """relations=[
        Conservation("typo", lambda world: world.snad),
        Conservation("row", lambda world: world.sand),
        Conservation("wind", lambda world: sum(world.wind)),
        Symmetry("illegal", lambda world: {"sand": [0, 0]}),
    ], valid=lambda world: any(world.sand)"""
    host = HostProject.create_with_game(tmp_path, relations)
    result = host.run_fast("-k", "relation::")
    assert len(host.get_gate_ids("failed")) == 4
    assert "Relation 'typo' raised AttributeError" in result.stdout
    assert "Return one number" in result.stdout
    assert "after turn 1" in result.stdout
    assert "must turn legal worlds into legal worlds" in result.stdout
    assert "pytest_magicka/" not in result.stdout
    assert [owner for owner, _ in host.list_promoted_examples()] == ["relation::wind"]


@pytest.fixture(scope="module")
def extended(tmp_path_factory):
    arguments = "axes=[Sandstorm()], attacks=[harmless], mutators=mutants"
    host = HostProject.create_with_game(tmp_path_factory.mktemp("extended"), arguments, ADDITIONS)
    host.run_fast("-k", "unexplained_neutrality or information_loss or no_survivors")
    return host


def test_a_custom_axis_is_checked_against_its_expected_difference(extended):
    gate = extended.read_gate(METAMORPHIC, "unexplained_neutrality")
    assert gate["status"] == "failed"
    assert gate["details"]["by_axis"]["sandstorm"] > 0.9


def test_a_custom_attack_that_loses_no_information_fails_the_universe(extended):
    gate = extended.read_gate("compression_resistance_report", "information_loss")
    (check,) = (check for check in gate["checks"] if check["subject"] == "harmless")
    assert (check["measured"], check["passed"]) == (0, False)


def test_custom_mutants_are_tested(extended):
    mutants = extended.read_gate("mutation_survivor_report", "no_survivors")["details"]["mutants"]
    statuses = {mutant["id"]: mutant["status"] for mutant in mutants if mutant["family"] == "own"}
    assert statuses == {"giants only": "killed", "no change": "survived"}
