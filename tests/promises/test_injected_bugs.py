"""One-character bugs in the bundled optimized runtime, from the failing run to the fix."""

import re
import shlex
from pathlib import Path

from magicka_runtime import vm
from tests.promises.projects import Project

GAME = """
from dataclasses import replace

from copied import optimized
from magicka_runtime import vm

universe = replace(vm.universe, under_test=optimized)
"""
GATES = "runtime_equivalence", "no_crashes", "adversarial_search"
WRONG_SIGN = "return a - greater(b, c)", "return a + greater(b, c)"  # the law of scry
OFF_BY_ONE = "0 <= there < SITES", "0 <= there <= SITES"  # no generated case reaches it


def install_runtime_copy(project, old="", new=""):
    (project.root / "copied").mkdir(exist_ok=True)
    for file in Path(vm.__file__).with_name("optimized").glob("*.py"):
        source = file.read_text().replace("magicka_runtime.vm.optimized", "copied")
        project.write(f"copied/{file.name}", source.replace(old, new))


def get_shrunk_failure(project, outcome, gate):
    (id,) = re.findall(r"magicka explain (\w+)", outcome.get_message(gate))
    return project.promoted[id].failure


def test_a_common_bug_then_a_rare_one_then_none(tmp_path):
    project = Project(tmp_path, GATES, volumes={"adversarial_cases": 300})
    project.write("game.py", GAME)

    install_runtime_copy(project, *WRONG_SIGN)
    failed = project.run_pytest()
    message = failed.get_message("runtime_equivalence")
    common = get_shrunk_failure(project, failed, "runtime_equivalence")
    assert re.search(r"step 0, scry\(0, 0\)\n +reference: +read .*\n +under test: +read ", message)
    assert "Shrunk to:\n  program: scry(0, 0)\n" in message
    assert message in failed.output
    assert sum(value > 0 for value in common.case.world.values()) <= 3

    before = project.promoted
    command = re.findall(r"Run it again: (.*)", failed.output)[0]
    rerun = project.finish(project.start("-m", *shlex.split(command), "-n0"))
    assert rerun.get_message("runtime_equivalence").endswith(message.partition("\n")[2])
    assert project.promoted == before

    install_runtime_copy(project, *OFF_BY_ONE)
    failed = project.run_pytest()
    rare = get_shrunk_failure(project, failed, "adversarial_search")
    assert [operands for _, operands in rare.case.program] == [(0, 6)]
    assert not any(rare.case.world.values())
    assert len(project.promoted) == len(before) + 1

    install_runtime_copy(project)
    project.configure(GATES)
    assert project.run_pytest().verdict == "passed"
