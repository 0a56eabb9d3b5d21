"""numba's cache on disk, keyed by a function's dependencies and tolerant of corrupt files.

This module uses numba's internals, so pyproject.toml bounds its version.
"""

from contextlib import suppress
from pathlib import Path
from typing import Any

import numba.core.dispatcher
import numpy as np
from numba.core.caching import FunctionCache
from numba.core.sigutils import normalize_signature
from numba.np.ufunc import ufuncbuilder

from magicka_runtime.dependencies import collect_dependencies
from magicka_runtime.locations import is_installed


class _CheckedCache(FunctionCache):  # type: ignore[misc]
    def load_overload(self, signature: Any, context: Any) -> Any:
        try:
            result = super().load_overload(signature, context)
        except Exception:  # unpickling a truncated file may raise anything
            with suppress(OSError):
                self.flush()
            return None
        # Two processes that save different signatures at once can swap their data files.
        is_match = result and result.signature.args == normalize_signature(signature)[0]
        return result if is_match else None

    def save_overload(self, signature: Any, result: Any) -> None:
        with suppress(Exception):  # a full disk or a corrupt index only causes a recompilation
            super().save_overload(signature, result)


class _UserCache(_CheckedCache):
    """Computes its key at compile time, which may be during the import of the function's module."""

    def __init__(self, function: Any) -> None:
        super().__init__(function)
        self._function = function

    def _index_key(self, signature: Any, codegen: Any) -> Any:
        key = super()._index_key(signature, codegen)
        if is_installed(Path(self._function.__code__.co_filename)):
            return key
        if not (dependencies := collect_dependencies(self._function)).is_exact:
            self.disable()  # disables both saving and loading
        return (*key, dependencies.digest, dependencies.is_exact)


def attach_cache(dispatcher: Any, digest: str) -> None:
    """Enable caching under a name that includes `digest`, since numba checks only one file."""
    dispatcher.py_func.__qualname__ += f"_{collect_dependencies(digest, np.__version__).digest}"
    with suppress(RuntimeError):  # no directory is writable
        dispatcher._cache = _CheckedCache(dispatcher.py_func)


def rekey_user_caches() -> None:
    """Key the cache of every later `cache=True` function by all of its dependencies."""
    numba.core.dispatcher.FunctionCache = ufuncbuilder.FunctionCache = _UserCache
