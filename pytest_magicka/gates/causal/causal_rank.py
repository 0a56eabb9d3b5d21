"""Do the changes of a cast have independent causes?

The share of executions with a causal rank of 6 or more. *Causal rank* is the rank over GF(2) of a
matrix with a row for each changed cell, which marks the cells read by the steps that changed it. It
is computed with and without each cell's reads of itself, and the lower rank counts.
"""

from pytest_magicka.gates.examples import show_typical_causes
from pytest_magicka.gates.model import Findings, Gate, GateContext, Report, at_least, estimate_share
from pytest_magicka.sampling.structure import CausalStructure, trim_histogram

MIN_RANK = 6


def compute_measurements(context: GateContext, structure: CausalStructure) -> Findings:
    ranks, subject = structure.rank_histogram, f"executions of rank {MIN_RANK} or more"
    yield estimate_share(subject, ranks[MIN_RANK:].sum(), ranks.sum(), example=show_typical_causes)
    yield {"histogram": trim_histogram(ranks)}


GATE = Gate(
    "causal_rank",
    Report.CAUSAL,
    compute_measurements,
    limits={"": at_least(0.95)},
    advice="The changed cells depend on the same few causes, or each only on itself. Let different "
    "runes read different cells.",
    requires=("reads",),
)
