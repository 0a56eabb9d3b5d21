"""Do many casts end in nearly the same way?

The largest share of executions whose outcomes lie within one radius of a centre. The radius is a
fifth of the typical distance between two unrelated outcomes. The centres are 256 k-means centres of
the calibration runs, so a dense cluster has one, however many others it attracts.
"""

from pytest_magicka.gates.examples import show_nearest_outcomes
from pytest_magicka.gates.model import Findings, Gate, GateContext, Report, estimate_share, under
from pytest_magicka.sampling.fitted_attacks import Clusters


def compute_measurements(context: GateContext, clusters: Clusters) -> Findings:
    sizes, subject = clusters.sizes, "executions in the largest cluster"
    yield estimate_share(
        subject, sizes.max(), context.execution_count, example=show_nearest_outcomes
    )


GATE = Gate(
    "largest_cluster",
    Report.CAUSAL,
    compute_measurements,
    limits={"": under(0.02)},
    advice="Many executions end much alike, most often because little happens in them. Let fewer "
    "runes fail or do next to nothing.",
)
