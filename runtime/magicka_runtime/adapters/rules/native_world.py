"""`World` as a numba type: a struct of raw pointers, so an access takes a few instructions.

It mirrors `interpreted.World`. Tests check that both give the same records and errors.
"""

import operator
from typing import Any

from numba import from_dtype, types
from numba.core import cgutils, ir
from numba.core.errors import TypingError
from numba.core.imputils import lower_builtin, lower_getattr_generic, lower_setattr_generic
from numba.core.rewrites import Rewrite, register_rewrite
from numba.core.typing.templates import (
    AbstractTemplate,
    AttributeTemplate,
    infer_getattr,
    infer_global,
)
from numba.extending import intrinsic, models, overload_method, register_model

from magicka_runtime.adapters.rules.checked_operations import INLINE_OPTIONS
from magicka_runtime.adapters.rules.interpreted import (
    BAD_FAULT,
    BAD_INDEX,
    BAD_VALUE,
    LOG_OVERFLOW,
    MAX_LOG_ENTRIES,
)
from magicka_runtime.world.schema import Schema

_CONTEXT = "executor", "turn", "seed"
_VIEWS = {"float": types.float64, "boolean": types.boolean}
_INTEGER_TYPES = types.Integer, types.Boolean, types.IntEnumMember


class WorldType(types.Type):  # type: ignore[misc]
    def __init__(self, schema: Schema) -> None:
        self.fields, self.offsets, self.faults = schema.fields, schema.offsets, schema.faults
        self.stored = from_dtype(schema.dtype)
        super().__init__(f"World_{schema.digest}")

    def get_row_type(self, name: str) -> RowType:
        return RowType(self, _VIEWS.get(self.fields[name].kind, types.int64))


class RowType(types.IterableType):  # type: ignore[misc]
    def __init__(self, world: WorldType, view: Any) -> None:
        self.world, self.view, self.dtype = world, view, view
        super().__init__(f"Row({world}, {view})")

    @property
    def iterator_type(self) -> RowIteratorType:
        return RowIteratorType(self)

    def can_store(self, value: Any) -> bool:
        return isinstance(value, _INTEGER_TYPES) or {value, self.view} <= types.real_domain


class RowIteratorType(types.SimpleIteratorType):  # type: ignore[misc]
    def __init__(self, row: RowType) -> None:
        self.row = row
        super().__init__(f"Iterator({row})", row.view)


class _WorldModel(models.StructModel):  # type: ignore[misc]
    def __init__(self, manager: Any, world: WorldType) -> None:
        stored = types.CPointer(world.stored)
        counter = types.CPointer(types.int64)
        members = [("state", stored), ("cells", types.CPointer(types.int16)), ("values", stored)]
        members += [("entries", counter), ("fault", counter)]
        members += [(name, types.int64) for name in ("capacity", *_CONTEXT)]
        super().__init__(manager, world, members)


class _RowModel(models.StructModel):  # type: ignore[misc]
    def __init__(self, manager: Any, row: RowType) -> None:
        members = [("world", row.world), ("start", types.int64), ("size", types.int64)]
        super().__init__(manager, row, members)


register_model(WorldType)(_WorldModel)
register_model(RowType)(_RowModel)


