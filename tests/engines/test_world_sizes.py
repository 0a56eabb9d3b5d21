import pytest

from tests.engines.projects import Project

RIVER = """
from magicka_runtime import Domain, Integer, PythonRules, Rune, Schema, Universe

SITES = {sites}


def erode(world, site):
    world.bed[site] -= min(world.bed[site], world.flow[site]) // 2


def flood(world, site):
    world.flow[site] = (world.flow[site] + world.bed[(site + 1) % SITES]) // 2


def run_downhill(world):
    for site in range(SITES - 1):
        world.flow[site] = (world.flow[site] + world.flow[site + 1]) // 2


schema = Schema(
    domains=[Domain(name, Integer(name, 0, 999, count=SITES)) for name in ("bed", "flow")],
    runes=[Rune("erode", site=SITES), Rune("flood", site=SITES)],
    program_length={lengths},
)
universe = Universe(schema, reference=PythonRules(erode, flood, turn=run_downhill))
"""

# Prints the peak memory of the largest process. RUSAGE_SELF would inherit the parent's peak.
MEASURED_PYTEST = """
import pytest, re, sys
from pathlib import Path
from resource import RUSAGE_CHILDREN, getrusage

pytest.main()
peak = getrusage(RUSAGE_CHILDREN).ru_maxrss
if sys.platform == "linux":
    peak = max(peak, int(re.search(r"VmHWM:\\s+(\\d+)", Path("/proc/self/status").read_text())[1]))
print(peak * (1 if sys.platform == "darwin" else 1024))
"""
SMALL_RUN = """
thresholds.generated_cases.rank = 2
volumes.executions = 2_000
volumes.calibration_runs = 500
volumes.rune_probes = 64
volumes.replay_cases = 20
volumes.adversarial_cases = 100
volumes.mutants = 10
volumes.mutant_executions = 100
"""


@pytest.mark.parametrize("cells", [4, 4_000])
def test_python_rules_run_to_a_verdict_in_under_a_gigabyte(cells, tmp_path):
    project = Project.from_source(
        tmp_path, RIVER.format(sites=cells // 2, lengths=(16, 24)), SMALL_RUN
    )
    output = project.run_fast(launcher=("-c", MEASURED_PYTEST)).stdout
    run = project.read_report("run")

    assert run["verdict"] == "failed"
    assert project.read_gate("domain_participation_report", "two_way")["n"] > 0
    for gate in project.get_gate_ids("not_run") - {"replay_drift"}:  # no corpus was recorded
        assert f"Gate {gate} has no evidence. The sample is too small" in output
    assert project.read_gate("runtime_equivalence_report", "no_crashes")["status"] == "passed"
    assert "interpreted" not in output
    assert int(output.split()[-1]) < 10**9


def test_the_longest_programs_are_calibrated_in_under_a_gigabyte(tmp_path):
    settings = SMALL_RUN.replace("calibration_runs = 500", "calibration_runs = 10_000")
    project = Project.from_source(tmp_path, RIVER.format(sites=4, lengths=(4_096, 4_096)), settings)
    output = project.run_fast("-k", "domain_removal", launcher=("-c", MEASURED_PYTEST)).stdout

    assert project.read_gate("domain_participation_report", "domain_removal")["n"] > 0
    assert int(output.split()[-1]) < 10**9
