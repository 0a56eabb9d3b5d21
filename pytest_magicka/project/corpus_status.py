"""The replayable cases of a corpus, and the errors in its files and failures."""

import sys
from collections.abc import Collection, Mapping
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from magicka_runtime import SetupError, Universe
from magicka_runtime.world.cases import CaseSeeds
from pytest_magicka.failures.model import SAVE_LOAD, Failure
from pytest_magicka.failures.staleness import find_schema_mismatch
from pytest_magicka.gates.replay.replay_corpus import CorpusEvidence
from pytest_magicka.gates.replay.stored_failures import StoredFailureEvidence
from pytest_magicka.project.corpus_history import (
    find_commit_problem,
    list_missing_files,
    list_other_corpora,
    list_restored_files,
)
from pytest_magicka.project.settings import Project
from pytest_magicka.replay.corpus import BASELINE, FAILURES, Corpus
from pytest_magicka.replay.plays import is_play
from pytest_magicka.replay.renaming import find_translation_problem, list_unreplayable
from pytest_magicka.replay.workload import Workload


def create_workload(
    corpus: Corpus, max_cases: int | None, excluded: Collection[str] = ()
) -> Workload:
    """Return the first `max_cases` baseline cases and the promoted failures."""
    rows = [CaseSeeds.parse(case.id) for case in corpus.baseline[:max_cases]]
    promoted = [entry.failure.case for id, entry in corpus.promoted.items() if id not in excluded]
    return Workload(np.array(rows, np.int64).reshape(-1, 4), promoted)


def check_corpus_kind(corpus: Corpus, *, is_game: bool) -> None:
    """Raise if `corpus` has plays and the universe has cells, or the reverse."""
    kinds = {is_play(CaseSeeds.parse(case.id)) for case in corpus.baseline[:1]}
    kinds |= {entry.failure.case.world is None for entry in corpus.promoted.values()}
    if kinds - {is_game}:
        stored, current = ("a Universe of cells", "a Game")[:: 1 if is_game else -1]
        raise SetupError(
            f"{corpus.directory} holds cases of {stored}, and the universe is {current}. Set "
            "another directory as `corpus` under [tool.magicka], and run `magicka corpus record`."
        )


def list_case_ids(workload: Workload) -> list[str]:
    seeded = [str(CaseSeeds(*seeds)) for seeds in workload.seeds.tolist()]
    return seeded + [case.id for case in workload.promoted]


def check_corpus(corpus: Corpus, expected_count: int, must_be_committed: bool) -> CorpusEvidence:
    directory, problems = corpus.directory, list(corpus.problems)
    if corpus.is_outdated:
        path = directory / BASELINE
        problems.append(f"{path}: another version of the generator made it. Migrate it.")
    if must_be_committed and not problems:
        problems += filter(None, [find_commit_problem(directory)])
    case_count = len({case.id for case in corpus.baseline})
    promoted_count = len(corpus.promoted) + len(corpus.examples)
    return CorpusEvidence(
        expected_count, case_count, promoted_count, list(corpus.migrations), problems
    )


def check_stored_failures(
    project: Project, corpus: Corpus, unreplayable: Mapping[str, str]
) -> StoredFailureEvidence:
    """`unreplayable` gives a reason by case id."""
    # CI's cache may still hold a case that was since renamed or dropped.
    reasons = (pair for pair in unreplayable.items() if pair[0] not in corpus.dropped_ids)
    problems = list_lost_files(corpus) + list_orphaned_corpora(project) + list_unreplayable(reasons)
    return StoredFailureEvidence(problems, corpus.removals)


def list_lost_files(corpus: Corpus) -> list[str]:
    """Return a message for each failure file that is missing, damaged or ignored."""
    states = dict.fromkeys(list_missing_files(corpus), "was deleted")
    restored = [
        f"{path} was dropped, and is committed again, as after a revert. Rename it to make its "
        "cases count again, or delete it."
        for path in list_restored_files(corpus)
    ]
    return restored + [
        f"{corpus.directory / FAILURES / name}, a file of promoted failures, {state}. Restore it "
        "from version control, or give up its cases with "
        f"`magicka corpus drop {name} --reason 'why'`."
        for name, state in (states | dict.fromkeys(corpus.damaged_files, "is damaged")).items()
    ]


def list_orphaned_corpora(project: Project) -> list[str]:
    """Return a message for each failure directory whose universe or project is gone."""
    current, messages = project.writable_corpus_directory, []
    for directory in sorted((current.parent if current.match("for-*") else current).glob("for-*")):
        module, _, attribute = directory.name.removeprefix("for-").rpartition("-")
        corpus = Corpus.load(directory, baseline=False)
        if (corpus.promoted or corpus.examples) and not _can_exist(module, attribute):
            messages.append(
                f"{directory} holds failures of {module}:{attribute}, which no longer exists. "
                "After a rename, move its files to for-MODULE-NAME of the new name, or delete it."
            )
    for directory in filter(_is_orphaned, list_other_corpora(current)):
        messages.append(
            f"{directory} holds failures, and is the corpus of no project. After a move or a "
            f"merge, move its files into {current}."
        )
    return messages


def _is_orphaned(directory: Path) -> bool:
    with suppress(SetupError):  # another project's settings are not this run's concern
        owner = Project.find(directory.parent)
        is_used = owner.settings.universe and owner.writable_corpus_directory == directory
        corpus = Corpus.load(directory, baseline=False)
        return not (is_used or owner.settings.loadouts) and bool(corpus.promoted or corpus.examples)
    return False


def _can_exist(module: str, attribute: str) -> bool:
    if module in sys.modules:
        return hasattr(sys.modules[module], attribute)
    with suppress(ImportError, ValueError):
        return find_spec(module) is not None
    return False


def _find_missing_feature(failure: Failure, universe: Universe) -> str | None:
    if failure.kind == "mismatch" or failure.runtime == "under_test":
        return universe.missing_features.get("under_test")
    return universe.missing_features.get("save") if failure.gate == SAVE_LOAD else None


def find_stale_failures(corpus: Corpus, universe: Universe) -> dict[str, str]:
    """Return, by case id, why a case no longer matches the declarations. Runs no user code."""
    gates = {item.gate for item in universe.invariants}
    gates |= {item.gate for item in universe.objectives}
    reasons = {}
    for entry in corpus.promoted.values():
        failure, schema = entry.failure, universe.schema
        at_edges = failure.gate == "adversarial_search"
        reason = find_translation_problem(entry, schema)
        if reason := reason or find_schema_mismatch(failure.case, schema, at_edges=at_edges):
            reasons[entry.id] = reason
        elif failure.gate not in gates and "::" in (failure.gate or ""):
            reasons[entry.id] = f"the gate {failure.gate!r} no longer exists"
        elif missing := _find_missing_feature(failure, universe):
            reasons[entry.id] = f"the universe now lacks {missing}"
    return reasons
