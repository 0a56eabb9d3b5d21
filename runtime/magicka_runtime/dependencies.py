"""Collect a function's transitive dependencies: the functions and constants that it uses."""

import enum
import hashlib
import inspect
import types
from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, fields, is_dataclass
from functools import cached_property, partial, partialmethod
from pathlib import Path
from types import CellType, CodeType, FunctionType, MethodType, ModuleType, SimpleNamespace
from typing import Any, NamedTuple, TypeGuard, TypeVar

import numpy as np

from magicka_runtime.locations import is_framework_module, is_library_file, is_library_module

_SCALARS = (int, float, complex, str, bytes, type(None), np.generic, np.dtype, range, slice)
_MISSING = object()


@dataclass
class Dependencies:
    """The functions that the roots use, their source files, and a digest of their content."""

    functions: list[FunctionType] = field(default_factory=list)
    wrapped_functions: list[FunctionType] = field(default_factory=list)  # as by njit or lru_cache
    files: set[Path] = field(default_factory=set)
    digest: str = ""
    is_exact: bool = True  # false if an object may have state that the digest omits
    has_numpy_values: bool = False


def collect_dependencies(*roots: object) -> Dependencies:
    """Traverse the code, globals, closures and defaults that a compiler would freeze.

    The digest covers values, not files, so a constant loaded from data counts too. It differs
    between Python versions.
    """
    traversal = _Traversal(roots)
    traversal.result.digest = traversal.hash.hexdigest()[:24]
    return traversal.result


def iterate_code_objects(code: CodeType) -> Iterator[CodeType]:
    """Yield `code` and all code objects nested in it."""
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from iterate_code_objects(constant)


def is_user_function(value: object) -> TypeGuard[FunctionType]:
    """Return whether `value` is a plain function outside the libraries that numba supports."""
    return isinstance(value, FunctionType) and not is_library_file(value.__code__.co_filename)


def get_used_names(function: FunctionType) -> list[str]:
    """Return the global and attribute names in the code of `function`."""
    return [name for code in iterate_code_objects(function.__code__) for name in code.co_names]


def get_used_values(namespace: Mapping[str, Any], names: Iterable[str]) -> dict[str, Any]:
    """Return the values of the `names` that are in `namespace`, with lazy imports resolved."""
    return {name: _resolve_import(namespace[name]) for name in names if name in namespace}


def _resolve_import(value: Any) -> Any:
    if not isinstance(value, types.LazyImportType):
        return value
    try:
        return value.resolve()
    except ImportError:  # the code that uses the import raises the same error if it runs
        return value


def _is_declared_member(name: str, member: object) -> bool:
    """Return whether a class member is a method or a constant that the user defined."""
    is_constant = isinstance(member, (*_SCALARS, tuple)) and not name.startswith("__")
    return is_constant or isinstance(member, FunctionType | staticmethod | classmethod)


class _Context(NamedTuple):
    names: tuple[str, ...] = ()  # the attributes that the referring function may read
    is_wrapped: bool = False


