"""A numba pipeline that puts a guard on every operation whose result could differ in Python."""

import dis
import operator
from collections.abc import Iterator
from functools import cache
from itertools import count, pairwise
from typing import Any

import numba
from numba.core import ir, ir_utils
from numba.core.compiler import CompilerBase, DefaultPassBuilder
from numba.core.compiler_machinery import FunctionPass, register_pass
from numba.core.dispatcher import Dispatcher
from numba.core.errors import UnsupportedError
from numba.core.typed_passes import type_inference_stage
from numba.core.untyped_passes import (
    InlineClosureLikes,
    IRProcessing,
    LiteralPropagationSubPipelinePass,
)

from magicka_runtime.adapters.rules.checked_operations import (
    COMPARISONS,
    has_guard,
    require,
    verify,
    verify_booleans,
    verify_low_bits,
)
from magicka_runtime.adapters.rules.comparison_trace import trace_comparison
from magicka_runtime.adapters.rules.low_bits import (
    find_constant,
    find_masked_variables,
    get_operator,
)
from magicka_runtime.dependencies import iterate_code_objects
from magicka_runtime.trace.comparisons import compute_site, name_code

_UNGUARDABLE_NAMES = (
    *(("LOAD_GLOBAL", name) for name in ("set", "frozenset", "hash")),
    *(("LOAD_ATTR", name) for name in ("argsort", "argpartition")),
)
_OBSERVABLE_OPERATIONS = "getattr", "getitem", "static_getitem", "binop", "inplace_binop"


class _Emitter:
    """Appends statements to the new body of a block."""

    def __init__(self, block: Any) -> None:
        self._scope, self._statements = block.scope, block.body
        self.body = block.body = list[Any]()

    def __iter__(self) -> Iterator[Any]:
        for statement in self._statements:
            self._location = statement.loc
            yield statement

    def assign(self, value: Any, target: Any = None) -> Any:
        target = target or self._scope.redefine("$guard", self._location)
        self.body.append(ir.Assign(value, target, self._location))
        return target

    def load(self, value: Any) -> Any:
        return self.assign(ir.Global(value.__name__, value, self._location))

    def load_constant(self, value: int) -> Any:
        return self.assign(ir.Const(value, self._location, use_literal_type=False))

    def call(self, function: Any, arguments: list[Any], target: Any = None) -> Any:
        return self.assign(ir.Expr.call(self.load(function), arguments, (), self._location), target)


def _guard_unbound_variables(function_ir: Any) -> None:
    """Add a flag to each possibly unbound local, because numba would read it as 0."""
    code, entry = function_ir.func_id.code, function_ir.blocks[min(function_ir.blocks)]
    names = {i.argval for i in dis.get_instructions(code) if i.opname == "LOAD_FAST_CHECK"}
    flags = {name: entry.scope.redefine(f"is_bound_{name}", entry.loc) for name in sorted(names)}
    for block in function_ir.blocks.values() if flags else ():
        emitter = _Emitter(block)
        for statement in emitter:
            target = statement.target if isinstance(statement, ir.Assign) else None
            used = statement.list_vars()
            if target:
                used.remove(target)
            for variable in used:
                if flag := flags.get(variable.unversioned_name):
                    emitter.call(require, [flag])
            emitter.body.append(statement)
            if target and (flag := flags.get(target.unversioned_name)):
                emitter.assign(ir.Const(True, statement.loc), flag)
    entry.body[:0] = [ir.Assign(ir.Const(False, entry.loc), f, entry.loc) for f in flags.values()]


def _reject_unguardable_code(function_ir: Any) -> None:
    """Reject exception handlers, which would catch Deoptimization, and set or tie ordering."""
    for code in iterate_code_objects(function_ir.func_id.code):
        line = code.co_firstlineno
        for instruction, following in pairwise(dis.get_instructions(code)):
            line = instruction.line_number or following.line_number or line
            builds_set = instruction.opname == "BUILD_SET" and following.opname != "CONTAINS_OP"
            is_named = (instruction.opname, instruction.argval) in _UNGUARDABLE_NAMES
            if builds_set or is_named or instruction.opname == "PUSH_EXC_INFO":
                raise UnsupportedError("code that has no guard", ir.Loc(code.co_filename, line))


def _guard_operations(state: Any) -> None:
    @cache
    def infer_types() -> Any:
        """Run type inference early. Only a modulo that may be a mask needs it."""
        contexts = state.typingctx, state.targetctx
        return type_inference_stage(*contexts, function_ir, state.args, None, {}, False).typemap

    function_ir = state.func_ir
    masked = find_masked_variables(
        function_ir, lambda name: isinstance(infer_types().get(name), numba.types.Integer)
    )
    for block in function_ir.blocks.values():
        emitter = _Emitter(block)
        for statement in emitter:
            value = statement.value if isinstance(statement, ir.Assign) else None
            if has_guard(operation := get_operator(value)):
                assert value is not None
                operands = [value.value] if value.op == "unary" else [value.lhs, value.rhs]
                callee = emitter.load(operation)
            elif value is not None and _is_guarded_call(function_ir, value):
                callee, operands = value.func, [*value.args, *dict(value.kws).values()]
            else:
                _recompile_closure(function_ir, value, type(state.pipeline))
                emitter.body.append(statement)
                continue
            guard = verify_low_bits if statement.target.name in masked else verify
            result = emitter.assign(value)
            if state.pipeline.has_numpy_values and operation in (operator.add, operator.sub):
                result = emitter.call(verify_booleans, [callee, result, *operands])
            emitter.call(guard, [callee, result, *operands], statement.target)


