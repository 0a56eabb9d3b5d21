"""Fakes in which one number, or a few, decide what every rune does."""

from examples.marches.marches import casters
from magicka_runtime.vm.reference import casting
from magicka_runtime.vm.schema import FULL, HALF, SITES
from tests.gallery.builders import HALF_RING, MARCHES, fake, replace_rules


def get_sign(number):
    return 1 if number > 0 else -1


@fake("deciding_score")
def one_score():
    """Every working also lifts or lowers the whole ring, as one level of ambient magic."""

    def work_there(world, cells, there, amount):
        casting.work_there(world, cells, there, amount)
        for row in world.heat, world.matter, world.motion, world.life, world.light, world.water:
            for site in range(SITES):
                casting.change(world, row, site, amount // 4)

    return replace_rules(HALF_RING, work_there)


@fake("shared_size")
def one_mana_pool():
    """One pool sets most of every amount. A rune's own law gives its sign and a little more."""

    def draw(world, here, there, potential):
        rune_amount = casting.draw(world, here, there, potential)
        return get_sign(rune_amount) * (world.focus // 3) + rune_amount // 3

    return replace_rules(HALF_RING, draw)


@fake("shared_size.same_operands")
def a_pool_at_each_site():
    """The same, but each site has its own pool, so runes at different sites look unrelated."""

    def draw(world, here, there, potential):
        rune_amount = casting.draw(world, here, there, potential)
        return get_sign(rune_amount) * (world.aether[here] // 3) + rune_amount // 4

    return replace_rules(HALF_RING, draw)


@fake("shared_size.fields")
def two_pools():
    """One pool pays for workings here and another for those there, each with a little flavour."""

    def work_here(world, cells, here, amount):
        casting.work_here(world, cells, here, world.focus - HALF + amount // 2)

    def work_there(world, cells, there, amount):
        casting.work_there(world, cells, there, world.charge[0] - HALF + amount // 2)

    return replace_rules(HALF_RING, work_here, work_there)


@fake("shared_size.fields")
def two_pools_at_each_site():
    """Two pools at each province, one against the other, set most of every amount."""

    def sway(world, home, force):
        pools = world.piety[home] - world.grudge[casters.onward(home)]
        return pools // 2 + casters.sway(world, home, force) // 2

    return replace_rules(MARCHES, sway)


@fake("domain_dominance.one", "shared_size.field")
def one_domain_drives_all():
    """The aether at a site outweighs whatever a rune's own law says."""

    def draw(world, here, there, potential):
        return (world.aether[here] - HALF) // 2 + casting.draw(world, here, there, potential) // 3

    return replace_rules(HALF_RING, draw)


@fake("shared_size.same_operands")
def hidden_damage_formula():
    """Under every rune's flavour lies attack times weakness."""

    def draw(world, here, there, potential):
        damage = world.heat[here] * (FULL - world.matter[there]) // 128
        rune_amount = casting.draw(world, here, there, potential)
        return get_sign(rune_amount) * damage + rune_amount // 2

    return replace_rules(HALF_RING, draw)


@fake("two_way")
def nearly_every_effect_harmful():
    """All workings do damage, but for the very strongest gifts."""

    def change(world, cells, site, amount):
        casting.change(world, cells, site, amount if amount > 72 else -abs(amount))

    return replace_rules(HALF_RING, change)


@fake("two_way.cells")
def harm_that_raises_some_cells():
    """All workings do harm, which lowers a cell at the even sites and raises it at the odd."""

    def change(world, cells, site, amount):
        casting.change(world, cells, site, abs(amount) if site % 2 else -abs(amount))

    return replace_rules(HALF_RING, change)


@fake("distinct_runes.fixed")
def spell_list():
    """Each rune has a fixed effect, and the world adjusts it by a quarter or so."""

    def draw(world, here, there, potential):
        return 20 + casting.draw(world, here, there, potential) // 5

    return replace_rules(HALF_RING, draw)


@fake("largest_cluster")
def spells_fizzle_without_mana():
    """In one world of sixteen the caster is too tired, and a whole program does next to nothing."""

    def draw(world, here, there, potential):
        return casting.draw(world, here, there, potential) // (1 if world.focus >= 8 else 8)

    return replace_rules(HALF_RING, draw)
