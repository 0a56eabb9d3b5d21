"""A runtime that wraps one function from a `Batch` to `Records`."""

from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass

from magicka_runtime.errors import SetupError
from magicka_runtime.world.batch import Batch
from magicka_runtime.world.records import Records
from magicka_runtime.world.schema import Schema


@dataclass(frozen=True)
class BatchFunction:
    function: Callable[[Batch], Records]
    _: KW_ONLY
    logs_reads: bool = True
    passes_turns: bool = True

    def __post_init__(self) -> None:
        if not callable(self.function):
            raise SetupError(
                f"BatchFunction got {self.function!r}. Give it a function from a Batch to Records."
            )

    @property
    def definition(self) -> object:
        return self.function

    def prepare(self, schema: Schema) -> Sequence[str]:
        return ()

    def run(self, batch: Batch) -> Records:
        return self.function(batch)
