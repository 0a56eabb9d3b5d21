"""The four runes that change the land. Each works on one essence, at the target."""

from magicka_runtime import World
from magicka_runtime.vm.loom.reference.casting import (
    end_working,
    exert,
    fill_hand,
    strike,
    take_half_of_hand,
)
from magicka_runtime.vm.loom.reference.cells import add, get_essence, get_next_site, get_opposite
from magicka_runtime.vm.loom.schema import FULL, PRODUCTS


def draw(world: World, essence: int) -> None:
    """Take half of the essence into the hand. Its opposite repels it, and adds a quarter."""
    site, cells = world.target, get_essence(world, essence)
    potential = cells[site] // 2 + get_opposite(world, essence)[site] // 4
    amount = exert(world, site, potential)
    strike(world, cells, site, -amount)
    fill_hand(world, amount)
    end_working(world, site)


def pour(world: World, essence: int) -> None:
    """Spend half of the hand on the essence, which drives out half as much of its opposite."""
    site, spent = world.target, take_half_of_hand(world)
    amount = exert(world, site, spent)
    strike(world, get_essence(world, essence), site, amount)
    add(get_opposite(world, essence), site, -amount // 2)
    end_working(world, site)


def push(world: World, essence: int) -> None:
    """Move the essence to the next site, as far as its opposite there leaves room."""
    site, cells = world.target, get_essence(world, essence)
    onward = get_next_site(site)
    room = FULL - get_opposite(world, essence)[onward]
    amount = exert(world, site, min(cells[site], room))
    add(cells, site, -amount)
    strike(world, cells, onward, amount)
    end_working(world, site)


def react(world: World, essence: int) -> None:
    """Consume the essence and its opposite, as far as both last, to make their product."""
    site, cells, opposite = world.target, get_essence(world, essence), get_opposite(world, essence)
    amount = exert(world, site, min(cells[site], opposite[site]))
    add(cells, site, -amount // 2)
    add(opposite, site, -amount // 2)
    strike(world, get_essence(world, PRODUCTS[essence]), site, amount)
    end_working(world, site)
