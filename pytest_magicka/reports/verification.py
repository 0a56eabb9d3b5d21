"""Verify the digests that link the reports, run.json, the corpus and the source."""

import hashlib
import json
from collections.abc import Iterator
from pathlib import Path

from pytest_magicka.gates.registry import GATES
from pytest_magicka.project.git import find_commit
from pytest_magicka.project.provenance import compute_file_digest, hash_uncommitted_files
from pytest_magicka.project.settings import Project
from pytest_magicka.replay.corpus import Corpus
from pytest_magicka.reports.directory import LAYER_REPORT, REPORT_FORMAT, RUN_FILE, compute_seal
from pytest_magicka.reports.documents import Document


def find_verification_errors(
    directory: Path, project: Project, required_verdict: str | None
) -> Iterator[str]:
    """Yield a message for each reason why the reports are not valid for this tree."""
    path = directory / RUN_FILE
    try:
        run = json.loads(path.read_bytes())
    except (OSError, ValueError, RecursionError) as error:
        yield f"{path} cannot be read: {error}"
        return
    version = run.get("format") if isinstance(run, dict) else None
    if isinstance(version, int) and version > REPORT_FORMAT:
        yield f"{path} has format {version}, which is newer. Upgrade pytest-magicka."
    elif not isinstance(run, dict) or run.get("seal") != compute_seal(run):
        yield f"{path} was edited after its run."
    elif "digests" not in run:
        yield "The run did not finish: its verdict is incomplete."
    else:
        yield from _find_verdict_errors(run, project, required_verdict)
        yield from _find_report_errors(directory, run, project)
        yield from _find_tree_errors(directory, run, project)


def read_easings(directory: Path) -> list[str]:
    """Read the easings of a run that has passed verification."""
    return list(json.loads((directory / RUN_FILE).read_bytes())["easings"])


def _find_verdict_errors(run: Document, project: Project, required: str | None) -> Iterator[str]:
    expected = project.settings.best_verdict
    allowed = {expected, "passed" if run["easings"] and required == "passed" else expected}
    if run["mode"] != "full" or run["budget"]:
        yield "The reports are not from a full run without a budget."
    elif run["verdict"] not in allowed:
        yield f"The run's verdict is {run['verdict']}, not {expected}."
    if required == "accepted" and run["verdict"] == "passed":
        yield "The verdict accepted is required, and these stand between the run and it:"
        yield from (f"  - {easing}" for easing in run["easings"])
    if lost := [shard["job"] for shard in run["shards"] if shard["status"] != "whole"]:
        yield f"Jobs are missing from the run: {', '.join(lost[:5])}{', ...' * (len(lost) > 5)}"
    executions = sum(shard["executions"] for shard in run["shards"])
    if executions != run["volumes"]["executions"]:
        yield "The shards do not add up to the executions that the run reports."


def _find_report_errors(directory: Path, run: Document, project: Project) -> Iterator[str]:
    digests = run["digests"]["reports"]
    gates = [gate for gate in GATES.values() if project.settings.gate_profile.has_gate(gate)]
    required = [f"{gate.report.file_stem}.json" for gate in gates] if run["universe"] else []
    layer_reports = [path.name for path in directory.glob(f"{LAYER_REPORT}.*")]
    for name in dict.fromkeys([*required, *digests, *layer_reports]):
        if not (path := directory / name).is_file():
            yield f"{path} is missing."
        elif hashlib.sha256(data := path.read_bytes()).hexdigest() != digests.get(name):
            cause = "was edited" if run["run_id"].encode() in data else "is from another run"
            yield f"{path} {cause}."


def _find_tree_errors(directory: Path, run: Document, project: Project) -> Iterator[str]:
    digests = run["digests"]
    if digests["settings"] != project.settings.digest:
        yield "The settings, or the universe named, are not those of the run."
    # Git also covers files that are not imported: a conftest, user gates, an engine's data.
    recorded, current = run["uncommitted"], hash_uncommitted_files(project.root, directory)
    changed = {name for name, _ in recorded.items() ^ current.items()}
    for name, digest in digests["sources"].items():
        if compute_file_digest(project.root / name) != digest:
            changed.add(name)
    yield from (f"{name} has changed since the run." for name in sorted(changed))
    for name in project.list_loadout_files():
        if name not in digests["sources"]:
            yield f"{name} holds loadouts that the run did not see."
    if run["universe"] and Corpus.load(project.corpus_directory).digest != digests["corpus"]:
        yield f"The corpus in {project.corpus_directory} has changed since the run."
    if run["commit"] != (commit := find_commit(project.root)):
        yield f"The run was made at commit {run['commit']}, and the tree is at {commit}."
