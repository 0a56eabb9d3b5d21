"""The list of built-in gates, the profiles, and the gates of one universe."""

from dataclasses import replace

from magicka_runtime import Universe
from magicka_runtime.games.universe import GameUniverse
from pytest_magicka.gates.balance import dominance, skill
from pytest_magicka.gates.causal import (
    causal_edges,
    causal_rank,
    fingerprint_collisions,
    largest_cluster,
    semantic_contract,
    touched_domains,
    trace_explains_effects,
    trace_reads_matter,
)
from pytest_magicka.gates.compression import (
    deciding_score,
    distinct_executors,
    distinct_runes,
    domain_dominance,
    factor_models,
    information_loss,
    not_noise,
    rune_interaction,
    rune_laws,
    rune_smoothness,
    rune_usefulness,
    shared_size,
    smaller_models,
)
from pytest_magicka.gates.coverage import generated_cases, rune_coverage, source_coverage, volume
from pytest_magicka.gates.equivalence import (
    adversarial_search,
    guided_search,
    no_crashes,
    runtime_equivalence,
)
from pytest_magicka.gates.metamorphic import (
    future_spreads,
    perturbation_alters_delta,
    perturbation_alters_future,
    perturbation_alters_trace,
    unexplained_neutrality,
)
from pytest_magicka.gates.model import Gate, Profile, Report
from pytest_magicka.gates.mutation import mutant_count, mutation_control, no_survivors
from pytest_magicka.gates.participation import (
    cell_influence,
    domain_appearance,
    domain_count,
    domain_influence,
    domain_merging,
    domain_mutation,
    domain_removal,
    two_way,
)
from pytest_magicka.gates.replay import (
    preflight,
    replay_corpus,
    replay_determinism,
    replay_drift,
    save_load,
    stored_failures,
)
from pytest_magicka.gates.user_gates import create_user_gates

# In the order of the reports.
_GATE_LIST = (
    volume.GATE, generated_cases.GATE, rune_coverage.GATE, source_coverage.GATE,
    domain_count.GATE, domain_appearance.GATE, domain_influence.GATE, domain_mutation.GATE,
    domain_removal.GATE, domain_merging.GATE, cell_influence.GATE, two_way.GATE,
    causal_edges.GATE, causal_rank.GATE, touched_domains.GATE, fingerprint_collisions.GATE,
    largest_cluster.GATE, semantic_contract.GATE, trace_explains_effects.GATE,
    trace_reads_matter.GATE,
    perturbation_alters_trace.GATE, perturbation_alters_delta.GATE, perturbation_alters_future.GATE,
    future_spreads.GATE, unexplained_neutrality.GATE,
    factor_models.GATE, domain_dominance.GATE, information_loss.GATE, not_noise.GATE,
    shared_size.GATE, distinct_runes.GATE, rune_laws.GATE, distinct_executors.GATE,
    rune_smoothness.GATE, rune_interaction.GATE, smaller_models.GATE, deciding_score.GATE,
    rune_usefulness.GATE,
    runtime_equivalence.GATE, no_crashes.GATE, adversarial_search.GATE, guided_search.GATE,
    preflight.GATE, replay_corpus.GATE, stored_failures.GATE, replay_drift.GATE,
    replay_determinism.GATE,
    mutant_count.GATE, no_survivors.GATE, mutation_control.GATE,
)  # fmt: skip
# For a `Game`, each of these is added, or replaces the gate with its id.
_GAME_GATE_LIST = (
    runtime_equivalence.GAME_GATE,
    no_crashes.GAME_GATE,
    save_load.GAME_GATE,
    trace_explains_effects.GAME_GATE,
    trace_reads_matter.GAME_GATE,
    unexplained_neutrality.GAME_GATE,
    rune_smoothness.GAME_GATE,
    not_noise.GAME_GATE,
)
# The same for a universe with an objective.
_BALANCE_GATE_LIST = dominance.GATE, skill.GATE, rune_usefulness.BALANCE_GATE

GATES = {gate.id: gate for gate in _GATE_LIST}
_GAME_GATES = {gate.id: gate for gate in _GAME_GATE_LIST}
_BALANCE_GATES = {gate.id: gate for gate in _BALANCE_GATE_LIST}
BUILT_IN_GATES = _BALANCE_GATES | _GAME_GATES | GATES
STATISTICAL_GATES = tuple(gate.id for gate in GATES.values() if gate.is_statistical)
REPORTS = tuple(report.file_stem for report in Report)

SPECIFICATION = Profile(frozenset(BUILT_IN_GATES))
CUSTOM = replace(SPECIFICATION, missing_feature_status="not_applicable")
_ENGINE_REPORTS = Report.EQUIVALENCE, Report.REPLAY
ENGINE_GATES = frozenset(g.id for g in BUILT_IN_GATES.values() if g.report in _ENGINE_REPORTS)
PROFILES = {
    "specification": SPECIFICATION,
    "custom": CUSTOM,
    "engine": replace(CUSTOM, gate_ids=ENGINE_GATES),
}


def build_gates(universe: Universe, profile: Profile) -> dict[str, Gate]:
    built_in = GATES | _GAME_GATES if isinstance(universe, GameUniverse) else GATES
    built_in = built_in | _BALANCE_GATES if universe.objectives else built_in
    gates = *built_in.values(), *create_user_gates(universe)
    return {gate.id: gate for gate in gates if profile.has_gate(gate)}
