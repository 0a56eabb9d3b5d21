"""Four hearths that burn wood, boil water and regrow: Python rules, and a Rust port of them."""

import os
from pathlib import Path

from magicka_runtime import ChildProcess, Domain, Integer, PythonRules, Rune, Schema, Universe

SITES, MOST = 4, 999

schema = Schema(
    domains=[
        Domain("fire", Integer("heat", 0, MOST, count=SITES)),
        Domain("well", Integer("water", 0, MOST, count=SITES)),
        Domain("grove", Integer("wood", 0, MOST, count=SITES)),
    ],
    runes=[
        Rune("kindle", site=SITES),
        Rune("douse", site=SITES),
        Rune("conduct", source=SITES, target=SITES),
        Rune("grow", site=SITES),
    ],
    executors=["apprentice", "master"],
    faults=["too_wet"],
    program_length=(12, 20),
)


def kindle(world, site):
    """Wood burns to heat, unless it is soaked. A master burns a larger share."""
    if world.water[site] // 100 > 8:
        world.fault("too_wet")
        return
    wood = world.wood[site]
    burnt = wood // (4 - world.executor)
    world.wood[site] = wood - burnt
    world.heat[site] = min(world.heat[site] + burnt, MOST)


def douse(world, site):
    """Water boils away and takes heat with it. The steam rains on the next site."""
    heat, water = world.heat[site], world.water[site]
    steam, downwind = min(heat, water) // 2, (site + 1) % SITES
    world.heat[site] = heat - steam
    world.water[site] = water - steam
    world.water[downwind] = min(world.water[downwind] + steam, MOST)


def conduct(world, source, target):
    """Heat flows from the warmer site to the cooler."""
    here, there = world.heat[source], world.heat[target]
    flow = (here - there) // 3
    world.heat[source] = here - flow
    world.heat[target] = there + flow


def grow(world, site):
    """Water becomes wood, the faster the cooler the site."""
    water = world.water[site]
    drunk = water * (MOST - world.heat[site]) // (2 * MOST)
    world.water[site] = water - drunk
    world.wood[site] = min(world.wood[site] + drunk, MOST)


def smoulder(world):
    """Each site's heat chars its wood, and fades."""
    for site in range(SITES):
        heat = world.heat[site]
        world.wood[site] = max(world.wood[site] - heat // 4, 0)
        world.heat[site] = heat - heat // 8


flags = ["--planted-bug"] if os.environ.get("PLANT_BUG") else []

universe = Universe(
    schema,
    reference=PythonRules(kindle, douse, conduct, grow, turn=smoulder),
    under_test=ChildProcess(
        # Going through cargo means that a stale binary is never judged.
        ["cargo", "run", "--release", "--quiet", "--", *flags],
        cwd=Path(__file__).parent,
        sources=["Cargo.toml", "src"],
    ),
)
