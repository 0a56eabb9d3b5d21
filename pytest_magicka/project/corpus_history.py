"""The history of a corpus, from git and from the receipts."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath

from magicka_runtime import SetupError
from magicka_runtime.locations import is_installed
from pytest_magicka.project import git
from pytest_magicka.replay.corpus import BASELINE, FAILURES, RECEIPTS, Corpus
from pytest_magicka.replay.entries import Entry, Header, Migration
from pytest_magicka.replay.files import parse_entries

# Without these, git hides a side branch whose changes a merge discarded.
_FULL_HISTORY = "--full-history", "-m", "--no-renames"


def _locate_in_repository(directory: Path) -> tuple[Path, str] | None:
    """Return the git root and the relative path of `directory`, which may not exist."""
    existing = next(path for path in (directory, *directory.parents) if path.is_dir())
    if is_installed(directory) or (git_root := git.find_git_root(existing)) is None:
        return None
    return git_root, directory.resolve().relative_to(git_root.resolve()).as_posix()


def list_missing_files(corpus: Corpus) -> list[str]:
    """Return the failure files that once existed and that no command removed."""
    names = [path.name for path in corpus.directory.glob(f"{RECEIPTS}/*")]
    if location := _locate_in_repository(corpus.directory):  # untracked files may be deleted
        git_root, path = location
        directories = f"{path}/{FAILURES}", f"{path}/{RECEIPTS}"
        names = git.list_paths(git_root, "ls-files", "--", *directories)
        if git.find_commit(git_root):
            options = *_FULL_HISTORY, "--diff-filter=A", "--name-only", "--format="
            names += git.list_paths(git_root, "log", *options, "HEAD", "--", *directories)
    stems = {Path(name.strip()).name.removesuffix(".jsonl") for name in names}
    expected = {f"{stem}.jsonl" for stem in stems if is_file_stem(stem)}
    return sorted(expected.difference(corpus.files, corpus.damaged_files, corpus.removed_files))


def list_other_corpora(directory: Path) -> list[Path]:
    """Return other directories of the same name that have tracked failure files."""
    if not (location := _locate_in_repository(directory)):
        return []
    git_root, relative_path = location
    names = git.list_paths(git_root, "ls-files")
    paths = (PurePosixPath(name) for name in names if name.endswith(".jsonl"))
    corpora = {p.parents[1] for p in paths if p.match(f"{directory.name}/{FAILURES}/*")}
    corpora.discard(PurePosixPath(relative_path))
    return sorted(git_root / corpus for corpus in corpora)


def is_file_stem(name: str) -> bool:
    return len(name) == 16 and not name.strip("0123456789abcdef")


def list_uncommitted_files(directory: Path) -> list[Path]:
    """Return the failure files that git does not track."""
    if not (directory.is_dir() and _locate_in_repository(directory)):
        return []
    names = git.list_paths(directory, "ls-files", "--others", "--", FAILURES)
    return [directory / name for name in names if name.endswith(".jsonl")]


def list_restored_files(corpus: Corpus) -> list[Path]:
    """Return the tracked failure files that a removal lists."""
    paths = (corpus.directory / FAILURES / name for name in sorted(corpus.removed_files))
    present = [path for path in paths if path.exists()]
    if not (present and _locate_in_repository(corpus.directory)):
        return []
    return sorted(set(present).difference(list_uncommitted_files(corpus.directory)))


def find_commit_problem(directory: Path) -> str | None:
    """Compare content hashes, since configuration can suppress `git status` output."""
    if git.is_git_missing(directory) and not is_installed(directory):
        return f"{directory} is in a git work tree, and git is not on PATH. Install git."
    if location := _locate_in_repository(directory):
        git_root, path = location
        name = PurePosixPath(path, BASELINE).as_posix()
        if git.find_commit(git_root, f"HEAD:{name}") != git.run_git(
            git_root, "hash-object", "--", name
        ):
            return f"{directory / BASELINE}: a full run needs it committed and unmodified."
    return None


def _read_baselines(
    directory: Path, revisions: list[str]
) -> Iterator[tuple[str, Header, list[Entry]]]:
    for revision in revisions:
        git_root, path = _locate_in_repository(directory) or (directory, "")
        name = PurePosixPath(path, BASELINE).as_posix()
        if blob := git.find_commit(git_root, f"{revision}:{name}"):
            with suppress(SetupError):  # it was committed damaged
                data = os.fsencode(git.run_git(git_root, "cat-file", "blob", blob) or "")
                yield revision, *parse_entries(data, name)


def find_deleted_baseline(directory: Path) -> tuple[str, Header, list[Entry]] | None:
    """Return the last commit that has a valid baseline, and that baseline's content."""
    if not (location := _locate_in_repository(directory)) or not git.find_commit(location[0]):
        return None
    git_root, path = location
    commits = git.run_git(git_root, "rev-list", "--max-count=8", "HEAD", "--", f"{path}/{BASELINE}")
    return next(_read_baselines(directory, (commits or "").split()), None)


def list_merged_migrations(directory: Path) -> list[Migration]:
    """Return the migrations of both parents of a merge that is in progress or at HEAD."""
    if not (location := _locate_in_repository(directory)):
        return []
    for sides in ["HEAD", "MERGE_HEAD"], ["HEAD^1", "HEAD^2"]:
        if git.find_commit(location[0], sides[1]):
            baselines = _read_baselines(directory, sides)
            return [migration for _, header, _ in baselines for migration in header.migrations]
    return []
