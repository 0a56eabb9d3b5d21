"""Record and migrate the corpus. A pytest run does neither."""

import shlex
from collections import Counter
from collections.abc import Iterable, Mapping
from contextlib import closing
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import numpy as np

from magicka_runtime import SetupError, Universe
from magicka_runtime.games.universe import GameUniverse
from pytest_magicka.failures.model import Failure
from pytest_magicka.failures.reproduction import format_reproduction
from pytest_magicka.gates.model import MAX_LISTED
from pytest_magicka.gates.replay.preflight import PreflightEvidence
from pytest_magicka.jobs.model import Job, JobResult, RunPlan
from pytest_magicka.jobs.preparation import BaselineJob, PreflightJob, StalenessJob, SurveyJob
from pytest_magicka.jobs.replay import RecordJob
from pytest_magicka.project.corpus_history import find_deleted_baseline, list_merged_migrations
from pytest_magicka.project.corpus_status import (
    check_corpus_kind,
    create_workload,
    find_stale_failures,
    list_case_ids,
)
from pytest_magicka.project.loading import load_universe
from pytest_magicka.project.settings import Project
from pytest_magicka.replay.corpus import BASELINE, RECEIPTS, Corpus, replace_files
from pytest_magicka.replay.entries import (
    Entry,
    Hashes,
    Migration,
    PromotedCase,
    PromotedExample,
    Removal,
    ReplayCase,
)
from pytest_magicka.replay.files import lock_directory, render_entries
from pytest_magicka.replay.renaming import Translation, list_unreplayable
from pytest_magicka.replay.values import FILL_FRACTIONS
from pytest_magicka.replay.workload import list_changed_hashes
from pytest_magicka.sandbox.runner import Runner


class CorpusChanges(NamedTuple):
    case_count: int
    added_count: int
    changed_ids: list[str]
    by_hash: Counter[str]
    rewritten_file_count: int = 0


def record_corpus(project: Project) -> CorpusChanges:
    with lock_directory(directory := project.writable_corpus_directory):
        if (directory / BASELINE).exists():
            raise SetupError(
                f"{directory / BASELINE} exists, and recording never replaces it. To accept new "
                "behaviour, use `magicka corpus migrate --reason 'why'`."
            )
        corpus = Corpus.load(directory, baseline=False).require_valid()
        hashes = _hash_corpus(project, corpus)
        # Only a migration changes the hashes of promoted cases.
        hashes |= {id: old for id, old in corpus.expected_hashes.items() if old}
        corpus.migrations = _recover_migrations(directory, hashes)
        corpus.save_baseline(hashes, None)
    return CorpusChanges(len(hashes), len(hashes) - len(corpus.promoted), [], Counter())


def _recover_migrations(directory: Path, hashes: Mapping[str, Hashes]) -> tuple[Migration, ...]:
    """Return a deleted baseline's migrations. Raise if re-recording would change hashes."""
    if deleted := find_deleted_baseline(directory):
        commit, header, entries = deleted
        cases = [entry for entry in entries if isinstance(entry, ReplayCase)]
        if count := sum(hashes.get(case.id) != case.hashes for case in cases):
            restore = shlex.join(["git", "checkout", commit[:12], "--", str(directory / BASELINE)])
            raise SetupError(
                f"{directory / BASELINE} was deleted, and a new one would differ in {count:,} of "
                f"its {len(cases):,} cases. Restore it with `{restore}`, and accept the change "
                "with `magicka corpus migrate --reason 'why'`. For a new universe, set another "
                "directory as `corpus` under [tool.magicka]."
            )
        return header.migrations
    if (directory / RECEIPTS / Path(BASELINE).stem).exists():
        reason = "The baseline was deleted and recorded again, so any case may have changed."
        return (Migration(reason=reason, changed=len(hashes), of=len(hashes)),)
    return ()


