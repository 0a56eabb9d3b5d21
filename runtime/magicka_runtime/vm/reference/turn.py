"""A turn of the world alone. The sites take it in order, each passing things to the next."""

from magicka_runtime import Row, World
from magicka_runtime.vm.reference.casting import bounded, mean
from magicka_runtime.vm.schema import FULL, SITES


def pass_turn(world: World) -> None:
    for site in range(SITES):
        onward = (site + 1) % SITES
        # Heat spreads, water runs down the ground's slope, and life follows light against wind.
        flow(world.heat, site, onward, (world.heat[site] - world.heat[onward]) // 4)
        flow(world.water, site, onward, (world.matter[site] - world.matter[onward]) // 4)
        add(world.life, site, (world.light[site] - world.motion[site]) // 4)
        # Moving air follows warmth, and minds draw light from the aether.
        add(world.motion, onward, (world.heat[site] - world.water[site]) // 4)
        add(world.light, onward, (world.aether[site] - world.mind[site]) // 4)
        burn_fuse(world, site)
        world.belief[site] = mean(world.belief[site], world.aether[site])
        world.scar[site] //= 2
        world.tide[site] = FULL - world.tide[site]


def burn_fuse(world: World, site: int) -> None:
    """When a fuse runs out, half of its charge bursts from the site's matter as aether."""
    if world.fuse[site] == 1:
        burst = world.charge[site] // 2
        add(world.matter, site, -burst)
        add(world.aether, site, burst)
        world.charge[site] = 0
    world.fuse[site] = max(world.fuse[site] - 1, 0)


def flow(cells: Row, site: int, onward: int, amount: int) -> None:
    add(cells, site, -amount)
    add(cells, onward, amount)


def add(cells: Row, site: int, amount: int) -> None:
    cells[site] = bounded(cells[site] + amount)
