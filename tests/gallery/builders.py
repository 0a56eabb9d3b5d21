"""Build a fake by replacing some functions of a healthy universe with flawed ones."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property
from types import FunctionType

from examples.marches import marches
from magicka_runtime import PythonRules, Schema, Universe, vm
from magicka_runtime.dependencies import collect_dependencies
from magicka_runtime.vm import loom
from magicka_runtime.vm.reference import casting
from pytest_magicka.gates.example_context import ExampleContext
from pytest_magicka.gates.in_process import create_sampling_context, evaluate_universe
from pytest_magicka.gates.registry import GATES, SPECIFICATION, STATISTICAL_GATES
from pytest_magicka.sampling.volumes import FAST
from tests.gallery.written import critical_hits, element_reactions, glyph_stack, short_recipes

# The other two need a second runtime, or one that crashes.
DEPTH_GATES = [
    gate for gate in STATISTICAL_GATES if gate not in ("runtime_equivalence", "no_crashes")
]
VOLUMES = (
    FAST.scale_for_mutants()
)  # as for a simplification mutant. The thresholds are the real ones.


@dataclass(frozen=True)
class Fake:
    name: str
    flaw: str
    caught_by: tuple[str, ...]  # each "gate" or "gate.check", as in a profile's thresholds
    build: Callable[[], Universe]

    @cached_property
    def universe(self):
        return self.build()

    @cached_property
    def results(self):
        gates = dict.fromkeys(key.partition(".")[0] for key in self.caught_by)
        return evaluate_universe(self.universe, gates, volumes=VOLUMES)

    def get_worst_check(self, key):
        return get_worst_checks(self.results)[key]

    def build_example(self, key):
        """Return the lines of the example for one limit, even if another is missed by more."""
        example = self.get_worst_check(key).example
        return list(example(create_example_context(self.universe))) if example else []


def create_example_context(universe):
    return ExampleContext(create_sampling_context(universe, 0, VOLUMES, SPECIFICATION))


def get_worst_checks(results):
    """Return the check with the smallest margin for each limit, keyed by "gate" or "gate.check"."""
    return {
        GATES[gate].get_threshold_key(check.name): check
        for gate, result in results.items()
        for check in sorted(result.checks, key=lambda check: -check.margin)
    }


GALLERY: list[Fake] = []


def fake(*caught_by):
    """Register a universe builder in the gallery. The builder's docstring describes the flaw."""

    def register(build):
        flaw = " ".join(build.__doc__.split())
        GALLERY.append(Fake(build.__name__, flaw, caught_by, build))
        return build

    return register


def replace_rules(base, *replacements, schema=None, **overrides):
    """Return `base` with each function replaced by the replacement of the same name.

    Calls inside a replacement are not redirected, so it can wrap the healthy function.
    """
    overrides |= {function.__name__: function for function in replacements}
    rules, schema = base.reference, schema or base.schema
    rule_names = {
        function.__name__ for function in collect_dependencies(rules.definition).functions
    }
    if unknown := overrides.keys() - rule_names - set(schema.rune_names):
        raise LookupError(f"The healthy rules have no {', '.join(unknown)} to replace.")

    @cache
    def rebind(function):
        if function.__name__ in overrides:
            return overrides[function.__name__]
        used = {name: function.__globals__.get(name) for name in function.__code__.co_names}
        callees = {name: rebind(f) for name, f in used.items() if isinstance(f, FunctionType)}
        if callees.items() <= {name: used[name] for name in callees}.items():
            return function
        return FunctionType(function.__code__, function.__globals__ | callees)

    runes = {name: overrides.get(name) or rebind(rules.runes[name]) for name in schema.rune_names}
    return Universe(schema, reference=PythonRules(turn=rebind(rules.turn), **runes))


def replace_schema(base, **changes):
    """Return the schema of `base`, with the arguments in `changes` replaced."""
    copied_fields = "domains", "runes", "executors", "faults", "program_length"
    return Schema(
        **{name: getattr(base.schema, name) for name in copied_fields}
        | base.schema.groups
        | changes
    )


RING, MARCHES = vm.universe, marches.universe
# Half of the Ring's runes compile in half of the time, so most fakes start from these.
_HALF = replace_schema(RING, runes=RING.schema.runes[:8], program_length=(20, 26))
HALF_RING = replace_rules(RING, schema=_HALF)
HEALTHY = {
    "Loom": loom.universe,
    "Ring": RING,
    "Marches": MARCHES,
    "critical hits": critical_hits.universe,
    "element reactions": element_reactions.universe,
    "glyph stack": glyph_stack.universe,
    "short recipes": short_recipes.universe,
}


def replace_haunt_potential(potential):
    """Return `HALF_RING`, with `potential` as the potential of the rune `haunt`."""

    def haunt(world, here, there):
        amount = casting.draw(world, here, there, potential(world, here, there))
        casting.work_here(world, world.water, here, -amount)
        casting.work_there(world, world.matter, there, -amount)

    return replace_rules(HALF_RING, haunt)
