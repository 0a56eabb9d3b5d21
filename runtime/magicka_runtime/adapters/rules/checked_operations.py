"""Guards that stop compiled rules wherever numba's arithmetic could differ from Python's.

A guard raises `Deoptimization`, and the interpreter then repeats that run.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from numba import from_dtype, types
from numba.extending import intrinsic, overload
from numba.np.numpy_support import as_dtype

type _Guard = Callable[..., Any]

_MIN_INT64 = -(2**63)
_MAX_EXACT_FLOAT = 2.0**53
INLINE_OPTIONS = {"strict": False, "jit_options": {"forceinline": True}}


class Deoptimization(Exception):
    """The compiled result of this run cannot be trusted."""


def require(condition: bool | np.bool_) -> None:
    if not condition:
        raise Deoptimization


def verify(operation: object, result: Any, *operands: Any) -> Any:
    """Return numba's `result` of `operation(*operands)`. Deoptimize if Python's could differ."""
    return result


def verify_low_bits(operation: object, result: Any, *operands: Any) -> Any:
    """Like `verify`, for a result that is masked to 63 bits before any other use."""
    return result


def verify_booleans(operation: object, result: Any, *operands: Any) -> Any:
    """Like `verify`, for numpy booleans, where `+` is logical or and `-` raises."""
    return result


def _create_overflow_guard(instruction: str) -> _Guard:
    def define_overflow_check(_: Any, left: Any, right: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            return builder.extract_value(getattr(builder, instruction)(*arguments), 1)

        return types.boolean(types.int64, types.int64), emit

    overflows = intrinsic(define_overflow_check)

    def guard(operation: Any, result: Any, *operands: Any) -> Any:
        require(not overflows(np.int64(operands[0]), np.int64(operands[1])))
        return result

    return guard


def _guard_nothing(operation: Any, result: Any, *operands: Any) -> Any:
    return result


def _guard_always(operation: Any, result: Any, *operands: Any) -> Any:
    require(False)
    return result


def _guard_negation(operation: Any, result: Any, *operands: Any) -> Any:
    require(np.int64(operands[0]) != _MIN_INT64)
    return result


def _guard_shift_count(operation: Any, result: Any, *operands: Any) -> Any:
    require(0 <= np.int64(operands[1]) < 64)
    return result


def _guard_left_shift(operation: Any, result: Any, *operands: Any) -> Any:
    value = np.int64(operands[0])
    count = np.int64(operands[1])
    require(0 <= count < 64 and value << count >> count == value)
    return result


def _guard_integer_power(operation: Any, result: Any, *operands: Any) -> Any:
    base = float(np.int64(operands[0]))
    exponent = float(np.int64(operands[1]))
    require(exponent >= 0 and abs(math.pow(base, exponent)) < 2.0**62)
    return result


def _guard_true_division(operation: Any, result: Any, *operands: Any) -> Any:
    left = float(np.int64(operands[0]))
    right = float(np.int64(operands[1]))
    require(max(abs(left), abs(right)) < _MAX_EXACT_FLOAT)
    return result


def _guard_float_power(operation: Any, result: Any, *operands: Any) -> Any:
    """numba multiplies repeatedly for an integer exponent, which rounds unlike `pow`."""
    power = math.pow(np.float64(operands[0]), np.float64(operands[1]))
    require(math.isfinite(power))
    return power


def _guard_math_error(operation: Any, result: Any, *operands: Any) -> Any:
    """Python usually raises where C returns NaN or an infinity."""
    require(math.isfinite(result))
    return result


def _guard_float_to_integer(operation: Any, result: Any, *operands: Any) -> Any:
    require(abs(operands[0]) < _MAX_EXACT_FLOAT)
    return result


def _guard_exact_floats(operation: Any, result: Any, *operands: Any) -> Any:
    """numba rounds an integer that it compares with a float, or keeps in one variable with it."""
    require(not _MAX_EXACT_FLOAT <= abs(np.float64(operands[0])) <= 2.0**64)
    require(not _MAX_EXACT_FLOAT <= abs(np.float64(operands[1])) <= 2.0**64)
    return result


def _guard_single_precision(operation: Any, result: Any, *operands: Any) -> Any:
    """numpy rounds a Python number that it compares with a float32."""
    require(np.float32(operands[0]) == operands[0] and np.float32(operands[1]) == operands[1])
    return result


def _guard_boolean_sum(operation: Any, result: Any, *operands: Any) -> Any:
    require(result < 2)
    return result


def _widen_integer(operation: Any, result: Any, *operands: Any) -> Any:
    """numba's `int()` keeps the type of a narrow integer."""
    require(np.float64(result) < 2.0**63)
    return np.int64(result)


