"""Fakes whose variety comes from a hash, the seed or the turn number."""

from examples.marches.marches import casters, seasons
from examples.marches.marches.realm import PROVINCES
from magicka_runtime.vm.reference import casting
from magicka_runtime.vm.schema import HALF, Caster
from tests.gallery.builders import HALF_RING, MARCHES, fake, replace_haunt_potential, replace_rules


def compute_hash(number):
    """Return a hash of `number` in 0..127."""
    mixed = (number % 65_521 + 12_345) * 40_503 % 65_521
    return mixed * mixed % 65_521 % 128


@fake("not_noise")
def hashed_amounts():
    """Half of every amount is a hash of what the rune read."""

    def draw(world, here, there, compute_potential):
        return casting.draw(
            world, here, there, compute_potential + compute_hash(compute_potential) - HALF
        )

    return replace_rules(HALF_RING, draw)


@fake("not_noise.cell")
def a_generator_kept_in_a_cell():
    """Each rune adds one cell to its potential, smoothly, then steps that cell as a generator."""

    def draw(world, here, there, compute_potential):
        roll = world.focus
        world.focus = (roll * 37 + 11) % 128
        return casting.draw(world, here, there, compute_potential + (roll - HALF) // 2)

    return replace_rules(HALF_RING, draw)


@fake("rune_smoothness.nudge")
def one_hashed_executor():
    """One executor of four takes its strength from a hash."""

    def strength(world, here, there):
        if world.executor == Caster.GOLEM:
            return 2 * compute_hash(world.scar[here]) - HALF
        return casting.strength(world, here, there)

    return replace_rules(HALF_RING, strength)


@fake("rune_smoothness")
def one_hashed_rune():
    """One rune hashes the three cells that it reads."""

    def compute_potential(world, here, there):
        return (
            compute_hash(world.heat[here] + 3 * world.motion[there] + 7 * world.life[there]) - HALF
        )

    return replace_haunt_potential(compute_potential)


@fake("rune_smoothness.nudge")
def one_hashed_cell():
    """One rune takes the low bits of one of its cells for a die."""

    def compute_potential(world, here, there):
        return world.heat[here] - world.life[there] + world.motion[there] % 4 * 20 - 30

    return replace_haunt_potential(compute_potential)


@fake("rune_smoothness.stride")
def one_coarsely_hashed_cell():
    """One rune hashes the high bits of one cell, so that small steps seldom show it."""

    def compute_potential(world, here, there):
        return world.heat[here] - world.life[there] + compute_hash(world.motion[there] // 12) - HALF

    return replace_haunt_potential(compute_potential)


@fake("rune_smoothness.context")
def one_rune_rolls_on_the_seed():
    """One rune rolls a bonus from the world's seed."""

    def compute_potential(world, here, there):
        return world.heat[here] - world.life[there] + compute_hash(world.seed + here) - HALF

    return replace_haunt_potential(compute_potential)


@fake("not_noise.context")
def amounts_from_the_seed():
    """Every amount is multiplied by a roll from the world's seed, between a half and 3/2."""

    def sway(world, home, force):
        return (
            casters.sway(world, home, force) * (64 + compute_hash(world.seed + force // 64)) // 128
        )

    return replace_rules(MARCHES, sway)


@fake("not_noise.context")
def amounts_from_the_turn_number():
    """Every amount has a part that is looked up by the turn number."""

    def draw(world, here, there, compute_potential):
        return (
            casting.draw(world, here, there, compute_potential)
            + (world.turn * 5 + here) % 7 * 4
            - 12
        )

    return replace_rules(HALF_RING, draw)


@fake("rune_smoothness.nudge")
def hashed_future():
    """The runes are sound, but each turn stirs the harvest with a hash of the river."""

    def pass_season(world):
        seasons.pass_season(world)
        for province in range(PROVINCES):
            casters.add(world.grain, province, compute_hash(world.water[province]) // 2 - 32)

    return replace_rules(MARCHES, pass_season)