class _Traversal:
    """Breadth first, so that a long chain of objects needs no recursion."""

    def __init__(self, roots: Iterable[object]) -> None:
        self.result = Dependencies()
        self.hash = hashlib.sha256()
        # Holding each value keeps its id from being reused during the walk.
        self._seen: dict[tuple[int, tuple[str, ...]], tuple[int, object]] = {}
        self._pending = deque((root, _Context()) for root in roots)
        while self._pending:
            value, self._context = self._pending.popleft()
            self._visit(value)

    def _record(self, *parts: object) -> None:
        self.hash.update(repr(parts).encode())

    def _enqueue(self, *values: object, context: _Context | None = None) -> None:
        self._record(len(values))
        self._pending.extend((value, context or self._context) for value in values)

    def _visit(self, value: object) -> None:
        self.result.has_numpy_values |= value is np or isinstance(value, np.ndarray | np.generic)
        if isinstance(value, _SCALARS):
            self._record(value)
            return
        self._record(type(value).__name__)
        if not isinstance(value, tuple):  # the identity of equal tuples is unspecified
            visits_all = isinstance(value, FunctionType | type | np.ndarray | list | Mapping)
            key = id(value), () if visits_all else self._context.names
            if key in self._seen:
                self._record("again", self._seen[key][0])
                return
            self._seen[key] = len(self._seen), value
        self._visit_new(value)

    def _visit_new(self, value: object) -> None:
        if is_user_function(value):
            self._visit_function(value)
        elif isinstance(value, CodeType):
            self._record(value.co_code, value.co_names, value.co_varnames, value.co_exceptiontable)
            self._record(value.co_argcount, value.co_kwonlyargcount, value.co_freevars)
            self._enqueue(*value.co_consts)
        elif isinstance(value, np.ndarray) and value.dtype.hasobject:
            self._enqueue(value.tolist())
        elif isinstance(value, np.ndarray):
            self._record(value.dtype, value.shape, hashlib.sha256(value.tobytes()).digest())
        elif isinstance(value, enum.EnumType):
            self._enqueue(*((name, m.value) for name, m in value.__members__.items()))  # type: ignore[var-annotated]
        elif isinstance(value, enum.Enum):
            self._enqueue(value.name, value.value)
        elif isinstance(value, set | frozenset):
            self._enqueue(*sorted(value, key=repr))
        elif isinstance(value, tuple | list | deque | Mapping):
            self._record(getattr(value, "_fields", ()))
            self._enqueue(*(value.items() if isinstance(value, Mapping) else value))
        elif isinstance(value, Path):
            self.result.files.add(value)
            self._record(hashlib.sha256(value.read_bytes()).digest() if value.is_file() else value)
        elif isinstance(value, ModuleType):
            self._visit_module(value)
        else:
            self._visit_object(value)

    def _visit_module(self, module: ModuleType) -> None:
        values = get_used_values(vars(module), self._context.names)
        if is_library_module(module.__name__):
            self._record(module.__name__)
            kinds = (*_SCALARS, ModuleType)
            values = {name: value for name, value in values.items() if isinstance(value, kinds)}
        elif module.__spec__ is None and not hasattr(module, "__file__"):  # a synthetic namespace
            values = {name: value for name, value in vars(module).items() if name[:2] != "__"}
        self._enqueue(*values.items())

    def _visit_object(self, value: object) -> None:
        if isinstance(value, partial | partialmethod):
            self._enqueue(value.func, value.args, value.keywords)
        elif isinstance(value, staticmethod | classmethod):
            self._enqueue(value.__func__)
        elif isinstance(value, property | cached_property):
            self._enqueue(value.fget if isinstance(value, property) else value.func)
        elif isinstance(value, MethodType):
            self._enqueue(value.__func__, value.__self__)
        elif isinstance(value, type):
            self._visit_class(value)
        elif isinstance(value, SimpleNamespace):
            self._enqueue(vars(value))
        elif is_dataclass(value):
            self._enqueue({part.name: getattr(value, part.name, None) for part in fields(value)})
            self._visit_attributes(value)
        elif wrapped := getattr(value, "__dict__", {}).get("__wrapped__"):
            self._visit_wrapper(value, wrapped)
        else:
            self._record(getattr(value, "__module__", ""), getattr(value, "__name__", ""))
            self._visit_attributes(value)
            known_by_name = types.BuiltinFunctionType | FunctionType | np.ufunc | TypeVar
            self.result.is_exact &= isinstance(value, known_by_name)

    def _visit_class(self, value: type) -> None:
        if is_library_module(value.__module__):
            self._record(value.__name__)
        else:
            members = {name: m for name, m in vars(value).items() if _is_declared_member(name, m)}
            self._enqueue(members, value.__bases__, getattr(value, "_field_defaults", None))
            self.result.is_exact &= type(value) is type

    def _visit_wrapper(self, wrapper: object, wrapped: object) -> None:
        if isinstance(wrapper, FunctionType) or not is_user_function(wrapped):
            self._enqueue(wrapped, vars(wrapper).get("registry"))  # that of singledispatch
            return
        self.result.is_exact &= hasattr(wrapper, "py_func")  # a ufunc has signatures of its own
        self._enqueue(wrapped, context=_Context(is_wrapped=True))
        self._enqueue(getattr(wrapper, "targetoptions", None))
        # A numba dispatcher that was given its signatures compiles no others.
        if not getattr(wrapper, "_can_compile", True):
            self._record(str(getattr(wrapper, "nopython_signatures", "")))
        self._record(str(getattr(wrapper, "locals", "")))

    def _visit_attributes(self, value: object) -> None:
        """Visit the attributes that the referring function names, without running descriptors."""
        module = type(value).__module__
        if is_library_module(module) or is_framework_module(module):
            return
        for name in dict.fromkeys(("__call__", *self._context.names)):
            member = inspect.getattr_static(value, name, _MISSING)
            if isinstance(member, types.MemberDescriptorType):
                member = getattr(value, name, _MISSING)
            if member is not _MISSING and not inspect.ismethoddescriptor(member):
                self._enqueue(name, member)

    def _visit_function(self, function: FunctionType) -> None:
        is_wrapped = self._context.is_wrapped
        (self.result.wrapped_functions if is_wrapped else self.result.functions).append(function)
        if (path := Path(function.__code__.co_filename)).is_file():
            self.result.files.add(path)
        names = tuple(dict.fromkeys(get_used_names(function)))
        used = list(get_used_values(function.__globals__, names).values())
        used += [cell.cell_contents for cell in function.__closure__ or () if cell != CellType()]
        # Compiled code calls a plain function through an overload, whose body is elsewhere.
        self.result.is_exact &= not (is_wrapped and any(map(is_user_function, used)))
        parts = function.__code__, function.__defaults__, function.__kwdefaults__
        self._enqueue(*parts, *used, context=_Context(names, is_wrapped))
