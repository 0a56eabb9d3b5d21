"""The report directory. run.json is removed first and written last, and names every other file."""

import hashlib
import json
from collections.abc import Mapping
from pathlib import Path

from pytest_magicka.gates.registry import REPORTS
from pytest_magicka.replay.files import lock_directory, write_atomically
from pytest_magicka.reports.documents import Document, replace_non_finite
from pytest_magicka.reports.markdown import render_report
from pytest_magicka.reports.page import PAGE, render_page

RUN_FILE = "run.json"
LAYER_REPORT = "layer_verification_report"
REPORT_FORMAT = 1


def clear_reports(directory: Path, run_id: str) -> None:
    """Delete only the report files, and write an `incomplete` run.json in case of a kill."""
    names = [f"{name}.{suffix}" for name in (*REPORTS, LAYER_REPORT) for suffix in ("json", "md")]
    with lock_directory(directory):
        for name in (RUN_FILE, PAGE, *names):
            (directory / name).unlink(missing_ok=True)
        _write_run(directory, {"verdict": "incomplete", "run_id": run_id})


def write_reports(directory: Path, run: Document, reports: Mapping[str, Document]) -> None:
    files = {f"{name}.json": _encode_json(report) for name, report in reports.items()}
    files |= {f"{name}.md": render_report(report, run).encode() for name, report in reports.items()}
    files[PAGE] = render_page(run, reports)
    digests = {name: hashlib.sha256(data).hexdigest() for name, data in files.items()}
    try:
        with lock_directory(directory):
            for name, data in files.items():
                write_atomically(directory / name, data)
            _write_run(directory, run | {"digests": run["digests"] | {"reports": digests}})
    except OSError:
        clear_reports(directory, run["run_id"])  # those that were written would claim a verdict
        raise


def compute_seal(run: Document) -> str:
    """Return the checksum of run.json, which detects edits but is not a signature."""
    content = {key: value for key, value in run.items() if key != "seal"}
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()


def _write_run(directory: Path, run: Document) -> None:
    run = replace_non_finite({"format": REPORT_FORMAT} | run)
    write_atomically(directory / RUN_FILE, _encode_json(run | {"seal": compute_seal(run)}))


def _encode_json(document: Document) -> bytes:
    return json.dumps(document, indent=1, allow_nan=False).encode() + b"\n"
