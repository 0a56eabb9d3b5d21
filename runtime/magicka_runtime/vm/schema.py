"""The Ring: six sites in a circle, and all that its two runtimes share."""

from enum import IntEnum

from magicka_runtime import Domain, Integer, Rune, Schema

SITES = 6
FULL = 127  # the maximum value of a cell
HALF = 64
SCALE = 128  # the fixed-point representation of 1
INBORN = 32  # the base strength of a caster
LONGEST_FUSE = 5

DOMAINS = "heat", "matter", "motion", "life", "light", "water", "mind", "aether"
RUNES = (
    "kindle", "condense", "quicken", "dissolve", "temper", "pour", "refract", "haunt",
    "bloom", "wither", "storm", "still", "resonate", "ferment", "scry", "bind",
)  # fmt: skip


class Caster(IntEnum):
    SCHOLAR = 0
    SHAMAN = 1
    GOLEM = 2
    TRICKSTER = 3


class Fault(IntEnum):
    DRAINED = 0
    OVERFLOW = 1
    NO_DISTANCE = 2


schema = Schema(
    domains=[Domain(name, Integer(name, 0, FULL, count=SITES)) for name in DOMAINS],
    causal=[Integer("scar", 0, FULL, count=SITES)],
    observation=[Integer("belief", 0, FULL, count=SITES, observes="aether")],
    execution=[Integer("focus", 0, FULL)],
    time=[
        Integer("tide", 0, FULL, count=SITES),
        Integer("fuse", 0, LONGEST_FUSE, count=SITES, countdown=True),
        Integer("charge", 0, FULL, count=SITES),
    ],
    runes=[Rune(name, here=SITES, there=SITES) for name in RUNES],
    executors=Caster,
    faults=Fault,
    program_length=(16, 24),
)
