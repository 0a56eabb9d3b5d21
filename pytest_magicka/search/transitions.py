"""Check the invariants and objectives of a universe of cells on each run of a batch."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import pairwise

from magicka_runtime import Batch, GeneratedCase, Universe
from magicka_runtime.world.relations import iterate_worlds
from pytest_magicka.failures.model import Failure
from pytest_magicka.failures.properties import PropertyChecker, Transition


def check_transitions(
    checker: PropertyChecker, universe: Universe, batch: Batch
) -> Iterator[Failure]:
    if not (universe.invariants or universe.objectives):
        return
    states = universe.reference.run(batch).states
    idle_states = (
        universe.reference.run(batch.clear_programs()).states if universe.objectives else states
    )
    for run in range(len(batch)):
        worlds = [batch.get_world(run), *iterate_worlds(batch, run, states)]
        get_case = partial(GeneratedCase, worlds[0], batch.program(run))
        cast = f"{batch.get_executor(run)} casts {batch.program(run)}"
        moves = [cast, *(f"turn {turn + 1} after {cast}" for turn in range(batch.future))]
        for invariant in universe.invariants:
            has_turns = invariant.check_turns and universe.reference.passes_turns
            pairs = zip(moves if has_turns else [cast], pairwise(worlds), strict=False)
            for move, (before, after) in pairs:
                transition = Transition(partial(_apply_to, before), after, move, get_case)
                if failure := checker.check_invariant(invariant, transition):
                    yield failure
                    break
        for objective in universe.objectives:
            *_, idle = iterate_worlds(batch, run, idle_states)
            transition = Transition(partial(_apply_to, worlds[0]), worlds[-1], cast, get_case)
            yield from filter(None, [checker.check_objective(objective, transition, idle)])


def _apply_to(world: object, function: Callable[[object], object]) -> object:
    return function(world)
