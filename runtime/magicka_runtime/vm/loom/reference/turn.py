"""A turn of the land alone. The sites take it in order, each passing things to the next."""

from magicka_runtime import Row, World
from magicka_runtime.vm.loom.reference.cells import add, get_next_site
from magicka_runtime.vm.loom.schema import FULL, SCALE, SITES


def pass_turn(world: World) -> None:
    for site in range(SITES):
        move_weather(world, site)
        grow_and_decay(world, site)
        burn_fuse(world, site)
        world.belief[site] = (world.belief[site] + world.life[site]) // 2
    world.moon = FULL - world.moon


def move_weather(world: World, site: int) -> None:
    """Wind carries heat, water runs downhill, and stone shades the next site from the moon."""
    onward = get_next_site(site)
    warmth = world.heat[site] - world.heat[onward]
    flow(world.heat, site, warmth * world.wind[site] // (2 * SCALE))
    flow(world.water, site, (world.stone[site] - world.stone[onward]) // 4)
    add(world.wind, site, (world.heat[site] - world.water[site]) // 4)
    add(world.light, site, (world.moon - world.shadow[site]) // 4)
    add(world.shadow, onward, (world.stone[site] - world.light[site]) // 4)


def grow_and_decay(world: World, site: int) -> None:
    """Life needs water and light. Rot needs life and shadow, and heat burns it away."""
    growth = min(world.water[site], world.light[site])
    add(world.life, site, (growth - world.rot[site] // 2) // 4)
    decay = min(world.life[site], world.shadow[site])
    add(world.rot, site, (decay - world.heat[site] // 2) // 4)


def burn_fuse(world: World, site: int) -> None:
    """When a fuse runs out, its charge melts stone into heat."""
    if world.fuse[site] == 1:
        add(world.stone, site, -world.charge[site])
        add(world.heat, site, world.charge[site])
        world.charge[site] = 0
    world.fuse[site] = max(world.fuse[site] - 1, 0)


def flow(cells: Row, site: int, amount: int) -> None:
    add(cells, site, -amount)
    add(cells, get_next_site(site), amount)
