"""Does a change to the world have lasting effects?

The share of perturbed runs in which a cell that was not perturbed differs from the base run within
3 turns.
"""

from collections.abc import Iterator
from dataclasses import replace

from pytest_magicka.gates.example_context import ExampleContext
from pytest_magicka.gates.metamorphic.responses import ResponseCounts
from pytest_magicka.gates.model import Findings, Gate, GateContext, Report, at_least
from pytest_magicka.sampling.probes import run_probe


def compute_measurements(context: GateContext, counts: ResponseCounts) -> Findings:
    return counts.measure(context, counts.altered_future, show_next_turn)


def show_next_turn(domain: int, context: ExampleContext) -> Iterator[str]:
    batch, name = (
        replace(context.truncate_programs(), future=1),
        context.schema.domain_names[domain],
    )
    altered = context.redraw_cells(batch, context.schema.domain_of == domain)
    probe = run_probe(context.sampling.universe, batch, altered, future=1)
    states = context.run_batch(batch).states[0, -1], probe.records.states[0, -1]
    yield f"Two worlds that differ in {name}, after {batch.program(0)} and a turn:"
    yield f"from the first to the second, {context.describe_changes(*states)}"


GATE = Gate(
    "perturbation_alters_future",
    Report.METAMORPHIC,
    compute_measurements,
    limits={"": at_least(0.50)},
    advice="A perturbation often leaves no mark on other cells. Let its effects last.",
    requires=("turns",),
)
