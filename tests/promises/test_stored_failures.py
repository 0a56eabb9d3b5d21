"""A stored failure is replayed, or fails the run until it is migrated or dropped with a reason."""

import re
from dataclasses import replace

import pytest

from magicka_runtime import (
    Domain,
    Enum,
    GeneratedCase,
    Integer,
    Move,
    Play,
    PythonRules,
    Rune,
    RuneProgram,
    Schema,
    SetupError,
    Token,
    Universe,
    WorldSnapshot,
)
from pytest_magicka.failures.model import Failure
from pytest_magicka.failures.staleness import (
    find_changed_start,
    find_illegal_move,
    find_world_rejection,
    sample_start,
)
from pytest_magicka.failures.variants import iterate_variants
from pytest_magicka.project import settings
from pytest_magicka.project.corpus_history import list_missing_files
from pytest_magicka.project.corpus_status import (
    find_stale_failures,
    list_lost_files,
    list_orphaned_corpora,
)
from pytest_magicka.project.removal import drop_failures
from pytest_magicka.replay.corpus import Corpus, promote_failures
from pytest_magicka.replay.entries import PromotedCase, PromotedExample
from pytest_magicka.replay.renaming import Translation, add_names, find_translation_problem
from pytest_magicka.replay.transfer import decode_failures, encode_failures
from pytest_magicka.replay.values import Codec
from tests.games.skirmish import create_game, create_state
from tests.promises.projects import REPLAY, SWEEP, Project
from tests.promises.test_corpus_files import create_example

HEAT = Integer("heat", 0, 99, count=2)
PHASE = Enum("phase", ["ice", "steam"])
POUR = Rune("pour", source=2, target=3)


def create_universe(cells=(HEAT, PHASE), rune=POUR, **options):
    schema = Schema(domains=[Domain("all", *cells)], runes=[rune])
    return Universe(schema, reference=PythonRules(), **{"under_test": PythonRules()} | options)


def create_failure():
    schema = create_universe().schema
    world = WorldSnapshot.of(schema, {"heat": [77, 0], "phase": "steam"})
    case = GeneratedCase(world, RuneProgram((Token("pour", (1, 2)),)))
    failure = Failure.of("mismatch", "", case)
    return add_names(PromotedCase(id=failure.case.id, failure=failure, hashes=None), schema)


def find_reason(entry, universe):
    return find_stale_failures(Corpus(None).replace_promoted([entry]), universe).get(entry.id)


@pytest.mark.parametrize(
    ("changes", "reason", "renames"),
    [
        ({"rune": Rune("tip", source=2, target=3)}, "rune 'pour' is no", {"pour": "tip"}),
        (
            {"cells": (Integer("warmth", 0, 99, count=2), PHASE)},
            "'heat[0]' is no",
            {"heat": "warmth"},
        ),
        ({"cells": (HEAT, Enum("phase", ["ice", "water", "steam"]))}, "reordered", {}),
        ({"rune": Rune("pour", target=3, source=2)}, "operands", {}),
        ({"rune": Rune("pour", power=4, source=2, target=3)}, "operands were added", {}),
        ({"under_test": None}, "lacks a runtime under test", None),
        ({"cells": (Integer("heat", 0, 50, count=2), PHASE)}, "no longer hold 77", None),
        ({"rune": Rune("pour", source=2, target=2)}, "no longer fit", None),
    ],
)
def test_a_change_that_invalidates_a_failure_is_reported_and_can_be_migrated(
    changes, reason, renames
):
    entry = create_failure()
    universe = create_universe(**changes)
    assert reason in find_reason(entry, universe)
    migrated = Translation(universe.schema, renames or {}).translate(entry)
    assert (find_reason(migrated, universe) is None) == (renames is not None)
    assert "phase=steam" in migrated.failure.case.show(universe.schema)


def test_a_removed_label_is_not_confused_with_its_successor():
    def find_problem(*labels):
        return find_reason(create_failure(), create_universe((HEAT, Enum("phase", labels))))

    assert find_problem("ice", "vapour") is None
    assert find_problem("ice", "water", "vapour") == "'phase' no longer has 'steam'"


