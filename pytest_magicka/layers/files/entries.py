"""The entries of a loadout file. Invalid contents give failing entries, not exceptions."""

from collections.abc import Iterator
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

from magicka_runtime.names import escape_name
from pytest_magicka.layers.files.loadout_file import Build, read_file
from pytest_magicka.layers.reports.report import InvalidReport, LoadoutReport
from pytest_magicka.layers.reports.text import explain
from pytest_magicka.layers.templates.errors import TemplateError, Violation

# To repeat every template violation for every loadout would make the output quadratic.
_MAX_REPEATED_VIOLATIONS = 3


class Outcome(NamedTuple):
    result: LoadoutReport | InvalidReport

    @property
    def passed(self) -> bool:
        return self.result.passed

    @property
    def report(self) -> dict[str, Any]:
        """The result as JSON-serializable data."""
        return self.result.model_dump(mode="json")

    @property
    def message(self) -> str:
        """The result as text, whether it passed or not."""
        return explain(self.result)


@dataclass(frozen=True)
class Entry:
    """A loadout or ascender, or the violations that prevented building it."""

    name: str
    build: Build | None
    violations: tuple[Violation, ...] = ()
    omitted_violation_count: int = 0

    def verify(self, seed: int = 0, **precision: Any) -> Outcome:
        if self.build is None:
            return Outcome(
                InvalidReport.create(self.name, self.violations, self.omitted_violation_count)
            )
        return Outcome(self.build.run(seed=seed, **precision).report)


def file_entries(path: str | PathLike[str]) -> Iterator[Entry]:
    """Yield an entry for each loadout, then each ascender, without verifying any.

    An invalid template makes every entry invalid; a violation within a loadout, only that one. A
    file that is unreadable or has no loadout gives one invalid entry with the file's name. Only the
    first entry lists all of the templates' violations.
    """
    file_name = escape_name(Path(path).name)
    try:
        file = read_file(path)
    except TemplateError as error:
        yield Entry(file_name, None, error.violations)
        return
    if not file.names:
        message = "The file has nothing to verify. Add a loadouts or an ascenders section."
        empty_file_violations = (Violation.create((), message, file=str(path)),)
        yield Entry(file_name, None, file.template_violations or empty_file_violations)
    shared_count = len(file.template_violations)
    for index, name in enumerate(file.names):
        listed_count = min(shared_count, _MAX_REPEATED_VIOLATIONS) if index else shared_count
        violations = file.get_violations(name, listed_count)
        build = None if violations else file.builds[name]
        yield Entry(name, build, violations, shared_count - listed_count)
