"""The provenance of a run: the commit, the source digests and the versions."""

import hashlib
import os
import platform
from collections.abc import Iterable
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path

from pytest_magicka.project.files import list_project_files
from pytest_magicka.project.git import find_commit, find_git_root, list_paths

_PACKAGES = "pytest-magicka", "pytest", "pytest-xdist", "hypothesis", "numba", "numpy"
_MAX_TEXT_BYTES = 16 << 20
_DOCUMENT_SUFFIXES = ".md", ".rst", ".txt"
_OUTPUT_SUFFIXES = ".log", ".xml"


def derive_run_seed(root: Path) -> int:
    """Hash the committed files except documents, so that only code changes the seed."""
    if find_commit(root) is None:
        return 0
    entries = list_paths(root, "ls-tree", "-r", "--full-tree", "HEAD")
    kept = (entry for entry in entries if not entry.endswith(_DOCUMENT_SUFFIXES))
    return int(hashlib.sha256(os.fsencode("\0".join(kept))).hexdigest()[:7], 16)


def compute_file_digest(path: Path) -> str | None:
    """Hash a file's content with normalized line endings, or a directory's entry names."""
    with suppress(OSError):
        if path.is_dir():
            names = sorted(p.name for p in path.iterdir() if not p.name.startswith((".", "__py")))
            return hashlib.sha256(os.fsencode("/".join(names))).hexdigest()
        if path.is_file() and path.stat().st_size <= _MAX_TEXT_BYTES:
            return hashlib.sha256(path.read_bytes().replace(b"\r\n", b"\n")).hexdigest()
        if path.is_file():
            with path.open("rb") as file:
                return hashlib.file_digest(file, "sha256").hexdigest()
    return None


def compute_source_digests(root: Path, files: Iterable[str | Path]) -> dict[str, str | None]:
    """Return digests by path relative to `root`."""
    paths = sorted(root / file for file in files)
    return {
        path.relative_to(root, walk_up=True).as_posix(): compute_file_digest(path) for path in paths
    }


def hash_uncommitted_files(root: Path, report_directory: Path) -> dict[str, str | None]:
    """Return the digest of each tracked file that differs from HEAD, except reports."""
    if find_commit(root) is None or (git_root := find_git_root(root)) is None:
        return {}
    options = "--name-only", "--no-renames", "--ignore-submodules=untracked"
    names = list_paths(git_root, "diff", *options, "HEAD", "--")
    # git does not look at a file that is marked assume-unchanged or skip-worktree.
    unwatched = (entry[2:] for entry in list_paths(git_root, "ls-files", "-v") if entry[0] in "hsS")
    digests: dict[str, str | None] = {}
    for name in names + [name for name in unwatched if (git_root / name).is_file()]:
        if ((path := git_root / name) / ".git").exists():
            digests[name] = find_commit(path)
            nested = hash_uncommitted_files(path, report_directory)
            digests |= {f"{name}/{inner}": digest for inner, digest in nested.items()}
        elif not _is_report(path, report_directory):
            digests[name] = compute_file_digest(path)
    return digests


def list_tracked_files(root: Path) -> set[Path]:
    git_root = find_git_root(root) or root
    return {git_root / name for name in list_paths(git_root, "ls-files", "--recurse-submodules")}


def list_untracked_inputs(root: Path, outputs: Iterable[Path], start_time: float) -> list[Path]:
    """Return the untracked files older than the run, which a child process may have read."""
    tracked = list_tracked_files(root)
    directories = list(outputs)
    streams = []
    for descriptor in range(1, 16):  # pytest keeps the real stdout on a higher one
        with suppress(OSError):
            streams.append(os.fstat(descriptor))
    return [
        path
        for path in list_project_files(root)
        if path not in tracked
        and path.suffix not in _OUTPUT_SUFFIXES
        and not any(map(path.is_relative_to, directories))
        and (status := path.stat()).st_mtime < start_time
        and not any(os.path.samestat(status, stream) for stream in streams)
    ]


def _is_report(path: Path, report_directory: Path) -> bool:
    has_report_suffix = path.suffix in (".json", ".md", ".html")
    return has_report_suffix and path.parent.resolve() == report_directory.resolve()


def get_versions() -> dict[str, str]:
    return {"python": platform.python_version()} | {name: version(name) for name in _PACKAGES}
