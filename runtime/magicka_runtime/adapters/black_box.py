"""A runtime that drives an existing engine and infers its writes from the cells that it reads."""

import reprlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from magicka_runtime.adapters.differences import (
    build_records_from_history,
    count_history_rows,
    split_batch,
)
from magicka_runtime.arrays import Array
from magicka_runtime.errors import SetupError, suggest_name
from magicka_runtime.world.batch import Batch
from magicka_runtime.world.fields import Field
from magicka_runtime.world.records import Records
from magicka_runtime.world.runes import Token
from magicka_runtime.world.schema import GAME_OVER, MALFORMED, Schema
from magicka_runtime.world.snapshot import WorldSnapshot

type Cells = Mapping[str, Any] | Sequence[float] | Array

HISTORY_CELLS = 1 << 18  # per comparison: 2 MiB, which fits in the CPU cache


@dataclass(frozen=True, kw_only=True)
class BlackBox[Game]:
    """Functions that drive an engine. `game` is whatever `load` returns.

    - `load(world)` creates a game, and rebuilds any state outside the cells from `world.seed`.
    - `apply(game, token, executor)` casts a rune, and returns None or a declared fault's name.
    - `read(game)` returns the fields by name, or all the cells as numbers in the schema's order.
    - `turn(game)` advances one turn.
    - `over(game)` is called before each step and turn. Once it is true, the state is frozen.
    """

    load: Callable[[WorldSnapshot], Game]
    apply: Callable[[Game, Token, str], str | None]
    read: Callable[[Game], Cells]
    turn: Callable[[Game], object] | None = None
    over: Callable[[Game], object] | None = None

    logs_reads = False

    def __post_init__(self) -> None:
        for name, function in vars(self).items():
            if not callable(function) and not (function is None and name in ("turn", "over")):
                raise SetupError(
                    f"BlackBox({name}={function!r}) cannot be called. Give a function."
                )

    @property
    def passes_turns(self) -> bool:
        return self.turn is not None

    @property
    def definition(self) -> object:
        functions = list(vars(self).values())
        # A method or a callable object also depends on its class.
        return functions, [type(getattr(function, "__self__", function)) for function in functions]

    def prepare(self, schema: Schema) -> Sequence[str]:
        return ()

    def run(self, batch: Batch) -> Records:
        reader = _CellReader(batch.schema, self.read)
        cells_per_run = (1 + batch.steps + batch.future) * batch.schema.cell_count
        parts = split_batch(batch, HISTORY_CELLS // cells_per_run)
        return Records.concatenate([self._run_part(part, reader) for part in parts])

    def _run_part(self, batch: Batch, reader: _CellReader) -> Records:
        history = np.empty((count_history_rows(batch).sum(), batch.schema.cell_count))
        rows, lanes, faults = iter(history), batch.lanes, []
        for index, mask in enumerate(batch.schema.well_formed(batch.tokens).tolist()):
            tokens = batch.program(index * lanes).tokens
            program = [
                token if is_valid else None for token, is_valid in zip(tokens, mask, strict=False)
            ]
            for run in range(index * lanes, (index + 1) * lanes):
                faults += self._execute_run(batch, run, program, reader.store, rows.__next__)
        return build_records_from_history(batch, history, np.array(faults, np.int16))

    def _execute_run(
        self,
        batch: Batch,
        run: int,
        program: list[Token | None],
        store: Callable[[Game, Array], Array],
        next_row: Callable[[], Array],
    ) -> list[int]:
        """Fill the history rows of `run`, and return its fault codes."""
        apply, turn, over, executor = self.apply, self.turn, self.over, batch.get_executor(run)
        game = self.load(batch.get_world(run))
        state, is_over, faults = store(game, next_row()), False, []
        for token in program:
            if token is None or (is_over := is_over or bool(over and over(game))):
                faults.append(MALFORMED if token is None else GAME_OVER)
                next_row()[:] = state
            else:
                fault = apply(game, token, executor)
                faults.append(0 if fault is None else _get_fault_code(batch.schema, token, fault))
                state = store(game, next_row())
        for _ in range(batch.future):
            if turn is None or (is_over := is_over or bool(over and over(game))):
                next_row()[:] = state
            else:
                turn(game)
                state = store(game, next_row())
        return faults


def _get_fault_code(schema: Schema, token: Token, fault: object) -> int:
    if isinstance(fault, str) and fault in schema.faults:
        return 1 + schema.faults.index(fault)
    raise SetupError(
        f"apply() returned {reprlib.repr(fault)} for {token}. Return None, or the name of one of "
        f"the schema's faults. {suggest_name(str(fault), schema.faults)}"
    )


class _CellReader:
    """Copies the result of `read` immediately, because the engine may mutate it later."""

    def __init__(self, schema: Schema, read: Callable[[Any], Cells]) -> None:
        self._read, self._cell_count = read, schema.cell_count
        self._fields = [
            (field, schema.offsets[name], {label: n for n, label in enumerate(field.labels)})
            for name, field in schema.fields.items()
        ]

    def store(self, game: object, row: Array) -> Array:
        cells: Any = self._read(game)
        if not isinstance(cells, (tuple, list, np.ndarray)) and isinstance(cells, Mapping):
            return self._store_fields(cells, row)
        try:
            if len(cells) == self._cell_count:  # numpy would broadcast a single number
                row[:] = cells
                return row
        except TypeError, ValueError:
            pass
        raise SetupError(
            f"read() returned {reprlib.repr(cells)}. Return a mapping from each field's name to "
            f"its value, or a flat sequence of all {self._cell_count:,} cells as numbers."
        )

    def _store_fields(self, cells: Mapping[str, Any], row: Array) -> Array:
        for field, start, codes in self._fields:
            try:
                value = cells[field.name]
                if field.count is None:
                    row[start] = codes.get(value, value) if codes else value
                    continue
                if len(value) == field.count:
                    numbers = list(map(codes.get, value, value, strict=True)) if codes else value
                    row[start : start + field.count] = numbers
                    continue
            except KeyError, TypeError, ValueError:
                pass
            raise SetupError(_describe_invalid_field(field, cells))
        return row


def _describe_invalid_field(field: Field, cells: Mapping[str, Any]) -> str:
    element = f"one of {', '.join(field.labels)}" if field.labels else "a number"
    expected = element if field.count is None else f"{field.count:,} values, each {element}"
    actual = reprlib.repr(cells[field.name]) if field.name in cells else "nothing"
    return f"read() returned {actual} for {field.name!r}. Return {expected}."
