"""Would a simpler game behave the same?

Each [attack](#attacks) builds a smaller model of the universe. For each variant of an attack on the
inputs, the loss is the share of the executions that the model does not reproduce, among those whose
outcome it alters at all. Those count as at least a tenth of the executions concerned. For a fitted
model, the loss is `1 - R²`.
"""

from functools import partial
from typing import Self

from magicka_runtime.arrays import Array
from magicka_runtime.names import escape_name
from pytest_magicka.gates.examples import show_attack, show_main_factor
from pytest_magicka.gates.model import (
    Findings,
    Gate,
    GateContext,
    Measurement,
    MissingFeature,
    Report,
    at_least,
    estimate_share,
)
from pytest_magicka.sampling.attacks import ATTACKS, list_attacks
from pytest_magicka.sampling.fitted_attacks import Clusters, Surrogate
from pytest_magicka.sampling.losses import Losses, count_losses
from pytest_magicka.sampling.measures import SweepEvidence
from pytest_magicka.sampling.sample import Sample


class AttackEvidence(SweepEvidence):
    alters_worlds = True
    counts: dict[str, Array]  # by attack, [field of Losses, variant]

    @classmethod
    def collect(cls, sample: Sample) -> Self:
        attacks = list_attacks(sample.context.universe)
        return cls({attack.name: count_losses(sample, attack) for attack in attacks})


def measure_attacks(context: GateContext, evidence: AttackEvidence) -> Findings:
    lacks = context.universe.missing_features
    for attack in (*ATTACKS, *context.universe.attacks):
        if attack.requires in lacks:
            yield MissingFeature(attack.name, lacks[attack.requires])
            continue
        names, counts = attack.variants(context.schema), evidence.counts[attack.name]
        if attack.by_target:
            names, counts = [""], counts.sum(axis=1, keepdims=True)
        losses = Losses(*counts)
        for variant, name in enumerate(names):
            subject = f"{attack.name}: {escape_name(str(name))}".removesuffix(": ")
            example, total = (
                partial(show_attack, attack.name, variant),
                losses.get_affected_divisor(variant),
            )
            yield estimate_share(subject, losses.lost[variant], total, example=example)


def compute_measurements(
    context: GateContext, attacks: AttackEvidence, clusters: Clusters, surrogate: Surrogate
) -> Findings:
    yield from measure_attacks(context, attacks)
    for model in clusters, surrogate:
        yield Measurement(
            model.name, model.compute_loss(), context.execution_count, example=show_main_factor
        )


GATE = Gate(
    "information_loss",
    Report.COMPRESSION,
    compute_measurements,
    limits={"": at_least(0.35)},
    advice="A smaller model reproduces most of the casts that it concerns, so what it leaves out "
    "is not needed. Make that part matter more where it is used.",
    compute_cheap_measurements=measure_attacks,
)
