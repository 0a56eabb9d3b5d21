"""The runes whose effect waits for a condition, a later rune or a later turn."""

from magicka_runtime import World
from magicka_runtime.vm.loom.reference.casting import take_half_of_hand, take_inversion
from magicka_runtime.vm.loom.reference.cells import add, get_essence, get_opposite
from magicka_runtime.vm.loom.schema import MAX_GAIN


def when(world: World, essence: int) -> None:
    """Double the next primitive if the essence outweighs its opposite here. If not, it fizzles."""
    site = world.target
    outweighs = get_essence(world, essence)[site] > get_opposite(world, essence)[site]
    gain = min(2 * world.gain, MAX_GAIN)
    world.gain = gain if outweighs != take_inversion(world) else 0


def bind(world: World) -> None:
    """Store half of the hand in a ward, at double its worth. Primitives at the site release it."""
    add(world.ward, world.target, 2 * take_half_of_hand(world))


def delay(world: World, turns: int) -> None:
    """Store half of the hand as a charge, which bursts after 1 + `turns` turns."""
    site = world.target
    add(world.charge, site, take_half_of_hand(world))
    world.fuse[site] = 1 + turns
