"""Finalize a run, even if interrupted: store failures, decide the verdict, write reports."""

import os
import shutil
import time
import uuid
from collections import Counter
from collections.abc import Generator
from datetime import UTC, datetime
from pathlib import Path

import pytest

from magicka_runtime import SetupError
from magicka_runtime.names import escape_text
from pytest_magicka.gates.registry import GATES
from pytest_magicka.gates.results import GateResult
from pytest_magicka.plugin.gate_tracker import GateTracker
from pytest_magicka.plugin.nodes import ROOT_NODE_NAME
from pytest_magicka.plugin.state import RunState
from pytest_magicka.project.corpus_history import list_uncommitted_files
from pytest_magicka.project.git import find_commit
from pytest_magicka.project.provenance import (
    compute_source_digests,
    get_versions,
    hash_uncommitted_files,
    list_tracked_files,
    list_untracked_inputs,
)
from pytest_magicka.replay.corpus import Corpus
from pytest_magicka.replay.entries import Removal
from pytest_magicka.replay.transfer import encode_failures
from pytest_magicka.reports import DEFAULT_REPORT_DIRECTORY
from pytest_magicka.reports.directory import clear_reports, write_reports
from pytest_magicka.reports.documents import (
    Document,
    create_report_documents,
    create_universe_document,
)
from pytest_magicka.reports.job_summary import append_job_summary
from pytest_magicka.reports.overview import describe_volumes
from pytest_magicka.reports.terminal import format_summary_table
from pytest_magicka.run.run import Run
from pytest_magicka.run.verdict import decide_verdict, list_easings
from pytest_magicka.sampling.evidence import Easings

VERDICT = "verdict"
_MAX_UNRUN_SHOWN = 10
_MAX_STORE_COMMANDS = 16