def test_an_example_is_translated_by_its_structure():
    schema = create_universe().schema
    case = create_failure().failure.case.build(schema)
    example = {"case": Codec(lambda: schema).encode(case), "seed": 1, "heat": 2}
    entry = add_names(PromotedExample(owner="test_a.py::test_b", example=example), schema)
    cells = Integer("warmth", 0, 99, count=2), Enum("phase", ["steam", "ice"])
    new_schema = create_universe(cells, Rune("pour", target=3, source=2)).schema
    assert "reordered" in find_translation_problem(entry, new_schema)

    translation = Translation(new_schema, {"heat": "warmth", "seed": "offset"})
    entry = translation.rename_arguments(translation.translate(entry))
    case = Codec(lambda: new_schema).decode(entry.example["case"])
    assert list(entry.example) == ["case", "offset", "heat"]
    assert (case.world.warmth, case.world.phase) == ((77, 0), 0)
    assert case.program.tokens == (Token("pour", (2, 1)),)
    assert find_translation_problem(entry, new_schema) is None


def test_adding_or_removing_a_cell_does_not_invalidate_a_failure():
    entry = create_failure()
    extended = create_universe((HEAT, PHASE, Integer("mana", 0, 99)))
    assert find_reason(entry, extended) is None
    assert find_reason(entry, create_universe((HEAT,))) is None
    worlds = [case.world for case in iterate_variants(extended, entry.failure.case)]
    assert {world.heat for world in worlds} == {(77, 0)}
    assert len({world.mana for world in worlds}) > 20


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"valid": lambda world: world.heat[0] < 50}, "`valid` refuses"),
        ({"repair": lambda world: {"heat[0]": min(world.heat[0], 50)}}, "`repair` changes"),
    ],
)
def test_a_world_that_can_no_longer_occur_is_named(options, reason):
    case = create_failure().failure.case
    assert find_world_rejection(create_universe(), case) is None
    assert reason in find_world_rejection(create_universe(**options), case)


def test_a_move_that_is_no_longer_legal_is_named():
    play = Play(0, (Move("adept", (Token("summon"),)),) * 2)
    game = create_game()
    strict = replace(game, get_legal_tokens=lambda state: ["summon"] * (state.mana == 6))
    assert find_illegal_move(game.drivers["reference"], play) is None
    assert "move 2 (adept casts summon" in find_illegal_move(strict.drivers["reference"], play)


def test_a_play_whose_seed_gives_another_state_is_named():
    def find_reason(create):
        return find_changed_start(create_game(create_state=create).drivers["reference"], 5, start)

    start = sample_start(create_game().drivers["reference"], 5)
    assert find_reason(lambda rng: replace(create_state(rng), mana=9)) is None
    assert "another state" in find_reason(lambda rng: (rng.random(), create_state(rng))[1])


def test_a_dropped_file_that_is_committed_again_is_reported(tmp_path):
    project = Project(tmp_path)
    content = (path := promote_failures(project.corpus, [create_example(1)])).read_bytes()
    drop_failures(project.corpus, [path.name], "The feature was reverted.")
    project.commit()
    path.write_bytes(content)
    assert list_lost_files(Corpus.load(project.corpus)) == []
    project.commit()
    assert "committed again" in list_lost_files(Corpus.load(project.corpus))[0]


@pytest.mark.parametrize("removal", ["without git", "git rm", "with its receipt", "in a merge"])
def test_a_deleted_file_is_reported_until_it_is_dropped(removal, tmp_path):
    project = Project(tmp_path)
    if removal == "in a merge":
        project.commit()
        project.run_git("switch", "--create", "side")
    path = promote_failures(project.corpus, [create_example(1)])
    if removal != "without git":
        project.commit()
    assert list_missing_files(Corpus.load(project.corpus)) == []
    if removal == "in a merge":
        project.run_git("switch", "main")
        project.run_git("merge", "--strategy=ours", "--no-ff", "--no-edit", "side")
    elif removal == "without git":
        path.unlink()
    else:
        project.run_git("rm", "-r", str(path if removal == "git rm" else project.corpus))
        project.commit()

    assert list_missing_files(Corpus.load(project.corpus)) == [path.name]
    drop_failures(project.corpus, [path.name], "It cannot occur.")
    assert list_missing_files(Corpus.load(project.corpus)) == []


def test_dropping_keeps_the_other_cases_and_lets_the_case_be_found_again(tmp_path):
    path = promote_failures(tmp_path, [create_example(1), create_example(2)])
    content = path.read_bytes()
    drop_failures(tmp_path, [create_example(1).id], "It cannot occur.")
    path.write_bytes(content)  # as CI's cache would
    assert list(Corpus.load(tmp_path).examples.values()) == [create_example(2)]

    drop_failures(tmp_path, [create_example(2).id], "Nor can this.")
    promote_failures(tmp_path, [create_example(1), create_example(2)])
    corpus = Corpus.load(tmp_path)
    assert (len(corpus.examples), len(corpus.removals), list_missing_files(corpus)) == (2, 2, [])


