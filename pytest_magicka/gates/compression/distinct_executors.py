"""Does it matter who casts?

The likeness of each two executors, whatever its sign. The lower of two figures counts: that over
short spells, and that of the second most different rune. So two distinct perks suffice.

For `twins`, each token that one casts alone is matched to the most similar token, of any rune, that
the other casts. The figure is the share of their difference that this relabelling removes.
"""

from collections.abc import Iterator
from dataclasses import replace
from itertools import combinations
from typing import Self

import numpy as np

from magicka_runtime.arrays import Array
from pytest_magicka.gates.compression.pairs import measure_pairs, measure_twins
from pytest_magicka.gates.example_context import ExampleContext
from pytest_magicka.gates.examples import describe_nearest_token
from pytest_magicka.gates.model import Findings, Gate, GateContext, Report, under
from pytest_magicka.sampling.calibration import Calibration
from pytest_magicka.sampling.casts import CastBlock
from pytest_magicka.sampling.measures import CastEvidence
from pytest_magicka.sampling.runes import compute_inner_products, compute_outcomes
from pytest_magicka.sampling.statistics import compute_likeness
from pytest_magicka.sampling.twins import TwinEvidence

_SPELL_LENGTH = 4
_MIN_DISTINCT_RUNES = 2


class ExecutorProducts(CastEvidence):
    probe_bounds = 32, 2_048
    products: Array  # [spells and then each rune, executor, executor], of their changes

    @classmethod
    def collect_block(cls, block: CastBlock, calibration: Calibration) -> Self:
        schema, products = block.batch.schema, []
        spells = block.truncate_first_spells(_SPELL_LENGTH)
        for batch in (spells, *map(block.build_single_cast, range(len(schema.runes)))):
            batches = (
                replace(batch, executors=np.full_like(batch.executors, executor), reroll=1)
                for executor in range(len(schema.executors))
            )
            changes = [compute_outcomes(block, calibration.effects, one) for one in batches]
            products.append(compute_inner_products(np.array(changes)))
        return cls(np.array(products))


def measure_likeness(context: GateContext, evidence: ExecutorProducts) -> Findings:
    spells, *runes = (_compute_executor_likeness(products) for products in evidence.products)
    likeness = np.minimum(spells, np.sort(runes, axis=0)[min(_MIN_DISTINCT_RUNES, len(runes)) - 1])
    count = context.volumes.rune_probes
    return measure_pairs(context.schema.executors, likeness, count, "", show_copy)


def _compute_executor_likeness(products: Array) -> Array:
    """Two executors that both do nothing are alike."""
    is_idle = np.diag(products) == 0
    return np.where(np.outer(is_idle, is_idle), 1, compute_likeness(products, ignores_sign=True))


def compute_measurements(
    context: GateContext, evidence: ExecutorProducts, twins: TwinEvidence
) -> Findings:
    names = context.schema.executors
    yield from measure_likeness(context, evidence)
    pairs = combinations(range(len(names)), 2)
    yield from measure_twins(names, pairs, twins.executors, twins.world_count, show_copy)


def show_copy(executor: int, other: int, context: ExampleContext) -> Iterator[str]:
    runes = range(len(context.schema.runes))
    yield "In the same world:"
    for rune in runes[:2]:
        yield from describe_nearest_token(context, rune, runes, (executor, other))


GATE = Gate(
    "distinct_executors",
    Report.COMPRESSION,
    compute_measurements,
    limits={"": under(0.95), "twins": under(0.60)},
    advice="These executors do the same but for scale, small offsets or the naming of operands. "
    "Let them differ in kind: in what they read, or where their effects land.",
    requires=("executors",),
    compute_cheap_measurements=measure_likeness,
)
