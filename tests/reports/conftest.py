import shutil
from contextlib import ExitStack, closing

import pytest


@pytest.fixture(scope="module")
def browser():
    sync_api = pytest.importorskip("playwright.sync_api", reason="playwright is not installed")
    executables = filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome")))
    if not (executable := next(executables, None)):
        pytest.skip("chromium is not on PATH, so the page cannot be opened")
    with sync_api.sync_playwright() as playwright:
        flags = ["--disable-gpu", "--disable-quic"]
        with closing(
            playwright.chromium.launch(executable_path=executable, args=flags)
        ) as chromium:
            yield chromium


@pytest.fixture
def open_report(browser):
    """A function that opens a report directory's page. A console error or other request fails."""
    errors = []

    def open_page(directory, **options):
        url = (directory / "index.html").as_uri()
        page = stack.enter_context(closing(browser.new_context(offline=True, **options))).new_page()
        page.set_default_timeout(120_000)
        page.on("pageerror", lambda error: errors.append(str(error)))
        page.on("console", lambda m: m.type in ("error", "warning") and errors.append(m.text))
        page.on("request", lambda r: r.url != url and errors.append(r.url))
        page.goto(url)
        if options.get("java_script_enabled", True):
            page.locator(".chart:visible:not(.drawn)").first.wait_for(state="detached")
        return page

    with ExitStack() as stack:
        yield open_page
    assert errors == []
