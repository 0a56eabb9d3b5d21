"""Make Python code report the operands of its comparisons, which `sys.monitoring` cannot see.

`a < b` is recompiled as `record_left(site, a) < record_right(site, b)`. A tested value, a divisor
and a filtered list are compared with 0. Each probe returns its value, so the game does what it did.
Only the code of existing functions is swapped, and nothing is imported again.
"""

__lazy_modules__ = ["numba.core.event", "pytest_magicka.search.guided.code_switch"]

import ast
import tokenize
import warnings
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import accumulate, pairwise
from types import CodeType
from typing import Any, Protocol, Self

from numba.core.event import install_listener

from magicka_runtime.dependencies import iterate_code_objects
from magicka_runtime.trace.comparisons import compute_site
from pytest_magicka.search.guided.branches import observe_branches
from pytest_magicka.search.guided.code_switch import PLACEHOLDER, CodeSwitch
from pytest_magicka.search.guided.recorder import NUMBER_TYPES, SIZED_TYPES

_ORDERINGS = ast.Lt, ast.LtE, ast.Eq, ast.NotEq, ast.GtE, ast.Gt
_DIVISIONS = ast.Div, ast.FloorDiv, ast.Mod
_MAX_PROBES_PER_MOVE = 24  # the most frequent comparisons, such as those of a grid, get none
_MIN_TYPED_COUNT = 8  # calls without a number, after which a comparison is taken to have none


class Probe(Protocol):
    def record_left(self, site: int, value: Any) -> Any: ...

    def record_right(self, site: int, value: Any) -> Any: ...

    def record_size(self, site: int, value: Any) -> Any: ...


class _CountingProbe:
    def __init__(self) -> None:
        self.counts, self.numeric_sites = Counter[int](), set[int]()

    def record_left(self, site: int, value: Any) -> Any:
        self.counts[site] += 1
        if type(value) in NUMBER_TYPES:
            self.numeric_sites.add(site)
        return value

    def record_right(self, site: int, value: Any) -> Any:
        return value

    def record_size(self, site: int, value: Any) -> Any:
        self.record_left(site, len(value) if type(value) in SIZED_TYPES else value)
        return value


@dataclass(frozen=True)
class Instrumentation:
    # By file, from the code that an import compiles to that with probes.
    codes: dict[str, dict[CodeType, CodeType]]

    @classmethod
    def create(cls, play: Callable[[], object]) -> Self:
        """Instrument every comparison in the files that `play` runs."""
        file_names: set[str] = set()
        observation = observe_branches(lambda code, *_: file_names.add(code.co_filename))
        with observation, suppress(Exception):  # the search itself reports any error
            play()
        return cls({name: _compile_with_probes(name, ()) for name in sorted(file_names)})

    @classmethod
    def create_selective(cls, play: Callable[[], int]) -> Self:
        """Omit the costliest probes. `play` runs a fixed sample, and returns its move count."""
        complete = cls.create(play)
        probe, move_count = _CountingProbe(), 1
        with complete.install(probe), suppress(Exception):
            move_count = max(play(), 1)
        counts = probe.counts
        skipped = {s for s in counts.keys() - probe.numeric_sites if counts[s] >= _MIN_TYPED_COUNT}
        sites = sorted(counts.keys() - skipped, key=lambda site: (counts[site], site))
        totals = zip(sites, accumulate(map(counts.__getitem__, sites)), strict=True)
        skipped |= {site for site, total in totals if total > _MAX_PROBES_PER_MOVE * move_count}
        if not skipped:
            return complete
        return cls({name: _compile_with_probes(name, skipped) for name in complete.codes})

    @contextmanager
    def install(self, probe: Probe) -> Iterator[None]:
        switch = CodeSwitch(self.codes, probe)
        try:
            switch.insert_probes()
            with install_listener("numba:compiler_lock", switch):
                yield
        finally:
            switch.remove_probes()


