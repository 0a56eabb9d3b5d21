"""The Glade: four sites, each with some heat, water and life. Grow it into your own game."""

from magicka_runtime import (
    Conservation,
    Domain,
    Integer,
    PythonRules,
    Row,
    Rune,
    Schema,
    Universe,
    World,
)

SITES = 4
FULL = 99
PYROMANCER, RAINMAKER = 0, 1

schema = Schema(
    domains=[
        Domain("heat", Integer("heat", 0, FULL, count=SITES)),
        Domain("water", Integer("water", 0, FULL, count=SITES)),
        Domain("life", Integer("life", 0, FULL, count=SITES)),
    ],
    runes=[Rune(name, here=SITES, there=SITES) for name in ("kindle", "pour", "sow")],
    executors=["pyromancer", "rainmaker", "druid"],
    program_length=(12, 16),
)


def kindle(world: World, here: int, there: int) -> None:
    """Life here burns to heat there, unless water quenches it."""
    amount = drawn(world, there, world.life[here] - world.water[there])
    add(world.life, here, -amount)
    add(world.heat, there, amount)


def pour(world: World, here: int, there: int) -> None:
    """Heat drives water from here to there, as much as there is and as much as fits."""
    wanted = drawn(world, there, world.heat[here])
    amount = min(wanted, world.water[here], FULL - world.water[there])
    add(world.water, here, -amount)
    add(world.water, there, amount)


def sow(world: World, here: int, there: int) -> None:
    """Life grows there on the water here, and withers in the heat."""
    add(world.life, there, drawn(world, here, world.water[here] - world.heat[there]))


def pass_turn(world: World) -> None:
    """The wind carries each site's warmth to the next."""
    for site in range(SITES):
        add(world.heat, (site + 1) % SITES, (world.life[site] - world.water[site]) // 4)
        add(world.life, site, (world.water[site] - world.heat[site]) // 4)


def drawn(world: World, site: int, potential: int) -> int:
    """Each executor draws on a domain of its own."""
    if world.executor == PYROMANCER:
        strength: int = world.heat[site]
    elif world.executor == RAINMAKER:
        strength = FULL - world.water[site]
    else:
        strength = world.life[site]
    return potential * strength // 128


def add(cells: Row, site: int, amount: int) -> None:
    cells[site] = min(max(cells[site] + amount, 0), FULL)


universe = Universe(
    schema,
    reference=PythonRules(kindle, pour, sow, turn=pass_turn),
    # The engine that you ship goes here, and every run of it is compared with the reference. Wrap
    # it in PythonRules, BatchFunction, BlackBox or ChildProcess.
    under_test=None,
    relations=[Conservation("water_is_conserved", lambda world: sum(world.water))],
)
