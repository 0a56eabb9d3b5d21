"""A `Runtime` from a module that defines a step and a turn on lanes."""

__lazy_modules__ = ["magicka_runtime.vm.simd.driver"]

from collections.abc import Callable, Sequence
from functools import cached_property
from importlib import import_module
from pathlib import Path

from magicka_runtime import Batch, Records, RuneProgram, Schema, WorldSnapshot
from magicka_runtime.vm.simd.driver import create_batch_function


class LaneRuntime:
    """The module `physics_name`, in `directory`, is imported at first use, since it needs numba."""

    logs_reads = passes_turns = True

    def __init__(self, physics_name: str, directory: Path) -> None:
        self._physics_name = physics_name
        self.definition = tuple(
            sorted([*directory.glob("*.py"), *Path(__file__).parent.glob("*.py")])
        )

    @cached_property
    def _run_batch(self) -> Callable[[Batch], Records]:
        physics = import_module(self._physics_name)
        return create_batch_function(physics.cast_step, physics.pass_turn, physics.STEP_ENTRIES)

    def prepare(self, schema: Schema) -> Sequence[str]:
        self.run(Batch.of(WorldSnapshot.of(schema, {}), RuneProgram(()), schema.executors[0]))
        return ()

    def run(self, batch: Batch) -> Records:
        return self._run_batch(batch)
