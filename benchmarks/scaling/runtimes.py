"""One game, implemented with each runtime adapter."""

import sys
import timeit

import numpy as np

from benchmarks.scaling import numpy_engine
from magicka_runtime import BatchFunction, BlackBox, ChildProcess, Records
from magicka_strategies.bulk import Generator
from pytest_magicka.sampling.probes import iterate_blocks


def run_batch(batch):
    cells, values, states = numpy_engine.cast(
        batch.worlds, batch.executors, batch.tokens, batch.future
    )
    ends = np.tile(3 * np.arange(1, batch.steps + 1, dtype=np.int32), (len(batch), 1))
    return Records(cells, values, ends, np.zeros(ends.shape, np.int16), states)


def apply_token(game, token, executor):
    (a, b, c, d), (site,) = game, token.operands
    if token.rune == "up":
        a[site] = (b[site] + c[site - 1] + ("left", "middle", "right").index(executor)) // 3
    else:
        d[site] = abs(a[site] - b[site - 1])


def advance_turn(game):
    game[1, 0] = game[3, 0]


def measure_seconds_per_run(universe):
    """Yield each adapter's name and wall time per run, at the sweep's batch size."""
    schema = universe.schema
    child = ChildProcess([sys.executable, numpy_engine.__file__, str(schema.cell_count // 4)])
    runtimes = {
        "Python rules, compiled": universe.reference,
        "Python rules, interpreted": universe.reference.interpreted(),
        "batch function, in numpy": BatchFunction(run_batch),
        "child process, the same numpy": child,
        "black box": BlackBox(
            load=lambda world: world.as_array().reshape(4, -1),
            apply=apply_token,
            read=np.ravel,
            turn=advance_turn,
        ),
    }
    cases = next(iterate_blocks(schema, 0, 1_000, 2 * 11 * len(schema.executors)))
    batch = Generator(universe).draw(("benchmark",), cases).build_batch()
    expected = universe.reference.run(batch).states
    for name, runtime in runtimes.items():
        assert np.array_equal(runtime.run(batch).states, expected), name
        yield name, min(timeit.repeat(lambda r=runtime: r.run(batch), number=1)) / len(batch)
    child.close()
