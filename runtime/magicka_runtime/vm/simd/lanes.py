"""A numba type for 16 int16 values that the CPU works on at once, one lane for each run.

Operators take lanes or plain integers. A comparison gives -1 in the lanes where it holds, else 0.
"""

import operator
from collections.abc import Callable
from itertools import product
from typing import Any

from llvmlite import ir
from numba import types
from numba.core.imputils import lower_builtin
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import intrinsic, models, register_model

WIDTH = 16  # one AVX2 register, so that intermediate values are not spilled to memory
BLOCK = 16  # the side of a square that is transposed in registers

Lanes = Any
_SHORT, _LONG = ir.IntType(16), ir.IntType(32)
_VECTOR, _WIDE = ir.VectorType(_SHORT, WIDTH), ir.VectorType(_LONG, WIDTH)


class _LanesType(types.Type):  # type: ignore[misc]
    pass


_LANES = _LanesType(f"{__name__}.Lanes")
register_model(_LanesType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _VECTOR))


def _create_indices(values: list[int]) -> Any:
    return ir.Constant(ir.VectorType(_LONG, len(values)), values)


def _broadcast(context: Any, builder: Any, kind: Any, value: Any) -> Any:
    """Broadcast an integer to every lane. Return lanes unchanged."""
    if kind == _LANES:
        return value
    zeros, short = ir.Constant(_VECTOR, None), context.cast(builder, value, kind, types.int16)
    first = builder.insert_element(zeros, short, _LONG(0))
    return builder.shuffle_vector(first, zeros, _create_indices([0] * WIDTH))


def _define_operation(function: Any, arity: int, instructions: Callable[..., Any]) -> None:
    """Define `function` in numba for any mix of lanes and integers that includes lanes."""

    def generic(self: Any, kinds: Any, keywords: Any) -> Any:
        is_supported = all(kind == _LANES or isinstance(kind, types.Integer) for kind in kinds)
        return _LANES(*kinds) if is_supported and _LANES in kinds and len(kinds) == arity else None

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pairs = zip(signature.args, values, strict=True)
        return instructions(builder, *(_broadcast(context, builder, *pair) for pair in pairs))

    template = type("LanesOperation", (AbstractTemplate,), {"generic": generic, "key": function})
    infer_global(function, types.Function(template))
    for kinds in product((_LANES, types.Integer), repeat=arity):
        if _LANES in kinds:
            lower_builtin(function, *kinds)(emit)


class _Native:
    """The name of an operation that exists only in compiled code."""

    def __call__(self, *operands: Lanes) -> Lanes:
        raise NotImplementedError


def _create_comparison(comparison: str) -> Callable[..., Any]:
    return lambda builder, a, b: builder.sext(builder.icmp_signed(comparison, a, b), _VECTOR)


def _create_selection(comparison: str) -> Callable[..., Any]:
    return lambda builder, a, b: builder.select(builder.icmp_signed(comparison, a, b), a, b)


def _select(builder: Any, mask: Any, if_true: Any, if_false: Any) -> Any:
    return builder.select(
        builder.icmp_signed("!=", mask, ir.Constant(_VECTOR, None)), if_true, if_false
    )


def _multiply_and_shift(builder: Any, a: Any, b: Any, bits: Any) -> Any:
    a, b, bits = (builder.sext(operand, _WIDE) for operand in (a, b, bits))
    return builder.trunc(builder.ashr(builder.mul(a, b), bits), _VECTOR)


where = _Native()  # where(mask, if_true, if_false)
lesser, greater = _Native(), _Native()
product_shifted = _Native()  # (a * b) >> bits, without overflow

_define_operation(operator.add, 2, ir.IRBuilder.add)
_define_operation(operator.sub, 2, ir.IRBuilder.sub)
_define_operation(operator.mul, 2, ir.IRBuilder.mul)
_define_operation(operator.rshift, 2, ir.IRBuilder.ashr)
_define_operation(operator.eq, 2, _create_comparison("=="))
_define_operation(operator.lt, 2, _create_comparison("<"))
_define_operation(operator.gt, 2, _create_comparison(">"))
_define_operation(lesser, 2, _create_selection("<"))
_define_operation(greater, 2, _create_selection(">"))
_define_operation(where, 3, _select)
_define_operation(product_shifted, 3, _multiply_and_shift)


def _get_address(
    context: Any, builder: Any, kind: Any, array: Any, offset: Any, vector: Any
) -> Any:
    """Return a pointer to the `vector` at element `offset` of a contiguous int16 array."""
    data = context.make_array(kind)(context, builder, array).data
    return builder.bitcast(builder.gep(data, [offset]), vector.as_pointer())


def _load(_: Any, rows: Any, row: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        offset = builder.mul(values[1], values[1].type(WIDTH))
        return builder.load(
            _get_address(context, builder, rows, values[0], offset, _VECTOR), align=2
        )

    return _LANES(rows, types.int64), emit


def _store(_: Any, rows: Any, row: Any, lanes: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        offset = builder.mul(values[1], values[1].type(WIDTH))
        address = _get_address(context, builder, rows, values[0], offset, _VECTOR)
        builder.store(_broadcast(context, builder, lanes, values[2]), address, align=2)
        return context.get_dummy_value()

    return types.none(rows, types.int64, lanes), emit


def _transpose_block(
    _: Any, source: Any, start: Any, step: Any, target: Any, target_start: Any, target_stride: Any
) -> Any:
    """Transpose a block with three perfect shuffles of 8 rows.

    Each half of a vector has its own 8 rows, which avoids slow shuffles across the halves.
    """
    half, joined = BLOCK // 2, _create_indices(list(range(BLOCK)))
    low = [base + n + side for base in (0, half) for n in range(half // 2) for side in (0, BLOCK)]
    masks = _create_indices(low), _create_indices([index + half // 2 for index in low])

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        def get_address(side: int, row: int, column: int, size: int) -> Any:
            array, first, stride = values[side : side + 3]
            offset = builder.add(builder.mul(stride, stride.type(row)), stride.type(column))
            kind, vector = signature.args[side], ir.VectorType(_SHORT, size)
            return _get_address(context, builder, kind, array, builder.add(first, offset), vector)

        for column in 0, half:
            parts = [
                builder.load(get_address(0, row, column, half), align=2) for row in range(BLOCK)
            ]
            rows = [builder.shuffle_vector(parts[n], parts[n + half], joined) for n in range(half)]
            for _ in range(3):
                pairs = zip(rows[: half // 2], rows[half // 2 :], strict=True)
                rows = [builder.shuffle_vector(a, b, mask) for a, b in pairs for mask in masks]
            for n, row in enumerate(rows):
                builder.store(row, get_address(3, column + n, 0, BLOCK), align=2)
        return context.get_dummy_value()

    return types.none(source, types.int64, types.int64, target, types.int64, types.int64), emit


load, store = intrinsic(_load), intrinsic(_store)  # of one row of a [row, WIDTH] array
transpose_block = intrinsic(_transpose_block)
