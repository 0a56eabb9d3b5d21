"""A universe's declarations, validated once and stored as flat tables."""

import hashlib
from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import combinations

import numpy as np

from magicka_runtime.arrays import Array
from magicka_runtime.compiling import kernel
from magicka_runtime.errors import SetupError, suggest_name
from magicka_runtime.names import format_value
from magicka_runtime.world.fields import MAX_CELLS, Domain, Field, Names, parse_names
from magicka_runtime.world.runes import Rune, RuneProgram, Token

__all__ = ["GAME_OVER", "GROUPS", "MALFORMED", "MAX_CELLS", "MAX_STEPS", "NEXT_SPELL", "Schema"]


MAX_STEPS = 4_096
GROUPS = ("causal", "observation", "execution", "time")

# In a game's program, instead of a rune: the spell ends, and a turn passes.
NEXT_SPELL = -2
NEXT_SPELL_TOKEN = Token("(turn)")

# Fault codes: 0 is no fault, and the declared faults count from 1.
MALFORMED = -1
GAME_OVER = -2
_BUILT_IN_FAULTS = {0: None, MALFORMED: "malformed", GAME_OVER: "game_over"}


class Schema:
    """Cells, runes, executors and faults: all that two runtimes share.

    Cells are numbered in order of declaration: the domains, then the four further groups.
    Worlds are int16 where every cell fits, and float64 otherwise.
    """

    def __init__(
        self,
        *,
        domains: Sequence[Domain],
        runes: Sequence[Rune],
        causal: Sequence[Field] = (),
        observation: Sequence[Field] = (),
        execution: Sequence[Field] = (),
        time: Sequence[Field] = (),
        executors: Names = ("caster",),
        faults: Names = (),
        program_length: tuple[int, int] = (16, 24),
        is_inferred: bool = False,
    ) -> None:
        self.is_inferred = is_inferred  # from a game's play, so states are not validated against it
        self.domains = _parse_declarations(Domain, domains, "domains")
        self.runes = _parse_declarations(Rune, runes, "runes")
        self.groups = {
            group: _parse_declarations(Field, fields, group)
            for group, fields in zip(GROUPS, (causal, observation, execution, time), strict=True)
        }
        self.executors = parse_names(executors, "the executors")
        self.faults = parse_names(faults, "the faults", is_inferred=is_inferred)
        self.program_length = program_length
        self.domain_names = parse_names(
            (domain.id for domain in self.domains),
            "the domains",
            MAX_CELLS,
            is_inferred=is_inferred,
        )
        self.rune_names = parse_names((rune.name for rune in self.runes), "the runes")
        self._check_sizes()
        self._index_cells()
        self._check_roles()
        self._build_cell_tables()
        self._build_rune_tables()

    @cached_property
    def domain_pairs(self) -> list[tuple[int, int]]:
        """Built on demand, since its size is quadratic in the number of domains."""
        return list(combinations(range(len(self.domains)), 2))

    def _check_sizes(self) -> None:
        if not (self.domains and self.runes and self.executors):
            raise SetupError("A schema needs at least one domain, one rune and one executor.")
        match self.program_length:
            case (int(shortest), int(longest)) if 1 <= shortest <= longest <= MAX_STEPS:
                return
        raise SetupError(
            f"program_length={format_value(self.program_length)}. Give (shortest, longest), from "
            f"1 to {MAX_STEPS:,}."
        )

    def _index_cells(self) -> None:
        fields = [field for domain in self.domains for field in domain.fields]
        fields += [field for group in self.groups.values() for field in group]
        if (total := sum(field.count or 1 for field in fields)) > MAX_CELLS:
            raise SetupError(
                f"The schema has {total:,} cells; the limit is {MAX_CELLS:,}. Declare the part of "
                "the world that magic touches, and rebuild the rest from the world's seed."
            )
        parse_names([field.name for field in fields], "the cells", is_inferred=self.is_inferred)
        self.fields = {field.name: field for field in fields}
        self.field_of = [field for field in fields for _ in field.cell_names]
        self.field_indices: Array = np.arange(len(fields)).repeat([f.count or 1 for f in fields])
        self.cell_names = tuple(name for field in fields for name in field.cell_names)
        self.index = {name: cell for cell, name in enumerate(self.cell_names)}
        self.offsets = {field.name: self.index[field.cell_names[0]] for field in fields}
        sizes = [sum(field.count or 1 for field in domain.fields) for domain in self.domains]
        self.domain_starts: Array = np.cumsum([0, *sizes])
        self.cell_count, self.domain_cell_count = total, sum(sizes)
        self.domain_of: Array = np.repeat([*range(len(sizes)), -1], [*sizes, total - sum(sizes)])
        self.group_cells = {
            group: self.cells(field.name for field in members)
            for group, members in self.groups.items()
        }

    def _check_roles(self) -> None:
        for fault in self.faults:
            if fault in _BUILT_IN_FAULTS.values():
                raise SetupError(f"The fault {fault!r} is built in. Give yours another name.")
        beliefs = {field.name for field in self.groups["observation"]}
        for field in self.fields.values():
            if field.observes is not None and field.name not in beliefs:
                raise SetupError(
                    f"Cell {field.name!r} observes another, so it is a belief. Move it to "
                    "Schema(observation=...)."
                )

    def _build_cell_tables(self) -> None:
        fields = self.field_of
        fits_int16 = all(
            f.kind != "float" and max(*map(abs, f.legal), f.grain) < 2**15 for f in fields
        )
        self.dtype = np.dtype(np.int16 if fits_int16 and not self.is_inferred else np.float64)
        self.low, self.high = np.array([f.legal for f in fields], self.dtype).T.copy()
        self.draw_low, self.draw_high = np.array([f.generate for f in fields], float).T.copy()
        self.span: Array = self.draw_high - self.draw_low
        self.grain: Array = np.array([f.grain for f in fields], self.dtype)
        self.tolerance: Array = np.array([f.tolerance for f in fields], float)
        self.ordered: Array = np.array([f.kind in ("integer", "float") for f in fields])
        self.is_integral: Array = np.array([f.kind != "float" for f in fields])
        self.observed = self.cells(
            name for belief in self.groups["observation"] for name in self._get_truths(belief)
        )

    def _get_truths(self, belief: Field) -> list[str]:
        if not belief.truths:
            raise SetupError(f"Belief {belief.name!r} must name its truth: add observes='CELL'.")
        try:
            truth = self.cells(belief.truths)
        except SetupError as error:
            raise SetupError(f"Belief {belief.name!r} observes nothing. {error}") from None
        if np.isin(truth, self.group_cells["observation"]).any():
            raise SetupError(f"Belief {belief.name!r} observes a belief. Name a true cell.")
        if len(truth) != len(belief.cell_names):
            raise SetupError(
                f"Belief {belief.name!r} and its truth {belief.observes!r} differ in size. "
                "Give them the same count."
            )
        return belief.truths

    def _build_rune_tables(self) -> None:
        width = max(len(rune.operands) for rune in self.runes)
        # An operand that a rune lacks has the one value 0.
        self.operand_sizes: Array = np.ones((len(self.runes), width), np.int64)
        for sizes, rune in zip(self.operand_sizes, self.runes, strict=True):
            sizes[: len(rune.operands)] = [size for _, size in rune.operands]
        self.token_width = 1 + width
        self._operands_by_rune = {rune.name: rune.operands for rune in self.runes}

    def cells(self, names: Iterable[str]) -> Array:
        """Return the indices of the cells in `names`, each of which names a field or a cell."""
        indices: list[int] = []
        for name in names:
            if name in self.fields:
                indices += [self.index[cell] for cell in self.fields[name].cell_names]
            elif name in self.index:
                indices.append(self.index[name])
            else:
                valid_names = dict.fromkeys([*self.fields, *self.index])
                raise SetupError(
                    f"There is no cell {name!r}. {suggest_name(str(name), valid_names)}"
                )
        return np.array(indices, np.int64)

    def get_executor_index(self, name: str) -> int:
        if name not in self.executors:
            raise SetupError(f"No executor is {name!r}. {suggest_name(name, self.executors)}")
        return self.executors.index(name)

    def get_fault_name(self, code: int) -> str | None:
        return _BUILT_IN_FAULTS[code] if code <= 0 else self.faults[code - 1]

    def decode_value(self, cell: int, number: float) -> int | float | bool:
        """Return the Python value that rules see for `number` in `cell`."""
        kind = self.field_of[cell].kind
        if kind == "float" or not float(number).is_integer():
            return float(number)
        return bool(number) if kind == "boolean" and number in (0, 1) else int(number)

    def format_value(self, cell: int, number: float) -> str:
        """Format `number` in `cell`, with its label if the cell is an enum."""
        labels, value = self.field_of[cell].labels, self.decode_value(cell, number)
        return labels[int(value)] if value in range(len(labels)) else str(value)

    def fit(self, numbers: Array, cells: Array | slice = slice(None)) -> Array:
        """Round and clamp `numbers` to legal values. The last axis corresponds to `cells`."""
        rounded = np.rint(numbers)
        if not (is_integral := self.is_integral[cells]).all():
            rounded = np.where(is_integral, rounded, numbers)
        fitted: Array = rounded.clip(self.low[cells], self.high[cells]).astype(self.dtype)
        return fitted

    def encode(self, program: RuneProgram) -> Array:
        """Return `program` as rows of rune index and operands. An unknown rune becomes -1."""
        rows = np.zeros((len(program), self.token_width), np.int32)
        for row, (name, operands) in zip(rows, program.tokens, strict=True):
            rune = self.rune_names.index(name) if name in self.rune_names else -1
            if rune >= 0 and len(self.runes[rune].operands) == len(operands):
                row[: 1 + len(operands)] = rune, *np.clip(operands, -(2**31), 2**31 - 1)
            else:
                row[0] = NEXT_SPELL if self.is_inferred and name == NEXT_SPELL_TOKEN.rune else -1
        return rows

    def decode(self, rows: Array, seed: int = 0) -> RuneProgram:
        return RuneProgram(tuple(map(self.decode_token, rows.tolist())), seed)

    def decode_token(self, row: list[int]) -> Token:
        if not 0 <= row[0] < len(self.runes):
            return NEXT_SPELL_TOKEN if self.is_inferred and row[0] == NEXT_SPELL else Token("?")
        rune = self.runes[row[0]]
        return Token(rune.name, tuple(row[1 : 1 + len(rune.operands)]))

    def is_valid_token(self, token: Token) -> bool:
        """Return whether `token` names a rune and has every operand in range."""
        declared = self._operands_by_rune.get(token.rune)
        if declared is None or len(declared) != len(token.operands):
            return False
        pairs = zip(token.operands, declared, strict=True)
        return all(isinstance(n, int | np.integer) and 0 <= n < size for n, (_, size) in pairs)

    def well_formed(self, tokens: Array) -> Array:
        """Return whether each encoded token names a rune and has every operand in range."""
        rows = np.ascontiguousarray(tokens, np.int32).reshape(-1, self.token_width)
        is_valid = np.empty(len(rows), bool)
        if len(rows):  # a universe with no legal tokens must not import numba to check them
            _check_tokens(rows, self.operand_sizes, is_valid)
        return is_valid.reshape(tokens.shape[:-1])

    @property
    def digest(self) -> str:
        """A hash of the declarations."""
        parts = self.domains, self.groups, self.runes, self.executors, self.faults
        return hashlib.sha256(repr((parts, self.program_length)).encode()).hexdigest()[:16]


def _parse_declarations[T](kind: type[T], values: Sequence[T], argument: str) -> tuple[T, ...]:
    if not isinstance(values, list | tuple) or not all(isinstance(v, kind) for v in values):
        raise SetupError(f"Give Schema({argument}=...) as a list of {kind.__name__} declarations.")
    return tuple(values)


@kernel
def _check_tokens(tokens: Array, operand_sizes: Array, is_valid: Array) -> None:
    """Compare as unsigned, so that negative numbers are out of range."""
    last = np.uint32(len(operand_sizes) - 1)
    for row in range(len(tokens)):
        is_valid[row] = np.uint32(tokens[row, 0]) <= last
    for operand in range(operand_sizes.shape[1]):
        for row in range(len(tokens)):
            size = operand_sizes[min(np.uint32(tokens[row, 0]), last), operand]
            is_valid[row] &= np.uint32(tokens[row, 1 + operand]) < size
