"""numba implementations of row iteration and constant dicts, with Python's semantics."""

import enum
import math
import operator
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from numba import types
from numba.core import cgutils
from numba.core.imputils import RefType, iternext_impl, lower_builtin
from numba.cpython.tupleobj import static_getitem_tuple
from numba.extending import models, overload, overload_method, register_model, typeof_impl

from magicka_runtime.adapters.rules.checked_operations import INLINE_OPTIONS
from magicka_runtime.adapters.rules.checked_pipeline import CheckedCompiler
from magicka_runtime.adapters.rules.native_world import Emitter, RowIteratorType, RowType
from magicka_runtime.dependencies import collect_dependencies


class _IteratorModel(models.StructModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: RowIteratorType) -> None:
        members = [("row", kind.row), ("position", types.EphemeralPointer(types.int64))]
        super().__init__(manager, kind, members)


def _start_loop(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    loop = context.make_helper(builder, signature.return_type)
    loop.row = args[0]
    loop.position = cgutils.alloca_once_value(builder, context.get_constant(types.int64, 0))
    return loop._getvalue()


def _read_next(context: Any, builder: Any, signature: Any, args: Any, result: Any) -> None:
    loop, kind = context.make_helper(builder, signature.args[0], args[0]), signature.args[0].row
    row = context.make_helper(builder, kind, loop.row)
    position = builder.load(loop.position)
    emitter = Emitter(context, builder, kind.world, row.world)
    has_next = builder.icmp_signed("<", position, row.size)
    result.set_valid(has_next)
    with builder.if_then(has_next):
        result.yield_(emitter.read(builder.add(row.start, position), kind.view))
        builder.store(builder.add(position, emitter.create_integer(1)), loop.position)


# These short-circuit, so they log the same reads as Python.


def _is_any_true(row: Any) -> bool:
    for value in row:  # noqa: SIM110
        if value:
            return True
    return False


def _are_all_true(row: Any) -> bool:
    for value in row:  # noqa: SIM110
        if not value:
            return False
    return True


def _contains(row: Any, item: Any) -> bool:
    for value in row:  # noqa: SIM110
        if value == item:
            return True
    return False


class PythonSum:
    """Replaces `sum` in compiled rules. Python adds floats with Neumaier's compensation."""


def _sum_directly(values: Any, start: Any = 0) -> Any:
    total = start
    for value in values:
        total += value
    return total


def _sum_with_compensation(values: Any, start: Any = 0) -> Any:
    total, compensation = float(start), 0.0
    for value in values:
        larger, smaller = (total, value) if abs(total) >= abs(value) else (value, total)
        total += value
        compensation += (larger - total) + smaller
    return total + compensation if math.isfinite(compensation) else total


def _resolve_sum(values: Any, start: Any = 0) -> Any:
    is_python_sequence = isinstance(values, RowType | types.UniTuple | types.List)
    if is_python_sequence and values.dtype == types.float64:
        return _sum_with_compensation
    return _sum_directly


class Table(NamedTuple):
    """A constant dict with linear search, which suits the small tables of rules."""

    keys: tuple[Any, ...]
    values: tuple[Any, ...]


class _TableType(types.Dummy):  # type: ignore[misc]
    def __init__(self, table: Table) -> None:
        self.table = table
        super().__init__(f"Table_{collect_dependencies(table).digest}")


def _resolve_getitem(table: Any, key: Any) -> Any:
    if isinstance(table, types.UniTuple | types.Array) and isinstance(key, types.IntEnumMember):
        return lambda table, key: table[key.value]
    if not isinstance(table, _TableType):
        return None
    keys, values = table.table

    def look_up(table: Any, key: Any) -> Any:
        for index, candidate in enumerate(keys):
            if candidate == key:
                return values[index]
        raise KeyError("a rule used a key that its table lacks")

    return look_up


def _lower_enum_index(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    """Lower `TUPLE[Kind.MEMBER]`, which numba types but does not implement."""
    if not isinstance(args[1], enum.IntEnum):
        raise NotImplementedError
    return static_getitem_tuple(context, builder, signature, (args[0], int(args[1])))


def _resolve_contains(container: Any, item: Any) -> Any:
    if isinstance(container, _TableType):
        keys = container.table.keys
        return lambda container, item: item in keys
    return _contains if isinstance(container, RowType) else None


def _resolve_get(table: Any, key: Any, default: Any) -> Any:
    return lambda table, key, default: table[key] if key in table else default


def _define_view(part: Callable[[Table], Iterable[Any]]) -> Callable[[Any], Any]:
    def resolve_view(table: Any) -> Any:
        entries = tuple(part(table.table))
        return lambda table: entries

    return resolve_view


register_model(RowIteratorType)(_IteratorModel)
lower_builtin("getiter", RowType)(_start_loop)
lower_builtin("iternext", RowIteratorType)(iternext_impl(RefType.UNTRACKED)(_read_next))
overload(any, **INLINE_OPTIONS)(lambda row: _is_any_true if isinstance(row, RowType) else None)
overload(all, **INLINE_OPTIONS)(lambda row: _are_all_true if isinstance(row, RowType) else None)
_CHECKED_OPTIONS = {"forceinline": True, "pipeline_class": CheckedCompiler}
overload(PythonSum, strict=False, jit_options=_CHECKED_OPTIONS)(_resolve_sum)
overload(operator.contains, **INLINE_OPTIONS)(_resolve_contains)
lower_builtin("static_getitem", types.BaseTuple, types.Omitted)(_lower_enum_index)
register_model(_TableType)(models.OpaqueModel)
typeof_impl.register(Table)(lambda table, _: _TableType(table))
overload(operator.getitem, **INLINE_OPTIONS)(_resolve_getitem)
overload_method(_TableType, "get", **INLINE_OPTIONS)(_resolve_get)
overload_method(_TableType, "keys", **INLINE_OPTIONS)(_define_view(lambda table: table.keys))
overload_method(_TableType, "values", **INLINE_OPTIONS)(_define_view(lambda table: table.values))
overload_method(_TableType, "items", **INLINE_OPTIONS)(
    _define_view(lambda table: zip(*table, strict=True))
)
