"""The examples that several gates show. An example illustrates a result, and never changes it."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from magicka_runtime.trace.causal import compute_causality
from magicka_runtime.trace.effects import find_material_differences
from magicka_runtime.trace.steps import decode_steps
from magicka_runtime.world.batch import FUTURE_TURNS
from pytest_magicka.gates.example_context import ExampleContext, format_list, select_run
from pytest_magicka.sampling.attacks import list_attacks
from pytest_magicka.sampling.margins import SpellContexts
from pytest_magicka.sampling.probes import iterate_blocks
from pytest_magicka.sampling.statistics import (
    compute_likeness,
    compute_principal_components,
    sum_squares,
)
from pytest_magicka.sampling.twins import TWIN_WORLD_COUNT, cast_in_every_world, list_tokens

_MAX_TOKENS = 256
_CAUSAL_RUNS = 32


def show_domain_use(domain: int, context: ExampleContext) -> Iterator[str]:
    schema, accessing, changing = context.schema, list[str](), list[str]()
    for rune, name in enumerate(schema.rune_names):
        batch = context.block.build_single_cast(rune)
        changed = find_material_differences(
            schema, batch.worlds, context.run_batch(batch).after_cast
        )
        for names, cells in (accessing, context.find_accessed_cells(batch)), (changing, changed):
            if share := cells[:, schema.domain_of == domain].any(axis=1).mean():
                names.append(f"{name} ({share:.0%} of casts)")
    yield "With each rune cast alone:"
    yield f"{schema.domain_names[domain]} is read or written by {format_list(accessing, 'no rune')}"
    yield f"and materially changed by {format_list(changing, 'no rune')}"


def show_redrawn_domain(domain: int, context: ExampleContext) -> Iterator[str]:
    batch = context.truncate_programs(2)
    yield f"With {context.schema.domain_names[domain]} taken from another world:"
    altered = context.redraw_cells(batch, context.schema.domain_of == domain)
    yield from context.describe_contrast(batch, altered)


def show_attack(name: str, variant: int, context: ExampleContext) -> Iterator[str]:
    """The attack is passed by `name`, since a user's function may not be picklable."""
    attack = next(one for one in list_attacks(context.sampling.universe) if one.name == name)
    batch = context.truncate_programs()
    altered = attack.compress(batch, np.full(len(batch), variant), context.sampling.calibration)
    yield f"Under {attack.name}, a cast does much the same:"
    is_recast = altered.executors != batch.executors
    yield from context.describe_contrast(batch, altered, among=is_recast | ~is_recast.any())


def show_typical_causes(context: ExampleContext) -> Iterator[str]:
    schema, batch = (
        context.schema,
        replace(context.block.take_first(_CAUSAL_RUNS).batch, by_token=True),
    )
    records = context.run_batch(batch)
    edges, rank, touched = compute_causality(batch, records)
    run = select_run(edges)
    domains = format_list(np.array(schema.domain_names)[touched[run]].tolist())
    yield f"A typical cast has {edges[run]} edges and rank {rank[run]}, in {domains}. It begins:"
    for step in decode_steps(batch, records, run)[:3]:
        yield f"{step.token}: {format_list(access.format(schema) for access in step.accesses)}"


def show_each_executor(context: ExampleContext) -> Iterator[str]:
    batch = context.truncate_programs(2)
    sizes = sum_squares(context.compute_effects(batch))
    run = select_run(sizes, sizes > 0)
    yield "One program in one world, by each executor:"
    for executor in range(len(context.schema.executors))[:4]:
        recast = replace(batch, executors=np.full_like(batch.executors, executor))
        yield context.describe_run(recast, run)


def show_main_factor(context: ExampleContext) -> Iterator[str]:
    effects = context.compute_effects(context.block.batch)
    scores = effects @ compute_principal_components(effects, 1)[:, 0]
    yield "Unrelated casts, two from each end of the main factor:"
    for quantile in 0.98, 0.95, 0.05, 0.02:
        yield context.describe_run(context.block.batch, select_run(scores, quantile=quantile))


def show_nearest_outcomes(context: ExampleContext) -> Iterator[str]:
    effects = context.compute_effects(context.block.batch)
    distances = np.add.outer(sum_squares(effects), sum_squares(effects)) - 2 * effects @ effects.T
    nearest = np.argsort(distances, axis=1, kind="stable")[:, :3]
    runs = nearest[np.take_along_axis(distances, nearest, axis=1).sum(axis=1).argmin()]
    yield "Different programs in different worlds end much alike:"
    yield from (context.describe_run(context.block.batch, run) for run in runs.tolist())


def show_future(context: ExampleContext) -> Iterator[str]:
    batch = replace(context.truncate_programs(), future=FUTURE_TURNS)
    cast = context.run_batch(batch).states
    idle = context.run_batch(batch.clear_programs()).states
    counts = find_material_differences(context.schema, cast, idle).sum(axis=2)
    run = select_run(counts.sum(axis=1), counts[:, 0] > 0)
    yield f"{batch.program(run)} by {batch.get_executor(run)}, against the same world left alone:"
    for turn in range(FUTURE_TURNS + 1):
        moment = f"turn {turn}" if turn else "the cast"
        yield f"after {moment}: {context.describe_changes(idle[run, turn], cast[run, turn])}"


def show_marginal_effects(runes: list[int], context: ExampleContext) -> Iterator[str]:
    spells = SpellContexts(context.block)
    yield "What each rune adds to its spell, in a world where that is much, after three turns:"
    for rune in runes:
        batch, (records, baseline, _) = spells.build_spells(rune), spells.compare(rune)
        before, after = baseline.states[:, -1], records.states[:, -1]
        changes = np.nan_to_num(np.abs(after - before.astype(float)) / context.schema.span)
        sizes = changes[:, : context.schema.domain_cell_count].sum(axis=1)
        run = select_run(sizes, sizes > 0, 0.9)
        effect = context.describe_changes(before[run], after[run])
        yield f"{context.schema.rune_names[rune]} in {batch.program(run)}: {effect}"


def describe_nearest_token(
    context: ExampleContext, rune: int, other_runes: Sequence[int], executors: tuple[int, int]
) -> Iterator[str]:
    """Describe a token of `rune`, and the token of `other_runes` with the most similar effects."""
    universe = context.sampling.universe
    block = context.block.take_first(TWIN_WORLD_COUNT)
    tokens = list_tokens(universe, rune, _MAX_TOKENS)
    original = cast_in_every_world(block, tokens[[len(tokens) // 3]], executors[0])
    effects = context.compute_effects(original).ravel()
    candidates = np.concatenate([list_tokens(universe, r, _MAX_TOKENS) for r in other_runes])
    scored: list[tuple[float, list[int]]] = []
    for indices in iterate_blocks(context.schema, 0, len(candidates), len(block.batch)):
        batch = cast_in_every_world(block, candidates[indices], executors[1])
        rows = np.vstack([effects, context.compute_effects(batch).reshape(len(indices), -1)])
        likeness = compute_likeness(rows @ rows.T, ignores_sign=executors[0] != executors[1])[0, 1:]
        scored += zip(likeness.tolist(), candidates[indices].tolist(), strict=True)
    nearest = cast_in_every_world(block, np.array([max(scored)[1]], np.int32), executors[1])
    return context.describe_together(original, nearest)
