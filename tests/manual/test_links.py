"""Every relative link in the manual, and every page that the source names, exists."""

import re

import pytest

from tests.manual.pages import CODE_BLOCK, PAGES, ROOT, read_page

SOURCE_DIRECTORIES = [
    *("pytest_magicka", "runtime", "strategies", "corpus"),
    *("benchmarks", "examples", "loadouts", "scripts", "tests"),
]
SOURCE_SUFFIXES = {".py", ".rs", ".toml", ".yml", ".yaml", ".jinja", ".js"}


def list_anchors(page):
    """Return the anchors that GitHub generates for the headings of `page`."""
    headings = re.findall(r"(?m)^#+ (.*)", CODE_BLOCK.sub("", read_page(page)))
    return [re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings]


def is_resolvable(link, base_file, base_directory):
    path, _, anchor = link.partition("#")
    target = base_directory / path if path else base_file
    return target.exists() and (not anchor or anchor in list_anchors(target))


@pytest.mark.parametrize("page", PAGES)
def test_relative_links_and_anchors_resolve(page):
    prose = re.sub(r"`[^`]*`", "", CODE_BLOCK.sub("", read_page(page)))
    links = re.findall(r"\]\((?!\w+:)([^)\s]+)\)", prose)
    path = ROOT / page
    assert [link for link in links if not is_resolvable(link, path, path.parent)] == []


def test_the_index_links_to_every_page():
    index = read_page("docs/README.md")
    pages = [page.removeprefix("docs/") for page in PAGES if page.startswith("docs/")]
    assert [page for page in pages if f"]({page})" not in index] == ["README.md"]


def test_pages_named_in_the_source_exist():
    broken_references = [
        f"{path.relative_to(ROOT)}: {link}"
        for directory in SOURCE_DIRECTORIES
        for path in (ROOT / directory).rglob("*")
        if path.suffix in SOURCE_SUFFIXES
        for link in re.findall(r"docs/[\w/-]+\.md(?:#[\w-]+)?", path.read_text(encoding="utf-8"))
        if not is_resolvable(link, path, ROOT)
    ]
    assert broken_references == []
