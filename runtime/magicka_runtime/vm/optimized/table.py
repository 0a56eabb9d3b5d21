"""The runes as rows of a table: which cells each reads and changes, and by which law."""

import numpy as np

from magicka_runtime.vm.schema import DOMAINS, RUNES, schema

HEAT, MATTER, MOTION, LIFE, LIGHT, WATER, MIND, AETHER = map(schema.offsets.__getitem__, DOMAINS)
SCAR, BELIEF, FOCUS, TIDE, FUSE, CHARGE = (
    schema.offsets[name] for name in ("scar", "belief", "focus", "tide", "fuse", "charge")
)
POUR, STORM, STILL, SCRY, BIND = map(RUNES.index, ("pour", "storm", "still", "scry", "bind"))
H, T = 0, 1  # here, there

# Laws over the three values read, a, b and c. Each ends by adding the rune's constant.
(
    LESSER_LESS,  # min(a, b) - c
    GULF_LESS,  # |a - b| - c
    GREATER_LESS,  # max(a, b) - c
    SUM_LESS,  # a + b - c
    SLOPE_PLUS,  # a - b + c
    EXCESS_PLUS,  # max(a - b, 0) + c
    PRODUCT_PLUS,  # a * b / 128 + c
    LACK_PLUS,  # a * (127 - b) / 128 + c
    LESS_LESSER,  # a - min(b, c)
    LESS_GREATER,  # a - max(b, c)
    LESS_GULF,  # a - |b - c|
    SUM_LESS_GLARE,  # b + c - |a - 64|
) = range(12)

# law, constant; the three cells read; the cell changed here and its sign; likewise there.
_ROWS = {
    "kindle": (LESSER_LESS, 64, MOTION, H, LIGHT, T, WATER, H, MATTER, -1, HEAT, 1),
    "condense": (LACK_PLUS, -32, WATER, H, HEAT, T, MIND, H, AETHER, -1, MATTER, 1),
    "quicken": (GULF_LESS, 64, MIND, H, LIFE, T, MATTER, T, HEAT, -1, MOTION, 1),
    "dissolve": (EXCESS_PLUS, -32, AETHER, H, MATTER, T, HEAT, H, LIFE, -1, WATER, 1),
    "temper": (LESS_LESSER, 0, HEAT, H, MOTION, T, AETHER, T, LIGHT, -1, MIND, 1),
    "pour": (SLOPE_PLUS, -64, MATTER, H, MATTER, T, MIND, T, WATER, -1, LIFE, 1),
    "refract": (SUM_LESS, -64, WATER, T, AETHER, T, HEAT, T, MOTION, -1, LIGHT, 1),
    "haunt": (LESS_GULF, 0, MOTION, T, LIFE, H, LIGHT, H, MIND, -1, AETHER, 1),
    "bloom": (PRODUCT_PLUS, -64, LIGHT, H, WATER, T, HEAT, T, LIFE, 1, AETHER, 1),
    "wither": (GREATER_LESS, 0, HEAT, H, MOTION, T, LIFE, T, WATER, -1, MATTER, -1),
    "storm": (GULF_LESS, 64, AETHER, T, MIND, T, LIGHT, H, MOTION, 1, WATER, 1),
    "still": (LESSER_LESS, 64, MATTER, H, WATER, T, MIND, T, HEAT, -1, MOTION, -1),
    "resonate": (SUM_LESS, -64, MOTION, H, MIND, H, LIFE, T, AETHER, 1, LIGHT, 1),
    "ferment": (SUM_LESS_GLARE, -96, LIGHT, T, LIFE, H, WATER, H, MATTER, 1, HEAT, 1),
    "scry": (LESS_GREATER, 0, AETHER, T, MOTION, T, LIFE, H, LIGHT, 1, MIND, 1),
    "bind": (SUM_LESS, -64, LIGHT, T, AETHER, H, MATTER, H, MIND, 1, LIFE, 1),
}
TABLE = np.array([_ROWS[name] for name in RUNES], np.int64)
