"""Run git independently of the user's configuration and environment."""

import os
import shutil
import subprocess
from pathlib import Path

from magicka_runtime import SetupError

# A git hook sets these for its own repository, or relative to another working directory.
_LOCATION_VARIABLES = frozenset(
    {
        "GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_PREFIX",
        "GIT_OBJECT_DIRECTORY", "GIT_ALTERNATE_OBJECT_DIRECTORIES", "GIT_GLOB_PATHSPECS",
        "GIT_ICASE_PATHSPECS", "GIT_NOGLOB_PATHSPECS",
    }
)  # fmt: skip
_OPTIONS = (
    "--no-optional-locks", "--literal-pathspecs",
    "-c", "log.showSignature=false", "-c", "log.follow=false", "-c", "log.showRoot=true",
)  # fmt: skip
_NO_REPOSITORY = b"not a git repository (or any"


def run_git(directory: Path, *arguments: str) -> str | None:
    """Return the output, or None outside a repository, without git, or for a silent status 1.

    Any other error raises SetupError: treating it as "no repository" would disable the checks.
    """
    variables = {k: v for k, v in os.environ.items() if k not in _LOCATION_VARIABLES}
    command = ["git", *_OPTIONS, "-C", str(directory), *arguments]
    try:
        result = subprocess.run(command, capture_output=True, env=variables | {"LC_ALL": "C"})
    except FileNotFoundError:
        return None
    if result.returncode == 0:
        return os.fsdecode(result.stdout).removesuffix("\n")
    if _NO_REPOSITORY in result.stderr or (result.returncode == 1 and not result.stderr):
        return None
    raise SetupError(
        f"git cannot read the repository at {directory}, so the corpus and the commit cannot be "
        f"checked. Make `git status` work there. git says:\n{os.fsdecode(result.stderr).strip()}"
    )


def list_paths(directory: Path, command: str, *arguments: str) -> list[str]:
    """Return the distinct paths that a git command lists."""
    output = run_git(directory, command, "-z", *arguments) or ""
    return list(dict.fromkeys(filter(None, output.split("\0"))))


def find_git_root(directory: Path) -> Path | None:
    """Return the work tree's root, preserving any symbolic link in `directory`."""
    if (git_root := run_git(directory, "rev-parse", "--show-toplevel")) is None:
        return None
    aliases = (path for path in (directory, *directory.parents) if path.samefile(git_root))
    return next(aliases, Path(git_root))


def find_commit(directory: Path, revision: str = "HEAD") -> str | None:
    return run_git(directory, "rev-parse", "--verify", "--quiet", revision)


def is_git_missing(directory: Path) -> bool:
    """Whether `directory` is in a work tree, and no git is installed to read it."""
    has_repository = any((path / ".git").exists() for path in (directory, *directory.parents))
    return has_repository and shutil.which("git") is None
