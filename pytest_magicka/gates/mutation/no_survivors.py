"""Does every deliberate fault get noticed?

The number of mutants that their expected gate did not kill. An error in the harness kills nothing.
The report lists every mutant with its expected and actual gate, and has the `matrix` of family
against gate.

    game.py:12, mutant 3 of kindle: survived. Its records are unchanged in 8,192 runs.
    -    if value > 50:
    +    if value >= 50:
"""

from collections import Counter, defaultdict

from pytest_magicka.gates.model import (
    MAX_LISTED,
    Findings,
    Gate,
    GateContext,
    Measurement,
    Report,
    at_most,
)
from pytest_magicka.gates.mutation.records import MutantEvidence


def compute_measurements(context: GateContext, mutants: MutantEvidence) -> Findings:
    survivors = [record for record in mutants.records if record.status in ("survived", "error")]
    yield Measurement("mutants not killed", len(survivors), len(mutants.tested))
    for record in survivors[:MAX_LISTED]:
        yield f"{record.id}: {record.status}. {record.note}\n{record.diff}".rstrip()
    killers = Counter(record.gate for record in mutants.records if record.status == "killed")
    matrix = defaultdict[str, Counter[str]](Counter)
    for record in mutants.tested:
        matrix[record.family][record.gate if record.status == "killed" else "survived"] += 1
    yield {
        "killed_by": dict(killers.most_common()),
        "survivors": [record._asdict() for record in survivors],
        "mutants": [record._asdict() for record in mutants.records],
        "matrix": {family: dict(sorted(row.items())) for family, row in sorted(matrix.items())},
    }


GATE = Gate(
    "no_survivors",
    Report.MUTATION,
    compute_measurements,
    limits={"": at_most(0)},
    advice="No gate noticed these changes. If one provably changes nothing, simplify the code, or "
    "end its line with `# magicka: equivalent, REASON`.",
)