def _widen_float(operation: Any, result: Any, *operands: Any) -> Any:
    return np.float64(result)


def _guard_rounding_to_digits(operation: Any, result: Any, *operands: Any) -> Any:
    """numba rounds the scaled value, which may be a tie when the exact value is not."""
    scaled = abs(operands[0]) * math.pow(10.0, operands[1])
    require(0 <= operands[1] <= 22 and scaled < 2.0**50 and scaled % 1 != 0.5)
    return result


def _guard_integer_cast(operation: Any, result: Any, *operands: Any) -> Any:
    require(abs(np.float64(result) - np.float64(operands[0])) < 1)
    return result


_INTEGER_GUARDS: dict[object, _Guard] = {
    operator.add: _create_overflow_guard("sadd_with_overflow"),
    operator.sub: _create_overflow_guard("ssub_with_overflow"),
    operator.mul: _create_overflow_guard("smul_with_overflow"),
    operator.lshift: _guard_left_shift,
    operator.rshift: _guard_shift_count,
    operator.truediv: _guard_true_division,
    **dict.fromkeys((operator.pow, pow), _guard_integer_power),
    **dict.fromkeys((operator.neg, abs, operator.floordiv, divmod), _guard_negation),
    **dict.fromkeys(
        (operator.mod, operator.and_, operator.or_, operator.xor, operator.invert), _guard_nothing
    ),
}
_WRAPPING_GUARDS = dict.fromkeys((operator.add, operator.sub, operator.mul), _guard_nothing) | {
    operator.lshift: _guard_shift_count
}
_ROUNDING_FUNCTIONS = int, round, math.floor, math.ceil, math.trunc
COMPARISONS = operator.lt, operator.le, operator.eq, operator.ne, operator.ge, operator.gt


def has_guard(function: object) -> bool:
    """Return whether a call of `function`, or its use as an operator, needs `verify`."""
    is_cast = isinstance(function, type) and issubclass(function, np.integer)
    listed = *_INTEGER_GUARDS, *_ROUNDING_FUNCTIONS, *COMPARISONS, float
    is_listed = any(function is known for known in listed)
    return is_cast or is_listed or getattr(function, "__module__", "") == "math"


def _choose_guard(function: object, result: Any, operands: list[Any], *, wraps: bool) -> _Guard:
    has_float = any(isinstance(operand, types.Float) for operand in operands)
    if function is round and len(operands) == 2:
        return _guard_rounding_to_digits if operands[0] == types.float64 else _guard_always
    if function in _ROUNDING_FUNCTIONS:
        return _guard_float_to_integer if has_float else _widen_integer
    if function is float:
        return _widen_float
    if function in COMPARISONS:
        if types.float32 in operands:
            return _guard_single_precision
        return _guard_exact_floats if has_float and len({*operands}) > 1 else _guard_nothing
    if function not in _INTEGER_GUARDS:
        if not has_guard(function) or not isinstance(result, types.Float):
            return _guard_nothing
        return _guard_always if result == types.float32 else _guard_math_error
    if has_float and function in (operator.pow, pow):
        return _guard_float_power
    if has_float:
        is_remainder = function in (operator.mod, operator.floordiv, divmod)
        return _guard_exact_floats if is_remainder else _guard_nothing
    if function is operator.invert and operands[0] == types.boolean:
        return _guard_always
    if all(operand == types.uint64 for operand in operands):  # numpy wraps these as numba does
        return _guard_nothing
    return (_INTEGER_GUARDS | _WRAPPING_GUARDS if wraps else _INTEGER_GUARDS)[function]


