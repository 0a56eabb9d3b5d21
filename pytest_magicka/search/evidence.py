"""The evidence of the searches: counts of what they checked."""

from dataclasses import field

from pytest_magicka.failures.properties import BestScore, PropertyChecker
from pytest_magicka.sampling.evidence import Evidence


class SearchCounts(Evidence):
    play_count: int = 0
    move_count: int = 0
    cast_count: int = 0
    check_counts: dict[str, int] = field(default_factory=dict)  # by gate
    best_scores: dict[str, list[BestScore]] = field(default_factory=dict)  # by gate, for each job

    def find_best(self, gate: str) -> BestScore | None:
        """For an invariant, the score is the negated distance from its violation."""
        scores = self.best_scores.get(gate, ())
        return max(scores, key=lambda best: (best.score, -best.case.size), default=None)


def summarize_checks(checker: PropertyChecker, play_count: int = 0) -> SearchCounts:
    best_scores = {gate: [best] for gate, best in checker.best_scores.items()}
    counts = dict(checker.check_counts)
    return SearchCounts(play_count, checker.move_count, checker.cast_count, counts, best_scores)


class EdgeCases(Evidence):
    count: int = 0


class PerturbedFindings(Evidence):
    """Crashes and violations in states that no play reached. They are listed, and fail no gate."""

    counts: dict[str, dict[str, int]] = field(default_factory=dict)  # by gate, then description


class RelationChecks(Evidence):
    """Each field is by gate."""

    run_counts: dict[str, int] = field(default_factory=dict)
    stored_counts: dict[str, int] = field(default_factory=dict)
    errors: dict[str, str] = field(default_factory=dict)  # why a relation could not be checked


class GuidedCounts(Evidence):
    move_count: int = 0
    play_count: int = 0
    feature_counts: list[int] = field(default_factory=list)  # for each independent search
