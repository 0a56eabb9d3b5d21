"""Markdown, the job summary, the closing table, and the page where no browser is needed."""

import html
import json
import re

import pytest
from markdown_it import MarkdownIt

from pytest_magicka.gates.results import Check, GateResult
from pytest_magicka.reports.directory import clear_reports, write_reports
from pytest_magicka.reports.job_summary import append_job_summary, render_summary
from pytest_magicka.reports.markdown import render_report
from pytest_magicka.reports.page import assembly, render_page
from pytest_magicka.reports.page.loadouts import build_loadout_views
from pytest_magicka.reports.terminal import format_summary_table
from tests.reports.sample_documents import (
    LAYERS,
    MARKUP_NAMES,
    create_documents,
    create_gate_result,
    create_gate_results,
    create_loadout_results,
)

COMMENT_LIMIT = 65_536  # characters, of a comment on a pull request
ALLOWED_TAGS = {
    *("h1", "h2", "h3", "p", "strong", "ul", "li", "pre", "code", "sub", "details", "summary"),
    *("table", "thead", "tbody", "tr", "th", "td"),
}


def render_html(markdown):
    return MarkdownIt().enable(["table", "strikethrough"]).render(markdown)


def format_table_lines(results, width=110):
    return [line for line, _ in format_summary_table(create_documents(results)[1], width)]


def test_names_are_escaped_in_markdown():
    names = [*MARKUP_NAMES[:7], r"back\|slash ~~x~~ _y_"]
    run, reports = create_documents(create_gate_results(names))
    report = render_html(render_report(reports["domain_participation_report"], run))
    cells = map(html.unescape, re.findall(r"<td>(.*?)</td>", report))
    assert set(names) < set(cells)
    for rendered in report, render_html(render_summary(run, reports)):
        assert set(re.findall(r"<(\w+)", rendered)) <= ALLOWED_TAGS


def test_a_name_creates_no_github_mention():
    run, reports = create_documents([create_gate_result("@octocat #12", {"@team": 0.9})])
    assert not re.search(r"[@#]\w", render_html(render_report(*reports.values(), run)))


def test_a_thousand_loadouts_fit_a_pull_request_with_the_failure_first():
    run, reports = create_documents(create_loadout_results(1_000, failing=range(900, 1_000)))
    text = render_report(reports[LAYERS], run)
    assert len(text) < COMMENT_LIMIT
    assert "deck 900" in text.splitlines()[6]
    assert "Not listed: 40 failed, 900 passed." in text
    assert len(render_summary(run, reports).splitlines()) < 50


def test_the_summary_of_a_passing_run_names_the_gates_closest_to_failing():
    results = [
        create_gate_result("roomy", {"a": 0.9}),
        create_gate_result("tight", {"b": 0.51}),
        create_gate_result("whole", {"c": 1.0}),
    ]
    rows = render_summary(*create_documents(results, "passed")).splitlines()[-2:]
    assert [row.split(" | ")[0] for row in rows] == ["| tight", "| roomy"]
    assert "| 51% | at least 50% | +2% |" in rows[0]


def test_the_job_summary_is_appended_to_and_only_on_github(tmp_path, monkeypatch):
    documents = create_documents(create_gate_results(["heat", "cold"]))
    summary = tmp_path / "summary.md"
    summary.write_text("An earlier step.")
    monkeypatch.delenv("GITHUB_STEP_SUMMARY", raising=False)
    assert append_job_summary(*documents) == []
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", str(summary))
    append_job_summary(*documents)
    text = summary.read_text(encoding="utf-8")
    assert text.startswith("An earlier step.\n## ❌ magicka: failed")
    assert text.count("magicka: failed") == 1
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", str(tmp_path))
    assert "cannot be written" in append_job_summary(*documents)[0]


def test_the_closing_table_stays_short_and_keeps_the_failure():
    lines = format_table_lines(create_loadout_results(1_000, failing=[777]))
    assert len(lines) == 15
    assert any("deck 777" in line and "failed" in line for line in lines)
    assert lines[-1].split() == ["and", "987", "more", "passed", "in", LAYERS]


def test_gates_that_lack_the_same_evidence_share_a_line():
    lost = [
        GateResult(f"g{n}", "coverage_report", "not_run", "A shard was lost.") for n in range(30)
    ]
    assert format_table_lines(lost)[1:] == ["30 gates  not_run  A shard was lost."]


def test_names_cannot_inject_control_codes_or_exceed_the_terminal_width():
    _, line = format_table_lines(
        [create_gate_result("\x1b[2Jtwo\nlines", {"long " * 50: 0.9})], width=100
    )
    assert line.isprintable()
    assert len(line) == 100


@pytest.mark.parametrize(
    ("check", "margin"),
    [
        (Check("x", 0.3, "at least", 0.2, "share", 9), "+50%"),
        (Check("x", 0.3, "under", 0.2, "share", 9), "-50%"),
        (Check("x", 0.1999, "at least", 0.2, "share", 9), "-0.05%"),
        (Check("x", 0.2, "under", 0.2, "share", 9), "missed"),
        (Check("x", 0, "at most", 0, "count", 9), "met"),
        (Check("x", 3, "at most", 0, "count", 9), "missed"),
        (Check("x", float("nan"), "at least", 0.2, "share", 0), "missed"),
    ],
)
def test_a_margin_is_never_overstated(check, margin):
    results = [GateResult("g", "coverage_report", "failed", "", (check,))]
    assert format_table_lines(results)[1].split()[-2] == margin
    assert f'"margin">{margin}<' in render_page(*create_documents(results)).decode()


def test_a_page_that_cannot_be_drawn_loses_no_report(tmp_path, monkeypatch):
    def raise_import_error():
        raise ModuleNotFoundError("plotly is not installed")

    monkeypatch.setitem(vars(assembly), "get_plotlyjs", raise_import_error)
    write_reports(tmp_path, *create_documents(create_gate_results(["\ud800", "<i>"])))
    page = (tmp_path / "index.html").read_text(encoding="utf-8")
    assert all(
        expected_text in page for expected_text in ("magicka: failed", "&lt;i&gt;", "plotly is not")
    )
    assert len(json.loads((tmp_path / "run.json").read_bytes())["digests"]["reports"]) == 3


def test_the_last_runs_page_is_cleared_with_its_reports(tmp_path):
    write_reports(tmp_path, *create_documents([create_gate_result("g", {"a": 0.9})], "passed"))
    assert (tmp_path / "index.html").exists()
    clear_reports(tmp_path, "next")
    assert [path.name for path in tmp_path.iterdir()] == ["run.json"]


def test_a_huge_graph_is_trimmed_around_its_loop():
    (loadout,) = create_loadout_results(1)
    nodes = loadout.details["graph"]["nodes"]
    nodes[1:1] = [nodes[1] | {"id": f"extra {n}", "loops": []} for n in range(500)]
    (shown,) = build_loadout_views(create_documents([loadout])[1][LAYERS]["gates"])
    assert len(shown.graph["nodes"]) == 80
    assert [role for _, _, role, _ in shown.graph["edges"]].count("loop") == 10
    assert "428 skills" in shown.note
