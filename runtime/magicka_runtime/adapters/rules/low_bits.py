"""Find integers whose overflow has no effect, as in `(seed * MULTIPLIER + site) & MASK`."""

import operator
from collections import defaultdict
from collections.abc import Callable
from types import ModuleType
from typing import Any

from numba.core import ir
from numba.core.ir_utils import get_definition, guard

# The low bits of each result depend on the low bits of the operands alone.
_MODULAR_OPERATORS = {
    operator.add, operator.sub, operator.mul, operator.and_, operator.or_, operator.xor,
    operator.neg, operator.invert,
}  # fmt: skip


def get_operator(expression: Any) -> Any:
    """Return the non-augmented operator of a unary or binary `expression`, or None."""
    if isinstance(expression, ir.Expr) and expression.op in ("binop", "inplace_binop", "unary"):
        return expression.immutable_fn if expression.op == "inplace_binop" else expression.fn
    return None


def find_constant(function_ir: Any, variable: Any) -> object:
    """Return the value of `variable` if it is a literal, global or module attribute, or None."""
    definition = guard(get_definition, function_ir, variable)
    if isinstance(definition, ir.Const | ir.Global | ir.FreeVar):
        return definition.value
    if isinstance(definition, ir.Expr) and definition.op == "getattr":
        owner = find_constant(function_ir, definition.value)
        return getattr(owner, definition.attr, None) if isinstance(owner, ModuleType) else None
    return None


def find_masked_variables(function_ir: Any, is_integer: Callable[[str], bool]) -> set[str]:
    """Return the SSA variables whose bits past the 63rd have no effect."""
    exact: list[str] = []
    sources = defaultdict[str, list[str]](list)  # inputs that are exact if the key is
    statements = [statement for block in function_ir.blocks.values() for statement in block.body]
    for statement in statements:
        if not isinstance(statement, ir.Assign):
            exact += [variable.name for variable in statement.list_vars()]
        elif isinstance(statement.value, ir.Var):
            sources[statement.target.name].append(statement.value.name)
        elif isinstance(value := statement.value, ir.Expr) and not _is_mask(
            function_ir, value, is_integer
        ):
            names = [variable.name for variable in value.list_vars()]
            if value.op == "phi" or get_operator(value) in _MODULAR_OPERATORS:
                sources[statement.target.name] += names
            elif get_operator(value) is operator.lshift:
                sources[statement.target.name].append(value.lhs.name)
                exact.append(value.rhs.name)
            else:
                exact += names
    for name in exact:  # a worklist: the loop appends to it
        exact += sources.pop(name, [])
    targets = {
        statement.target.name for statement in statements if isinstance(statement, ir.Assign)
    }
    return targets.difference(exact)


def _is_mask(function_ir: Any, expression: Any, is_integer: Callable[[str], bool]) -> bool:
    def find_bound(variable: Any) -> int:
        value = find_constant(function_ir, variable)
        return value if type(value) is int and 0 < value < 2**63 else 0

    if get_operator(expression) is operator.and_:
        return bool(find_bound(expression.lhs) or find_bound(expression.rhs))
    if get_operator(expression) is not operator.mod:
        return False
    return find_bound(expression.rhs).bit_count() == 1 and is_integer(expression.lhs.name)
