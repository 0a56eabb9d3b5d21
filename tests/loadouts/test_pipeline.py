import json
import subprocess
import sys
from pathlib import Path

import pytest

from pytest_magicka.layers import dump_events, load_events, replay, resume
from tests.loadouts.helpers import load_case

# Written by format version 1. Never regenerate it: users have files like it.
STORED_EVENTS = (Path(__file__).parent / "events_v1.jsonl").read_text(encoding="utf-8")


def test_a_run_records_six_events_in_order_even_when_layer_two_fails():
    events = load_case("conditions", "island").run().events
    assert [type(event).__name__ for event in events] == [
        "TemplateRegistered",
        "LoadoutAssembled",
        "GraphConstructed",
        "CyclesDetected",
        "StochasticSampleCompleted",
        "ReportFinalized",
    ]
    assert events[4].report.status == "skipped"


def test_events_stored_by_version_one_are_still_read():
    events = load_events(STORED_EVENTS)
    report = replay(events).report
    assert (report.name, report.verdict, report.seed) == ("endgame", "can_go_infinite", 7)
    assert resume(events[:5]).report == report
    assert resume(events[:2]).report.probability == pytest.approx(report.probability, rel=0.2)


def test_a_newer_format_version_is_rejected_before_schema_validation():
    newer = json.dumps({"format_version": 2, "kind": "SomethingNew"})
    with pytest.raises(ValueError, match=r"line 7.*version 2.*Upgrade pytest-magicka"):
        load_events(STORED_EVENTS + newer)


@pytest.mark.parametrize("line", ['{"kind": "Repo', "[]"])
def test_a_malformed_event_error_has_the_line_number(line):
    with pytest.raises(ValueError, match="line 7"):
        load_events(STORED_EVENTS + line)


def test_an_infinite_eta_round_trips():
    events = load_case("scepter_reversal", "rocks_3").run().events
    assert '"eta":"inf"' in dump_events(events)
    assert load_events(dump_events(events)) == events


def test_resume_keeps_the_recorded_events():
    *head, sampled, _ = load_case("p1e-3").run().events
    edited = sampled.model_copy(update={"report": sampled.report.model_copy(update={"hits": 1})})
    assert resume([*head, edited]).report.hits == 1


def test_the_templates_alone_resume_with_the_default_seed():
    run = load_case("p1e-3").run()
    assert resume(run.events[:1]).report.probability == run.report.probability
    with pytest.raises(ValueError, match="run_pipeline"):
        resume([])


def test_out_of_order_events_are_rejected():
    events = load_events(STORED_EVENTS)
    with pytest.raises(
        ValueError, match="Got GraphConstructed where LoadoutAssembled was expected"
    ):
        replay(events[::2])
    with pytest.raises(ValueError, match="no further event"):
        replay(events, replay(events))


def test_the_library_imports_no_test_framework_numba_or_scipy():
    script = "import sys, pytest_magicka.layers; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert "numpy" in loaded
    assert {"pytest", "hypothesis", "numba", "scipy"}.isdisjoint(loaded)
