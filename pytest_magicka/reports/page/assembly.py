"""Fill the template. Text is rendered here, and only charts are left to the browser."""

__lazy_modules__ = ["plotly.offline"]  # a page without charts does not need it

import base64
import hashlib
from collections.abc import Mapping
from pathlib import Path

import jinja2
from plotly.offline import get_plotlyjs

from pytest_magicka.reports import overview
from pytest_magicka.reports.documents import Document
from pytest_magicka.reports.page.loadouts import build_loadout_views, is_loadout
from pytest_magicka.reports.page.panels import build_panels

_ASSET_DIRECTORY = Path(__file__).parent


def assemble_page(run: Document, reports: Mapping[str, Document]) -> str:
    gates = overview.list_gates(reports)
    by_id = {gate["id"]: gate for gate in gates}
    panels = build_panels(by_id)
    loadouts = build_loadout_views(gates)
    has_charts = any(panel.figure for panel in panels) or any(loadout.graph for loadout in loadouts)
    scripts = [get_plotlyjs(), *map(_read_asset, ("graph.js", "page.js"))] if has_charts else []
    margin_reports = [
        (report, [gate for gate in report["gates"] if _has_margin_row(gate)])
        for report in reports.values()
    ]
    return _load_template().render(
        run=run,
        gates=gates,
        reports=[(report, members) for report, members in margin_reports if members],
        panels=panels,
        mutation={**_get_details(by_id, "mutant_count"), **_get_details(by_id, "no_survivors")},
        loadouts=loadouts,
        overview=overview,
        style=_read_asset("page.css"),
        scripts=scripts,
        allowed_scripts=" ".join(map(_hash_source, scripts)) or "'none'",
    )


def _has_margin_row(gate: Document) -> bool:
    """Loadouts, and gates that did not run, have their own sections."""
    return gate["status"] != "not_run" and not is_loadout(gate)


def _get_details(gates: Mapping[str, Document], name: str) -> Document:
    details: Document = gates[name]["details"] if name in gates else {}
    return details


def _load_template() -> jinja2.Template:
    environment = jinja2.Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True)
    environment.loader = jinja2.FileSystemLoader(_ASSET_DIRECTORY)
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    environment.filters["thousands"] = "{:,}".format
    return environment.get_template("page.html.jinja")


def _read_asset(name: str) -> str:
    return (_ASSET_DIRECTORY / name).read_text(encoding="utf-8")


def _hash_source(script: str) -> str:
    """Return the Content-Security-Policy source that allows only `script`."""
    return f"'sha256-{base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()}'"
