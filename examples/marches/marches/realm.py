"""What there is in the Marches."""

from enum import IntEnum

from magicka_runtime import Boolean, Domain, Enum, Integer, Rune, Schema
from magicka_runtime.world.fields import Field

PROVINCES = 5
MOST = 255
MIDDLING = 128
LONGEST_MARCH = 4  # turns


class Weather(IntEnum):
    CLEAR = 0
    RAIN = 1
    STORM = 2


class Creed(IntEnum):
    SUN = 0
    MOON = 1
    STONE = 2


class Caster(IntEnum):
    WITCH = 0
    ABBOT = 1
    REEVE = 2


def stock(name: str, observes: str | None = None) -> Field:
    """An amount that each province has."""
    return Integer(name, 0, MOST, count=PROVINCES, observes=observes)


schema = Schema(
    domains=[
        Domain("fields", stock("grain")),
        Domain("forest", stock("timber"), Boolean("blighted", count=PROVINCES)),
        Domain("river", stock("water")),
        Domain("sky", stock("wind"), Enum("weather", Weather, count=PROVINCES)),
        Domain("folk", stock("people"), stock("unrest")),
        Domain("trade", stock("coin"), Integer("prices", 0, MOST)),
        Domain("arms", stock("spears")),
        Domain("faith", stock("piety"), Enum("creed", Creed, count=PROVINCES)),
        Domain("wilds", stock("wolves")),
    ],
    causal=[stock("grudge")],
    observation=[stock("rumour", observes="unrest")],
    execution=[Integer("favour", 0, MOST)],
    time=[
        stock("moon"),
        Integer("march", 0, LONGEST_MARCH, count=PROVINCES, countdown=True),
    ],
    runes=[
        *(Rune(name, home=PROVINCES) for name in ("reap", "fell", "brew", "preach", "hunt", "dam")),
        *(
            Rune(name, home=PROVINCES, abroad=PROVINCES)
            for name in ("barter", "raid", "migrate", "tithe", "howl", "muster")
        ),
    ],
    executors=Caster,
    faults=["exhausted", "same_province"],
    program_length=(20, 28),
)
