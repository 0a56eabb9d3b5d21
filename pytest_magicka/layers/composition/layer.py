"""Layer II: the report on an assembled loadout at its worst roll."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from magicka_runtime.loadout import SkillPathway, ThemeCatalog, format_node_id
from pytest_magicka.layers.analysis.components import Component
from pytest_magicka.layers.analysis.criticality import TOLERANCE
from pytest_magicka.layers.analysis.cycle_detector import find_best_cycle, list_cycles
from pytest_magicka.layers.analysis.gain_cost import compute_charge_efficiency
from pytest_magicka.layers.analysis.loadout_analysis import Analysis
from pytest_magicka.layers.composition.combo_surface import find_cross_boundary_edges
from pytest_magicka.layers.composition.drawing import build_drawing
from pytest_magicka.layers.composition.pace import compute_max_speed, find_accumulating_token
from pytest_magicka.layers.composition.theme_membership import theme_membership_counts
from pytest_magicka.layers.reports.records import Cycle, Loop, LoopKind, Notice, WarningCode
from pytest_magicka.layers.reports.report import CompositionalReport, collect_warning_codes
from pytest_magicka.layers.reports.text import format_names

MAX_CYCLES = 100


def build_compositional_report(
    analysis: Analysis,
    rates: Mapping[str, float] | None,
    pathways: Mapping[str, SkillPathway] | None,
    catalog: ThemeCatalog | None,
) -> CompositionalReport:
    loadout = analysis.loadout
    loops = tuple(_describe_loop(analysis, loop) for loop in analysis.loops)
    cycles = _list_cycles(analysis, MAX_CYCLES + 1)
    crossings = [] if pathways is None else find_cross_boundary_edges(analysis.graph, pathways)
    notices = (*_iterate_skill_notices(analysis), *_iterate_graph_notices(loops, cycles, crossings))
    eta = _compute_eta(analysis, rates or {})
    counts = {} if catalog is None else theme_membership_counts(loadout.items, catalog)
    return CompositionalReport(
        warnings=collect_warning_codes(notices),
        notices=notices,
        well_formed=analysis.is_well_formed,
        all_reachable=bool(analysis.reachable.all()),
        conditions_satisfiable=bool(analysis.satisfiable.all()),
        has_gain_cycle=bool(loops),
        worst_case_margin=max(
            (region.dominant.margin for region in analysis.regions), default=-1.0
        ),
        eta=eta,
        outlier_candidate=bool(loops) and eta >= 1,
        loops=loops,
        loops_truncated=bool(analysis.truncated_regions),
        unmatched_accepts=tuple(
            entry
            for entry in loadout.accept
            if not any(entry.matches(loop.skills) for loop in loops)
        ),
        cycle_count=len(cycles[:MAX_CYCLES]),
        cycles=tuple(cycles[:MAX_CYCLES]),
        skill_pathways=pathways or {},
        cross_boundary_edges=tuple(crossings),
        theme_membership_counts=counts,
        graph=build_drawing(analysis),
    )


def _compute_eta(analysis: Analysis, rates: Mapping[str, float]) -> float:
    skills = analysis.loadout.skills
    included_nodes = np.flatnonzero(~analysis.excluded).tolist()
    return compute_charge_efficiency(
        [(skills[node], rates.get(format_node_id(node), 1.0)) for node in included_nodes]
    )


def _describe_loop(analysis: Analysis, loop: Component) -> Loop:
    flow, nodes = analysis.flow, loop.nodes
    routing = {**analysis.routing, **loop.routing}
    matrix = flow.build_matrix(routing)
    speed = compute_max_speed(flow, nodes, matrix)
    is_growing = loop.margin > TOLERANCE
    return Loop(
        nodes=tuple(map(format_node_id, nodes.tolist())),
        skills=flow.get_skill_names(nodes),
        rho=loop.rho,
        margin=loop.margin,
        best_cycle=flow.describe_cycle(
            nodes[find_best_cycle(matrix[np.ix_(nodes, nodes)])], matrix
        ),
        kind=LoopKind.GROWING if is_growing else LoopKind.BREAK_EVEN,
        pace=speed.pace,
        executions_per_tick=speed.executions_per_tick,
        piles_up=find_accumulating_token(flow, nodes, routing, speed.rates, is_growing=is_growing),
        pool_listeners={
            flow.tokens[pool]: format_node_id(node)
            for pool, (node,) in loop.routing.items()
            if node in nodes
        },
        accepted_because=analysis.find_accept_reason(loop),
    )


def _list_cycles(analysis: Analysis, limit: int) -> list[Cycle]:
    matrix = analysis.flow.build_matrix(analysis.routing)
    cycles: list[Cycle] = []
    for nodes, _ in sorted(analysis.regions, key=lambda region: -region.dominant.rho):
        region_cycles = list_cycles(matrix[np.ix_(nodes, nodes)] > 0, limit - len(cycles))
        cycles += [analysis.flow.describe_cycle(nodes[cycle], matrix) for cycle in region_cycles]
    return cycles


def _iterate_skill_notices(analysis: Analysis) -> Iterator[Notice]:
    for node, skill in enumerate(analysis.loadout.skills):
        label = f"{skill.name} ({format_node_id(node)})"
        if not analysis.reachable[node]:
            message = f"{label} never runs: no chain leads to {' or '.join(skill.triggers)}."
            yield Notice(code=WarningCode.UNREACHABLE_SKILL, message=message)
        code, reason = analysis.condition_results[node]
        if code:
            message = f"The condition {skill.condition!r} of {label} {reason}"
            yield Notice(code=code, message=message)


def _iterate_graph_notices(
    loops: Sequence[Loop], cycles: Sequence[Cycle], crossings: Sequence[tuple[str, str]]
) -> Iterator[Notice]:
    for loop in loops:
        names = format_names(loop.skills)
        if loop.best_cycle.sustains:
            message = f"At the worst roll, a cycle through {names} sustains itself."
            yield Notice(code=WarningCode.GAIN_CYCLE, message=message)
        else:
            message = f"At the worst roll, cycles through {names} sustain each other."
            yield Notice(code=WarningCode.JOINT_GAIN_CYCLES, message=message)
    if len(cycles) > MAX_CYCLES:
        message = f"Only the first {MAX_CYCLES} cycles are listed. The verdict counts them all."
        yield Notice(code=WarningCode.CYCLE_LIST_TRUNCATED, message=message)
    if crossings:
        edges = format_names([f"{source} -> {target}" for source, target in crossings])
        message = f"A character's own skills trigger skills from gear: {edges}."
        yield Notice(code=WarningCode.CROSS_BOUNDARY_EDGES, message=message)
