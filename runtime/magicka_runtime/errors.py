"""`SetupError`, and the formatting of users' exceptions."""

import os
import traceback
from collections.abc import Iterable
from difflib import get_close_matches
from pathlib import Path

from magicka_runtime.locations import is_framework_module

_MAX_ERROR_LENGTH = 5_000  # an engine's error quotes 4 KiB of its stderr
_DECLARING_MODULES = "dataclasses", "copy"  # whose replace() repeats a declaration


class SetupError(Exception):
    """An error in a universe, the settings or a stored file. Reported without a traceback."""


def suggest_name(name: str, valid_names: Iterable[str]) -> str:
    """Return a sentence that suggests the closest match for `name` among `valid_names`."""
    names = list(valid_names)
    if matches := get_close_matches(name, names, n=1):
        return f"Did you mean {matches[0]!r}?"
    return f"Use one of: {', '.join(names[:20])}." if names else "None are declared."


def get_user_frames(error: BaseException) -> list[traceback.FrameSummary]:
    """Return the traceback frames of `error` that are outside the framework and importlib."""
    frames = (frame for frame, _ in traceback.walk_tb(error.__traceback__))
    modules = (str(frame.f_globals.get("__name__")) for frame in frames)
    return [
        summary
        for summary, module in zip(traceback.extract_tb(error.__traceback__), modules, strict=False)
        if not summary.filename.startswith("<")
        and module not in _DECLARING_MODULES
        and not is_framework_module(module)
        and module.partition(".")[0] != "importlib"
    ]


def locate_error(error: BaseException) -> str:
    """Return the type of `error` and the user's line that raised it, which identify one bug."""
    frames = [f"at {Path(f.filename).name}:{f.lineno}" for f in get_user_frames(error)[-1:]]
    return " ".join([type(error).__name__, *frames])


def describe_error(error: BaseException) -> str:
    """Format `error` with paths relative to the working directory, as the text may be committed."""
    summary = "".join(traceback.format_exception_only(error)).strip()
    if (length := len(summary)) > _MAX_ERROR_LENGTH:
        summary = f"{summary[:_MAX_ERROR_LENGTH]}... ({length:,} characters)"
    summary = "\n  | ".join(summary.splitlines())  # so that no line can imitate our output
    prefix = f'File "{Path.cwd()}{os.sep}'
    frames = traceback.format_list(get_user_frames(error)[-8:])
    return "\n".join([summary, *(frame.rstrip().replace(prefix, 'File "') for frame in frames)])
