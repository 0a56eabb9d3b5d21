"""A corpus directory: one baseline, and a file of promoted failures for each run that found any."""

import hashlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain
from pathlib import Path
from typing import Self

from magicka_runtime import SetupError
from magicka_strategies.choices import GENERATOR_VERSION
from pytest_magicka.replay.entries import (
    Entry,
    Hashes,
    Migration,
    PromotedCase,
    PromotedExample,
    Rehash,
    Removal,
    ReplayCase,
)
from pytest_magicka.replay.files import (
    lock_directory,
    read_entries,
    render_entries,
    write_atomically,
)

BASELINE = "baseline.jsonl"
FAILURES = "failures"
RECEIPTS = "receipts"  # an empty marker for each written file, to detect its deletion

type Promoted = PromotedCase | PromotedExample


@dataclass
class Corpus:
    """The entries of a corpus directory, and a message for each unreadable file."""

    directory: Path
    baseline: list[ReplayCase] = field(default_factory=list)
    promoted: dict[str, PromotedCase] = field(default_factory=dict)
    examples: dict[str, PromotedExample] = field(default_factory=dict)
    migrations: tuple[Migration, ...] = ()
    problems: list[str] = field(default_factory=list)
    files: dict[str, list[Entry]] = field(default_factory=dict)  # of failures, by name
    damaged_files: list[str] = field(default_factory=list)  # of failures
    removals: list[Removal] = field(default_factory=list)
    _rehashed: dict[str, Hashes] = field(default_factory=dict)

    @classmethod
    def load(cls, directory: Path, *, baseline: bool = True) -> Self:
        corpus = cls(directory)
        if baseline and not (directory / BASELINE).exists():
            corpus.problems.append(f"{directory / BASELINE}: there is no such file.")
        elif baseline:
            corpus._add_entries(corpus._read_file(directory / BASELINE) or ())
        paths = sorted(directory.glob(f"{FAILURES}/*.jsonl"))
        files = {path.name: corpus._read_file(path) for path in paths}
        entries = chain.from_iterable(filter(None, files.values()))
        corpus.removals = [entry for entry in entries if isinstance(entry, Removal)]
        # A kill, a merge or a CI cache may restore a file that was replaced.
        for name in sorted(files.keys() - corpus.removed_files):
            if (file_entries := files[name]) is None:
                corpus.damaged_files.append(name)
            else:
                corpus.files[name] = file_entries
                corpus._add_entries(file_entries)
        return corpus

    def require_valid(self) -> Self:
        if self.problems:
            raise SetupError("\n".join(self.problems))
        return self

    def _read_file(self, path: Path) -> list[Entry] | None:
        try:
            header, entries = read_entries(path)
        except SetupError as error:
            self.problems.append(str(error))
            return None
        self.migrations += header.migrations
        return entries

    def _add_entries(self, entries: Iterable[Entry]) -> None:
        for entry in entries:
            match entry:
                case ReplayCase():
                    self.baseline.append(entry)
                case Rehash():
                    self._rehashed[entry.id] = entry.hashes
                case PromotedCase():  # two branches may each have promoted it
                    self.promoted.setdefault(entry.id, entry)
                case PromotedExample():
                    self.examples.setdefault(entry.id, entry)

    @property
    def removed_files(self) -> set[str]:
        return {name for removal in self.removals for name in removal.files}

    @property
    def dropped_ids(self) -> set[str]:
        return {case_id for removal in self.removals for case_id in removal.dropped}

    def replace_promoted(self, entries: Iterable[Entry]) -> Self:
        """Return a copy in which `entries` replace all promoted failures."""
        changed = replace(self, promoted={}, examples={})
        changed._add_entries(entries)
        return changed

    @property
    def expected_hashes(self) -> dict[str, Hashes | None]:
        """The stored hashes of every case, by id."""
        promoted = {id: self._rehashed.get(id, case.hashes) for id, case in self.promoted.items()}
        return {case.id: case.hashes for case in self.baseline} | promoted

    @property
    def is_outdated(self) -> bool:
        """Whether another generator version produced the baseline."""
        return any(case.generator != GENERATOR_VERSION for case in self.baseline)

    @property
    def digest(self) -> str:
        """A digest of the parsed content, which is independent of line endings."""
        content = self.expected_hashes, sorted(self.examples), self.migrations, len(self.problems)
        return hashlib.sha256(repr(content).encode()).hexdigest()

    def save_baseline(self, hashes: Mapping[str, Hashes], migration: Migration | None) -> None:
        """Write the baseline. `hashes` has the seeded cases first, then the promoted ones.

        The caller must hold `lock_directory(directory)` from before it loaded this corpus.
        """
        entries: list[Entry] = [
            Rehash(id=id, hashes=new)
            if id in self.promoted
            else ReplayCase(id=id, generator=GENERATOR_VERSION, hashes=new)
            for id, new in hashes.items()
            if id not in self.promoted or new != self.promoted[id].hashes
        ]
        migrations = (*self.migrations, *([migration] if migration else []))
        write_atomically(self.directory / BASELINE, render_entries(entries, migrations))
        _write_receipt(self.directory, BASELINE)


def load_examples(owner: str, directory: Path) -> list[PromotedExample]:
    """Return the examples of `owner`. Raise for any damaged file, which may have held some."""
    corpus = Corpus.load(directory, baseline=False).require_valid()
    return [entry for entry in corpus.examples.values() if entry.owner == owner]


def promote_failures(directory: Path, entries: Iterable[Promoted]) -> Path | None:
    """Write the `entries` that the corpus lacks to a new file, and return its path."""
    if not (by_id := {entry.id: entry for entry in entries}):
        return None
    with lock_directory(directory / FAILURES):
        corpus = Corpus.load(directory, baseline=False)
        stored_ids = {*corpus.promoted, *corpus.examples}
        new = [entry for id, entry in by_id.items() if id not in stored_ids]
        return _write_failures(corpus, new) if new else None


def replace_files(corpus: Corpus, removal: Removal, kept: Iterable[Entry]) -> Path:
    """Write the new file before deleting the old ones, so that a kill loses no entry."""
    with lock_directory(corpus.directory / FAILURES):
        path = _write_failures(corpus, [removal, *kept])
        for name in removal.files:
            (corpus.directory / FAILURES / name).unlink(missing_ok=True)
            (corpus.directory / RECEIPTS / Path(name).stem).unlink(missing_ok=True)
    return path


def _write_failures(corpus: Corpus, entries: Sequence[Entry]) -> Path:
    """Name the file by its digest, so that two branches never edit the same file."""
    data = render_entries(entries)
    digest = hashlib.sha256(data)
    while (name := f"{digest.hexdigest()[:16]}.jsonl") in corpus.removed_files:
        digest.update(data)  # a dropped case was found again
    write_atomically(path := corpus.directory / FAILURES / name, data)
    _write_receipt(corpus.directory, name)
    return path


def _write_receipt(directory: Path, name: str) -> None:
    (directory / RECEIPTS).mkdir(exist_ok=True)
    (directory / RECEIPTS / Path(name).stem).touch()
