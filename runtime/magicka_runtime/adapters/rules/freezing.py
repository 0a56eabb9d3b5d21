"""Copy rules and their dependencies into forms that numba can compile.

numba caches each function's compiled code for the life of the process. Compiling copies ensures
that a constant which has changed is never compiled with its old value.
"""

import enum
import inspect
from dataclasses import is_dataclass
from types import CellType, CodeType, FunctionType, ModuleType, SimpleNamespace
from typing import Any

from magicka_runtime.adapters.rules.native_rows import PythonSum, Table
from magicka_runtime.dependencies import get_used_names, get_used_values, is_user_function
from magicka_runtime.locations import is_library_module


def freeze_value(value: Any) -> Any:
    """Copy `value`, converting lists and sets to tuples, dicts to tables, namespaces to modules."""
    return _Freezer({}, []).copy(value)


def _is_namespace(value: object) -> bool:
    if isinstance(value, ModuleType):
        return not is_library_module(value.__name__)
    if isinstance(value, type):
        known_to_numba = issubclass(value, enum.Enum | tuple | BaseException)
        return (
            type(value) is type and not known_to_numba and not is_library_module(value.__module__)
        )
    return isinstance(value, SimpleNamespace) or is_dataclass(value)


def _convert_keyword_only(function: FunctionType) -> tuple[CodeType, tuple[Any, ...]]:
    """Convert keyword-only parameters, which numba cannot bind, to positional ones."""
    code, defaults = function.__code__, function.__defaults__ or ()
    if code.co_flags & inspect.CO_VARARGS:
        return code, defaults
    count = code.co_argcount + code.co_kwonlyargcount
    defaults += tuple(
        map((function.__kwdefaults__ or {}).get, code.co_varnames[code.co_argcount : count])
    )
    return code.replace(co_argcount=count, co_kwonlyargcount=0), defaults


def _convert_set_constants(code: CodeType) -> CodeType:
    """Convert frozenset constants, such as that of `x in {1, 2}`, to tuples."""
    constants = (tuple(value) if type(value) is frozenset else value for value in code.co_consts)
    return code.replace(co_consts=tuple(constants))


class _Freezer:
    """Copies what one function refers to. A namespace keeps the `names` that the function uses."""

    def __init__(self, functions: dict[FunctionType, FunctionType], names: list[str]) -> None:
        self._functions, self._names = functions, names
        self._namespaces: dict[int, tuple[ModuleType, object]] = {}

    def copy(self, value: Any) -> Any:
        if is_user_function(value):
            return self._functions.get(value) or self._copy_function(value)
        if type(value) in (tuple, list, set, frozenset) and value:
            return tuple(map(self.copy, value))
        if type(value) in (dict, frozendict) and value:
            keys = (int(key) if isinstance(key, enum.IntEnum) else key for key in value)
            return Table(tuple(keys), self.copy(list(value.values())))
        return self._copy_namespace(value) if _is_namespace(value) else value

    def _copy_namespace(self, value: object) -> ModuleType:
        if id(value) not in self._namespaces:
            module = ModuleType("constants")
            self._namespaces[id(value)] = module, value
            for name in self._names:
                if hasattr(value, name):
                    setattr(module, name, self.copy(getattr(value, name)))
        return self._namespaces[id(value)][0]

    def _copy_function(self, function: FunctionType) -> FunctionType:
        (code, defaults) = _convert_keyword_only(function)
        names = get_used_names(function)
        namespace: dict[str, Any] = {"__name__": __name__, "sum": PythonSum}
        cells = tuple(CellType() for _ in code.co_freevars)
        copy = self._functions[function] = FunctionType(
            _convert_set_constants(code), namespace, None, None, cells
        )
        copy.__qualname__ = f"{function.__module__}.{function.__qualname__}"
        inner = _Freezer(self._functions, names)
        used = get_used_values(function.__globals__, names)
        namespace.update({name: inner.copy(value) for name, value in used.items()})
        for cell, original in zip(cells, function.__closure__ or (), strict=True):
            if original != CellType():  # an empty cell: the name is not yet bound
                cell.cell_contents = inner.copy(original.cell_contents)
        copy.__defaults__ = inner.copy(defaults) or None
        return copy
