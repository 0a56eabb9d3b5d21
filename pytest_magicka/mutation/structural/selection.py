"""The structural mutants of a universe, in the order in which a run tests them."""

from collections import defaultdict
from collections.abc import Callable, Iterator

from magicka_runtime import Universe
from magicka_strategies.choices import derive_seed
from pytest_magicka.gates.evaluation import find_exemption
from pytest_magicka.gates.model import Profile
from pytest_magicka.gates.registry import GATES
from pytest_magicka.mutation.model import Mutant
from pytest_magicka.mutation.structural import casters, causes, collapses, domains
from pytest_magicka.mutation.structural.model import Simplification

_GENERATORS: tuple[Callable[[Universe], Iterator[Simplification]], ...] = (
    collapses.collapse_universe,
    domains.simplify_domains,
    domains.simplify_pairs,
    casters.simplify_runes,
    casters.simplify_executors,
    causes.pin_single_cells,
    causes.pin_reads,
    causes.truncate_programs,
    causes.flatten_time,
    causes.flatten_beliefs,
)
# The relative cost of a gate's mutants on the bundled universe. The default is 1.
_COSTS = {
    "cell_influence": 2,
    "domain_influence": 2,
    "domain_merging": 2,
    "domain_removal": 6,
    "information_loss": 8,
    "trace_reads_matter": 8,
}


class StructuralMutants:
    def __init__(self, universe: Universe, profile: Profile, *, weakens: bool) -> None:
        self._profile, self._weakens = profile, weakens
        self._usable: list[Simplification] = []
        self.impossible_collapses: list[tuple[Mutant, str]] = []  # each with its reason
        for item in (item for generate in _GENERATORS for item in generate(universe)):
            gate = GATES[item.prediction.gate]
            if not (item.skip_reason or find_exemption(gate, universe, profile)):
                self._usable.append(item)
            elif item.family == "collapse":
                reason = item.skip_reason or f"{gate.id} does not run."
                self.impossible_collapses.append((item.create_mutant(), reason))
        self.required = [item.create_mutant() for item in self._usable if item.is_required]

    def list_in_order(self, *, required_first: bool) -> list[Mutant]:
        """Interleave the (family, gate) groups, at rates inversely proportional to cost."""
        groups = defaultdict[tuple[str, str], list[Mutant]](list)
        for item in self._usable:
            group = groups[item.family, item.prediction.gate]
            if not (item.is_required and required_first):
                group.append(item.create_mutant())
            if self._weakens:
                group += item.iterate_weakened_mutants(self._profile)
        ranked = (
            ((index + 1) * _COSTS.get(gate, 1), derive_seed(mutant.name), mutant)
            for (_, gate), group in groups.items()
            for index, mutant in enumerate(sorted(group, key=lambda m: derive_seed(m.name)))
        )
        others = (row[-1] for row in sorted(ranked, key=lambda row: row[:2]))
        return [*self.required * required_first, *others]
