"""Run every statistical gate on the fakes, and rewrite the table in docs/explanation/fakes.md.

Run it as: python -m benchmarks.fakes_table
"""

import sys
from collections.abc import Iterator
from pathlib import Path

from threadpoolctl import threadpool_limits

from benchmarks.false_alarms import format_table
from pytest_magicka.gates.in_process import evaluate_universe
from tests.gallery import GALLERY
from tests.gallery.builders import DEPTH_GATES, VOLUMES, Fake, get_worst_checks

PAGE = Path(__file__).parents[1] / "docs" / "explanation" / "fakes.md"
START, END = "<!-- fakes: start -->\n", "\n<!-- fakes: end -->"
HEADER = "Fake", "Flaw", "Caught by", "Figure", "Required", "Other limits missed"


def format_row(fake: Fake) -> Iterator[str]:
    results = evaluate_universe(fake.universe, DEPTH_GATES, volumes=VOLUMES)
    checks = get_worst_checks(results)
    expected_checks = [checks[key] for key in fake.caught_by]
    yield from (f"`{fake.name}`", fake.flaw, "<br>".join(f"`{key}`" for key in fake.caught_by))
    yield "<br>".join(
        check.shown_measured + " **passes**" * check.passed for check in expected_checks
    )
    yield "<br>".join(check.shown_threshold for check in expected_checks)
    other_failure_count = sum(
        not check.passed for key, check in checks.items() if key not in fake.caught_by
    )
    has_stopped = any(r.status == "not_run" and not r.checks for r in results.values())
    yield "unknown: the sweep stops" if has_stopped else str(other_failure_count)


def main() -> int:
    with threadpool_limits(1):
        table = format_table(HEADER, map(format_row, GALLERY))
    before, _, rest = PAGE.read_text(encoding="utf-8").partition(START)
    PAGE.write_text(before + START + table + END + rest.partition(END)[2], encoding="utf-8")
    print(table)
    return int("**passes**" in table)


if __name__ == "__main__":
    sys.exit(main())