def _compile_with_probes(file_name: str, skipped: Collection[int]) -> dict[CodeType, CodeType]:
    try:
        with tokenize.open(file_name) as file, warnings.catch_warnings(action="ignore"):
            tree = ast.parse(source := file.read())
            original = compile(tree, file_name, "exec", dont_inherit=True)
            tree = ast.fix_missing_locations(_ProbeInserter(source, skipped).visit(tree))
            instrumented = compile(tree, file_name, "exec", dont_inherit=True)
    except OSError, SyntaxError, ValueError, RecursionError:  # it has no usable source
        return {}
    pairs = zip(iterate_code_objects(original), iterate_code_objects(instrumented), strict=False)
    return {old: new for old, new in pairs if _identify_code(old) == _identify_code(new)}


def _identify_code(code: CodeType) -> object:
    return code.co_qualname, code.co_firstlineno, code.co_freevars


class _ProbeInserter(ast.NodeTransformer):
    def __init__(self, source: str, skipped: Collection[int]) -> None:
        self._name, self._skipped, self._count = str(compute_site(source, 0)), skipped, 0

    def visit_Compare(self, node: ast.Compare) -> ast.AST:
        self.generic_visit(node)
        if all(isinstance(operator, _ORDERINGS) for operator in node.ops):
            node.left, *node.comparators = self._add_probes([node.left, *node.comparators])
        return node

    def visit_Call(self, node: ast.Call) -> ast.AST:
        self.generic_visit(node)
        is_clamp = isinstance(node.func, ast.Name) and node.func.id in ("min", "max")
        if is_clamp and len(node.args) == 2 and not node.keywords:
            node.args = self._add_probes(node.args)
        return node

    def visit_ListComp(self, node: ast.ListComp) -> ast.AST:
        """Code that takes an item often forgets that a filter can leave none."""
        self.generic_visit(node)
        return self._probe_size(node) if any(loop.ifs for loop in node.generators) else node

    def visit_BinOp(self, node: ast.BinOp) -> ast.AST:
        self.generic_visit(node)
        if isinstance(node.op, _DIVISIONS) and not _is_constant(node.right):
            node.right = self._probe_size(node.right)
        return node

    def visit_If(self, node: ast.If | ast.IfExp | ast.While) -> ast.AST:
        self.generic_visit(node)
        node.test = self._probe_test(node.test)
        return node

    visit_IfExp = visit_While = visit_If

    def _probe_test(self, test: ast.expr) -> ast.expr:
        match test:
            case ast.BoolOp():
                test.values = list(map(self._probe_test, test.values))
            case ast.UnaryOp(op=ast.Not()):
                test.operand = self._probe_test(test.operand)
            case ast.Name() | ast.Attribute() | ast.Subscript():
                return self._probe_size(test)
        return test

    def _create_site(self) -> int | None:
        self._count += 1
        site = compute_site(self._name, self._count)
        return None if site in self._skipped else site

    def _probe_size(self, node: ast.expr) -> ast.expr:
        site = self._create_site()
        return node if site is None else _call_probe("record_size", site, node)

    def _add_probes(self, operands: list[ast.expr]) -> list[ast.expr]:
        if any(map(_is_never_number, operands)):
            return operands
        for left, right in pairwise(range(len(operands))):
            if (site := self._create_site()) is not None:
                operands[left] = _call_probe("record_left", site, operands[left])
                operands[right] = _call_probe("record_right", site, operands[right])
        return operands


def _is_constant(node: ast.expr) -> bool:
    return isinstance(node, ast.Constant) or (isinstance(node, ast.Name) and node.id.isupper())


def _is_never_number(node: ast.expr) -> bool:
    if isinstance(node, ast.Constant):
        return type(node.value) not in NUMBER_TYPES
    return isinstance(node, ast.Starred | ast.Tuple | ast.List | ast.Set | ast.Dict | ast.JoinedStr)


def _call_probe(method: str, site: int, operand: ast.expr) -> ast.expr:
    function = ast.Attribute(ast.Constant(PLACEHOLDER), method, ast.Load())
    return ast.copy_location(ast.Call(function, [ast.Constant(site), operand], []), operand)