def _find_numpy_type(function: object, operands: list[Any]) -> Any:
    """Return numpy's narrow or unsigned result type where numba would widen it, or None."""
    python_scalars = {types.int64: 0, types.float64: 0.0, types.boolean: False}
    if function not in _INTEGER_GUARDS or function is divmod or not {*operands} - {*python_scalars}:
        return None
    values = [python_scalars.get(operand, as_dtype(operand)) for operand in operands]
    result_type = from_dtype(np.result_type(*values, *[0.0] * (function is operator.truediv)))
    is_plain = result_type in python_scalars or {*operands} == {types.uint64}
    return None if is_plain else result_type


def _create_narrowing_guard(inner: _Guard, numpy_type: Any) -> _Guard:
    """Wrap `inner` to keep `numpy_type`, so that the next operation is guarded too."""
    checked = _compile_inline(inner)
    cast = as_dtype(numpy_type).type
    # numba computes a mix of uint64 and int64 in either float64 or int64.
    limit = _MAX_EXACT_FLOAT if numpy_type == types.uint64 else math.inf

    def guard(operation: Any, result: Any, *operands: Any) -> Any:
        value = checked(operation, result, *operands)
        for number in np.float64(operands[0]), np.float64(operands[-1]), np.float64(value):
            require(abs(number) < limit)
        first, last = operands[0], operands[-1]
        require(cast(value) == value and cast(first) == first and cast(last) == last)
        return cast(value)

    return guard


def _compile_inline(guard: _Guard) -> _Guard:
    def call(operation: Any, result: Any, *operands: Any) -> Any: ...

    overload(call, **INLINE_OPTIONS)(lambda operation, result, *operands: guard)
    return call


def _unpack_types(operands: tuple[Any, ...]) -> list[Any]:
    if len(operands) == 1 and isinstance(operands[0], types.StarArgTuple | types.StarArgUniTuple):
        operands = tuple(operands[0])
    return [o.dtype if isinstance(o, types.IntEnumMember) else types.unliteral(o) for o in operands]


def _resolve_boolean_guard(operation: Any, result: Any, *operands: Any) -> _Guard:
    if {*_unpack_types(operands)} != {types.boolean}:
        return _guard_nothing
    return _guard_boolean_sum if operation.typing_key is operator.add else _guard_always


def _resolve_guard(
    operation: Any, result: Any, operands: tuple[Any, ...], *, wraps: bool
) -> _Guard:
    numbers = _unpack_types(operands)
    arrays = [number for number in numbers if isinstance(number, types.Array)]
    if getattr(operation, "typing_key", None) in (*_INTEGER_GUARDS, *COMPARISONS) and any(
        array.dtype not in (types.int64, types.float64, types.boolean) for array in arrays
    ):
        return _guard_always
    kinds = types.Integer, types.Float, types.Boolean
    if not numbers or not all(isinstance(number, kinds) for number in numbers):
        return _guard_nothing
    if isinstance(operation, types.NumberClass):
        return _guard_integer_cast if isinstance(result, types.Integer) else _guard_nothing
    if not isinstance(operation, types.Function):
        return _guard_nothing
    function = operation.typing_key
    guard = _choose_guard(function, result, numbers, wraps=wraps)
    numpy_type = _find_numpy_type(function, numbers)
    if wraps and numpy_type == types.uint64 and isinstance(result, types.Integer):
        return guard  # as in a product with a constant of 64 bits
    return guard if numpy_type is None else _create_narrowing_guard(guard, numpy_type)


overload(require, **INLINE_OPTIONS)(lambda condition: require)
overload(verify_booleans, **INLINE_OPTIONS)(_resolve_boolean_guard)
overload(verify, **INLINE_OPTIONS)(
    lambda operation, result, *operands: _resolve_guard(operation, result, operands, wraps=False)
)
overload(verify_low_bits, **INLINE_OPTIONS)(
    lambda operation, result, *operands: _resolve_guard(operation, result, operands, wraps=True)
)
