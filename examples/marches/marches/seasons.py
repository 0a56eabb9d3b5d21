"""A turn of the realm alone."""

from magicka_runtime import World

from .casters import add, onward
from .realm import MOST, PROVINCES, Weather


def pass_season(world: World) -> None:
    for province in range(PROVINCES):
        work_the_land(world, province)
        end_march(world, province)
        world.rumour[province] = (world.rumour[province] + world.unrest[province]) // 2
        world.moon[province] = MOST - world.moon[province]
        world.grudge[province] //= 2


def work_the_land(world: World, province: int) -> None:
    """Each of these carries one stock's fortune to another, here or down the road."""
    beyond = onward(province)
    if world.weather[province] != Weather.CLEAR:
        add(world.water, beyond, world.wind[province] // 8)
    add(world.grain, province, (world.water[province] - world.people[province]) // 8)
    add(world.people, beyond, (world.coin[province] - world.wolves[province]) // 8)
    add(world.unrest, beyond, (world.prices - world.grain[province]) // 8)
    add(world.wolves, beyond, (world.timber[province] - world.spears[province]) // 8)
    if world.blighted[province]:
        add(world.timber, beyond, -world.timber[province] // 8)


def end_march(world: World, province: int) -> None:
    """An army that arrives plunders by the province's grudge, and its people turn to prayer."""
    if world.march[province] == 1:
        add(world.coin, province, -world.grudge[province] // 2)
        add(world.piety, province, world.unrest[province] // 4)
    world.march[province] = max(world.march[province] - 1, 0)