class Emitter:
    """Writes the LLVM instructions for accesses to one world."""

    def __init__(self, context: Any, builder: Any, kind: WorldType, world: Any) -> None:
        self.context, self.builder, self.kind = context, builder, kind
        self.world = context.make_helper(builder, kind, world)

    def create_integer(self, value: int) -> Any:
        return self.context.get_constant(types.int64, value)

    def cast(self, value: Any, source: Any, target: Any) -> Any:
        if isinstance(source, types.IntEnumMember):
            source = source.dtype
        return self.context.cast(self.builder, value, source, target)

    def raise_if(self, condition: Any, error: type[Exception], message: str) -> None:
        with cgutils.if_unlikely(self.builder, condition):
            self.context.call_conv.return_user_exc(self.builder, error, (message,))

    def resolve_cell(self, row: Any, index: Any) -> Any:
        builder = self.builder
        wrapped = builder.select(
            cgutils.is_neg_int(builder, index), builder.add(index, row.size), index
        )
        self.raise_if(builder.icmp_unsigned(">=", wrapped, row.size), IndexError, BAD_INDEX)
        return builder.add(row.start, wrapped)

    def read(self, cell: Any, view: Any) -> Any:
        stored = self.builder.load(self.builder.gep(self.world.state, [cell]))
        self._log(cell, stored)
        return self.cast(stored, self.kind.stored, view)

    def write(self, cell: Any, value: Any, source: Any) -> None:
        builder = self.builder
        stored = self.cast(value, source, self.kind.stored)
        if self.kind.stored == types.int16:
            wide = self.cast(value, source, types.int64)
            overflows = builder.icmp_signed("!=", wide, builder.sext(stored, wide.type))
            self.raise_if(overflows, OverflowError, BAD_VALUE)
        builder.store(stored, builder.gep(self.world.state, [cell]))
        self._log(builder.not_(cell), stored)

    def _log(self, code: Any, stored: Any) -> None:
        """Append a log entry, or only count it past the capacity. A turn has capacity 0."""
        builder, world = self.builder, self.world
        entry = builder.load(world.entries)
        builder.store(builder.add(entry, self.create_integer(1)), world.entries)
        fits = builder.icmp_unsigned("<", entry, world.capacity)
        with builder.if_else(fits, likely=True) as (on_fit, on_overflow):
            with on_fit:
                narrow = self.cast(code, types.int64, types.int16)
                builder.store(narrow, builder.gep(world.cells, [entry]))
                builder.store(stored, builder.gep(world.values, [entry]))
            with on_overflow:
                exceeds_limit = builder.icmp_signed(
                    ">=", entry, self.create_integer(MAX_LOG_ENTRIES)
                )
                self.raise_if(exceeds_limit, OverflowError, LOG_OVERFLOW)


def create_world_opener(schema: Schema) -> Any:
    """Return the intrinsic `open_world(state, cells, values, capacity, executor, turn, seed)`."""
    kind = WorldType(schema)

    def open_world(
        _: Any, state: Any, cells: Any, values: Any, size: Any, executor: Any, turn: Any, seed: Any
    ) -> Any:
        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            world = context.make_helper(builder, kind)
            arrays = zip(("state", "cells", "values"), signature.args, args, strict=False)
            for name, array_type, array in arrays:
                setattr(world, name, context.make_array(array_type)(context, builder, array).data)
            for name, value in zip(("capacity", *_CONTEXT), args[3:], strict=True):
                setattr(world, name, value)
            zero = context.get_constant(types.int64, 0)
            world.entries = cgutils.alloca_once_value(builder, zero)
            world.fault = cgutils.alloca_once_value(builder, zero)
            return world._getvalue()

        return kind(state, cells, values, *[types.int64] * 4), emit

    return intrinsic(open_world)


