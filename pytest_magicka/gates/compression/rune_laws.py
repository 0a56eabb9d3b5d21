"""Are most runes the same rule, applied to different cells?

The largest share of runes that have one rune's *law*: given the values that it read, in the order
that fits best, their changes have a likeness of 80% or more to its own, write by write.

`formula` is the same with a likeness of 95%, where each input may be inverted, each write may match
any other at any scale, and clamped casts are left out. `formulas` is the largest share that two
formulas cover, if there are three runes or more.

`terms` finds one formula whose terms get other signs or weights. Every rune is given the same
values, in the order of its reads. It is the share of runes for which a weighted sum of the others
gives 90% of what is not linear in their amount.

Only a rune's first 8 distinct domain reads and 8 writes are used, on up to 512 probes. The search
for the order is greedy past 4 reads, so a shared law can be missed. A `Game` is too slow for that
search and for `terms`: its reads are matched in order, on 16 probes.
"""

from collections.abc import Iterator
from functools import partial
from typing import Self

import numpy as np

from magicka_runtime.arrays import Array
from pytest_magicka.gates.example_context import ExampleContext
from pytest_magicka.gates.model import Findings, Gate, GateContext, Measurement, Report, at_most
from pytest_magicka.gates.results import ExampleBuilder
from pytest_magicka.sampling.casts import CastBlock
from pytest_magicka.sampling.context import SamplingContext
from pytest_magicka.sampling.laws import (
    FORMULA,
    LAW,
    LawComparison,
    compute_common_amounts,
    compute_law_likeness,
    transplant_reads,
)
from pytest_magicka.sampling.measures import ProbeEvidence
from pytest_magicka.sampling.statistics import sum_squares

_MAX_PROBES = 2_048
_MAX_PAIR_PROBES = 512
_MAX_GAME_PROBES = 16
_MIN_SHARED_TERMS = 0.90
_MIN_LAW_LIKENESS = 0.80
_MIN_FORMULA_LIKENESS = 0.95


class LawEvidence(ProbeEvidence):
    alters_worlds = True
    laws: Array  # [rune, rune]: the likeness
    formulas: Array
    shared_terms: Array  # [rune]; empty for a game
    probe_count: int

    @classmethod
    def collect(cls, context: SamplingContext) -> Self:
        if context.universe.schema.is_inferred:
            block = next(context.iterate_cast_blocks(1, _MAX_GAME_PROBES))
            shares = np.empty(0)
        else:
            block = next(context.iterate_cast_blocks(1, _MAX_PROBES))
            shares, block = _measure_shared_terms(block), block.take_first(_MAX_PAIR_PROBES)
        laws, formulas = compute_law_likeness(block)
        return cls(laws, formulas, shares, len(block.batch))


def _measure_shared_terms(block: CastBlock) -> Array:
    """Return each rune's held-out R² on the other runes, for the part that is not linear."""
    values, amounts = compute_common_amounts(block)
    errors, totals = np.zeros((2, amounts.shape[1]))
    for executor in range(len(block.batch.schema.executors)):
        rows = (block.batch.executors == executor) & ~np.isnan(amounts).any(axis=1)
        inputs = np.column_stack([values[rows], np.ones(rows.sum())])
        if (split := len(inputs) // 2) < 2 * amounts.shape[1]:
            continue
        curved = amounts[rows] - inputs @ np.linalg.lstsq(inputs, amounts[rows])[0]
        for rune, target in enumerate(curved.T):
            others = np.delete(curved, rune, axis=1)
            weights = np.linalg.lstsq(others[:split], target[:split])[0]
            errors[rune] += sum_squares(target[split:] - others[split:] @ weights)
            totals[rune] += sum_squares(target[split:])
    return np.where(totals > 1e-12, 1 - errors / totals.clip(1e-12), 0)


def compute_measurements(context: GateContext, evidence: LawEvidence) -> Findings:
    def bind_example(rune: int, likeness: Array, comparison: LawComparison) -> ExampleBuilder:
        others = [other for other in np.argsort(likeness[rune])[::-1].tolist() if other != rune]
        return partial(show_same_amounts, rune, others[:2], comparison)

    names, n, families = np.array(context.schema.rune_names), evidence.probe_count, []
    for limit, word, likeness, minimum, comparison in (
        ("", "law", evidence.laws, _MIN_LAW_LIKENESS, LAW),
        ("formula", "formula", evidence.formulas, _MIN_FORMULA_LIKENESS, FORMULA),
    ):
        rune = int((likeness >= minimum).sum(axis=1).argmax())
        families.append(family := likeness[rune] >= minimum)
        subject = f"runes that share the {word} of {names[rune]}"
        yield Measurement(
            subject, family.mean(), n, limit, bind_example(rune, likeness, comparison)
        )
    if len(names) > 2:  # two formulas always cover two runes
        is_shared = evidence.formulas >= _MIN_FORMULA_LIKENESS
        is_covered = is_shared[:, None] | is_shared[None]
        a, b = divmod(int(is_covered.sum(axis=2).argmax()), len(names))
        subject = f"runes that share the formula of {names[a]} or of {names[b]}"
        example = bind_example(a, evidence.formulas, FORMULA)
        yield Measurement(subject, is_covered[a, b].mean(), n, "formulas", example)
    if len(shares := evidence.shared_terms) > 2:
        example = bind_example(int(shares.argmax()), evidence.formulas, FORMULA)
        subject = "runes that only reweigh the terms of the others"
        yield Measurement(subject, (shares >= _MIN_SHARED_TERMS).mean(), n, "terms", example)
    yield f"The widest family: {', '.join(names[max(families, key=sum)])}."
    yield {"names": names.tolist(), "likeness": evidence.laws.tolist()}
    yield {"formulas": evidence.formulas.tolist()}


def show_same_amounts(
    rune: int, others: list[int], comparison: LawComparison, context: ExampleContext
) -> Iterator[str]:
    copies = [transplant_reads(context.block, rune, other, comparison) for other in others]
    name = context.schema.rune_names[rune]
    yield f"Given the values that {name} read, other runes find the same amount:"
    yield from context.describe_together(context.block.build_single_cast(rune), *copies)


GATE = Gate(
    "rune_laws",
    Report.COMPRESSION,
    compute_measurements,
    limits={
        "": at_most(0.50),
        "formula": at_most(0.50),
        "formulas": at_most(0.75),
        "terms": at_most(0.90),
    },
    advice="These runes are one law at different addresses. Let some compute their amounts another "
    "way.",
    requires=("runes", "reads"),
)
