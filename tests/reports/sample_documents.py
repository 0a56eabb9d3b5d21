"""Synthetic documents for runs that are slow to produce: large, failing or with markup in names."""

from itertools import combinations

from pytest_magicka.gates.results import Check, GateResult
from pytest_magicka.layers import file_entries
from pytest_magicka.reports.documents import create_report_documents, create_universe_document
from tests.engines.projects import ROOT

LAYERS = "layer_verification_report"
# Each would be markup somewhere: in HTML, in a script, in plotly's labels or in markdown.
MARKUP_NAMES = [
    "</script><img src=x>",
    "<b>bold</b> &amp;",
    '<a href="x">link</a>',
    "<!--<script>",
    "a|b `c` *d* [e](f)",
    "%{x} $y$ {{ z }}",
    "2020-01-01",
    "__proto__",
]


def create_documents(results, verdict="failed"):
    run = {
        "verdict": verdict,
        "run_id": "0" * 32,
        "seed": 7,
        "mode": "fast",
        "universe": "game:universe",
        "easings": ["fast mode does a tenth of the volumes"],
        "blocking": [result.id for result in results if result.is_blocking],
        "promoted": [],
        "started": "2026-01-01T00:00:00+00:00",
    }
    return run | create_universe_document(None), create_report_documents(run["run_id"], results)


def create_gate_result(
    name, figures, details=None, message="", report="domain_participation_report"
):
    """Return a result that requires each share in `figures`, by subject, to be at least 0.5."""
    checks = [Check(subject, n, "at least", 0.5, "share", 100) for subject, n in figures.items()]
    checks.sort(key=lambda check: check.margin)
    status = "passed" if checks[0].passed else "failed"
    return GateResult(name, report, status, message, tuple(checks), details or {})


def create_gate_results(names):
    """Return gate results whose domains, runes and mutants are named by `names`."""
    matrix = [[(a * 7 + b * 3) % 10 / 10 for b in range(len(names))] for a in range(len(names))]
    rows = (dict(zip(names, row, strict=True)) for row in matrix)
    influence = {"influence": dict(zip(names, rows, strict=True))}
    mutant = {"family": "source", "expected": "any", "note": "Its records are unchanged."}
    killed = [mutant | {"id": name, "status": "killed", "gate": name} for name in names]
    diff = f"--- a.py\n+++ a.py\n@@ -1 +1 @@\n-x = 1\n+x = '{names[0]}'"
    survivors = [mutant | {"id": names[0], "status": "survived", "gate": "", "diff": diff}]
    return [
        create_gate_result(
            "domain_influence", dict.fromkeys(names, 0.1), influence, "\n".join(names)
        ),
        create_gate_result(
            "domain_merging", {f"{a} + {b}": 0.6 for a, b in combinations(names, 2)}
        ),
        create_gate_result("distinct_runes", {names[0]: 0.9}, {"names": names, "likeness": matrix}),
        create_gate_result(
            "no_survivors", {"killed": 0.2}, {"mutants": killed + survivors, "survivors": survivors}
        ),
        *(
            create_gate_result(name, {name: 0.1, "other": 0.7}, message=f"```\n{name}")
            for name in names[:8]
        ),
    ]


def create_loadout_results(count, failing=(), rename=str):
    """Return results for `count` copies of a loadout with one loop."""
    entries = file_entries(ROOT / "loadouts" / "artificer.toml")
    report = next(entry for entry in entries if entry.name == "engine").verify().report
    for node in report["graph"]["nodes"][1:]:
        node["skill"] = rename(node["skill"])
    return [
        create_gate_result(
            f"loadouts/decks.toml::deck {n}",
            {"chance of ending": 0.1 if n in failing else 0.9},
            report | {"name": f"deck {n}"},
            f"deck {n} can go infinite." * (n in failing),
            LAYERS,
        )
        for n in range(count)
    ]
