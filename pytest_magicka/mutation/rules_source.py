"""Find the functions that a `PythonRules` reference calls, and trace their lines."""

import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache, cached_property
from pathlib import Path
from types import CodeType, FrameType, FunctionType
from typing import Any

from numba.core.dispatcher import Dispatcher

from magicka_runtime import Batch, PythonRules, Records, Universe
from magicka_runtime.dependencies import collect_dependencies, iterate_code_objects
from magicka_runtime.locations import is_framework_module, is_installed, is_library_file
from magicka_runtime.trace.compare import find_unequal_runs
from pytest_magicka.guards.runtime import GuardedRuntime
from pytest_magicka.mutation.model import AlteredRuntime
from pytest_magicka.mutation.pool import CasePool
from pytest_magicka.sampling.volumes import POOL_CASES

_MEMOIZED = type(cache(len))
_UFUNC_TYPES = "DUFunc", "GUFunc"
_TOOL_ID = 4  # of sys.monitoring; Python reserves 0, 1, 2 and 5


def get_python_rules(universe: Universe) -> PythonRules | None:
    reference = universe.reference
    inner = reference.inner if isinstance(reference, GuardedRuntime) else reference
    return inner if isinstance(inner, PythonRules) else None


class RuleSource:
    """The functions that the rules reference by name or are observed to call."""

    def __init__(self, rules: PythonRules, universe: Universe, pool: CasePool) -> None:
        self._rules, self._schema, self._pool = rules, universe.schema, pool
        self._interpreted = rules.interpreted()
        self._dependencies = collect_dependencies(rules.definition)
        self._packages = {rule.__module__.partition(".")[0] for rule in rules.runes.values()}
        # These wrappers return results without executing their Python source.
        wrappers = [o for o in gc.get_objects() if issubclass(type(o), Dispatcher | _MEMOIZED)]
        user_wrappers = [
            w for w in wrappers if self._is_user_function(getattr(w, "__wrapped__", None))
        ]
        self._memoized = [wrapper for wrapper in user_wrappers if type(wrapper) is _MEMOIZED]
        self._dispatchers = [wrapper for wrapper in user_wrappers if type(wrapper) is not _MEMOIZED]
        # Calls to a function compiled by `vectorize` cannot be redirected.
        ufuncs = (o for o in gc.get_objects() if type(o).__name__ in _UFUNC_TYPES)
        self._compiled_only = [getattr(ufunc, "__wrapped__", None) for ufunc in ufuncs]
        if self._dispatchers and not self._matches_compiled_helpers():
            self._compiled_only += [dispatcher.py_func for dispatcher in self._dispatchers]
            self._dispatchers = []
        self.runtime = AlteredRuntime(self._interpreted, lambda _, batch: self.run(batch))

    def run(self, batch: Batch) -> Records:
        """Run the rules and their `njit` helpers in the interpreter, with memoization cleared."""
        classes = list(map(type, self._dispatchers))
        try:
            for dispatcher, base in zip(self._dispatchers, classes, strict=True):
                dispatcher.__class__ = _create_interpreting_class(base)
            self._clear_memos()
            return self._interpreted.run(batch)
        finally:
            self._clear_memos()  # a mutant may have filled them
            for dispatcher, base in zip(self._dispatchers, classes, strict=True):
                dispatcher.__class__ = base

    def _clear_memos(self) -> None:
        for wrapper in self._memoized:
            wrapper.cache_clear()

    def _matches_compiled_helpers(self) -> bool:
        batch = self._pool.first_runs[0]
        expected = self._interpreted.run(batch)
        with suppress(Exception):
            return not find_unequal_runs(self._schema, expected, self.run(batch)).any()
        return False

    def _is_user_function(self, function: object) -> bool:
        """Return whether `function` is the user's code, and not a third-party package's."""
        if not isinstance(function, FunctionType):
            return False
        file_name, module = function.__code__.co_filename, str(function.__globals__.get("__name__"))
        if is_library_file(file_name) or is_framework_module(module):
            return False
        return not is_installed(Path(file_name)) or module.partition(".")[0] in self._packages

    @cached_property
    def _candidates(self) -> list[FunctionType]:
        functions = [*self._dependencies.functions, *self._dependencies.wrapped_functions]
        if not self._rules.is_compiled(self._schema):  # compiled code has no dynamic calls
            functions += self._observe_calls()
        return list(filter(self._is_user_function, dict.fromkeys(functions)))

    def _observe_calls(self) -> list[FunctionType]:
        codes: dict[int, CodeType] = {}
        for batch, _ in self._pool.iterate_blocks(POOL_CASES, perturbed=False):
            with _record_code_objects(
                codes
            ):  # excludes the pool, which runs the runtime under test
                self.run(batch)
        return [f for f in gc.get_objects() if type(f) is FunctionType and id(f.__code__) in codes]

    @cached_property
    def functions(self) -> list[FunctionType]:
        """The testable functions. A nested function counts as part of its enclosing one."""
        candidates = [f for f in self._candidates if not self._find_skip_reason(f)]
        nested = {
            id(code) for f in candidates for code in list(iterate_code_objects(f.__code__))[1:]
        }
        return [function for function in candidates if id(function.__code__) not in nested]

    @property
    def skipped(self) -> list[str]:
        """A description of each function that coverage and mutation cannot process."""
        named = [f for f in self._candidates if f.__code__.co_qualname == f.__qualname__]
        pairs = ((function, self._find_skip_reason(function)) for function in named)
        return sorted(
            {f"{f.__module__}.{f.__qualname__}, which {reason}" for f, reason in pairs if reason}
        )

    def _find_skip_reason(self, function: FunctionType) -> str | None:
        if not Path(function.__code__.co_filename).is_file():
            return "has no source file"
        if function in self._compiled_only:
            return "runs only as compiled code, or gives other results in Python"
        return None


