"""A mage holds a corridor against waves of monsters. Replace the game with your own."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from random import Random

from magicka_runtime import Game, Invariant, Objective, Rune, Token

COSTS = {"bolt": 2, "frost": 2, "focus": 1, "drain": 1}
MAX_MANA = 10
MAX_MONSTERS = 4
LAST_TURN = 30


@dataclass
class Monster:
    id: int
    hp: int
    frozen_turns: int = 0


@dataclass
class Corridor:
    monsters: list[Monster]
    hp: int = 60
    mana: int = MAX_MANA
    turn: int = 0


def create_corridor(rng: Random) -> Corridor:
    return Corridor([Monster(id, rng.randint(6, 12)) for id in (-2, -1)])


def cast_spell(corridor: Corridor, spell: Sequence[Token], caster: str, rng: Random) -> str | None:
    """`focus` doubles the next rune. A returned string is a fault."""
    power = 1
    for rune, operands in spell:
        if not corridor.monsters:
            return "no_target"
        if COSTS[rune] > corridor.mana:
            return "no_mana"
        corridor.mana -= COSTS[rune]
        if rune == "focus":
            power = 2
            continue
        target = corridor.monsters[operands[0] % len(corridor.monsters)]
        if rune == "bolt":
            target.hp -= power * rng.randint(2, 4) * (2 if target.frozen_turns else 1)
        elif rune == "frost":
            target.frozen_turns = power
        elif target.frozen_turns:  # drain gives back what it cost
            target.hp -= power
            corridor.mana += COSTS[rune]
        corridor.monsters = [monster for monster in corridor.monsters if monster.hp > 0]
        power = 1
    return None


def end_turn(corridor: Corridor, rng: Random) -> None:
    for monster in corridor.monsters:
        if monster.frozen_turns:
            monster.frozen_turns -= 1
        else:
            corridor.hp -= 1
    if len(corridor.monsters) < MAX_MONSTERS and rng.random() < 0.5:
        corridor.monsters.append(Monster(corridor.turn, rng.randint(6, 12)))
    corridor.mana = min(corridor.mana + 4, MAX_MANA)
    corridor.turn += 1


def save_corridor(corridor: Corridor) -> str:
    return json.dumps(asdict(corridor))


def load_corridor(text: str) -> Corridor:
    saved = json.loads(text)
    monsters = [Monster(**fields) for fields in saved["monsters"]]
    return Corridor(monsters, saved["hp"], saved["mana"], saved["turn"])


def compute_damage(before: Corridor, after: Corridor) -> int:
    remaining_hp = {monster.id: monster.hp for monster in after.monsters}
    return sum(monster.hp - remaining_hp.get(monster.id, 0) for monster in before.monsters)


universe = Game(
    create_state=create_corridor,
    cast_spell=cast_spell,
    advance_turn=end_turn,
    is_terminal=lambda corridor: corridor.hp <= 0 or corridor.turn >= LAST_TURN,
    runes=["focus", *(Rune(name, target=MAX_MONSTERS) for name in ("bolt", "frost", "drain"))],
    program_length=(1, 5),
    save_state=save_corridor,
    load_state=load_corridor,
    invariants=[
        Invariant("no free mana", lambda old, new: new.mana <= old.mana, check_turns=False),
    ],
    objectives=[Objective("damage", compute_damage, max_score=36)],
)
