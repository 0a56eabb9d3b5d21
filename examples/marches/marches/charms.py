"""The twelve charms. Each finds a force in the land, and trades one stock for another by it.

A negative force runs the trade backwards.
"""

from magicka_runtime import World

from .casters import add, give, sway, take
from .realm import LONGEST_MARCH, MIDDLING, MOST, Creed, Weather

STIRRING = MIDDLING // 8  # an amount that can turn the weather, or hold a congregation


def reap(world: World, home: int) -> None:
    """Hands and calm turn water into grain, and wolves keep hands indoors. Storms flatten it."""
    if world.weather[home] == Weather.STORM:
        force = world.spears[home] // 2 - world.wind[home]
    else:
        force = min(world.people[home], MOST - world.unrest[home]) + MIDDLING - world.wolves[home]
    amount = sway(world, home, force)
    take(world, world.water, home, amount)
    give(world, world.grain, home, amount)


def fell(world: World, home: int) -> None:
    """Timber is rafted off for coin. Blighted wood feeds no market, and cutting clears it."""
    if world.blighted[home]:
        force = world.spears[home] - world.grain[home]
    else:
        force = world.water[home] * world.prices // MIDDLING - world.piety[home]
    amount = sway(world, home, force)
    take(world, world.timber, home, amount)
    give(world, world.coin, home, amount)
    world.blighted[home] = amount < 0


def brew(world: World, home: int) -> None:
    """Prayer is spent to raise wind, off water and over bare land. The weather follows."""
    force = (
        max(world.water[home], world.wolves[home]) - (world.timber[home] + world.coin[home]) // 2
    )
    amount = sway(world, home, force)
    take(world, world.piety, home, amount)
    give(world, world.wind, home, amount)
    if amount > STIRRING:
        world.weather[home] = Weather.STORM
    elif amount < -STIRRING:
        world.weather[home] = Weather.RAIN
    else:
        world.weather[home] = Weather.CLEAR


def preach(world: World, home: int) -> None:
    """Unrest becomes piety. Each creed points to its own signs, and a weak sermon ends it."""
    creed = world.creed[home]
    if creed == Creed.SUN:
        force = world.grain[home] - world.wind[home]
    elif creed == Creed.MOON:
        force = world.wolves[home] - world.coin[home]
    else:
        force = world.timber[home] - world.water[home]
    amount = sway(world, home, force + world.spears[home] - MIDDLING)
    take(world, world.unrest, home, amount)
    give(world, world.piety, home, amount)
    if amount < STIRRING:
        world.creed[home] = (creed + 1) % 3
    world.favour = min(max(world.favour + amount, 0), MOST)


def hunt(world: World, home: int) -> None:
    """Spears and bounties clear wolves and let the wood grow, unless wind or wet hide them."""
    force = world.spears[home] * world.coin[home] // MIDDLING - world.wind[home]
    if world.weather[home] == Weather.RAIN:
        force += world.grain[home] - MOST
    amount = sway(world, home, force + MIDDLING - world.water[home])
    take(world, world.wolves, home, amount)
    give(world, world.timber, home, amount)
    world.blighted[home] = amount > 0  # with the wolves gone, deer strip the bark


def dam(world: World, home: int) -> None:
    """Fed labour stills the wind and pools water, as far as timber or faith will hold."""
    force = max(world.timber[home], world.piety[home]) - 2 * abs(world.grain[home] - MIDDLING)
    amount = sway(world, home, force + world.people[home] - 3 * MIDDLING // 2)
    take(world, world.wind, home, amount)
    give(world, world.water, home, amount)
    world.weather[home] = Weather.RAIN if amount > 0 else Weather.CLEAR


def barter(world: World, home: int, abroad: int) -> None:
    """Grain goes downriver for coin, to where there are more mouths than wolves."""
    if home == abroad:
        world.fault("same_province")
        return
    force = world.water[home] - world.water[abroad] + world.people[abroad] - world.wolves[abroad]
    amount = sway(world, home, force)
    take(world, world.grain, abroad, amount)
    give(world, world.coin, home, amount)
    world.prices = min(max(world.prices - amount, 0), MOST)


def raid(world: World, home: int, abroad: int) -> None:
    """The stronger side kills, and the wolves feed. A faith in common halves the fury."""
    force = (
        2 * (world.spears[home] - max(world.timber[abroad], world.piety[abroad])) + MIDDLING // 2
    )
    if world.creed[home] == world.creed[abroad]:
        force //= 2
    amount = sway(world, home, force)
    take(world, world.people, abroad, amount)
    give(world, world.wolves, abroad, amount)
    add(world.grudge, abroad, amount)


def migrate(world: World, home: int, abroad: int) -> None:
    """Soldiers settle where grain and water both suffice, and flee a blight or a gale."""
    force = 2 * min(world.grain[abroad], world.water[abroad]) - world.wind[abroad]
    if world.blighted[abroad]:
        force -= world.wolves[abroad]
    amount = sway(world, home, force)
    take(world, world.spears, home, amount)
    give(world, world.people, abroad, amount)


def tithe(world: World, home: int, abroad: int) -> None:
    """Those who pay take the creed of those who collect, and resent it. The caster learns that."""
    force = 2 * abs(world.piety[home] - world.grain[abroad]) - world.timber[abroad]
    amount = sway(world, home, force + world.people[abroad] - world.wolves[home])
    take(world, world.coin, abroad, amount)
    give(world, world.unrest, abroad, amount)
    if amount > 0:
        world.creed[abroad] = world.creed[home]
    world.rumour[abroad] = world.unrest[abroad]


def howl(world: World, home: int, abroad: int) -> None:
    """The wind calls wolves out of the wood, and a godless or unguarded province gets them."""
    force = (
        world.wind[home] + world.coin[abroad] - 2 * min(world.piety[abroad], world.spears[abroad])
    )
    amount = sway(world, home, force - MIDDLING // 2)
    take(world, world.timber, home, amount)
    give(world, world.wolves, abroad, amount)


def muster(world: World, home: int, abroad: int) -> None:
    """Pay or anger turns grain into spears, against a richer neighbour. Then they march on it."""
    force = max(world.coin[abroad], world.unrest[home]) - world.piety[home] * world.wind[home] // 96
    amount = sway(world, home, force)
    take(world, world.grain, home, amount)
    give(world, world.spears, abroad, amount)
    world.march[abroad] = min(abs(home - abroad), LONGEST_MARCH)
