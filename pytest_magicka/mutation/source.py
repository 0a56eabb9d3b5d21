"""Mutants of the reference's source, made by mutmut's operators, one function at a time."""

import ast
import difflib
import re
import tokenize
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from types import CodeType, FunctionType
from typing import Any

import libcst as cst
from libcst.metadata import CodeRange, MetadataWrapper, PositionProvider
from mutmut.mutation.mutators import mutation_operators

from magicka_runtime import Batch, Records, Runtime
from magicka_runtime.dependencies import iterate_code_objects
from pytest_magicka.mutation.model import ANY_GATE, AlteredRuntime

type _Definition = cst.FunctionDef | cst.Lambda

_EXCLUSION = re.compile(r"#\s*magicka:\s*equivalent,\s*(\S.*)")


@dataclass(frozen=True)
class _Site:
    """One definition, from which a factory may have created several functions."""

    functions: Sequence[FunctionType]
    module: cst.Module
    node: _Definition
    class_name: str | None  # of the innermost enclosing class, which mangles private names


@dataclass(frozen=True)
class SourceMutant:
    name: str
    site: _Site
    line: int
    old: cst.CSTNode
    new: cst.CSTNode
    exclusion: str | None  # the reason given on its line
    family = "source"
    expected_gate = ANY_GATE

    @property
    def file(self) -> str:
        return self.site.functions[0].__code__.co_filename

    @cached_property
    def source(self) -> str:
        changed = self.site.node.deep_replace(self.old, self.new)
        return self.site.module.code_for_node(cst.ensure_type(changed, type(self.site.node)))

    @property
    def diff(self) -> str:
        original = self.site.module.code_for_node(self.site.node)
        lines = difflib.unified_diff(original.splitlines(), self.source.splitlines(), n=1)
        return "\n".join(line for line in list(lines)[2:] if not line.startswith("@@"))

    def mutate(self, runtime: Runtime) -> Runtime:
        """`runtime` must be the interpreted rules. Raise SyntaxError if the mutant is invalid."""
        return AlteredRuntime(
            runtime, partial(_run_with_code, self.site.functions, self._compile())
        )

    def _compile(self) -> CodeType:
        """Compile inside a function with the same free variables, to match the closure."""
        original = self.site.functions[0].__code__
        is_lambda = isinstance(self.site.node, cst.Lambda)
        definition: Any = ast.parse(f"({self.source})" if is_lambda else self.source).body[0]
        if is_lambda:
            arguments, body = definition.value.args, [ast.Return(definition.value.body)]
            definition = ast.FunctionDef("", arguments, body)  # type: ignore[arg-type]
        # Under its own name, a recursive call would be a free variable. `outer` supplies the
        # type parameters, and the original function keeps its defaults and annotations.
        definition.name, definition.type_params, definition.decorator_list = "<mutant>", [], []
        free = ", ".join(original.co_freevars)
        definition.body[:0] = ast.parse(f"nonlocal {free}").body if free else []
        tree: Any = ast.parse(f"class {self.site.class_name or '_'}:\n def outer({free}): pass")
        tree.body[0].body[0].body = [definition]
        module = compile(ast.fix_missing_locations(tree), original.co_filename, "exec")
        return next(code for code in iterate_code_objects(module) if code.co_name == "<mutant>")


def _run_with_code(
    functions: Sequence[FunctionType], code: CodeType, runtime: Runtime, batch: Batch
) -> Records:
    original = functions[0].__code__
    try:
        for function in functions:
            function.__code__ = code
        return runtime.run(batch)
    finally:
        for function in functions:
            function.__code__ = original


def create_source_mutants(functions: Sequence[FunctionType]) -> Iterator[SourceMutant]:
    """Yield mutants by file and position, except those that only insert None."""
    by_file = defaultdict[str, list[FunctionType]](list)
    for function in functions:
        by_file[function.__code__.co_filename].append(function)
    for file in sorted(by_file):
        yield from _create_file_mutants(Path(file), by_file[file])


def _create_file_mutants(path: Path, functions: list[FunctionType]) -> Iterator[SourceMutant]:
    with tokenize.open(path) as stream:
        text = stream.read()
    wrapper = MetadataWrapper(cst.parse_module(text), unsafe_skip_copy=True)
    positions = wrapper.resolve(PositionProvider)
    lines = text.split("\n")
    by_node = defaultdict[_Definition, list[FunctionType]](list)
    nodes = [node for node in positions if isinstance(node, cst.FunctionDef | cst.Lambda)]
    classes = [node for node in positions if isinstance(node, cst.ClassDef)]
    for function in functions:
        if (definition := _find_node(function.__code__, nodes, positions, lines)) is not None:
            by_node[definition].append(function)
    for node in (node for node in nodes if node in by_node):
        start = positions[node].start
        enclosing = (
            c.name.value
            for c in classes
            if positions[c].start.line <= start.line <= positions[c].end.line
        )
        site = _Site(by_node[node], wrapper.module, node, next(enclosing, None))
        title = node.name.value if isinstance(node, cst.FunctionDef) else f"lambda:{start.column}"
        pairs = ((old, new) for old in _walk_nodes(node.body) for new in _iterate_mutations(old))
        for number, (old, new) in enumerate(pairs, start=1):
            line = positions[old].start.line
            name = f"{path.name}:{line}, mutant {number} of {title}"
            reason = _EXCLUSION.search(lines[line - 1])
            yield SourceMutant(name, site, line, old, new, reason[1] if reason else None)


def _find_node(
    code: CodeType,
    nodes: list[_Definition],
    positions: Mapping[cst.CSTNode, CodeRange],
    lines: list[str],
) -> _Definition | None:
    """Return the innermost definition that contains `code`. `nodes` lists inner ones first."""
    for node in nodes:
        if isinstance(node, cst.FunctionDef):
            first_line = positions[node.decorators[0] if node.decorators else node].start.line
            if (first_line, node.name.value) == (code.co_firstlineno, code.co_name):
                return node
        elif code.co_name == "<lambda>" and positions[node].start.line == code.co_firstlineno:
            body = positions[node.body]
            starts = [
                (line, len(lines[line - 1].encode()[:column].decode()))  # Python counts bytes
                for line, _, column, end in code.co_positions()
                if line and end
            ]
            bounds = [(point.line, point.column) for point in (body.start, body.end)]
            if all(bounds[0] <= start < bounds[1] for start in starts):
                return node
    return None


def _walk_nodes(node: cst.CSTNode) -> Iterator[cst.CSTNode]:
    yield node
    for child in node.children:
        if not isinstance(child, cst.Annotation):
            yield from _walk_nodes(child)


def _iterate_mutations(node: cst.CSTNode) -> Iterator[cst.CSTNode]:
    for kind, _, operator in mutation_operators:
        if isinstance(node, kind):
            yield from (new for new in operator(node) if _count_nones(new) <= _count_nones(node))


def _count_nones(node: cst.CSTNode) -> int:
    """Count the None literals among a call's arguments, or assigned or returned by `node`."""
    values = [getattr(part, "value", None) for part in (node, *getattr(node, "args", ()))]
    values.append(getattr(node, "body", None))
    return sum(isinstance(value, cst.Name) and value.value == "None" for value in values)
