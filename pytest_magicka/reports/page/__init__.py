"""index.html: a self-contained page, rendered from the JSON documents."""

__lazy_modules__ = ["pytest_magicka.reports.page.assembly"]

import html
from collections.abc import Mapping

from pytest_magicka.reports.documents import Document
from pytest_magicka.reports.page.assembly import assemble_page

PAGE = "index.html"


def render_page(run: Document, reports: Mapping[str, Document]) -> bytes:
    """Fall back to a minimal page on any error, so that the other reports are written."""
    try:
        page = assemble_page(run, reports)
    except Exception as error:
        page = _render_fallback_page(run, error)
    return page.encode(errors="backslashreplace")


def _render_fallback_page(run: Document, error: Exception) -> str:
    lines = [
        *(f"Blocked by {gate}" for gate in run.get("blocking", ())),
        f"The rest of this page could not be drawn: {error!r}. The other reports are intact.",
    ]
    title = html.escape(f"magicka: {run.get('verdict')}")
    body = "".join(f"<p>{html.escape(line)}</p>" for line in lines)
    return f'<!doctype html><meta charset="utf-8"><title>{title}</title><h1>{title}</h1>{body}'
