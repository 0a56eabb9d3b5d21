"""Do turns carry effects onward, or do they only let them fade?

For each of the 3 turns, the share of casts whose effect that turn alters. The effect is the
difference in the domains from the same world with nothing cast.

`breadth` is the share of the domains that drive other cells in a turn. With nothing cast, half of
the domain's cells are redrawn, and in a tenth of the worlds or more, another domain cell must then
differ materially within 3 turns. Decay and timers alone give 0.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import Self

import numpy as np

from magicka_runtime import Batch
from magicka_runtime.arrays import Array, is_different
from magicka_runtime.trace.effects import find_material_differences
from magicka_runtime.world.batch import FUTURE_TURNS
from pytest_magicka.gates.example_context import ExampleContext
from pytest_magicka.gates.examples import show_future
from pytest_magicka.gates.model import (
    Findings,
    Gate,
    GateContext,
    Measurement,
    Report,
    at_least,
    estimate_share,
)
from pytest_magicka.sampling.calibration import Calibration
from pytest_magicka.sampling.casts import CastBlock
from pytest_magicka.sampling.influence import draw_other_values
from pytest_magicka.sampling.intervals import compute_prevalence_interval
from pytest_magicka.sampling.measures import CastEvidence
from pytest_magicka.sampling.probes import replace_cells, run_probe

_MIN_DRIVING_SHARE = 0.1


class SpreadEvidence(CastEvidence):
    alters_worlds = True
    probe_bounds = 64, 512
    cast_count: int  # with an effect
    altered_counts: Array  # [turn]
    driving_counts: Array  # [domain]
    probe_counts: Array  # [domain]

    @classmethod
    def collect_block(cls, block: CastBlock, calibration: Calibration) -> Self:
        batch = replace(block.first_spells, future=FUTURE_TURNS, reroll=1)
        encode = calibration.effects
        cast, idle = block.run(batch).states, block.run(batch.clear_programs()).states
        effects = np.array([encode(idle[:, turn], cast, turn) for turn in range(1 + FUTURE_TURNS)])
        has_effect = effects.any(axis=(0, 2))
        is_altered = np.abs(np.diff(effects, axis=0)).max(axis=2) > 1e-4
        domains = range(len(batch.schema.domains))
        counts = np.array([_probe_domain(block, idle, domain) for domain in domains])
        return cls(int(has_effect.sum()), is_altered.sum(axis=1), *counts.T)


def _redraw_half(block: CastBlock, domain: int) -> tuple[Batch, Batch]:
    """Return worlds with nothing cast, and the same with half of `domain` redrawn."""
    schema, idle = block.batch.schema, replace(block.one_turn, future=FUTURE_TURNS, reroll=1)
    cells = np.flatnonzero(schema.domain_of == domain)
    mask = np.zeros(idle.worlds.shape, bool)
    mask[:, cells] = block.draw_choices("half", len(cells)) % 2 == 0
    return idle, replace_cells(idle, mask, draw_other_values(block))


def _probe_domain(block: CastBlock, idle_states: Array, domain: int) -> tuple[int, int]:
    schema, (idle, altered) = block.batch.schema, _redraw_half(block, domain)
    probe = run_probe(block.universe, idle, altered, FUTURE_TURNS)
    is_redrawn = is_different(probe.batch.worlds, idle.worlds)
    differs = find_material_differences(schema, probe.records.states, idle_states).any(axis=1)
    drives = (differs & ~is_redrawn)[:, : schema.domain_cell_count].any(axis=1)
    return int(drives.sum()), int(is_redrawn.any(axis=1).sum())


def compute_measurements(context: GateContext, evidence: SpreadEvidence) -> Findings:
    for turn, count in enumerate(evidence.altered_counts, start=1):
        subject = f"casts whose effect turn {turn} alters"
        yield estimate_share(subject, count, evidence.cast_count, example=show_future)
    counts = evidence.driving_counts, evidence.probe_counts.clip(1)
    interval = compute_prevalence_interval(*counts, _MIN_DRIVING_SHARE)
    share = (counts[0] >= _MIN_DRIVING_SHARE * counts[1]).mean()
    subject, total = "domains that drive other cells in a turn", evidence.probe_counts.sum()
    yield Measurement(subject, share, total, "breadth", show_idle_turns, interval)
    yield {
        "driving": dict(zip(context.schema.domain_names, np.divide(*counts).tolist(), strict=True))
    }


def show_idle_turns(context: ExampleContext) -> Iterator[str]:
    yield "With nothing cast, the turns treat each cell alone:"
    yield from context.describe_contrast(*_redraw_half(context.block, 0))


GATE = Gate(
    "future_spreads",
    Report.METAMORPHIC,
    compute_measurements,
    limits={"": at_least(0.20), "breadth": at_least(0.20)},
    advice="Turns only decay values or count down. Let the turn carry effects between cells: let "
    "things flow, spread, feed on one another and act.",
    requires=("turns",),
)