def _close_step(_: Any, world: Any) -> Any:
    """Return the entry count and the step's fault code, and clear the fault code."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        fields = context.make_helper(builder, world, args[0])
        result = builder.load(fields.entries), builder.load(fields.fault)
        builder.store(context.get_constant(types.int64, 0), fields.fault)
        return context.make_tuple(builder, signature.return_type, result)

    return types.UniTuple(types.int64, 2)(world), emit


def _log_fault(_: Any, world: Any, fault: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        emitter = Emitter(context, builder, world, args[0])
        fault_index = emitter.cast(args[1], fault, types.int64)
        unknown = builder.icmp_unsigned(
            ">=", fault_index, emitter.create_integer(len(world.faults))
        )
        emitter.raise_if(unknown, ValueError, BAD_FAULT)
        earlier = builder.load(emitter.world.fault)
        code = builder.add(fault_index, emitter.create_integer(1))
        first = builder.select(cgutils.is_null(builder, earlier), code, earlier)
        builder.store(first, emitter.world.fault)
        return context.get_dummy_value()

    return types.none(world, fault), emit


close_step = intrinsic(_close_step)
log_fault = intrinsic(_log_fault)


def _resolve_fault_method(world: Any, fault: Any) -> Any:
    if isinstance(fault, types.StringLiteral) and fault.literal_value in world.faults:
        fault_index = world.faults.index(fault.literal_value)
        return lambda world, fault: log_fault(world, fault_index)
    if isinstance(fault, types.UnicodeType) and (names := world.faults):

        def log_by_name(world: Any, fault: Any) -> None:
            fault_index = -1
            for index, name in enumerate(names):
                fault_index = index if name == fault else fault_index
            log_fault(world, fault_index)

        return log_by_name
    if isinstance(fault, _INTEGER_TYPES):
        return lambda world, fault: log_fault(world, fault)
    return None


class _WorldAttributes(AttributeTemplate):  # type: ignore[misc]
    key = WorldType

    def generic_resolve(self, world: WorldType, name: str) -> Any:
        if name in world.fields:
            row = world.get_row_type(name)
            return row if world.fields[name].count else row.view
        return types.int64 if name in _CONTEXT else None


def _get_field(context: Any, builder: Any, kind: WorldType, world: Any, name: str) -> Any:
    emitter = Emitter(context, builder, kind, world)
    if name in _CONTEXT:
        return getattr(emitter.world, name)
    start, count = emitter.create_integer(kind.offsets[name]), kind.fields[name].count
    if count is None:
        return emitter.read(start, kind.get_row_type(name).view)
    row = context.make_helper(builder, kind.get_row_type(name))
    row.world, row.start, row.size = world, start, emitter.create_integer(count)
    return row._getvalue()


class _KeepAssignedTypes(Rewrite):  # type: ignore[misc]
    """Disables numba's implicit cast in `world.cell = value`, which would truncate 2.5 to 2."""

    def match(self, _: Any, block: Any, typemap: Any, signatures: Any) -> bool:
        for store in block.find_insts(ir.SetAttr):
            if isinstance(world := typemap[store.target.name], WorldType):
                name, value = store.attr, typemap[store.value.name]
                is_cell = name in world.fields and world.fields[name].count is None
                if not (is_cell and world.get_row_type(name).can_store(value)):
                    raise TypingError(f"world.{name} cannot be set to {value}", store.loc)
                del signatures[store]
                signatures[store] = types.none(world, value)
        return False


def _set_field(context: Any, builder: Any, signature: Any, args: Any, name: str) -> None:
    kind, value = signature.args
    emitter = Emitter(context, builder, kind, args[0])
    emitter.write(emitter.create_integer(kind.offsets[name]), args[1], value)


def _index_row(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    kind = signature.args[0]
    row = context.make_helper(builder, kind, args[0])
    if len(args) == 1:
        return row.size
    emitter = Emitter(context, builder, kind.world, row.world)
    cell = emitter.resolve_cell(row, emitter.cast(args[1], signature.args[1], types.int64))
    if len(args) == 2:
        return emitter.read(cell, kind.view)
    emitter.write(cell, args[2], signature.args[2])
    return context.get_dummy_value()


class _RowOperations(AbstractTemplate):  # type: ignore[misc]
    """len(row), row[index] and row[index] = value."""

    def generic(self, args: Any, _: Any) -> Any:
        match args:
            case (RowType(),):
                return types.int64(*args)
            case (RowType() as row, index) if isinstance(index, _INTEGER_TYPES):
                return row.view(*args)
            case (RowType() as row, index, value) if isinstance(index, _INTEGER_TYPES):
                return types.none(*args) if row.can_store(value) else None
        return None


infer_getattr(_WorldAttributes)
register_rewrite("after-inference")(_KeepAssignedTypes)
overload_method(WorldType, "fault", prefer_literal=True, **INLINE_OPTIONS)(_resolve_fault_method)
lower_getattr_generic(WorldType)(_get_field)
lower_setattr_generic(WorldType)(_set_field)
for _operands, _operation in enumerate((len, operator.getitem, operator.setitem)):
    infer_global(_operation)(type("RowOperation", (_RowOperations,), {}))
    lower_builtin(_operation, RowType, *[types.Any] * _operands)(_index_row)
