"""Inspect and validate users' callbacks."""

import inspect
from annotationlib import Format
from collections.abc import Callable
from typing import Any

from magicka_runtime.errors import SetupError


def get_signature(function: Callable[..., object]) -> inspect.Signature:
    """Return the signature without evaluating annotations, which may need TYPE_CHECKING imports."""
    return inspect.signature(function, annotation_format=Format.STRING)


def check_callback(location: str, callback: Any, parameters: str) -> None:
    """Raise SetupError unless `callback` can be called with the comma-separated `parameters`."""
    if not callable(callback):
        raise SetupError(f"{location}: {callback!r:.200} is not callable. Give a function.")
    name = getattr(callback, "__qualname__", type(callback).__name__)
    if inspect.iscoroutinefunction(callback) or inspect.isasyncgenfunction(callback):
        raise SetupError(f"{location}: {name} is async, and would never run. Remove `async`.")
    try:
        signature = get_signature(callback)
    except ValueError:  # some built-in functions have no signature
        return
    try:
        signature.bind(*parameters.split(", "))
    except TypeError:
        raise SetupError(
            f"{location}: {name}({', '.join(signature.parameters)}) has the wrong parameters. It "
            f"is called with ({parameters}); wrap it as `lambda {parameters}: ...`."
        ) from None
