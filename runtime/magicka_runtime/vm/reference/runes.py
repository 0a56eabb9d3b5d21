"""The sixteen runes. Each takes the same steps in the same order:

1. Three cells give it a potential, by a law of its own.
2. The caster draws an amount from that potential.
3. The amount is worked on one cell here and on one cell there.
"""

from magicka_runtime import World
from magicka_runtime.vm.reference.casting import change, draw, mean, work_here, work_there
from magicka_runtime.vm.schema import FULL, HALF, SCALE, Fault

# Conversions spend one thing to make another.


def kindle(world: World, here: int, there: int) -> None:
    """Matter burns to heat, as far as wind and light both allow. Water damps it."""
    potential = min(world.motion[here], world.light[there]) + HALF - world.water[here]
    amount = draw(world, here, there, potential)
    work_here(world, world.matter, here, -amount)
    work_there(world, world.heat, there, amount)


def condense(world: World, here: int, there: int) -> None:
    """Aether sets into matter where it is wet here and cold there. A strong mind helps."""
    chill = world.water[here] * (FULL - world.heat[there]) // SCALE
    amount = draw(world, here, there, chill + world.mind[here] - HALF // 2)
    work_here(world, world.aether, here, -amount)
    work_there(world, world.matter, there, amount)


def quicken(world: World, here: int, there: int) -> None:
    """Heat becomes motion, by the gulf between mind and life. Heavy ground holds it back."""
    potential = abs(world.mind[here] - world.life[there]) + HALF - world.matter[there]
    amount = draw(world, here, there, potential)
    work_here(world, world.heat, here, -amount)
    work_there(world, world.motion, there, amount)


def dissolve(world: World, here: int, there: int) -> None:
    """Life melts to water, by what the aether has over the matter there, and by the heat."""
    potential = max(world.aether[here] - world.matter[there], 0) + world.heat[here] - HALF // 2
    amount = draw(world, here, there, potential)
    work_here(world, world.life, here, -amount)
    work_there(world, world.water, there, amount)


# Exchanges run either way, down a slope.


def temper(world: World, here: int, there: int) -> None:
    """Light becomes mind down the slope from the heat here to the calmer of air and aether."""
    potential = world.heat[here] - min(world.motion[there], world.aether[there])
    amount = draw(world, here, there, potential)
    work_here(world, world.light, here, -amount)
    work_there(world, world.mind, there, amount)


def pour(world: World, here: int, there: int) -> None:
    """Water runs down the ground's slope, or where a mind calls it, and feeds life there."""
    if here == there:
        world.fault(Fault.NO_DISTANCE)
        return
    potential = world.matter[here] - world.matter[there] + world.mind[there] - HALF
    amount = draw(world, here, there, potential)
    work_here(world, world.water, here, -amount)
    work_there(world, world.life, there, amount)


def refract(world: World, here: int, there: int) -> None:
    """Motion turns to light when water and aether outweigh the heat's shimmer, and else back."""
    potential = world.water[there] + world.aether[there] - world.heat[there] - HALF
    amount = draw(world, here, there, potential)
    work_here(world, world.motion, here, -amount)
    work_there(world, world.light, there, amount)


def haunt(world: World, here: int, there: int) -> None:
    """Mind thins into aether on the wind, unless life and light are too far apart."""
    potential = world.motion[there] - abs(world.life[here] - world.light[here])
    amount = draw(world, here, there, potential)
    work_here(world, world.mind, here, -amount)
    work_there(world, world.aether, there, amount)


# Surges raise two things together, or lower them.


def bloom(world: World, here: int, there: int) -> None:
    """Light and water together raise life, and the aether around it. Warmth helps."""
    growth = world.light[here] * world.water[there] // SCALE
    amount = draw(world, here, there, growth + world.heat[there] - HALF)
    work_here(world, world.life, here, amount)
    work_there(world, world.aether, there, amount)


def wither(world: World, here: int, there: int) -> None:
    """Heat or wind, whichever is fiercer, wears away water and matter. Life resists."""
    potential = max(world.heat[here], world.motion[there]) - world.life[there]
    amount = draw(world, here, there, potential)
    work_here(world, world.water, here, -amount)
    work_there(world, world.matter, there, -amount)


def storm(world: World, here: int, there: int) -> None:
    """A gulf between aether and mind stirs wind and rain in the dark. It leaves a scar."""
    potential = abs(world.aether[there] - world.mind[there]) + HALF - world.light[here]
    amount = draw(world, here, there, potential)
    work_here(world, world.motion, here, amount)
    work_there(world, world.water, there, amount)
    change(world, world.scar, there, amount)


def still(world: World, here: int, there: int) -> None:
    """Stone or water, whichever is less, calms heat and motion, and so does a quiet mind.

    It restores half of the focus that the caster lacks.
    """
    potential = min(world.matter[here], world.water[there]) + HALF - world.mind[there]
    amount = draw(world, here, there, potential)
    work_here(world, world.heat, here, -amount)
    work_there(world, world.motion, there, -amount)
    world.focus = mean(world.focus, FULL)


# Sympathies make two things rise or fall as one.


def resonate(world: World, here: int, there: int) -> None:
    """Aether and light follow motion and mind here, against the life there."""
    potential = world.motion[here] + world.mind[here] - world.life[there] - HALF
    amount = draw(world, here, there, potential)
    work_here(world, world.aether, here, amount)
    work_there(world, world.light, there, amount)


def ferment(world: World, here: int, there: int) -> None:
    """Matter and heat grow when life and water outdo the stronger of light and shade."""
    glare = abs(world.light[there] - HALF) + HALF
    amount = draw(world, here, there, world.life[here] + world.water[here] - glare - HALF // 2)
    work_here(world, world.matter, here, amount)
    work_there(world, world.heat, there, amount)


def scry(world: World, here: int, there: int) -> None:
    """Light and mind follow the aether there, less the motion or the life that clouds it.

    The caster learns the truth about that site, and it costs half of its focus.
    """
    truth = world.aether[there]
    amount = draw(world, here, there, truth - max(world.motion[there], world.life[here]))
    work_here(world, world.light, here, amount)
    work_there(world, world.mind, there, amount)
    world.belief[there] = truth
    world.focus //= 2


def bind(world: World, here: int, there: int) -> None:
    """Mind and life follow the light there and the aether here, less the matter here.

    As much is bound as a charge, which falls due after as many turns as the sites are apart.
    """
    potential = world.light[there] + world.aether[here] - world.matter[here] - HALF
    amount = draw(world, here, there, potential)
    work_here(world, world.mind, here, amount)
    work_there(world, world.life, there, amount)
    change(world, world.charge, there, amount)
    world.fuse[there] = abs(here - there)