@cache
def _create_interpreting_class(base: type) -> type:
    def call(dispatcher: Any, *arguments: object, **keywords: object) -> object:
        return dispatcher.py_func(*arguments, **keywords)

    return type(base.__name__, (base,), {"__call__": call, "__slots__": ()})


@contextmanager
def _record_code_objects(codes: dict[int, CodeType]) -> Iterator[None]:
    """Add each code object that starts executing to `codes`, except during an import."""
    outer, monitoring = sys._getframe(2), sys.monitoring

    def record_start(code: CodeType, _: int) -> object:
        frame: FrameType | None = sys._getframe(1)
        while frame and frame is not outer:
            if frame.f_code.co_name == "<module>":
                return None
            frame = frame.f_back
        codes[id(code)] = code  # by identity, since code from another file may be equal
        return monitoring.DISABLE

    monitoring.use_tool_id(_TOOL_ID, "magicka")
    monitoring.register_callback(_TOOL_ID, monitoring.events.PY_START, record_start)
    monitoring.set_events(_TOOL_ID, monitoring.events.PY_START)
    monitoring.restart_events()
    try:
        yield
    finally:
        monitoring.free_tool_id(_TOOL_ID)


class LineTrace:
    def __init__(self) -> None:
        self.reached: set[tuple[str, int]] = set()
        self.count = 0


@contextmanager
def trace_lines(files: frozenset[str], max_lines: float) -> Iterator[LineTrace]:
    """Record the lines executed in `files`. Raise TimeoutError after `max_lines` of them."""
    lines = LineTrace()
    previous_tracer = sys.gettrace()

    def record_line(frame: FrameType, event: str, _: Any) -> Any:
        lines.reached.add((frame.f_code.co_filename, frame.f_lineno))
        lines.count += 1
        if lines.count > max_lines:
            raise TimeoutError("the rules ran past their step budget")
        return record_line

    sys.settrace(lambda frame, *_: record_line if frame.f_code.co_filename in files else None)
    try:
        yield lines
    finally:
        sys.settrace(previous_tracer)
