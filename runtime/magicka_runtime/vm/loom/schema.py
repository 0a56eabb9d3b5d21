"""The Loom: six sites in a circle, and all that its two runtimes share."""

from enum import IntEnum

from magicka_runtime import Boolean, Domain, Integer, Rune, Schema

SITES = 6
FULL = 127  # the maximum value of a cell
HALF = 64
SCALE = 128  # the fixed-point representation of 1
NORMAL_GAIN = 2  # a gain is in halves
MAX_GAIN = 6
LONGEST_FUSE = 3


class Essence(IntEnum):
    """Each two in turn are opposites."""

    HEAT = 0
    WATER = 1
    WIND = 2
    STONE = 3
    LIGHT = 4
    SHADOW = 5
    LIFE = 6
    ROT = 7


# What `react` makes of each essence and its opposite.
PRODUCTS = (
    Essence.WIND,  # heat boils water to steam
    Essence.LIFE,  # water cools heat to a spring
    Essence.SHADOW,  # wind grinds stone to dust
    Essence.HEAT,  # stone stops wind by friction
    Essence.STONE,  # light fixes shadow as crystal
    Essence.ROT,  # shadow smothers light, and mould grows
    Essence.LIGHT,  # life feeds on rot, and glows
    Essence.WATER,  # rot dissolves life
)


class Caster(IntEnum):
    ADEPT = 0
    SEER = 1
    WANDERER = 2
    WARDEN = 3


class Fault(IntEnum):
    FIZZLE = 0
    SPILL = 1


schema = Schema(
    domains=[
        Domain(e.name.lower(), Integer(e.name.lower(), 0, FULL, count=SITES)) for e in Essence
    ],
    causal=[Integer("ward", 0, FULL, count=SITES)],
    observation=[Integer("belief", 0, FULL, count=SITES, observes="life")],
    execution=[
        Integer("target", 0, SITES - 1),
        Integer("hand", 0, FULL),
        Integer("gain", 0, MAX_GAIN),
        Boolean("inverted"),
        Boolean("spreading"),
    ],
    time=[
        Integer("moon", 0, FULL),
        Integer("fuse", 0, LONGEST_FUSE, count=SITES, countdown=True),
        Integer("charge", 0, FULL, count=SITES),
    ],
    runes=[
        *(Rune(name, essence=len(Essence)) for name in ("draw", "pour", "push", "react")),
        Rune("aim", site=SITES),
        Rune("seek", essence=len(Essence)),
        *map(Rune, ("hunt", "invert", "amplify", "spread")),
        Rune("when", essence=len(Essence)),
        Rune("bind"),
        Rune("delay", turns=LONGEST_FUSE),
    ],
    executors=Caster,
    faults=Fault,
    program_length=(24, 32),
)
