"""The reported properties of loops, and the `accept`, `allow` and `max_probability` rules."""

from math import inf

import pytest

from pytest_magicka.layers import explain
from tests.loadouts.helpers import build_item, build_modifier, build_skill, load_case, verify_skills


def build_accept_rules(*names):
    return {"accept": [{"skills": list(names), "reason": "the win condition"}]}


@pytest.mark.parametrize(
    ("skills", "expected"),
    [
        ({"a": build_skill("cast hit", hit=2)}, ("growing", "instant", inf, "hit")),
        (
            {"a": build_skill("cast hit", hit=1, cooldown=4)},
            ("break_even", "cooldown_limited", 0.25, None),
        ),
        (
            {"a": build_skill("cast hit", hit=1, cost=5)},
            ("break_even", "charge_limited", 0.2, None),
        ),
        (
            {
                "a": build_skill("cast hit", hit=2, cooldown=2, cost=1),
                "unrelated": build_skill("hit", cost=9),
            },
            ("growing", "cooldown_limited", 0.5, "hit"),
        ),
        (
            {"a": build_skill("cast hit", hit=1, cost=2), "refund": build_skill("hit", cost=-2)},
            ("break_even", "instant", inf, None),
        ),
        (
            {
                "free": build_skill("cast hit", hit=1, crit=1),
                "slow": build_skill("crit", hit=1, cooldown=9),
            },
            ("growing", "instant", inf, "hit"),
        ),
        (
            {
                "fast": build_skill("cast hit", crit=3),
                "slow": build_skill("crit", hit=1, cooldown=2),
            },
            ("growing", "cooldown_limited", 1, "crit"),
        ),
    ],
)
def test_a_loop_reports_its_kind_pace_rate_and_accumulating_token(skills, expected):
    [loop] = verify_skills(skills).loops
    assert (loop.kind, loop.pace, loop.executions_per_tick, loop.piles_up) == expected


def test_an_upstream_loop_does_not_change_the_pace():
    skills = {
        "source": build_skill("cast gold", gold=2, hit=1),
        "a": build_skill("hit", crit=1),
        "b": build_skill("crit", hit=1, cooldown=2),
    }
    assert [loop.pace for loop in verify_skills(skills).loops] == ["instant", "cooldown_limited"]


def test_an_unrelated_charge_cost_lowers_eta_but_the_loadout_fails():
    report = verify_skills(
        {"a": build_skill("cast hit", hit=1), "unrelated": build_skill("cast", cost=4)}
    )
    assert (report.eta, report.outlier_candidate, report.passed) == (0.25, False, False)
    assert "limited by charge" in explain(report)


def test_two_lossy_skills_are_supercritical_only_without_a_pool():
    skills = {
        "a": build_skill("cast mana", need=3, mana=2),
        "b": build_skill("mana", need=4, mana=3),
    }
    assert verify_skills(skills).verdict == "can_go_infinite"
    pooled = verify_skills(skills, pools=["mana"])
    assert (pooled.verdict, pooled.worst_case_margin) == ("safe", -0.25)


def test_a_pool_is_routed_to_the_worst_case_listener_of_each_roll():
    report = verify_skills(
        {"a": build_skill("cast mana", mana=0.5), "b": build_skill("mana", mana=0.5)},
        pools=["mana"],
        modifiers={"x": build_modifier("emit.mana@a"), "y": build_modifier("emit.mana@b")},
        items={"ring": build_item("x", 0, 2), "charm": build_item("y", 0, 1.25)},
    )
    assert [dict(loop.pool_listeners) for loop in report.loops] == [
        {"mana": "skill_0"},
        {"mana": "skill_1"},
    ]
    assert [estimate.probability for estimate in report.loop_estimates] == pytest.approx(
        [0.5, 0.2], rel=0.1
    )
    assert report.probability == pytest.approx(1 - 0.5 * 0.8, rel=0.05)


def test_a_loop_that_breaks_even_can_still_fill_a_pool():
    skills = {"a": build_skill("cast hit", hit=1, mana=1)}
    assert verify_skills(skills, pools=["mana"]).loops[0].piles_up == "mana"


PAIR = {"a": build_skill("cast crit", hit=1), "b": build_skill("hit", crit=1)}


def test_an_accepted_loop_passes_and_is_still_reported():
    report = verify_skills(PAIR, main=build_accept_rules("b", "a"))
    assert (report.passed, report.verdict, report.probability) == (True, "can_go_infinite", 1)
    assert "the win condition" in explain(report)


@pytest.mark.parametrize(
    ("skills", "rules", "expected_text"),
    [
        (
            PAIR | {"c": build_skill("hit", crit=0.1)},
            build_accept_rules("a", "b"),
            "No loop has just",
        ),
        (
            PAIR | {"c": build_skill("cast gold", gold=1)},
            build_accept_rules("a", "b"),
            "Without the accepted loops",
        ),
        ({"a": build_skill("cast")}, build_accept_rules("a"), "No loop has just"),
        (
            PAIR,
            build_accept_rules("a", "b", "b") | {"skills": ["a", "b", "b", "b"]},
            "No loop has just",
        ),
    ],
    ids=["larger", "another", "none", "more copies"],
)
def test_accepting_one_loop_accepts_nothing_else(skills, rules, expected_text):
    report = verify_skills(skills, main=rules)
    assert not report.passed
    assert expected_text in explain(report)


