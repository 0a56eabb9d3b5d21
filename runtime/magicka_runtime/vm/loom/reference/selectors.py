"""The runes that choose the target. After `invert`, `seek` and `hunt` look for the least."""

from magicka_runtime import Row, World
from magicka_runtime.vm.loom.reference.casting import fill_hand, take_inversion
from magicka_runtime.vm.loom.reference.cells import get_essence
from magicka_runtime.vm.loom.schema import SCALE, SITES


def aim(world: World, site: int) -> None:
    world.target = site


def seek(world: World, essence: int) -> None:
    """Target the site with the most of the essence."""
    select_extreme_site(world, get_essence(world, essence))


def hunt(world: World) -> None:
    """Target the site where the caster believes that most life is, and learn the truth there."""
    site = select_extreme_site(world, world.belief)
    world.belief[site] = world.life[site]


def select_extreme_site(world: World, cells: Row) -> int:
    """Target the first site with the most. The more it stands out, the more the hand gains."""
    sign = -1 if take_inversion(world) else 1
    best, total = -SCALE, 0
    best_site = 0  # magicka: equivalent, the first site always replaces it
    for site, value in enumerate(cells):
        total += sign * value
        if sign * value > best:
            best_site, best = site, sign * value
    world.target = best_site
    fill_hand(world, (SITES * best - total) // 8)
    return best_site
