"""Compile plain functions with numba on first use, with a cache keyed by their dependencies."""

__lazy_modules__ = ["magicka_runtime.compiled_cache", "numba", "numba.extending"]

from collections.abc import Callable
from functools import cached_property, update_wrapper
from types import FunctionType
from typing import Any, cast
from weakref import WeakSet

import numba
from numba.extending import register_jitable

from magicka_runtime.compiled_cache import attach_cache
from magicka_runtime.dependencies import collect_dependencies

# Kernels do not allocate, so numba's slow reference counting is disabled.
_KERNEL_OPTIONS: dict[str, Any] = {"_nrt": False, "error_model": "numpy"}
_registered: WeakSet[FunctionType] = WeakSet()


def compile_function(
    function: Callable[..., Any],
    *extra_roots: object,
    helper_options: dict[str, object] | None = None,
    is_cacheable: bool = True,
    **options: object,
) -> Any:
    """Return a numba dispatcher for `function`, which may call plain functions in any module.

    A change to its dependencies or to `extra_roots` is a cache miss. `helper_options` holds
    additional numba options for the functions defined outside the module of `function`.
    """
    source = cast(FunctionType, function)
    for helper in collect_dependencies(source).functions[1:]:
        if helper not in _registered:
            _registered.add(helper)
            extra = (
                helper_options if helper_options and helper.__module__ != source.__module__ else {}
            )
            register_jitable(forceinline=True, no_cfunc_wrapper=True, **options, **extra)(helper)
    entry = FunctionType(
        source.__code__, source.__globals__, None, source.__defaults__, source.__closure__
    )
    dispatcher = numba.njit(nogil=True, no_cfunc_wrapper=True, **options)(entry)
    if is_cacheable:
        attach_cache(
            dispatcher, collect_dependencies(source, options, helper_options, *extra_roots).digest
        )
    return dispatcher


class Kernel[**P, R]:
    """A lazily compiled loop over preallocated arrays. Defining one does not import numba."""

    def __init__(self, function: Callable[P, R], **options: Any) -> None:
        self._function, self._options = function, _KERNEL_OPTIONS | options
        update_wrapper(self, function)

    @cached_property
    def _compiled(self) -> Callable[P, R]:
        return cast(Callable[P, R], compile_function(self._function, **self._options))

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R:
        return self._compiled(*args, **kwargs)


def kernel[**P, R](function: Callable[P, R]) -> Kernel[P, R]:
    """Compile `function` on its first call. Its helpers remain plain functions."""
    return Kernel(function)


def reordering_kernel[**P, R](function: Callable[P, R]) -> Kernel[P, R]:
    """Like `kernel`, but allow reordered float additions, whose low bits depend on the CPU."""
    return Kernel(function, fastmath={"reassoc", "contract"})
