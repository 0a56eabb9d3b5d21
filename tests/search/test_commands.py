"""The search as users meet it: in pytest, `magicka explain` and `magicka fuzz`."""

import re
import signal

from pytest_magicka.failures.model import StoredPlay
from pytest_magicka.replay.fuzz_corpus import get_corpus_path, load_plays
from tests.promises.projects import SWEEP, Project, wait_until

GATES = *SWEEP, "guided_search", "stored_failures"
WELL = """
    from magicka_runtime import *

    def dig(world):
        world.depth = min(world.depth + 1, 99)

    def fill(world):
        world.depth = 0

    def pan(world):
        world.gold = world.depth + world.silt

    def dig_wrongly(world):
        world.depth = min(world.depth + 1, 40)

    def pan_wrongly(world):
        world.gold = world.depth + world.clay

    def settle(world):
        world.silt = world.silt // 2

    cells = [Integer(name, 0, 200, generate=(0, 3)) for name in ("depth", "gold", "silt", "clay")]
    schema = Schema(
        domains=[Domain("well", *cells)], runes=[*map(Rune, RUNES)], program_length=(1, 4)
    )

    def create_rules(**rules):
        rules = {"dig": dig, "fill": fill, "pan": pan, "rest": fill} | rules
        return PythonRules(**{name: rules[name] for name in RUNES}, turn=settle, compiled=COMPILED)

    universe = Universe(schema, reference=create_rules(), under_test=create_rules(BUGS))
"""


def write_well(project, bugs, runes=("dig", "fill", "pan"), *, is_compiled=False, extra=""):
    source = WELL.replace("RUNES", repr(runes)).replace("BUGS", bugs)
    source = source.replace("    cells = ", f"{extra}\n    cells = ")
    project.write("game.py", source.replace("COMPILED", str(is_compiled)))


def create_project(directory, bugs, **settings):
    project = Project(directory, GATES, volumes={"moves": 8_000}, **settings)
    write_well(project, bugs)
    return project


def test_two_bugs_give_two_reports_and_each_stored_play_keeps_protecting(tmp_path):
    project = create_project(tmp_path, "dig=dig_wrongly, pan=pan_wrongly")
    output = project.run_pytest().output
    failures = {entry.failure.cause: entry.failure for entry in project.promoted.values()}
    assert sorted(failures) == ["dig differs in depth", "pan differs in gold"]
    assert "with 2 causes" in output
    assert re.search(r"pan differs in gold: [\d,]+ failing cases", output)
    # Where silt equals clay, only the log differs. Shrinking must not settle for that.
    shallow = failures["pan differs in gold"].case
    assert shallow.world["silt"] != shallow.world["clay"]
    deep = failures["dig differs in depth"].case
    assert isinstance(deep, StoredPlay)
    assert 38 <= deep.size <= 41
    explanation = project.run_magicka("explain", deep.id).output
    assert re.search(r"changed  depth \d+ -> 4\d", explanation)
    assert "under test: read depth=40, write depth=40" in explanation

    project.configure(GATES, volumes={"moves": 2})
    write_well(project, "dig=dig_wrongly", ("rest", "pan", "fill", "dig"))
    result = project.run_pytest()
    assert result.exit_code == 1
    assert f"magicka explain {deep.id}" in result.output
    assert len(project.promoted) == 2
    write_well(project, "rest=lambda world: fill(world)", ("rest", "pan", "fill", "dig"))
    assert "runtime_equivalence failed" not in project.run_pytest().output


def test_the_number_of_workers_changes_nothing(tmp_path_factory):
    results = []
    for option in "-n0", "-n2":
        project = create_project(tmp_path_factory.mktemp("workers"), "dig=dig_wrongly")
        output = project.run_pytest(option).output
        results.append((list(project.promoted), re.findall(r"[\d,]+ failing cases", output)))
    assert results[0][0]
    assert results[0] == results[1]


def test_a_crash_in_the_preflight_does_not_hide_a_deep_bug(tmp_path):
    project = create_project(tmp_path, "dig=dig_wrongly, pan=lambda world: 1 // 0")
    project.run_pytest()
    assert sorted(entry.failure.kind for entry in project.promoted.values()) == [
        "crash",
        "mismatch",
    ]


