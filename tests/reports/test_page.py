"""The page in headless Chromium. `open_report` fails on any console error or network request."""

import hashlib
from dataclasses import replace

from pytest_magicka.reports.directory import write_reports
from tests.engines.projects import ROOT, Project
from tests.reports.sample_documents import (
    MARKUP_NAMES,
    create_documents,
    create_gate_results,
    create_loadout_results,
)

CHARTED_GATES = [
    "domain_influence",
    "factor_models",
    "domain_merging",
    "information_loss",
    "causal_rank",
    "causal_edges",
    "distinct_runes",
    "distinct_executors",
    "no_survivors",
]
SMALL_VOLUMES = "volumes = { executions = 40_000, mutants = 20, replay_cases = 200 }"
RING = "from magicka_runtime.vm import universe"
MARKS = ".heatmaplayer image, .barlayer .point, .scatterlayer .point"


def write_sample_reports(directory, results, verdict="failed"):
    write_reports(directory, *create_documents(results, verdict))
    return directory


def get_texts(page, selector):
    return page.locator(selector).all_text_contents()


def is_wider_than_its_window(page):
    return page.evaluate("document.documentElement.scrollWidth > innerWidth")


def test_a_passing_run_draws_every_chart_from_its_own_figures(tmp_path, open_report):
    (tmp_path / "decks.toml").write_bytes((ROOT / "loadouts" / "artificer.toml").read_bytes())
    project = Project.from_source(tmp_path, RING, SMALL_VOLUMES, 'loadouts = ["decks.toml"]')
    project.env["GITHUB_STEP_SUMMARY"] = str(tmp_path / "summary.md")
    result = project.run_fast("-k", " or ".join([*CHARTED_GATES, "decks"]))
    assert result.returncode == 0, result.stdout
    page = open_report(tmp_path / "magicka-reports")
    assert "Passed" in page.inner_text("h1")
    for gate in CHARTED_GATES:
        assert page.locator(f"#chart-{gate}").locator(MARKS).count(), gate
    influence = project.read_gate("domain_participation_report", "domain_influence")["details"]
    cells = get_texts(page, "#chart-domain_influence .heatmap-label")
    assert f"{influence['influence']['heat']['matter']:.0%}" in cells
    assert len(list(filter(None, cells))) == 8 * 7
    graph = page.locator(".loadout .graph").first
    assert graph.evaluate("g => g.data.find(t => t.name == 'loop edges').x.length") > 0
    assert "rewindmargin +0.118" in graph.locator(".textpoint").all_text_contents()
    digest = hashlib.sha256((tmp_path / "magicka-reports" / "index.html").read_bytes())
    assert project.read_report("run")["digests"]["reports"]["index.html"] == digest.hexdigest()
    assert "magicka: passed" in (tmp_path / "summary.md").read_text(encoding="utf-8")


def test_a_fake_universe_leads_with_its_failure_even_without_javascript(tmp_path, open_report):
    source = "from tests.gallery.copies import scaled_copy\nuniverse = scaled_copy()"
    Project.from_source(tmp_path, source, SMALL_VOLUMES).run_fast("-k", "distinct_runes")
    static_page = open_report(tmp_path / "magicka-reports", java_script_enabled=False)
    assert "Failed" in static_page.inner_text("h1")
    first = static_page.locator("main section").first.inner_text()
    assert first.split()[:3] == ["What", "failed", "distinct_runes"]
    assert "under 95% is required" in first
    page = open_report(tmp_path / "magicka-reports", color_scheme="dark")
    outlines = page.locator("#chart-distinct_runes .scatterlayer .js-line")
    assert outlines.count() == 2  # the copy and its original, each way round


def test_an_incomplete_run_lists_what_is_missing_and_omits_the_chart_library(tmp_path, open_report):
    project = Project.from_source(tmp_path, RING, SMALL_VOLUMES)
    project.run_python("-m", "pytest", "--magicka-full", "-n0", "-k", "domain_count")
    page = open_report(tmp_path / "magicka-reports")
    assert "Incomplete" in page.inner_text("h1")
    assert get_texts(page, "#unrun pre") == ["It was deselected."]
    assert "domain_influence" in page.inner_text("#unrun")
    assert page.locator("script").count() == 0


def test_names_are_escaped_in_the_page_and_in_its_charts(tmp_path, open_report):
    results = [
        *create_gate_results(MARKUP_NAMES),
        *create_loadout_results(1, rename=lambda skill: MARKUP_NAMES[1]),
    ]
    page = open_report(write_sample_reports(tmp_path, results))
    assert get_texts(page, "#chart-domain_influence .ytick") == MARKUP_NAMES
    assert set(MARKUP_NAMES) < set(get_texts(page, "#chart-no_survivors .ytick"))
    assert set(MARKUP_NAMES) < set(get_texts(page, "#failures h3"))
    assert MARKUP_NAMES[1] in get_texts(page, ".graph .textpoint")
    assert get_texts(page, ".diff .added") == [f"+x = '{MARKUP_NAMES[0]}'"]
    assert page.locator("img, .chart a").count() == 0


def test_a_thousand_loadouts_are_drawn_only_when_opened(tmp_path, open_report):
    page = open_report(write_sample_reports(tmp_path, create_loadout_results(1_000, failing=[777])))
    assert page.locator(".loadout .name b").first.inner_text() == "deck 777"
    assert (page.locator(".loadout").count(), page.locator(".drawn").count()) == (1_000, 2)
    page.fill("#filter", "deck 999")
    page.click(".loadout:visible summary")
    page.wait_for_selector(".loadout:visible .drawn")
    assert page.locator(".loadout:visible").count() == 1


def test_many_long_names_are_truncated_and_fit_a_narrow_viewport(tmp_path, open_report):
    names = [f"{'very_' * 12}long_name_{n}" for n in range(60)]
    page = open_report(
        write_sample_reports(tmp_path, create_gate_results(names)),
        viewport={"width": 400, "height": 800},
    )
    assert page.locator("#chart-distinct_runes .ytick").count() == 32
    assert "of 60 are drawn" in page.inner_text("#chart-distinct_runes")
    assert not is_wider_than_its_window(page)


def test_a_chart_without_its_details_does_not_affect_other_charts(tmp_path, open_report):
    influence, *others = create_gate_results(["heat", "cold"])
    page = open_report(write_sample_reports(tmp_path, [replace(influence, details={}), *others]))
    assert "could not be drawn" in page.inner_text("#chart-domain_influence")
    assert page.locator(".drawn").count() == 3
