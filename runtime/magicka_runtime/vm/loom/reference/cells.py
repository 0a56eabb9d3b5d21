"""Find and change the cells of the Loom."""

from magicka_runtime import Row, World
from magicka_runtime.vm.loom.schema import FULL, SITES


def get_essence(world: World, essence: int) -> Row:
    rows: tuple[Row, ...] = (
        world.heat, world.water, world.wind, world.stone,
        world.light, world.shadow, world.life, world.rot,
    )  # fmt: skip
    return rows[essence]


def get_opposite(world: World, essence: int) -> Row:
    return get_essence(world, essence ^ 1)


def get_next_site(site: int) -> int:
    return (site + 1) % SITES


def clamp(value: int) -> int:
    return min(max(value, 0), FULL)


def add(cells: Row, site: int, amount: int) -> None:
    cells[site] = clamp(cells[site] + amount)
