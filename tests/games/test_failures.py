"""Each kind of failure is found, shrunk, stored, and printed as a test that shows it."""

import json

import pytest

from tests.games.projects import GameProject

LATE_CRASH = """
def advance_with_bug(state, rng):
    advance_turn(state, rng)
    if state.turn == 20 and len(state.creatures) == ARMY_SIZE:
        state.creatures[ARMY_SIZE].hp += 1

universe = create_game(advance_turn=advance_with_bug)
"""
SAVE_WITHOUT_COMBO = """
def cast_with_combo(state, spell, executor, rng):
    state.combo = getattr(state, "combo", 0) + 1
    state.mana += state.combo == 5
    return cast_spell(state, spell, executor, rng)

def save_state(state):
    return pickle.dumps((state.creatures, state.heat, state.mana, state.turn))

universe = create_game(
    cast_spell=cast_with_combo,
    get_snapshot=lambda state: {"creatures": state.creatures, "mana": state.mana},
    save_state=save_state,
    load_state=lambda data: Field(*pickle.loads(data)),
)
"""
SAVE_BY_REFERENCE = """
SLOTS = {}

def save_state(state):
    SLOTS[len(SLOTS)] = pickle.dumps(state)
    return len(SLOTS) - 1

universe = create_game(save_state=save_state, load_state=lambda slot: pickle.loads(SLOTS[slot]))
"""
PORT = """
def advance_port(state, rng):
    advance_turn(state, rng)
    if state.turn > {turn} and len(state.creatures) > 2:
        state.creatures[2].hp += 1

def get_plain_data(state):
    creatures = [{{"hp": c.hp, "stance": c.stance.name}} for c in state.creatures]
    return {{"creatures": creatures, "heat": tuple(state.heat)}}

def get_objects(state):
    creatures = [SimpleNamespace(hp=c.hp, stance=c.stance) for c in state.creatures]
    return SimpleNamespace(creatures=creatures, heat=state.heat)

from types import SimpleNamespace
port = create_game(advance_turn=advance_port, get_snapshot=get_plain_data)
universe = create_game(get_snapshot=get_objects, under_test=port)
"""


def assert_printed_test_fails(project, gate, expected_text="AssertionError"):
    result = project.run_printed_test(gate)
    assert result.returncode == 1, result.stdout
    assert expected_text in result.stdout


def test_a_late_crash_is_shrunk_stored_explained_and_retried(tmp_path):
    project = GameProject.create(tmp_path)
    project.run_magicka("corpus", "record")
    project.write_game(LATE_CRASH)
    project.run_fast("-k", "no_crashes")
    (failure,) = project.get_failures()

    assert project.get_gate_ids("failed") == {"no_crashes"}
    assert "IndexError" in failure.message
    assert 'File "game.py"' in failure.message
    assert "state.creatures[ARMY_SIZE].hp += 1" in failure.message
    assert [spell for _, spell in failure.case.moves if spell] == [[("summon", ())]]
    assert len(failure.case.moves) == 21
    assert_printed_test_fails(project, "no_crashes", "IndexError")

    explanation = project.run_magicka("explain", failure.case.id)
    assert "creatures[3] absent -> Creature(" in explanation
    assert "21  a turn  <-- the game breaks here" in explanation
    assert "turn 0 -> 1" in project.run_magicka("explain", failure.case.id, "--why", "turn")
    document = json.loads(project.run_magicka("explain", failure.case.id, "--json"))
    assert (len(document["moves"]), document["findings"][0]["kind"]) == (21, "crash")

    project.run_fast("-k", "no_crashes", "--magicka-seed=5")
    assert project.get_failures() == [failure], "one cause is stored once"
    project.write_game("universe = create_game()")
    assert project.run_fast().returncode == 0
    assert project.rerun_printed_test().returncode == 0


def test_two_causes_give_two_failures_for_any_worker_count(tmp_path):
    project = GameProject.create(
        tmp_path,
        """
        def cast_with_bugs(state, spell, executor, rng):
            if state.heat[1] > 15:
                raise ValueError("too hot")
            if not state.creatures and state.turn > 9:
                raise KeyError("nobody")
            return cast_spell(state, spell, executor, rng)

        universe = create_game(cast_spell=cast_with_bugs)
        """,
    )
    project.run_fast("-m", "equivalence")
    serial_failures = project.get_failures()
    for path in tmp_path.glob("magicka-corpus/failures/*"):
        path.unlink()
    project.run_fast("-m", "equivalence", "-n2")

    assert sorted(failure.cause.split()[1] for failure in serial_failures) == [
        "KeyError",
        "ValueError",
    ]
    assert project.get_failures() == serial_failures
    assert "def test_play_" in project.run_command("corpus", "record").stdout


