"""What the controller's plugins and items share during one run of the gates."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import pytest

from pytest_magicka.gates.results import GateResult
from pytest_magicka.project.settings import Project
from pytest_magicka.replay.corpus import Promoted, promote_failures
from pytest_magicka.run.run import Run


@dataclass
class RunState:
    mode: str
    seed: int
    project: Project
    run: Run | None = None  # None without a universe
    results: dict[str, GateResult] = field(default_factory=dict)  # by gate
    source_digests: dict[str, str | None] = field(default_factory=dict)  # besides the universe's
    promoted_paths: list[Path] = field(default_factory=list)
    write_errors: list[str] = field(default_factory=list)

    def store_failures(self, entries: Sequence[Promoted] = ()) -> None:
        """Call this before they are printed, so that no kill can lose one that a log shows."""
        try:
            path = promote_failures(self.project.writable_corpus_directory, entries)
        except OSError as error:
            self.write_errors.append(
                f"Failing cases could not be promoted; see the reports: {error}."
            )
        else:
            self.promoted_paths += [path] if path else []


RUN_STATE = pytest.StashKey[RunState]()
