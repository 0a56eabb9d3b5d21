"""Is there a complete baseline to replay?

The number of stored cases, as a share of the planned volume. `damage` is the number of problems
with the corpus's files. In a git work tree, a full run also needs the baseline to be committed and
unmodified.

    magicka-corpus/baseline.jsonl: there is no such file.
"""

from pytest_magicka.gates.model import (
    Findings,
    Gate,
    GateContext,
    Measurement,
    Report,
    at_least,
    at_most,
)
from pytest_magicka.replay.entries import Migration
from pytest_magicka.sampling.evidence import Evidence


class CorpusEvidence(Evidence):
    expected_count: int
    case_count: int
    promoted_count: int
    migrations: list[Migration]
    problems: list[str]


def compute_measurements(context: GateContext, corpus: CorpusEvidence) -> Findings:
    count, expected = corpus.case_count, corpus.expected_count
    if corpus.problems:
        yield Measurement("problems with the corpus", len(corpus.problems), 1, "damage")
        yield from corpus.problems
    else:
        yield Measurement(f"stored cases, of {expected:,}", count / expected, count)
    migrations = [migration.model_dump() for migration in corpus.migrations]
    yield {"cases": count, "promoted": corpus.promoted_count, "migrations": migrations}


GATE = Gate(
    "replay_corpus",
    Report.REPLAY,
    compute_measurements,
    limits={"": at_least(1.0), "damage": at_most(0)},
    advice="Record a corpus once with `magicka corpus record` and commit it. Restore a damaged "
    "file from version control.",
)
