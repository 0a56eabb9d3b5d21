"""The manual names every limit with its real threshold, and every fake with its gates."""

from pathlib import Path

from benchmarks.fakes_table import END
from scripts.generate_gates_page import PAGE, generate_page
from tests.gallery import GALLERY

DOCS = Path(__file__).parents[2] / "docs"


def read_table_rows(page):
    """Return the table rows of `page`, up to the end marker of the table of fakes."""
    lines = (DOCS / page).read_text(encoding="utf-8").partition(END)[0].splitlines()
    return [line.split(" | ") for line in lines if line.startswith("| `")]


def test_the_gates_page_is_up_to_date():
    page = PAGE.read_text("utf-8")
    assert page == generate_page(page), "Run `python -m scripts.generate_gates_page`."


def test_the_table_of_fakes_is_up_to_date():
    documented = {row[0].split("`")[1]: row[1:3] for row in read_table_rows("explanation/fakes.md")}
    assert documented == {
        fake.name: [fake.flaw, "<br>".join(f"`{key}`" for key in fake.caught_by)]
        for fake in GALLERY
    }
