"""Evaluate statistical gates in this process, with no sandbox. Mutants and tests use this."""

from collections.abc import Iterable, Sequence

from magicka_runtime import SemanticContract, Universe
from pytest_magicka.gates.causal import semantic_contract
from pytest_magicka.gates.coverage import generated_cases
from pytest_magicka.gates.evaluation import evaluate_gate, list_needed_evidence
from pytest_magicka.gates.model import Gate, GateContext, Profile
from pytest_magicka.gates.registry import GATES, SPECIFICATION, STATISTICAL_GATES, build_gates
from pytest_magicka.gates.results import GateResult
from pytest_magicka.sampling.collection import (
    MAX_FAILURES_REACHED,
    run_shard,
    select_types,
)
from pytest_magicka.sampling.context import SamplingContext
from pytest_magicka.sampling.evidence import Evidence, EvidenceSet
from pytest_magicka.sampling.measures import ProbeEvidence, SweepEvidence
from pytest_magicka.sampling.volumes import FAST, Volumes


def create_sampling_context(
    universe: Universe, seed: int, volumes: Volumes, profile: Profile
) -> SamplingContext:
    """The generator and the contract take their bounds from the gates that check them."""
    # A game's states come from play, so none is rejected as flat.
    rejects_flat = profile.is_checked(generated_cases.GATE) and not universe.schema.is_inferred
    tests = generated_cases.FLATNESS_TESTS if rejects_flat else ()
    minimums = {test: profile.get_threshold(generated_cases.GATE, test) for test in tests}
    bounds = (profile.get_threshold(semantic_contract.GATE, c) for c in semantic_contract.CLAUSES)
    return SamplingContext(universe, seed, volumes, minimums, SemanticContract(*bounds))


def evaluate_universe(
    universe: Universe,
    gate_ids: Iterable[str] = STATISTICAL_GATES,
    *,
    seed: int = 0,
    volumes: Volumes = FAST,
    profile: Profile = SPECIFICATION,
) -> dict[str, GateResult]:
    gates = GATES | build_gates(universe, profile)
    return evaluate_gates(universe, [gates[gate] for gate in gate_ids], seed, volumes, profile)


def evaluate_gates(
    universe: Universe, gates: Sequence[Gate], seed: int, volumes: Volumes, profile: Profile
) -> dict[str, GateResult]:
    kinds = list_needed_evidence(gates, universe, profile)
    sampling = create_sampling_context(universe, seed, volumes, profile)
    missing: dict[type[Evidence], str] = {}
    context = GateContext(universe, volumes, EvidenceSet(), missing)
    context.evidence.add(*(kind.collect(sampling) for kind in select_types(kinds, ProbeEvidence)))
    if swept := select_types(kinds, SweepEvidence):
        case_count = volumes.count_cases(universe.schema)
        run_shard(sampling, range(case_count), swept, context.evidence)
        if context.case_count < case_count:
            missing |= dict.fromkeys(swept, MAX_FAILURES_REACHED)
    return {gate.id: evaluate_gate(gate, context, profile) for gate in gates}
