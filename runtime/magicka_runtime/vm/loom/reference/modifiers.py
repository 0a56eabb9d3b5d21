"""The runes that do nothing alone. Each shapes the next rune that can use it."""

from magicka_runtime import World
from magicka_runtime.vm.loom.schema import MAX_GAIN, NORMAL_GAIN


def invert(world: World) -> None:
    """Reverse the next primitive, search or condition. Two in a row cancel."""
    world.inverted = not world.inverted


def amplify(world: World) -> None:
    """Add the next primitive's normal strength to it again, for a quarter of the hand."""
    world.gain = min(world.gain + NORMAL_GAIN, MAX_GAIN)
    world.hand = world.hand * 3 // 4


def spread(world: World) -> None:
    """Let the next primitive also strike the site after its own. Two in a row cancel."""
    world.spreading = not world.spreading
