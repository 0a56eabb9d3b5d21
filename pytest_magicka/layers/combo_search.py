"""The smallest combinations of a file's skills and items that can go infinite."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import combinations, combinations_with_replacement
from math import comb
from typing import Any, NamedTuple

from magicka_runtime.loadout import Dormancy, ItemTemplate, Loadout, Skill
from pytest_magicka.layers.analysis.loadout_analysis import Analysis
from pytest_magicka.layers.files import Templates
from pytest_magicka.layers.pipeline import run_pipeline
from pytest_magicka.layers.reports.report import LoadoutReport, Verdict
from pytest_magicka.layers.reports.text import format_names

DEFAULT_SIZE = 4
MAX_SIZE = 12
MAX_COMBINATIONS = 2_000_000


class Combo(NamedTuple):
    skills: tuple[str, ...]
    items: tuple[str, ...]
    report: LoadoutReport


class _Candidate(NamedTuple):
    """A skill or an item, with its tokens and targets as bit masks for prefiltering.

    One candidate affects another if its `provided` mask overlaps the other's `consumed` mask: a
    trigger, a state or a modifier target. `links` has the trigger and emission masks of each skill.
    """

    template: Skill | ItemTemplate
    provided: int
    consumed: int
    links: tuple[tuple[int, int], ...]


def search(
    templates: Templates, max_size: int = DEFAULT_SIZE, *, seed: int = 0, **precision: Any
) -> Iterator[Combo]:
    """Yield each minimal unsafe combination of `templates`, copies included, smallest first.

    Raises `ValueError` before iteration if there are more than `MAX_COMBINATIONS` to verify.
    """
    if not 1 <= max_size <= MAX_SIZE:
        raise ValueError(f"max_size={max_size} is out of range. Use 1 to {MAX_SIZE}.")
    encoder = _BitEncoder()
    ambient = encoder.encode(templates.vocabulary.ambient) | encoder.encode([None])
    members: list[Skill | ItemTemplate] = [*templates.skills.values(), *templates.items.values()]
    candidates = _filter_relevant([_create_candidate(member, encoder) for member in members])
    if (count := comb(len(candidates) + max_size, max_size) - 1) > MAX_COMBINATIONS:
        feasible_size = max(
            n for n in range(max_size) if comb(len(candidates) + n, n) <= MAX_COMBINATIONS + 1
        )
        raise ValueError(
            f"{len(candidates)} skills and items make {count:,} combinations of up to {max_size}; "
            f"the limit is {MAX_COMBINATIONS:,}. Use a size of {feasible_size}, or split the file."
        )
    return _iterate_combos(templates, candidates, ambient, max_size, seed, precision)


def _iterate_combos(
    templates: Templates,
    candidates: Sequence[_Candidate],
    ambient: int,
    max_size: int,
    seed: int,
    precision: dict[str, Any],
) -> Iterator[Combo]:
    unsafe_combinations: set[tuple[int, ...]] = set()
    for size in range(1, max_size + 1):
        for indices in combinations_with_replacement(range(len(candidates)), size):
            selection = [candidates[index] for index in indices]
            if len(_filter_relevant(selection)) < size or not _can_reach_cycle(selection, ambient):
                continue
            if any(
                subset in unsafe_combinations
                for n in range(1, size)
                for subset in combinations(indices, n)
            ):
                continue
            if combo := _verify_combination(templates, selection, seed, precision):
                unsafe_combinations.add(indices)
                yield combo


def _verify_combination(
    templates: Templates, selection: Sequence[_Candidate], seed: int, precision: dict[str, Any]
) -> Combo | None:
    members = [candidate.template for candidate in selection]
    skills = tuple(member for member in members if isinstance(member, Skill))
    items = tuple(member for member in members if isinstance(member, ItemTemplate))
    loadout = Loadout(
        name=format_names([member.name for member in members]),
        vocabulary=templates.vocabulary,
        skills=skills,
        items=tuple(item.create_default_instance() for item in items),
        allow=tuple(Dormancy),
    ).with_granted_skills()
    if not Analysis(loadout).supercritical_regions:
        return None
    report = run_pipeline(loadout, seed=seed, **precision).report
    if report.verdict is Verdict.SAFE:
        return None
    return Combo(tuple(skill.name for skill in skills), tuple(item.name for item in items), report)


class _BitEncoder(dict[object, int]):
    def encode(self, names: Iterable[object]) -> int:
        return sum({self.setdefault(name, 1 << len(self)) for name in names})


def _create_candidate(template: Skill | ItemTemplate, encoder: _BitEncoder) -> _Candidate:
    skills = [template] if isinstance(template, Skill) else template.skills
    slots = () if isinstance(template, Skill) else template.slots
    provided: list[object] = [slot.modifier.parsed_target for slot in slots if slot.modifier.target]
    consumed: list[object] = []
    links = []
    for skill in skills:
        emitted = [effect.emit for effect in skill.emissions]
        provided += skill.produced_tokens
        consumed += [*skill.triggers, skill.condition, (None, skill.name)]
        consumed += [(token, scope) for token in emitted for scope in (None, skill.name)]
        # A skill without triggers listens to None, which the environment always supplies.
        links.append((encoder.encode(skill.triggers or [None]), encoder.encode(emitted)))
    return _Candidate(template, encoder.encode(provided), encoder.encode(consumed), tuple(links))


def _filter_relevant(candidates: Sequence[_Candidate]) -> list[_Candidate]:
    """Return the candidates that affect some candidate. A minimal combination has no others."""
    consumed_mask = 0
    for candidate in candidates:
        consumed_mask |= candidate.consumed
    return [candidate for candidate in candidates if candidate.provided & consumed_mask]


def _can_reach_cycle(candidates: Sequence[_Candidate], ambient: int) -> bool:
    """Return whether the environment reaches a cycle, ignoring amounts and conditions."""
    links = [link for candidate in candidates for link in candidate.links]
    supplied = ambient
    while (expanded := supplied | _compute_emitted_mask(links, supplied)) != supplied:
        supplied = expanded
    # Without the ambient tokens, the fixed point holds only those on or downstream of a cycle.
    while (reduced := _compute_emitted_mask(links, supplied)) != supplied:
        supplied = reduced
    return supplied != 0


def _compute_emitted_mask(links: Iterable[tuple[int, int]], supplied: int) -> int:
    emitted = 0
    for triggers, emissions in links:
        if triggers & supplied:
            emitted |= emissions
    return emitted
