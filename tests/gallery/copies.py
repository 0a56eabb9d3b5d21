"""Fakes whose runes, or whose executors, are copies of one another."""

from examples.marches.marches import casters, charms
from magicka_runtime import Rune
from magicka_runtime.vm.reference import casting, runes
from magicka_runtime.vm.schema import FULL, HALF, INBORN, SITES, Caster
from tests.gallery.builders import (
    HALF_RING,
    MARCHES,
    fake,
    replace_haunt_potential,
    replace_rules,
    replace_schema,
)


@fake("distinct_runes.likeness")
def scaled_copy():
    """One rune is another cast twice: a greater kindle."""

    def haunt(world, here, there):
        for _ in range(2):
            runes.kindle(world, here, there)

    return replace_rules(HALF_RING, haunt)


@fake("distinct_runes.twins")
def copy_with_operands_exchanged():
    """One rune is another with its two operands the other way round."""

    def haunt(world, here, there):
        runes.kindle(world, there, here)

    return replace_rules(HALF_RING, haunt)


@fake("distinct_runes.twins")
def copy_at_the_next_address():
    """One rune is another, cast one province down the road, with an operand that it ignores."""

    def howl(world, home, abroad):
        charms.hunt(world, casters.onward(abroad))

    return replace_rules(MARCHES, howl)


@fake("distinct_runes.blend")
def macro_of_two_runes():
    """One rune is two others in a row."""

    def haunt(world, here, there):
        runes.kindle(world, here, there)
        runes.dissolve(world, here, there)

    return replace_rules(HALF_RING, haunt)


@fake("distinct_runes.strength")
def cosmetic_rune():
    """One rune has a law of its own, at a sixth of the strength of the rest."""
    return replace_haunt_potential(
        lambda world, here, there: (world.heat[here] - world.life[there]) // 6
    )


@fake("rune_coverage", "rune_usefulness")
def rune_that_never_fires():
    """One rune's condition is off by one, and can never hold."""

    def haunt(world, here, there):
        if world.heat[here] > FULL:
            runes.haunt(world, here, there)

    return replace_rules(HALF_RING, haunt)


def get_domain_cells(world, domain):
    rows = (
        world.heat, world.matter, world.motion, world.life,
        world.light, world.water, world.mind, world.aether,
    )  # fmt: skip
    return rows[domain % len(rows)]


def create_table_universe(compute_amounts):
    """Return a universe of eight runes that read three domains and write two computed amounts."""

    def cast(world, number, here, there):
        a = get_domain_cells(world, number)[here]
        b = get_domain_cells(world, number + 1)[there]
        c = get_domain_cells(world, number + 3)[here]
        power = casting.strength(world, here, there)
        first, second = compute_amounts(number, a, b, c)
        casting.work_here(world, get_domain_cells(world, number + 4), here, first * power // 128)
        casting.work_there(world, get_domain_cells(world, number + 6), there, second * power // 128)

    def create_rune(number):
        return lambda world, here, there: cast(world, number, here, there)

    table = {f"rune_{number}": create_rune(number) for number in range(8)}
    declared = [Rune(name, here=SITES, there=SITES) for name in table]
    schema = replace_schema(HALF_RING, runes=declared, faults=HALF_RING.schema.faults[:2])
    return replace_rules(HALF_RING, schema=schema, **table)


@fake("rune_laws")
def one_law_at_different_addresses():
    """Every rune is the same transfer, between other domains and with its inputs shuffled."""

    def compute_amounts(number, a, b, c):
        amount = min(a, b) - c + number if number % 2 else min(c, a) - b + number
        return -amount, amount

    return create_table_universe(compute_amounts)


@fake("rune_laws.formula")
def one_formula_in_disguise():
    """Every rune has one formula, with other signs and scales, and some inputs upside down."""

    def compute_amounts(number, a, b, c):
        amount = min(a, b) - c if number < 4 else min(FULL - a, b) - c
        return (amount // 2, amount) if number % 2 else (-amount, amount // 2)

    return create_table_universe(compute_amounts)


@fake("rune_laws.formulas")
def two_formulas():
    """Half of the runes share one formula, and the rest another."""

    def compute_amounts(number, a, b, c):
        amount = a * b // HALF - c if number % 2 else abs(a - b) - abs(c - HALF)
        return -amount, amount

    return create_table_universe(compute_amounts)


def compute_scholar_strength(world, here):
    return INBORN + casting.mean(world.belief[here], world.focus)


@fake("distinct_executors")
def executors_are_levels():
    """The executors are one caster at four levels of strength."""

    def strength(world, here, there):
        return compute_scholar_strength(world, here) * (4 + world.executor) // 6

    return replace_rules(HALF_RING, strength, work_here=casting.change, work_there=casting.change)


@fake("distinct_executors")
def executor_with_an_offset():
    """Two executors differ only by a bonus that one takes from the tide."""

    def strength(world, here, there):
        if world.executor == Caster.TRICKSTER:
            return compute_scholar_strength(world, here) + world.tide[there] // 2
        return casting.strength(world, here, there)

    return replace_rules(HALF_RING, strength)


@fake("distinct_executors.twins")
def executor_with_a_table_of_signs():
    """One executor is another, backwards at the odd sites."""

    def strength(world, here, there):
        if world.executor == Caster.TRICKSTER:
            return compute_scholar_strength(world, here) * (1 - here % 2 * 2)
        return casting.strength(world, here, there)

    return replace_rules(HALF_RING, strength)


@fake("distinct_executors.twins")
def executors_alike_under_a_swap():
    """One executor is another with here and there exchanged."""

    def strength(world, here, there):
        if world.executor == Caster.TRICKSTER:
            return compute_scholar_strength(world, here)
        return casting.strength(world, here, there)

    def swap_trickster_operands(rule):
        def rune(world, here, there):
            if world.executor == Caster.TRICKSTER:
                here, there = there, here
            rule(world, here, there)

        return rune

    schema = replace_schema(HALF_RING, runes=HALF_RING.schema.runes[:4])
    twins = replace_rules(HALF_RING, strength, schema=schema)
    return replace_rules(
        twins, **{n: swap_trickster_operands(rule) for n, rule in twins.reference.runes.items()}
    )