def _add_probes(function_ir: Any) -> None:
    """Trace each comparison, `min` or `max` of two values, test of truth and divisor."""
    name, indices = name_code(function_ir.func_id.code), count()
    for block in function_ir.blocks.values():
        emitter = _Emitter(block)
        for statement in emitter:
            value = statement.value if isinstance(statement, ir.Assign) else None
            if operands := _find_compared_operands(function_ir, value):
                site = emitter.load_constant(compute_site(name, next(indices)))
                left, right = operands if operands[1:] else (*operands, emitter.load_constant(0))
                emitter.call(trace_comparison, [site, left, right])
            emitter.body.append(statement)


def _find_compared_operands(function_ir: Any, value: Any) -> list[Any]:
    if get_operator(value) in COMPARISONS:
        return [value.lhs, value.rhs]
    if get_operator(value) in (operator.truediv, operator.floordiv, operator.mod):
        return [] if find_constant(function_ir, value.rhs) else [value.rhs]
    if getattr(value, "op", "") != "call" or value.kws or value.vararg:
        return []
    function = find_constant(function_ir, value.func)
    if function is bool and len(value.args) == 1:  # numba calls it for each branch
        tested = ir_utils.guard(ir_utils.get_definition, function_ir, value.args[0])
        return [] if get_operator(tested) in COMPARISONS else list(value.args)
    return list(value.args) if (function is min or function is max) and len(value.args) == 2 else []


def _is_guarded_call(function_ir: Any, value: Any) -> bool:
    """Return whether `value` calls a guarded function, or one that is known only by its type."""
    if not (isinstance(value, ir.Expr) and value.op == "call") or value.vararg:
        return False
    definition = ir_utils.guard(ir_utils.get_definition, function_ir, value.func)
    is_variable = isinstance(definition, ir.Arg) or getattr(definition, "op", "") == "phi"
    return is_variable or has_guard(find_constant(function_ir, value.func))


def _recompile_closure(function_ir: Any, value: Any, pipeline_class: type) -> None:
    """Recompile a non-inlined closure, which numba compiles with its default pipeline."""
    if isinstance(value, ir.Global) and isinstance(value.value, Dispatcher):
        function = value.value.py_func
        if function.__code__.co_filename == function_ir.func_id.filename and any(
            code.co_firstlineno == function.__code__.co_firstlineno
            for code in iterate_code_objects(function_ir.func_id.code)
        ):
            value.value = numba.njit(pipeline_class=pipeline_class, boundscheck=True)(function)


class _GuardPass(FunctionPass):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()

    def run_pass(self, state: Any) -> bool:
        self.rewrite(state)
        state.func_ir._definitions = ir_utils.build_definitions(state.func_ir.blocks)
        return True


@register_pass(mutates_CFG=False, analysis_only=False)
class _GuardVariables(_GuardPass):
    _name = "magicka_guard_variables"

    def rewrite(self, state: Any) -> None:
        _reject_unguardable_code(state.func_ir)
        _guard_unbound_variables(state.func_ir)


@register_pass(mutates_CFG=False, analysis_only=False)
class _GuardOperations(_GuardPass):
    _name = "magicka_guard_operations"

    def rewrite(self, state: Any) -> None:
        _add_probes(state.func_ir)
        state.func_ir._definitions = ir_utils.build_definitions(state.func_ir.blocks)
        _guard_operations(state)


@register_pass(mutates_CFG=True, analysis_only=False)
class _InlineKeepingReads(InlineClosureLikes):  # type: ignore[misc]
    """Keeps unused reads, which inlining would drop, because a read is logged and may raise."""

    _name = "magicka_inline_keeping_reads"

    def run_pass(self, state: Any) -> Any:
        original = ir_utils.has_no_side_effect

        def has_no_side_effect(value: Any, *arguments: Any) -> Any:
            is_observable = getattr(value, "op", "") in _OBSERVABLE_OPERATIONS
            return not is_observable and original(value, *arguments)

        ir_utils.has_no_side_effect = has_no_side_effect  # numba's compiler lock is held
        try:
            return super().run_pass(state)
        finally:
            ir_utils.has_no_side_effect = original


class CheckedCompiler(CompilerBase):  # type: ignore[misc]
    has_numpy_values = False

    def define_pipelines(self) -> list[Any]:
        manager = DefaultPassBuilder.define_nopython_pipeline(self.state)
        manager.passes = [
            (_InlineKeepingReads if kind is InlineClosureLikes else kind, description)
            for kind, description in manager.passes
        ]
        manager.add_pass_after(_GuardVariables, IRProcessing)
        manager.add_pass_after(_GuardOperations, LiteralPropagationSubPipelinePass)
        manager.finalize()
        return [manager]


class CheckedNumpyCompiler(CheckedCompiler):
    """For rules in which a boolean may be numpy's. numba has one type for both."""

    has_numpy_values = True