@pytest.mark.parametrize(("returned", "passed"), [(1, False), (0.9, True)])
def test_an_accepted_loop_does_not_hide_a_weaker_one_on_its_pool(returned, passed):
    skills = {"a": build_skill("cast mana", mana=3), "b": build_skill("mana", mana=returned)}
    assert verify_skills(skills, pools=["mana"], main=build_accept_rules("a")).passed is passed


def test_truncated_loops_never_count_as_accepted():
    skills = {f"s{n}": build_skill("cast mana", mana=30 - n) for n in range(17)}
    entries = [entry for name in list(skills)[:16] for entry in build_accept_rules(name)["accept"]]
    report = verify_skills(skills, pools=["mana"], main={"accept": entries})
    assert (report.loops_truncated, report.unmatched_accepts, report.passed) == (True, (), False)


@pytest.mark.parametrize(("limit", "passed"), [(0.29, False), (0.4, True)])
def test_max_probability_is_compared_with_the_upper_bound(limit, passed):
    build = load_case("zero_probability", "low_tier")
    loadout = build.loadout.model_copy(update={"max_probability": limit})
    assert build._replace(loadout=loadout).run().report.passed is passed


@pytest.mark.parametrize(
    ("allow", "verdict"),
    [
        (["UNREACHABLE_SKILL"], "malformed"),
        (["UNSATISFIABLE_CONDITION"], "malformed"),
        (["UNREACHABLE_SKILL", "UNSATISFIABLE_CONDITION"], "safe"),
    ],
)
def test_allowed_dormant_skills_keep_their_warnings_and_are_excluded(allow, verdict):
    skills = {
        "island": build_skill("crit", crit=2, cost=1),
        "cold": build_skill("cast hit", hit=2, cost=1, condition="frozen"),
    }
    report = verify_skills(skills, main={"allow": allow})
    assert (report.verdict, report.eta) == (verdict, inf if verdict == "safe" else 1)
    hint = "allow: [UNREACHABLE_SKILL, UNSATISFIABLE_CONDITION]"
    assert (hint in explain(report)) == (verdict == "malformed")
    assert report.warnings == ("UNREACHABLE_SKILL", "UNSATISFIABLE_CONDITION")


@pytest.mark.parametrize(("need", "floor", "min_need"), [(5, None, 2), (3, 1, 1), (0.5, 1, 0.5)])
def test_a_flat_modifier_comes_before_the_factor_and_stops_at_its_floor(need, floor, min_need):
    modifiers = {
        "less": build_modifier("need.a", flat=True, floor=floor),
        "half": build_modifier("need.a"),
    }
    items = {"ring": build_item("less", -3, 0), "charm": build_item("half", -0.5, 0)}
    report = verify_skills(
        {"a": build_skill("cast hit", need=need, hit=0.1)}, modifiers=modifiers, items=items
    )
    assert report.cycles[0].cost == min_need / 2


def test_a_stepped_slot_rolls_each_integer_with_equal_probability():
    report = verify_skills(
        {"a": build_skill("cast hit", need=4, hit=1)},
        modifiers={"more": build_modifier("emit.hit", flat=True)},
        items={"ring": build_item("more", 0, 3, step=1)},
    )
    assert report.probability == pytest.approx(0.25, rel=0.1)
    assert report.witness.items[0].modifier_values == {"more": 3}


def test_a_flat_modifier_does_not_apply_to_a_suppressed_exclusive_copy():
    report = verify_skills(
        {"a": build_skill("cast hit", need=3, hit=1, stacking="exclusive")},
        modifiers={"more": build_modifier("emit.hit", flat=True)},
        items={"ring": build_item("more", 1, 1)},
        main={"skills": ["a", "a"]},
    )
    assert report.worst_case_margin == pytest.approx(-1 / 3)


def test_a_loop_counts_only_on_the_rolls_that_start_it():
    report = verify_skills(
        {"spark": build_skill("cast", hit=0), "a": build_skill("hit", hit=2)},
        modifiers={"more": build_modifier("emit.hit@spark", flat=True)},
        items={"ring": build_item("more", 0, 1, step=1)},
    )
    assert report.probability == pytest.approx(0.5, rel=0.1)


def test_the_drawing_marks_the_nodes_and_edges_of_each_loop():
    graph = verify_skills(PAIR | {"c": build_skill("hit")}).graph
    nodes = [(node.skill, node.loops, node.margin) for node in graph.nodes]
    assert nodes == [(None, (), None), ("a", (0,), 0), ("b", (0,), 0), ("c", (), None)]
    assert [(edge.source, edge.target, edge.token, edge.loops) for edge in graph.edges] == [
        ("source", "skill_0", "cast", ()),
        ("skill_0", "skill_1", "hit", (0,)),
        ("skill_1", "skill_0", "crit", (0,)),
        ("skill_0", "skill_2", "hit", ()),
    ]


def test_numbers_too_large_for_a_float_still_give_a_verdict():
    skills = {"a": build_skill("cast hit", hit=1e6, cooldown=1, stacking="multiplicative")}
    report = verify_skills(skills, main={"skills": ["a"] * 60})
    assert (report.probability, report.loops[0].executions_per_tick) == (1, 60)
