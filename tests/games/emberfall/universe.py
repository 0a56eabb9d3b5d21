import emberfall

from magicka_runtime import Game, Invariant, Objective, Rune


def get_total_mana(battle):
    return battle.mana + sum(sigil.stored for sigil in battle.pending)


def compute_damage(before, after):
    remaining_hp = {c.id: c.hp for c in after.creatures}
    return sum(c.hp - remaining_hp.get(c.id, 0) for c in before.creatures if c.hostile)


universe = Game(
    create_state=emberfall.create_battle,
    cast_spell=lambda battle, spell, executor, rng: emberfall.cast(
        battle, [(token.rune, *token.operands) for token in spell], executor, rng
    ),
    advance_turn=emberfall.end_turn,
    is_terminal=emberfall.is_over,
    runes=[Rune("aim", x=8, y=8), *(name for name in emberfall.COSTS if name != "aim")],
    executors=list(emberfall.MAGES),
    program_length=(2, 8),
    domains={
        "heat": ["tiles.*.*.heat", "tiles.*.*.burning"],
        "water": ["tiles.*.*.water"],
        "air": ["wind", "tiles.*.*.steam"],
        "charge": ["tiles.*.*.charge"],
        "land": ["tiles.*.*.terrain", "tiles.*.*.growth"],
        "life": ["creatures.*.hp"],
        "position": ["creatures.*.x", "creatures.*.y"],
        "status": ["creatures.*.ward", "creatures.*.stun", "creatures.*.glamour"],
    },
    observation={"creatures.*.seen_x": "creatures.*.x", "creatures.*.seen_y": "creatures.*.y"},
    execution=["mana"],
    time=["pending", "turn"],
    invariants=[
        Invariant(
            "no free mana",
            lambda before, after: get_total_mana(after) <= get_total_mana(before),
            check_turns=False,
        )
    ],
    objectives=[Objective("damage", compute_damage)],
)
