"""Projects with the universe in a subdirectory, or with several universes."""

import re
import shlex

from tests.plugin.host import HostProject

OTHER = """
from game import *

def still(world, site):
    world.wind[site] = 0

universe = Universe(schema, reference=PythonRules(drift, gust=still, turn=calm, compiled=False),
                    under_test=rules)
"""


def test_the_commands_import_from_where_pytest_does(tmp_path):
    host = HostProject.create_with_game(tmp_path)
    (tmp_path / "src").mkdir()
    (tmp_path / "game.py").rename(tmp_path / "src" / "game.py")
    pytest_table = '[tool.pytest.ini_options]\npythonpath = ["src"]\n'
    host.edit("pyproject.toml", "[tool.magicka]", pytest_table + "[tool.magicka]")

    host.run_magicka("corpus", "record")

    assert host.run_fast("-m", "replay").returncode == 0


def test_another_universe_has_a_separate_corpus_and_its_cases_can_be_explained(tmp_path):
    host = HostProject.create_with_game(tmp_path)
    host.write("other.py", OTHER)
    host.run_magicka("corpus", "record")

    failed = host.run_fast("--magicka-universe=other:universe", "-k", "runtime_equivalence")
    explanation = host.run_magicka(
        *shlex.split(re.search(r"magicka (explain .*)", failed.stdout)[1])
    )
    gate = host.read_gate("runtime_equivalence_report", "runtime_equivalence")

    assert gate["message"].startswith(f"{gate['measured']:.0f} failing cases")
    assert "The runtimes agree" not in explanation
    assert list(tmp_path.glob("magicka-corpus/for-other-universe/failures/*.jsonl"))
    assert host.run_fast("-m", "replay").returncode == 0


def test_a_rune_with_no_legal_token_is_a_usage_error(tmp_path):
    result = HostProject.create_with_game(
        tmp_path, "legal_tokens=[Token('drift', (0,))]"
    ).run_fast()

    assert result.returncode == 4
    assert "has no token of rune 'gust'" in result.stdout