def migrate_corpus(
    project: Project,
    reason: str,
    renames: Mapping[str, str] = frozendict(),
    *,
    accepts_starts: bool = False,
) -> CorpusChanges:
    """Rehash every case, and extend a baseline that is smaller than the configured volume."""
    if not reason.strip():
        raise SetupError("A migration needs a reason. Say what changed in the universe, and why.")
    with lock_directory(directory := project.writable_corpus_directory):  # serializes migrations
        has_baseline = (directory / BASELINE).exists() or not renames
        stored = Corpus.load(directory, baseline=has_baseline).require_valid()
        rewritten = _rewrite_failures(project, stored, renames, accepts_starts=accepts_starts)
        corpus = stored.replace_promoted(chain(*(stored.files | rewritten).values()))
        old = corpus.expected_hashes
        new = _hash_corpus(project, corpus) if has_baseline else {}
        if rewritten:
            old_ids = {*stored.promoted, *stored.examples} - {*corpus.promoted, *corpus.examples}
            removal = Removal(files=list(rewritten), dropped=sorted(old_ids), reason=reason)
            replace_files(stored, removal, chain(*rewritten.values()))
        changed_ids = [id for id in new if id in old and old[id] != new[id]]
        by_hash = Counter[str]()
        for id in changed_ids:
            by_hash.update(list_changed_hashes(old[id] or ("",) * 3, new[id]))
        merged = tuple(m for m in list_merged_migrations(directory) if m not in corpus.migrations)
        corpus.migrations += tuple(dict.fromkeys(merged))
        added_count = len(new.keys() - old)
        if new and (changed_ids or added_count or corpus.is_outdated or merged):
            migration = Migration(reason=reason, changed=len(changed_ids), of=len(old))
            corpus.save_baseline(new, migration)
    return CorpusChanges(len(new), added_count, changed_ids, by_hash, len(rewritten))


def _rewrite_failures(
    project: Project, corpus: Corpus, renames: Mapping[str, str], *, accepts_starts: bool
) -> dict[str, list[Entry]]:
    """Return the new entries of each file that a rename or a reordering changes."""
    name = project.settings.universe
    schema = load_universe(name, project.root).schema if name else None
    translation = Translation(schema, renames)
    files = dict[str, list[Entry]]()
    for file, entries in corpus.files.items():
        files[file] = [new for entry in entries for new in _translate_entry(translation, entry)]
    for entries in files.values():
        for index, entry in enumerate(entries):
            if isinstance(entry, PromotedExample):
                entries[index] = translation.rename_arguments(entry)
            elif isinstance(entry, PromotedCase) and accepts_starts:
                entries[index] = entry.model_copy(update={"start": {}})
    return {
        name: new
        for name, new in files.items()
        if render_entries(new) != render_entries(corpus.files[name])
    }


def _translate_entry(translation: Translation, entry: Entry) -> list[Entry]:
    """Return the translated entry, once for each fill if a rune has a new operand."""
    if not isinstance(entry, PromotedCase | PromotedExample):
        return [entry]
    variants = [translation.translate(entry, fill) for fill in FILL_FRACTIONS]
    _require_replayable((entry.id, problem) for problem in translation.problems[:1])
    return list({variant.id: variant for variant in variants}.values())


def _hash_corpus(project: Project, corpus: Corpus) -> dict[str, Hashes]:
    universe = load_universe(project.require_universe(), project.root)
    is_game = isinstance(universe, GameUniverse)
    check_corpus_kind(corpus, is_game=is_game)
    _require_replayable(find_stale_failures(corpus, universe).items())
    workload = create_workload(corpus, None)
    volumes = project.settings.get_volumes("full", is_game=is_game)

    def execute_job[T](job: Job[T]) -> T:
        return _require_success(runner.execute_job(job), project, universe)

    with closing(Runner(project.root)) as runner:
        runner.plan = RunPlan(project.settings, volumes=volumes)
        if is_game:
            runner.plan = replace(runner.plan, survey=execute_job(SurveyJob()))
        execute_job(PreflightJob(is_reference_only=True))
        _require_replayable(execute_job(StalenessJob(list(corpus.promoted.values()))).items())
        if len(workload.seeds) < volumes.replay_cases:
            added_count = execute_job(BaselineJob(volumes.replay_cases))[len(workload.seeds) :]
            workload = replace(workload, seeds=np.concatenate([workload.seeds, added_count]))
        runner.plan = replace(runner.plan, workload=workload)
        rows = execute_job(RecordJob()).astype(str).tolist()
    return dict(zip(list_case_ids(workload), map(tuple, rows), strict=True))


def _require_replayable(reasons: Iterable[tuple[str, str]]) -> None:
    if problems := list_unreplayable(reasons):
        raise SetupError("\n".join([*problems[:MAX_LISTED], "The corpus is unchanged."]))


def _require_success[T](result: JobResult[T], project: Project, universe: Universe) -> T:
    def describe_failure(failure: Failure) -> str:
        if not isinstance(universe, GameUniverse):
            return failure.message
        test = format_reproduction(failure, universe.game, project.require_universe())
        return f"{failure.message}\n{test}"

    failures = map(describe_failure, result.evidence.failures)
    findings = result.evidence[PreflightEvidence].findings
    for problem in filter(None, (result.setup_error, *failures, *findings, result.lost_reason)):
        raise SetupError(f"{problem}\nThe corpus is unchanged.")
    assert result.value is not None
    return result.value
