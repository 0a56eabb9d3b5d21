"""Each loadout, and each law of the loadout verifier, as a gate."""

import json
import math
from collections.abc import Iterator
from functools import cache
from typing import Any

import pytest
from hypothesis.strategies import SearchStrategy

from magicka_runtime import SetupError
from magicka_runtime.errors import describe_error
from pytest_magicka.gates.results import Check, GateResult, Status, check_zero_count
from pytest_magicka.layers import Entry, InvalidReport, LoadoutReport, file_entries
from pytest_magicka.layers.laws import LAWS, Example
from pytest_magicka.plugin.items import GateItem
from pytest_magicka.plugin.markers import MARKERS
from pytest_magicka.plugin.state import RUN_STATE, RunState
from pytest_magicka.project.provenance import compute_file_digest
from pytest_magicka.project.settings import Project
from pytest_magicka.replay.corpus import load_examples
from pytest_magicka.replay.entries import PromotedExample
from pytest_magicka.search.edges import search_examples

LAW_EXAMPLE_COUNTS = {"full": 25, "fast": 3}  # for each law
_ITEM_OPTIONS = {"marker": "layer_verification", "report": MARKERS["layer_verification"]}


def collect_loadout_items(parent: pytest.Collector, project: Project) -> Iterator[GateItem]:
    state = parent.config.stash.get(RUN_STATE, None)
    for file in project.list_loadout_files():
        if state:  # now, so that an edit during the run shows as a change
            state.source_digests[file] = compute_file_digest(project.root / file)
        for entry in file_entries(project.root / file):
            yield LoadoutItem.from_parent(
                parent, name=f"{file}::{entry.name}", entry=entry, **_ITEM_OPTIONS
            )
    for name in LAWS:
        yield LawItem.from_parent(parent, name=name, **_ITEM_OPTIONS)


class LoadoutItem(GateItem):
    def __init__(self, *, entry: Entry, **node: Any) -> None:
        super().__init__(**node)
        self._entry = entry

    def evaluate(self, state: RunState) -> GateResult:
        outcome = self._entry.verify(state.seed % 2**63)
        checks = sorted(_create_checks(outcome.result), key=lambda check: check.passed)
        status: Status = "passed" if outcome.passed else "failed"
        message = "" if outcome.passed else outcome.message
        return GateResult(self.name, self.report, status, message, tuple(checks), outcome.report)


def _create_checks(report: LoadoutReport | InvalidReport) -> Iterator[Check]:
    """Yield the measurements that determine the verifier's verdict."""
    if isinstance(report, InvalidReport):
        count = len(report.violations) + report.violations_omitted
        yield Check("mistakes in the file", count, "at most", 0, "count", 1)
        return
    estimate = report.unaccepted or report
    upper_bound = estimate.interval[1] if estimate.interval else math.nan
    subject = "chance of going infinite, at worst"  # the upper confidence bound
    yield Check(
        subject, upper_bound, "at most", report.max_probability, "share", estimate.samples or 1
    )
    if unmatched_count := len(report.unmatched_accepts):
        yield Check("accepted loops that do not exist", unmatched_count, "at most", 0, "count", 1)


@cache
def _draw_examples(strategy: SearchStrategy[Example], seed: int, count: int) -> list[Example]:
    """Cached, because drawing costs as much as checking and the laws share a strategy."""
    examples: list[Example] = []

    def record_example(example: Example) -> bool:
        examples.append(example)
        return False

    search_examples(strategy, record_example, seed, count, shrink=False)
    return examples


class LawItem(GateItem):
    """A law of the verifier. It checks the examples that earlier runs promoted first."""

    def evaluate(self, state: RunState) -> GateResult:
        law, violations, example_count = LAWS[self.name], [], 0

        def is_failing(example: Any) -> bool:
            nonlocal example_count
            example_count += 1
            try:
                violation = law.check(example)
            except Exception as error:
                violation = f"The verifier raised {describe_error(error)}"
            if violation:
                violations.append((example, violation))
            return bool(violation)

        try:
            stored = load_examples(self.name, state.project.writable_corpus_directory)
        except SetupError as error:
            return GateResult(self.name, self.report, "failed", str(error))
        seed, count = state.seed, LAW_EXAMPLE_COUNTS[state.mode]
        has_stored_failure = any(is_failing(entry.example) for entry in stored)
        examples = [] if has_stored_failure else _draw_examples(law.examples, seed, count)
        if any(map(is_failing, examples)):
            search_examples(law.examples, is_failing, seed, count, shrink=True)
        checks = (check_zero_count("counterexamples", int(bool(violations)), example_count),)
        # The last violation is the smallest.
        example, violation = violations[-1] if violations else (None, "")
        details = {"stored": len(stored), "counterexample": example}
        if not violations:
            status: Status = "passed" if example_count else "not_run"
            return GateResult(self.name, self.report, status, "", checks, details)
        state.store_failures([entry := PromotedExample(owner=self.name, example=example)])
        lines = law.description, violation, "This is a fault in the verifier, not in your loadouts."
        message = "\n".join(
            [*lines, json.dumps(example), f"See it again: magicka explain {entry.id}"]
        )
        return GateResult(self.name, self.report, "failed", message, checks, details)
