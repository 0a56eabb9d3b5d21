"""Run rules in Python, on a world that records each access."""

import operator
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from magicka_runtime.errors import suggest_name
from magicka_runtime.world.batch import Batch
from magicka_runtime.world.fields import Field
from magicka_runtime.world.records import Records, RunLog
from magicka_runtime.world.schema import MALFORMED, Schema

type Rule = Callable[..., None]

MAX_LOG_ENTRIES = 1 << 20
LOG_OVERFLOW = (
    f"a cast or a turn made more than {MAX_LOG_ENTRIES:,} reads and writes; does a loop not end?"
)
BAD_INDEX = "a rule used an index that is outside its row of cells"
BAD_VALUE = "a rule wrote a value far outside its cell's range"
BAD_FAULT = "a rule logged a fault that the schema does not declare"
NO_EXECUTOR = -1  # the executor during a turn


def _convert_to_int(value: Any) -> int:
    try:
        return operator.index(value)
    except TypeError:
        if isinstance(value, np.bool_):
            return int(value)
        raise TypeError(
            f"a rule used {value!r} where a whole number is needed; use //, round() or an IntEnum"
        ) from None


class RunState:
    """The state and the log of the run in progress."""

    __slots__ = ("cells", "executor", "fault", "seed", "state", "turn", "values")
    cells: list[int]
    values: list[float]
    state: Any  # a memoryview, which is nearly as fast as a list and needs no conversion
    executor: int
    fault: int
    seed: int
    turn: int


class Row:
    """The cells of one field. Index it as a list."""

    __slots__ = ("_cells", "_convert", "_limit", "_run_state", "_view")

    def __init__(self, run_state: RunState, schema: Schema, field: Field) -> None:
        start = schema.offsets[field.name]
        self._run_state = run_state
        self._cells = list(range(start, start + (field.count or 1)))
        # Values are converted on write, so a rule reads the same value as in compiled code.
        stored = (
            _convert_to_int
            if schema.dtype.kind == "i"
            else lambda value: float(_convert_to_int(value))
        )
        self._convert: Callable[[Any], Any] = float if field.kind == "float" else stored
        self._view = {"float": float, "boolean": bool}.get(field.kind, int)
        self._limit = 2**15 if schema.dtype.kind == "i" else float("inf")

    def __len__(self) -> int:
        return len(self._cells)

    def __iter__(self) -> Iterator[Any]:
        return map(self.__getitem__, range(len(self)))

    def _resolve_index(self, index: int) -> int:
        try:
            return self._cells[index if type(index) is int else _convert_to_int(index)]
        except IndexError:
            raise IndexError(BAD_INDEX) from None

    def __getitem__(self, index: int) -> Any:
        run_state, cell = self._run_state, self._resolve_index(index)
        value = run_state.state[cell]
        run_state.cells.append(cell)
        run_state.values.append(value)
        if len(run_state.cells) > MAX_LOG_ENTRIES:
            raise OverflowError(LOG_OVERFLOW)
        return self._view(value)

    def __setitem__(self, index: int, value: Any) -> None:
        run_state = self._run_state
        cell = self._resolve_index(index)
        number = self._convert(value)
        if number < -self._limit or number > self._limit - 1:
            raise OverflowError(BAD_VALUE)
        run_state.state[cell] = number
        run_state.cells.append(~cell)
        run_state.values.append(number)
        if len(run_state.cells) > MAX_LOG_ENTRIES:
            raise OverflowError(LOG_OVERFLOW)


class World:
    """The argument of a rule: every field by name, and the context of the run."""

    __slots__ = ("__faults", "__run_state")

    def __init__(self, run_state: RunState, faults: Sequence[str]) -> None:
        self.__run_state, self.__faults = run_state, faults

    @property
    def executor(self) -> int:
        """The index of the caster in `schema.executors`."""
        return self.__run_state.executor

    @property
    def turn(self) -> int:
        return self.__run_state.turn

    @property
    def seed(self) -> int:
        return self.__run_state.seed

    def fault(self, fault: int | str) -> None:
        """Log a declared fault, by name or index. Only the first fault of a step is kept."""
        if isinstance(fault, str):
            if fault not in self.__faults:
                raise ValueError(f"{BAD_FAULT}: {fault!r}. {suggest_name(fault, self.__faults)}")
            fault = self.__faults.index(fault)
        if not 0 <= (index := _convert_to_int(fault)) < len(self.__faults):
            raise ValueError(BAD_FAULT)
        self.__run_state.fault = self.__run_state.fault or index + 1

    if TYPE_CHECKING:  # the fields are added for each schema

        def __getattr__(self, name: str) -> Any: ...
        def __setattr__(self, name: str, value: Any) -> None: ...


def _create_attribute(row: Row, field: Field) -> object:
    if field.count is not None:
        return row
    return property(lambda _: row[0], lambda _, value: row.__setitem__(0, value))


def create_interpreter(
    schema: Schema, rules: Sequence[Rule], turn: Rule | None
) -> Callable[[Batch], Records]:
    run_state = RunState()
    fields = {
        name: _create_attribute(Row(run_state, schema, f), f) for name, f in schema.fields.items()
    }
    world = type("World", (World,), {"__slots__": (), **fields})(run_state, schema.faults)
    arities = [len(rune.operands) for rune in schema.runes]

    def execute_run(
        batch: Batch, run: int, tokens: list[list[int]], well_formed: list[bool]
    ) -> RunLog:
        cells: list[int] = []
        values: list[float] = []
        states = np.empty((1 + batch.future, schema.cell_count), schema.dtype)
        states[0] = batch.worlds[run]
        run_state.state, run_state.cells, run_state.values = states[0].data, cells, values
        run_state.executor = int(batch.executors[run])
        run_state.turn = int(batch.turns[run])
        run_state.seed = int(batch.seeds[run])
        ends, faults = [], []
        for (rune, *operands), is_well_formed in zip(tokens, well_formed, strict=False):
            run_state.fault = 0 if is_well_formed else MALFORMED
            if is_well_formed:
                rules[rune](world, *operands[: arities[rune]])
            ends.append(len(cells))
            faults.append(run_state.fault)
        for turn_index in range(1, len(states)):
            states[turn_index] = states[turn_index - 1]
            run_state.state = states[turn_index].data
            run_state.cells, run_state.values, run_state.executor = [], [], NO_EXECUTOR
            if turn is not None:
                turn(world)
            run_state.turn += 1
        return RunLog(cells, values, ends, faults, states)

    def run_batch(batch: Batch) -> Records:
        programs = [t[:n].tolist() for t, n in zip(batch.tokens, batch.lengths, strict=True)]
        well_formed, lanes = schema.well_formed(batch.tokens).tolist(), batch.lanes
        runs = range(len(batch))
        logs = (
            execute_run(batch, run, programs[run // lanes], well_formed[run // lanes])
            for run in runs
        )
        return Records.gather(batch, logs)

    return run_batch
