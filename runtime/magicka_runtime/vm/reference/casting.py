"""The steps that all runes share: scale a potential by the caster's strength, and apply it."""

from magicka_runtime import Row, World
from magicka_runtime.vm.schema import FULL, INBORN, SCALE, Caster, Fault


def draw(world: World, here: int, there: int, potential: int) -> int:
    """Return `potential` scaled by the caster's strength."""
    return potential * strength(world, here, there) // SCALE


def strength(world: World, here: int, there: int) -> int:
    """Return the caster's strength, which each executor computes from different cells."""
    if world.executor == Caster.SCHOLAR:  # its belief about `here`, and its focus
        return INBORN + mean(world.belief[here], world.focus)
    if world.executor == Caster.SHAMAN:  # the tide at `here`, and its belief about `there`
        return INBORN + mean(world.tide[here], world.belief[there])
    if world.executor == Caster.GOLEM:  # no beliefs: the scar at `here`, the tide at `there`
        return INBORN + mean(world.scar[here], world.tide[there])
    # The trickster's strength is negative if the tide exceeds its belief, which inverts the rune.
    wager: int = world.belief[here] - world.tide[here]
    return 2 * wager


def mean(first: int, second: int) -> int:
    return (first + second) // 2


def work_here(world: World, cells: Row, here: int, amount: int) -> None:
    """Add `amount` to `cells[here]`, or a quarter of it for a shaman."""
    change(world, cells, here, amount // 4 if world.executor == Caster.SHAMAN else amount)


def work_there(world: World, cells: Row, there: int, amount: int) -> None:
    """Add `amount` to `cells[there]`, or a quarter of it for a golem."""
    change(world, cells, there, amount // 4 if world.executor == Caster.GOLEM else amount)


def change(world: World, cells: Row, site: int, amount: int) -> None:
    """Add `amount` to `cells[site]`. Clamp and log a fault if the sum is outside 0..FULL."""
    value = cells[site] + amount
    if value < 0:
        world.fault(Fault.DRAINED)
    if value > FULL:
        world.fault(Fault.OVERFLOW)
    cells[site] = bounded(value)


def bounded(value: int) -> int:
    return min(max(value, 0), FULL)
