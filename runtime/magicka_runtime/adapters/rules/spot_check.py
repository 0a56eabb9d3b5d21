"""Compare a sample of compiled runs with the interpreter.

The guards cover the known differences. This check detects others, such as a library function that
numba implements differently, or a constant that changed after compilation.
"""

from collections.abc import Callable

import numpy as np

from magicka_runtime.errors import SetupError
from magicka_runtime.trace.compare import describe_difference
from magicka_runtime.world.batch import Batch
from magicka_runtime.world.records import Records

CHECKED_RUNS = 32
CHECK_INTERVAL = 16_384  # runs; the interpreter is several hundred times slower
_RELATIVE_TOLERANCE = (
    1e-6  # numpy's functions and numba's versions of them differ in their last bits
)
_ADVICE = "Rewrite the rule, or pass compiled=False to PythonRules."


class SpotChecked:
    """Runs `compiled`, and verifies the first `CHECKED_RUNS` runs and one per `CHECK_INTERVAL`."""

    def __init__(
        self, compiled: Callable[[Batch], Records], interpreted: Callable[[Batch], Records]
    ) -> None:
        self._compiled, self._interpreted = compiled, interpreted
        self._pending_count = float(CHECKED_RUNS)

    def __call__(self, batch: Batch) -> Records:
        records = self._compiled(batch)
        self._pending_count += len(batch) / CHECK_INTERVAL
        if count := min(int(self._pending_count), len(batch)):
            runs = np.linspace(len(batch) - 1, 0, count).astype(np.int64)[::-1]
            self._verify_runs(batch.take(runs), records.take(runs))
            self._pending_count -= count
        return records

    def _verify_runs(self, batch: Batch, compiled: Records) -> None:
        try:
            interpreted = self._interpreted(batch)
        except Exception as error:
            raise SetupError(
                f"Compiled, the rules continue where Python raises {error!r}. {_ADVICE}"
            ) from error
        for run in range(len(batch)):
            if not _are_close(interpreted, compiled, run):
                names = "interpreted", "compiled"
                difference = describe_difference(batch, interpreted, compiled, run, names)
                raise SetupError(
                    f"The rules behave differently once compiled.\n{difference}\n{_ADVICE}"
                )


def _are_close(first: Records, second: Records, run: int) -> bool:
    used = run, slice(first.step_ends[run, -1])
    numbers = (first.values[used], second.values[used]), (first.states[run], second.states[run])
    return (
        np.array_equal(first.step_ends[run], second.step_ends[run])
        and np.array_equal(first.faults[run], second.faults[run])
        and np.array_equal(first.cells[used], second.cells[used])
        and all(np.allclose(a, b, rtol=_RELATIVE_TOLERANCE, equal_nan=True) for a, b in numbers)
    )