class RunFinalizer:
    def __init__(self, config: pytest.Config, state: RunState, tracker: GateTracker) -> None:
        self._config, self._state, self._tracker = config, state, tracker
        root = state.project.root
        self.directory = root / DEFAULT_REPORT_DIRECTORY
        if config.option.magicka_report_dir:
            self.directory = config.invocation_params.dir / config.option.magicka_report_dir
        self._run_id = uuid.uuid4().hex
        self._start_monotonic = time.monotonic()
        try:
            clear_reports(self.directory, self._run_id)
        except OSError as error:
            raise SetupError(
                f"{self._describe_write_error(error)} Choose another with --magicka-report-dir."
            ) from None
        commit = find_commit(root)
        self._start_time = time.time()
        uncommitted = hash_uncommitted_files(root, self.directory)
        self._provenance: Document = {
            "commit": commit,
            "dirty": bool(uncommitted),
            "uncommitted": uncommitted,
            "started": datetime.now(UTC).isoformat(timespec="seconds"),
        }
        self._unreported: list[GateResult] = []  # failed gates that no item reported
        self._is_finalized = self._has_other_failures = False
        self._document: Document = {}
        self._reports: dict[str, Document] = {}

    def _describe_write_error(self, error: OSError) -> str:
        return f"The reports cannot be written to {self.directory}: {error.strerror}."

    def _add_deselected_results(self, run: Run) -> None:
        """Add the refuted and the exempt gates whose items did not run."""
        results = self._tracker.results
        refuted = (gate for gate in run.list_refuted_gates() if gate not in results)
        self._unreported = list(map(run.get_result, refuted))
        exempt = [r for r in map(run.get_result, run.list_exempt_gates()) if not r.is_blocking]
        results |= {result.id: result for result in (*exempt, *self._unreported)}

    def _finalize(self) -> None:
        run, project = self._state.run, self._state.project
        settings, budget = project.settings, self._config.option.magicka_budget
        if run:
            self._state.store_failures(run.list_new_entries())  # it may have been interrupted
            self._add_deselected_results(run)
        gates = run.planner.gates if run else GATES if settings.universe else {}
        results = self._tracker.list_results(gates.values())
        required = self._tracker.filter_required(results)
        easings = list_easings(settings, self._state.mode, budget, results)
        easings += dict.fromkeys(run.context.evidence[Easings].reasons if run else ())
        sources = self._list_sources()
        universe_document = create_universe_document(run)
        universe_document["digests"] |= {"settings": settings.digest, "sources": sources}
        if self._provenance["commit"]:  # the commit lacks an untracked file that the rules read
            tracked = list_tracked_files(project.root)
            paths = (Path(os.path.normpath(project.root / name)) for name in sources)
            self._provenance["dirty"] |= any(map(Path.is_file, set(paths) - tracked))
        promoted = [os.path.relpath(path, project.root) for path in self._state.promoted_paths]
        self._reports = create_report_documents(self._run_id, results)
        self._document = {
            "verdict": decide_verdict(required, at_specification=not easings),
            "run_id": self._run_id,
            "seed": self._state.seed,
            "mode": self._state.mode,
            "budget": budget,
            "universe": settings.universe,
            "profile": settings.profile,
            "easings": easings,
            "gates": dict(Counter(result.status for result in required)),
            "blocking": [result.id for result in required if result.status == "failed"]
            or [result.id for result in required if result.is_blocking],
            "promoted": promoted,
            "store_commands": self._create_store_commands(),
            **self._provenance,
            **universe_document,
            "versions": get_versions(),
            "timings": {"wall_seconds": round(time.monotonic() - self._start_monotonic, 1)}
            | {
                name: round(sum(shard[name] for shard in universe_document["shards"]), 1)
                for name in ("cpu_seconds", "runtime_seconds")
            },
        }
        try:
            write_reports(self.directory, self._document, self._reports)
        except OSError as error:
            self._state.write_errors.append(self._describe_write_error(error))
            if self._document["verdict"] != "failed":
                self._document["verdict"] = "incomplete"
        self._state.write_errors += append_job_summary(self._document, self._reports)
        self._is_finalized = True

    def _list_sources(self) -> dict[str, str | None]:
        run, project = self._state.run, self._state.project
        sources = (run.planner.source_digests if run else {}) | self._state.source_digests
        if not (run and run.collector.has_spawned):
            return sources
        outputs = self.directory, project.writable_corpus_directory
        inputs = list_untracked_inputs(project.root, outputs, self._start_time)
        return compute_source_digests(project.root, inputs) | sources

    def _create_store_commands(self) -> list[str]:
        """Return commands that restore uncommitted failures, since CI discards its workspace."""
        if not os.environ.get("CI"):
            return []
        corpus = Corpus.load(self._state.project.writable_corpus_directory, baseline=False)
        paths = *self._state.promoted_paths, *list_uncommitted_files(corpus.directory)
        names = {path.name for path in paths}
        entries = (entry for name in sorted(names) for entry in corpus.files.get(name, ()))
        kept = [e for e in entries if not isinstance(e, Removal) and e.id not in corpus.dropped_ids]
        commands = [f"magicka corpus add {text}" for text in encode_failures(kept)]
        if commands[_MAX_STORE_COMMANDS:]:
            commands[_MAX_STORE_COMMANDS:] = ["# The rest are in the job's artifact."]
        return list(map(self._state.project.qualify_commands, commands))

    def report_verdict(self) -> None:
        """Run as an item, so that pytest's summary and JUnit XML fail when the run does."""
        self._finalize()
        if self._is_failing:
            pytest.fail(self._format_failure(), pytrace=False)

    @property
    def _is_failing(self) -> bool:
        return self._document["verdict"] in ("failed", "incomplete")

    def _format_failure(self) -> str:
        messages = (
            f"Gate {r.id} {'failed:' if r.status == 'failed' else 'has no evidence.'} {r.message}"
            for r in (*self._unreported, *self._tracker.unrun[:_MAX_UNRUN_SHOWN])
        )
        return escape_text("\n".join([self._format_verdict(), *messages]))

    def _finalize_interrupted(self) -> None:
        """Finalize, and synthesize the report of the verdict item, which never ran."""
        if self._state.run:
            self._state.run.interrupt()
        self._finalize()
        if self._is_failing:
            node_id, location = f"{ROOT_NODE_NAME}::{VERDICT}", (ROOT_NODE_NAME, 0, VERDICT)
            report = pytest.TestReport(
                node_id, location, {}, "failed", self._format_failure(), "call"
            )
            self._config.hook.pytest_runtest_logreport(report=report)

    def _format_verdict(self) -> str:
        verdict, blocking = self._document["verdict"], self._document["blocking"]
        names = ", ".join(blocking[:4]) + f" and {len(blocking) - 4} more" * (len(blocking) > 4)
        if verdict == "incomplete" and names:
            names = f"no evidence for {names}"
        elif verdict == "incomplete":
            names = "".join(self._state.write_errors) or "no gate ran"
        return escape_text(f"magicka: {verdict}{f' ({names})' if names else ''}")

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> Generator[None]:
        """Outermost, so that JUnit XML and the summary are written after the verdict."""
        if not self._is_finalized:
            self._finalize_interrupted()
        if self._is_failing and session.exitstatus in (0, 5):
            session.exitstatus = pytest.ExitCode.TESTS_FAILED
        self._has_other_failures = not self._is_failing and session.testsfailed > 0
        yield

    @pytest.hookimpl(trylast=True)
    def pytest_unconfigure(self) -> None:
        """Print the verdict after pytest's own last line."""
        terminal = self._config.pluginmanager.getplugin("terminalreporter")
        if terminal and self._is_finalized:
            line = self._format_verdict() + "; but other tests failed" * self._has_other_failures
            terminal.write_line(line, bold=True, red=self._is_failing, green=not self._is_failing)
            terminal.flush()

    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> None:
        run, write = self._document, terminalreporter.write_line
        terminalreporter.section("magicka")
        width = max(shutil.get_terminal_size().columns, 110)
        for line, status in format_summary_table(self._reports, width):
            write(line, red=status == "failed", yellow=status == "not_run")
        lines = ["", describe_volumes(run)] if run["universe"] else [""]
        lines += self._state.run.list_remarks() if self._state.run else []
        if run["verdict"] == "passed":
            lines.append("Between this run and `accepted`:")
            lines += [f"  - {easing}" for easing in run["easings"]]
        lines += [f"Failing cases were promoted to {path}. Commit it." for path in run["promoted"]]
        if run["store_commands"]:
            lines.append("To keep them, run these in your checkout and commit:")
            lines += run["store_commands"]
        lines += dict.fromkeys(self._state.write_errors)
        lines.append(f"Seed {self._state.seed}. Reports: {self.directory}")
        for line in lines:
            write(escape_text(line))