@pytest.mark.parametrize(
    ("statement", "expected_text"),
    [("import ctypes; ctypes.string_at(0)", "SIGSEGV"), ("time.sleep(999)", "did not return")],
)
def test_a_fatal_move_is_stored_with_its_play(tmp_path, statement, expected_text):
    source = f"""
        def cast_fatally(state, spell, executor, rng):
            if state.turn > 3 and Token("warm", (2,)) in spell:
                {statement}
            return cast_spell(state, spell, executor, rng)

        universe = create_game(cast_spell=cast_fatally)
        """
    project = GameProject.create(tmp_path, source, "timeout = 2")
    project.run_fast()
    (failure,) = project.get_failures()

    assert project.get_gate_ids("failed") == {"no_crashes", "replay_corpus"}  # none is recorded
    assert expected_text in failure.message
    assert ("warm", (2,)) in failure.case.moves[-1][1]
    assert "<-- the game breaks here" in project.run_magicka("explain", failure.case.id)


@pytest.mark.parametrize(
    "obstacle", ["", "state.steps = iter(x for x in ())"], ids=["copied", "replayed"]
)
def test_invariants_and_objectives_fail_on_their_smallest_plays(tmp_path, obstacle):
    project = GameProject.create(
        tmp_path,
        f"""
        def create(rng):
            state = create_state(rng)
            {obstacle}
            return state

        universe = create_game(
            create_state=create,
            get_snapshot=lambda state: (state.creatures, state.heat, state.mana),
            invariants=[
                Invariant("spent", lambda a, b: b.mana <= a.mana, check_turns=False),
                Invariant("spent in turns", lambda a, b: b.mana <= a.mana),
                Invariant("lukewarm", lambda a, b: sum(b.heat) - sum(a.heat) < 6),
            ],
            objectives=[
                Objective("clock", lambda a, b: b.turn - a.turn, max_score=0),
                Objective("army", lambda a, b: len(b.creatures), max_score=1),
            ],
        )
        """,
        "volumes.moves = 60_000",
    )
    project.run_fast("-k", "invariant or objective")
    failures = {failure.gate: failure for failure in project.get_failures()}

    assert set(failures) == {"invariant::spent in turns", "invariant::lukewarm", "objective::army"}
    assert project.get_gate_ids("passed") == {"invariant::spent", "objective::clock"}
    assert failures["invariant::spent in turns"].case.moves == [(None, [])]
    ((_, spell),) = failures["invariant::lukewarm"].case.moves
    assert spell == [("warm", (0,))] * 3
    for gate in "invariant::lukewarm", "objective::army":
        assert_printed_test_fails(project, gate)


def test_a_field_that_the_save_omits_is_found_though_the_snapshot_hides_it(tmp_path):
    project = GameProject.create(tmp_path, SAVE_WITHOUT_COMBO)
    project.run_fast("-k", "save_load")
    message = project.get_gate("save_load")["message"]

    assert project.get_gate_ids("failed") == {"save_load"}
    assert "First difference, after move 5" in message
    assert "loses: combo" in message
    assert_printed_test_fails(project, "save_load")


def test_a_save_that_only_its_own_process_can_load_fails(tmp_path):
    project = GameProject.create(tmp_path, SAVE_BY_REFERENCE)
    project.run_fast("-k", "save_load")

    assert "loaded in another process" in project.get_gate("save_load")["message"]
    assert_printed_test_fails(project, "save_load", "KeyError")
    project.write_game("universe = create_game(**SAVES)")
    assert project.run_fast("-k", "save_load").returncode == 0
    assert project.rerun_printed_test().returncode == 0


def test_a_port_with_other_types_passes_until_it_differs(tmp_path):
    project = GameProject.create(tmp_path, PORT.format(turn=99))
    project.run_magicka("corpus", "record")
    assert project.run_fast().returncode == 0
    assert project.get_gate("runtime_equivalence")["n"] >= 3_000

    project.write_game(PORT.format(turn=29))
    project.run_fast()
    assert project.get_gate_ids("failed") == {"runtime_equivalence", "adversarial_search"}
    message = project.get_gate("runtime_equivalence")["message"]
    assert "after move 30 (a turn): creatures[2].hp" in message
    assert_printed_test_fails(project, "runtime_equivalence")


def test_one_game_given_twice_is_no_evidence(tmp_path):
    project = GameProject.create(tmp_path, "universe = create_game(under_test=create_game())")
    project.run_fast("-k", "runtime_equivalence")
    assert "given twice" in project.get_gate("runtime_equivalence")["message"]


@pytest.mark.parametrize(
    "argument", ["is_terminal=lambda _: True", "get_legal_tokens=lambda _: []"]
)
def test_a_game_that_allows_no_cast_does_not_pass(tmp_path, argument):
    project = GameProject.create(tmp_path, f"universe = create_game({argument})")
    project.run_fast("-k", "no_crashes")
    assert "No spell was cast" in project.get_gate("no_crashes")["message"]


def test_a_stored_play_that_fails_at_an_earlier_move_is_a_new_case(tmp_path):
    project = GameProject.create(tmp_path, PORT.format(turn=29), "volumes.moves = 30_000")
    project.run_fast("-k", "runtime_equivalence")
    project.write_game(PORT.format(turn=1))
    project.run_fast("-k", "runtime_equivalence")

    assert sorted(len(failure.case.moves) for failure in project.get_failures()) == [2, 30]
    assert_printed_test_fails(project, "runtime_equivalence")
