"""Do a few hidden numbers decide most of what happens?

The share of the outcomes' variance that a model with `one`, `two` or `four` factors explains. The
better of two models counts: PCA, and a residual vector quantiser with 32 entries for each factor,
which also finds a nonlinear formula. A quantiser explains much of any small world, so it counts by
its share of what it leaves unexplained when each cell's changes are shuffled independently.
"""

from pytest_magicka.gates.examples import show_main_factor
from pytest_magicka.gates.model import Findings, Gate, GateContext, Measurement, Report, under
from pytest_magicka.sampling.fitted_attacks import FactorModels


def compute_measurements(context: GateContext, models: FactorModels) -> Findings:
    linear = (1 - models.linear_errors / (models.squared_size or 1)).tolist()
    quantised = (1 - (models.quantiser_errors + 1e-9) / (models.chance_errors + 1e-9)).tolist()
    for limit, count in ("one", 1), ("two", 2), ("four", 4):
        subject = f"variance that a {count}-factor model explains"
        share = max(linear[count - 1], quantised[count - 1])
        yield Measurement(subject, share, context.execution_count, limit, show_main_factor)
    yield {"explained": {"pca": linear, "quantiser": quantised}}


GATE = Gate(
    "factor_models",
    Report.COMPRESSION,
    compute_measurements,
    limits={"one": under(0.40), "two": under(0.55), "four": under(0.70)},
    advice="A few hidden numbers decide most of what happens. Let effects depend on different "
    "cells, not on one score.",
)
