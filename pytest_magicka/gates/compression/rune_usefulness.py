"""Does anything ever depend on each rune?

For each rune, the number of probes in which inserting it into a program makes a difference that
matters, by the end of 3 turns. Its cost is paid either way. A difference matters if it is in a
domain cell that [influences](#cell_influence) another. A rune is probed until it has changed a
field that it does not write itself 4 times, or in at least 256 worlds.

If [a ban](#balance_dominance) on the rune costs 3% of the best gain, each state in which it costs
anything counts too.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import product
from typing import Self

import numpy as np

from magicka_runtime import Batch, Records
from magicka_runtime.arrays import Array, is_different
from pytest_magicka.balance.evidence import BalanceEvidence
from pytest_magicka.gates.example_context import ExampleContext
from pytest_magicka.gates.examples import show_marginal_effects
from pytest_magicka.gates.model import Findings, Gate, GateContext, Measurement, Report, at_least
from pytest_magicka.sampling.casts import CastBlock, iterate_cast_blocks
from pytest_magicka.sampling.context import SamplingContext
from pytest_magicka.sampling.influence import Influence, list_groups
from pytest_magicka.sampling.margins import SpellContexts
from pytest_magicka.sampling.measures import ProbeEvidence
from pytest_magicka.sampling.probes import run_probe

_FIRST_WORLDS = 16
_WORLDS = 256, 1_024  # at least and at most
_ENOUGH_EFFECTS = 4
_MIN_BAN_LOSS = 0.03


class RuneReach(ProbeEvidence):
    alters_worlds = True
    probe_counts: Array  # [rune]
    changed_counts: Array  # [rune, domain cell]: the probes in which it makes a difference there

    @classmethod
    def collect(cls, context: SamplingContext) -> Self:
        schema, cost_cells = context.universe.schema, context.calibration.cost_cells
        count, width = len(schema.runes), schema.domain_cell_count
        evidence, indirect = cls(np.zeros(count), np.zeros((count, width))), np.zeros(count)
        remaining, size = int(np.clip(context.volumes.rune_probes, *_WORLDS)), _FIRST_WORLDS
        while remaining and len(pending := np.flatnonzero(indirect < _ENOUGH_EFFECTS)):
            stream = context.seed, "usefulness", remaining
            for block in iterate_cast_blocks(context.universe, stream, size):
                contexts = SpellContexts(block, continues=True)
                for rune in pending.tolist():
                    changed, is_written = _probe_rune(block, contexts, rune, cost_cells)
                    evidence.probe_counts[rune] += len(changed)
                    evidence.changed_counts[rune] += changed[:, :width].sum(axis=0)
                    indirect[rune] += (changed & ~is_written)[:, :width].any(axis=1).sum()
            remaining -= size
            size = min(2 * size, remaining)
        return evidence


def _probe_rune(
    block: CastBlock, contexts: SpellContexts, rune: int, cost_cells: Array
) -> tuple[Array, Array]:
    """Return [comparable probe, cell] differences, and a mask of the fields that `rune` writes."""
    schema = block.batch.schema
    before = contexts.after_prefix
    after = block.run(contexts.build_spells(rune, has_suffix=False)).after_cast
    baseline, has_same_prefix = None, np.ones(len(before), bool)
    if (prices := np.where(cost_cells & schema.ordered, after - before.astype(float), 0)).any():
        baseline = _run_prepaid(block, contexts.build_spells(None), prices)
        # The price is paid before the runes in front, so it may alter what they do.
        prefix = _run_prepaid(block, contexts.build_spells(None, has_suffix=False), prices)
        has_same_prefix = ~is_different(prefix.after_cast, schema.fit(before + prices)).any(axis=1)
    with_rune, without_rune, is_comparable = contexts.compare(rune, baseline)
    is_comparable &= has_same_prefix
    changed = is_different(with_rune.states, without_rune.states).any(axis=1) & ~cost_cells
    written_fields = schema.field_indices[is_different(after, before).any(axis=0)]
    return changed[is_comparable], np.isin(schema.field_indices, written_fields)


def _run_prepaid(block: CastBlock, batch: Batch, prices: Array) -> Records:
    batch = replace(batch, needs_reads=False)
    paid = replace(batch, worlds=batch.schema.fit(batch.worlds + prices))
    return run_probe(block.universe, batch, paid, batch.future).records


def compute_measurements(context: GateContext, reach: RuneReach, influence: Influence) -> Findings:
    return _measure_runes(context, reach, influence, ())


def measure_with_objectives(
    context: GateContext, reach: RuneReach, influence: Influence, balance: BalanceEvidence
) -> Findings:
    needed = []
    for states, rune in product(balance.states.values(), context.schema.rune_names):
        losses = [state.compute_ban_loss(rune) for state in states]
        # A smaller loss may only show that the search without the rune was shorter.
        if sum(losses) > _MIN_BAN_LOSS * sum(state.best for state in states):
            needed += [rune for loss in losses if loss > 0]
    return _measure_runes(context, reach, influence, needed)


def _measure_runes(
    context: GateContext, reach: RuneReach, influence: Influence, needed_runes: Sequence[str]
) -> Findings:
    schema = context.schema
    is_live = (influence.effect_counts + influence.is_scored > 0)[
        list_groups(schema)[0][: schema.domain_cell_count]
    ]
    counts = (reach.changed_counts * is_live).max(axis=1)
    for rune, name in enumerate(schema.rune_names):
        subject, example = f"probes in which anything depends on {name}", partial(show_rune, rune)
        count = counts[rune] + needed_runes.count(name)
        yield Measurement(subject, count, reach.probe_counts[rune], example=example)


def show_rune(rune: int, context: ExampleContext) -> Iterator[str]:
    return show_marginal_effects([rune], context)


GATE = Gate(
    "rune_usefulness",
    Report.COMPRESSION,
    compute_measurements,
    limits={"": at_least(1)},
    advice="That rune is cosmetic: it changes nothing that any rune or turn responds to. Let "
    "something depend on what it does, or remove it.",
)
BALANCE_GATE = replace(GATE, compute_measurements=measure_with_objectives)
