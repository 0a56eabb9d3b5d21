"""Record the operands of each comparison in compiled rules, as feedback for the search.

A probe does nothing while the capacity is 0, so one compilation serves every job. The buffer is an
external symbol and not an address in the code, which keeps that code cacheable.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from llvmlite import binding, ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from magicka_runtime.arrays import Array
from magicka_runtime.trace.comparisons import ENTRY_WIDTH

CAPACITY = 1 << 21  # entries; only the pages in use take memory
_COUNT, _LIMIT = range(2)
_NUMBER_TYPES = types.Integer, types.Float, types.Boolean, types.IntEnumMember

_header = np.zeros(2, np.int64)
_entries = np.empty((CAPACITY, ENTRY_WIDTH), np.float32)
binding.add_symbol("magicka_trace_header", _header.ctypes.data)
binding.add_symbol("magicka_trace_entries", _entries.ctypes.data)


@contextmanager
def record_comparisons(output: list[Array]) -> Iterator[None]:
    """Append the entries to `output`, as a view that the next recording overwrites."""
    _header[:] = 0, CAPACITY
    try:
        yield
    finally:
        _header[_LIMIT] = 0
    output.append(_entries[: _header[_COUNT]])


def _declare_array(builder: Any, name: str, element: Any) -> Any:
    module = builder.module
    return module.globals.get(name) or ir.GlobalVariable(module, element, name)


def _define_probe(_: Any, site: Any, left: Any, right: Any) -> Any:
    operand_types = site, left, right

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        if all(isinstance(kind, _NUMBER_TYPES) for kind in signature.args):
            header = _declare_array(builder, "magicka_trace_header", ir.IntType(64))
            count = builder.load(header)
            limit = builder.load(builder.gep(header, [count.type(_LIMIT)]))
            with cgutils.if_unlikely(builder, builder.icmp_signed("<", count, limit)):
                builder.store(builder.add(count, count.type(1)), header)
                entries = _declare_array(builder, "magicka_trace_entries", ir.FloatType())
                entry = builder.gep(entries, [builder.mul(count, count.type(ENTRY_WIDTH))])
                for column, (value, kind) in enumerate(zip(arguments, signature.args, strict=True)):
                    source = kind.dtype if isinstance(kind, types.IntEnumMember) else kind
                    number = context.cast(builder, value, source, types.float32)
                    builder.store(number, builder.gep(entry, [count.type(column)]))
        return context.get_dummy_value()

    return types.none(*operand_types), emit


# Called as trace_comparison(site, left, right). It ignores operands that are not numbers.
trace_comparison = intrinsic(_define_probe)