def test_a_hang_of_compiled_rules_deep_in_a_play_is_stored(tmp_path):
    project = create_project(tmp_path, "", timeout=3)
    project.configure(("guided_search", "no_crashes"), volumes={"moves": 8_000}, timeout=3)
    endless = """
    def dig_for_ever(world):
        depth = world.depth
        while depth >= 60:
            depth = 60 + (depth * 7) % 11
        world.depth = depth + 1
    """
    write_well(project, "dig=dig_for_ever", is_compiled=True, extra=endless)
    assert "did not return within the timeout" in project.run_pytest().output
    (entry,) = project.promoted.values()
    assert entry.failure.kind == "hang"
    assert entry.failure.case.world["depth"] + entry.failure.case.size > 60


def test_fuzz_promotes_what_it_finds_and_resumes_after_a_kill(tmp_path):
    project = create_project(tmp_path, "dig=dig_wrongly")
    path = get_corpus_path(project.root, "game:universe")
    main = "from pytest_magicka.cli import main; main()"
    process = project.start("-c", main, "fuzz", "--duration=1h", "--workers=2")
    wait_until(lambda: any(project.corpus.glob("receipts/*")) and path.exists())
    process.send_signal(signal.SIGKILL)
    process.communicate()
    for lock in project.root.rglob(".magicka-lock"):  # harmless, but the helpers count files
        lock.unlink()
    play_count = len(load_plays(path))
    assert play_count > 10

    write_well(project, "dig=dig_wrongly", ("rest", "dig", "fill"))
    result = project.run_magicka("fuzz", "--duration=2s", "--workers=1")
    assert result.exit_code == 1
    assert f"resuming from {play_count:,} saved plays" in result.output
    assert "The corpus has it already." in result.output
    assert re.search(r"of 0:00:02: [\d,]+ moves", result.output)
    assert len(project.promoted) == 1

    write_well(project, "rest=lambda world: fill(world)", ("rest", "dig", "fill"))
    result = project.run_magicka("fuzz", "--duration=1s", "--workers=1")
    assert (result.exit_code, result.output.splitlines()[-1]) == (0, "No failure was found.")
    assert (
        "--duration=soon is not a duration" in project.run_magicka("fuzz", "--duration=soon").output
    )


def test_an_interrupted_fuzz_run_reports_what_its_last_round_found(tmp_path):
    project = create_project(tmp_path, "")
    crashing = """
    def dig_unless_armed(world):
        import os, signal
        if os.path.exists("armed"):
            os.remove("armed")
            os.kill(os.getppid(), signal.SIGINT)
            os.environ["IS_ARMED"] = "1"
        assert "IS_ARMED" not in os.environ
        dig(world)
    """
    write_well(project, "dig=dig_unless_armed", extra=crashing)
    main = "from pytest_magicka.cli import main; main()"
    process = project.start("-c", main, "fuzz", "--duration=1h", "--workers=1")
    wait_until(lambda: load_plays(get_corpus_path(project.root, "game:universe")))
    (project.root / "armed").touch()
    result = project.finish(process)
    assert (result.exit_code, result.output.splitlines()[-1]) == (1, "Some cases fail.")
    assert any(entry.failure.kind == "crash" for entry in project.promoted.values())


def test_explain_opens_the_example_of_a_marked_test(tmp_path):
    project = create_project(tmp_path, "")
    project.write(
        "test_well.py",
        """
        import pytest
        from hypothesis import given, strategies as st
        from game import universe
        from magicka_strategies import rune_programs, worlds

        @pytest.mark.replay
        @given(world=worlds(universe), program=rune_programs(universe))
        def test_never_digs(world, program):
            assert "dig" not in str(program)

        @pytest.mark.replay
        @given(count=st.integers())
        def test_is_small(count):
            assert count < 7
        """,
    )
    output = project.finish(project.start("-m", "pytest", "-p", "no:cacheprovider")).output
    ids = dict(re.findall(r"::(\w+): see its failing example: magicka explain (\w+)", output))
    assert "count = 7" in project.run_magicka("explain", ids["test_is_small"]).output
    explanation = project.run_magicka("explain", ids["test_never_digs"]).output
    assert "program = dig()" in explanation
    assert "depth 0 -> 1" in explanation
