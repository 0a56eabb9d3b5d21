"""Does one score decide the game, while the rest of the state drifts around it?

`factor_models` gives every cell the same weight, so that small drifts look like depth. Here changes
are measured as shares of each cell's range.

- The first limit applies to the cells that three casts in four change. It is the share of all the
  outcomes' variance that is in their one main direction.
- `cause` applies to a score that is read. Each numeric field is raised and lowered by a quarter of
  its range. It is the share of the other fields' responses that one weighted sum of fields
  explains.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Self

import numpy as np

from magicka_runtime import Batch
from magicka_runtime.arrays import Array
from magicka_runtime.games.universe import GameUniverse
from pytest_magicka.gates.example_context import ExampleContext, format_list
from pytest_magicka.gates.model import Findings, Gate, GateContext, Measurement, Report, under
from pytest_magicka.sampling.casts import CastBlock
from pytest_magicka.sampling.context import SamplingContext
from pytest_magicka.sampling.measures import ProbeEvidence
from pytest_magicka.sampling.outcomes import Encoding
from pytest_magicka.sampling.probes import run_probe
from pytest_magicka.sampling.runes import compute_inner_products

_SHIFT = 1 / 4  # of a field's range
_PROBES = 32, 512  # at least and at most
_MAX_FIELDS = 64
_MIN_WRITER_SHARE = 0.75  # of the casts, for a cell to be part of a score


class ScoreEvidence(ProbeEvidence):
    alters_worlds = True
    score_share: float
    score_cells: list[int]  # the most important first
    fields: list[int]  # that were shifted
    response_products: Array  # [field, field]
    probe_count: int

    @classmethod
    def collect(cls, context: SamplingContext) -> Self:
        schema, calibration = context.universe.schema, context.calibration
        block = next(context.iterate_cast_blocks(*_PROBES))
        fields = np.unique(schema.field_indices[schema.ordered & ~calibration.cost_cells])[
            :_MAX_FIELDS
        ].tolist()
        responses = [_measure_response(block, calibration.effects, field) for field in fields]
        products = compute_inner_products(np.array(responses)) if fields else np.zeros((0, 0))
        costs = calibration.cost_cells.copy()
        if isinstance(context.universe, GameUniverse):  # a listed gain resembles a listed price
            seeds = block.batch.seeds[: _PROBES[0]].tolist()
            costs[context.universe.runtime.find_scored_cells(seeds)] = False
        return cls(*_find_score(block, costs), fields, products, len(block.batch))


def _find_score(block: CastBlock, cost_cells: Array) -> tuple[float, list[int]]:
    """Return the share of variance in the main direction of the often changed cells, and those."""
    schema = block.batch.schema
    cells = np.flatnonzero(schema.ordered & (schema.domain_of >= 0) & ~cost_cells)

    def compute_changes(batch: Batch) -> Array:
        changes = (block.run(batch).after_cast - batch.worlds.astype(float)) / schema.span
        finite: Array = np.nan_to_num(changes[:, cells], posinf=0, neginf=0)
        return finite

    singles = map(block.build_single_cast, range(len(schema.runes)))
    is_changed = np.vstack([compute_changes(batch) != 0 for batch in singles])
    is_score = is_changed.sum(axis=0) > _MIN_WRITER_SHARE * is_changed.any(axis=1).sum()
    if not is_score.any():
        return 0, []
    changes = compute_changes(block.batch)
    changes -= changes.mean(axis=0)
    _, sizes, directions = np.linalg.svd(changes[:, is_score], full_matrices=False)
    order = np.argsort(-np.abs(directions[0]), kind="stable")
    return float(sizes[0] ** 2 / ((changes**2).sum() or 1)), cells[is_score][order].tolist()


def _shift_field(batch: Batch, field: int, share: float) -> Batch:
    schema = batch.schema
    shifted = (batch.worlds + share * schema.span).clip(schema.draw_low, schema.draw_high)
    return replace(
        batch, worlds=np.where(schema.field_indices == field, schema.fit(shifted), batch.worlds)
    )


def _measure_response(block: CastBlock, encode: Encoding, field: int) -> Array:
    """Return [probe, column] central differences, in the cells outside `field`."""
    batch = replace(block.first_spells, needs_reads=False, reroll=1)
    is_other, outcomes = batch.schema.field_indices != field, []
    for share in _SHIFT, -_SHIFT:
        probe = run_probe(block.universe, batch, _shift_field(batch, field, share))
        outcomes.append(encode(probe.batch.worlds * is_other, probe.records.states * is_other))
    response: Array = outcomes[0] - outcomes[1]
    return response


def compute_measurements(context: GateContext, evidence: ScoreEvidence) -> Findings:
    schema, n = context.schema, evidence.probe_count
    names = format_list((schema.cell_names[cell] for cell in evidence.score_cells), "no cell")
    subject = f"variance in one score that most runes move ({names})"
    yield Measurement(subject, evidence.score_share, n, example=show_runes)
    if (total := np.trace(evidence.response_products)) > 0:
        values, vectors = np.linalg.eigh(evidence.response_products)
        weights = dict(zip(evidence.fields, vectors[:, -1] ** 2, strict=True))
        main = sorted(
            (f for f in weights if weights[f] >= max(weights.values()) / 4),
            key=lambda f: -weights[f],
        )
        names = format_list(list(schema.fields)[field] for field in main)
        subject = f"responses that one sum of {names} explains"
        yield Measurement(subject, values[-1] / total, n, "cause", partial(show_shifts, main[:2]))


def show_runes(context: ExampleContext) -> Iterator[str]:
    yield "Each rune moves the same score, and only stirs the rest:"
    yield from context.describe_together(
        *map(context.block.build_single_cast, range(len(context.schema.runes))[:3])
    )


def show_shifts(fields: list[int], context: ExampleContext) -> Iterator[str]:
    batch = context.truncate_programs()
    yield "These fields decide most of what a cast does:"
    for field in fields:
        yield from context.describe_jump(batch, _shift_field(batch, field, _SHIFT))


GATE = Gate(
    "deciding_score",
    Report.COMPRESSION,
    compute_measurements,
    limits={"": under(0.25), "cause": under(0.70)},
    advice="One number decides, and the other cells only drift. Let runes pursue different ends, "
    "and let different cells decide different effects.",
)