def test_encoded_failures_round_trip_and_truncated_text_is_rejected():
    entries = [create_example(str(index**40)) for index in range(400)]
    text, *others = encode_failures(entries)
    assert [entry for part in (text, *others) for entry in decode_failures(part)] == entries
    assert others
    with pytest.raises(SetupError, match="to the end of its line"):
        decode_failures(text[:-40])


def test_the_failures_of_a_renamed_universe_are_reported_as_orphaned(tmp_path):
    project = settings.Project(tmp_path, settings.Settings())
    for name in "for-json-loads", "for-json-gone", "for-missing_module-universe":
        promote_failures(project.writable_corpus_directory / name, [create_example(1)])
    named = re.findall(r"failures of (\S+),", " ".join(list_orphaned_corpora(project)))
    assert named == ["json:gone", "missing_module:universe"]


def test_failures_at_the_old_path_of_a_moved_project_are_reported_as_orphaned(tmp_path):
    project, inner = Project(tmp_path), tmp_path / "project/games/duel"
    inner.mkdir(parents=True)
    (inner / "pyproject.toml").write_text("[tool.magicka]")
    promote_failures(project.corpus, [create_example(1)])
    project.commit()
    assert list_orphaned_corpora(settings.Project.find(inner)) == []
    (project.root / "pyproject.toml").replace(inner / "pyproject.toml")
    assert "corpus of no project" in list_orphaned_corpora(settings.Project.find(inner))[0]


RARE_MISMATCH = """
def run_engine(batch):
    records = rules.run(batch)
    records.states[find_rare_runs(batch, 13), 1:, 3] ^= 1
    return records
"""


def test_a_failure_is_imported_from_ci_output_and_follows_a_rename(tmp_path, monkeypatch):
    monkeypatch.setenv("CI", "true")
    project = Project(tmp_path, (*SWEEP, "stored_failures"), RARE_MISMATCH)
    project.commit()
    commands = re.findall(r"(?m)^magicka (corpus add \S+)$", project.run_pytest().output)
    (cached,) = project.failure_files
    content = cached.read_bytes()
    project.run_git("clean", "--force", "-d")
    assert {project.run_magicka(*command.split()).exit_code for command in commands} == {0}

    project.write("game.py", (project.root / "game.py").read_text().replace("melt", "thaw"))
    outcome = project.run_pytest("-k", "no_crashes", mode="fast")
    assert "the rune 'melt' is no longer declared" in outcome.get_message("stored_failures")

    project.run_magicka("corpus", "migrate", "--rename=melt=thaw", "--reason=Renamed")
    cached.with_stem("0" * 16).write_bytes(content)  # as CI's cache would restore it
    outcome = project.run_pytest("--magicka-seed=2", mode="fast")
    assert outcome.get_gate_ids("failed") == {"runtime_equivalence"}


def test_concurrent_migrations_are_serialized_and_a_deleted_baseline_hides_no_drift(tmp_path):
    project = Project(tmp_path, REPLAY)
    project.run_magicka("corpus", "record")
    project.write("hot.py", (project.root / "game.py").read_text().replace("// 8", "// 9"))
    project.write("cold.py", (project.root / "game.py").read_text().replace("// 8", "// 7"))
    script = (
        "import sys, pathlib, dataclasses\n"
        "from pytest_magicka.project import settings\n"
        "from pytest_magicka.run.maintenance import migrate_corpus\n"
        "project = settings.Project.find(pathlib.Path.cwd())\n"
        "other = project.settings.model_copy(update={'universe': sys.argv[1] + ':universe'})\n"
        "migrate_corpus(dataclasses.replace(project, settings=other), sys.argv[1])"
    )
    for process in [project.start("-c", script, name) for name in ("hot", "cold")]:
        process.communicate()
    assert {migration.reason for migration in Corpus.load(project.corpus).migrations} == {
        "hot",
        "cold",
    }

    project.commit()
    project.run_git("rm", "-r", "magicka-corpus")
    project.commit()
    assert (
        "a new one would differ in 20 of its 20" in project.run_magicka("corpus", "record").output
    )
