"""The three casters differ in what they draw on, and in where a charm's gift arrives."""

from magicka_runtime import Row, World

from .realm import MIDDLING, MOST, PROVINCES, Caster


def sway(world: World, home: int, force: int) -> int:
    """How much of a charm's force the caster brings to bear."""
    return force * power(world, home) // (3 * MIDDLING)


def power(world: World, home: int) -> int:
    if world.executor == Caster.WITCH:  # the moon, and the fear that she believes is there
        return world.moon[home] // 2 + world.rumour[home]
    if world.executor == Caster.ABBOT:  # heaven's favour, and the calm that he believes is there
        return world.favour // 4 + MOST - world.rumour[home] + MIDDLING // 4
    # The reeve works by daylight, on old scores and hearsay. A bright moon reverses his charms.
    return int((world.grudge[home] + world.rumour[home]) // 2 + MIDDLING - 2 * world.moon[home])


def give(world: World, stocks: Row, province: int, amount: int) -> None:
    """What the abbot gives goes to the next province along the road."""
    if world.executor == Caster.ABBOT:
        province = onward(province)
    add(stocks, province, amount)


def take(world: World, stocks: Row, province: int, amount: int) -> None:
    if stocks[province] < amount:
        world.fault("exhausted")
    add(stocks, province, -amount)


def add(stocks: Row, province: int, amount: int) -> None:
    stocks[province] = min(max(stocks[province] + amount, 0), MOST)


def onward(province: int) -> int:
    """The road is a loop."""
    return (province + 1) % PROVINCES
