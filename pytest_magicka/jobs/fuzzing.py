"""One round of `magicka fuzz`, in a sandbox that keeps its search between rounds."""

import math
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from pytest_magicka.jobs.model import Job, JobContext
from pytest_magicka.jobs.search import create_search
from pytest_magicka.replay.fuzz_corpus import decode_play, encode_play
from pytest_magicka.sampling.evidence import EvidenceSet
from pytest_magicka.search.guided.engine import GuidedSearch
from pytest_magicka.search.guided.inputs import Input


class _FuzzState(NamedTuple):
    search: GuidedSearch
    lines: dict[Input, str]  # of the archive's plays after the last round


_states: dict[int, _FuzzState] = {}  # by seed


class ArchiveUpdate(NamedTuple):
    added: list[str]
    removed: list[str]
    pending_count: int  # of the given plays that it has not yet played


@dataclass(frozen=True)
class FuzzJob(Job[ArchiveUpdate]):
    kind = "fuzz"
    seed: int
    seconds: float
    stop_path: Path  # the round ends in every worker once this file exists
    plays: Sequence[str]  # lines of the saved corpus that this search has not seen

    def execute(self, context: JobContext, output: EvidenceSet) -> ArchiveUpdate:
        if self.seed not in _states:
            search = create_search(context, self.seed, self.part, math.inf)
            _states[self.seed] = _FuzzState(search, {})
        search, lines = _states[self.seed]
        plays = (decode_play(line, context.universe) for line in self.plays)
        search.pending_plays += filter(None, plays)
        deadline, log = time.monotonic() + self.seconds, search.target.checker.failure_log
        cause_count = len(log)

        def should_stop() -> bool:
            if len(log) > cause_count:  # promote it now, since a kill would lose it
                self.stop_path.touch()
            return time.monotonic() > deadline or self.stop_path.exists()

        search.run(output, should_stop)
        new_lines = {
            input_: lines.get(input_) or encode_play(search.target.create_play(input_))
            for input_ in search.archive.list_inputs()
        }
        _states[self.seed] = _FuzzState(search, new_lines)
        previous, current = set(lines.values()), dict.fromkeys(new_lines.values())
        added = [line for line in current if line not in previous]
        return ArchiveUpdate(added, list(previous - current.keys()), len(search.pending_plays))
