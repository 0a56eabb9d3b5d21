"""A small game with shared references, cycles, deaths, an enum, a set and chance."""

import enum
import pickle
from dataclasses import dataclass, field

from magicka_runtime import Game, Rune

ARMY_SIZE = 4


class Stance(enum.Enum):
    CALM = enum.auto()
    ANGRY = enum.auto()


@dataclass(eq=False)
class Creature:
    id: int
    hp: int
    stance: Stance = Stance.CALM
    target: Creature | None = None
    marks: set = field(default_factory=set)


@dataclass
class Field:
    creatures: list
    heat: list
    mana: int = 6
    turn: int = 0


def create_state(rng):
    creatures = [Creature(id, rng.randint(4, 12)) for id in range(3)]
    for creature, target in zip(creatures, creatures[1:] + creatures[:1], strict=True):
        creature.target = target
    return Field(creatures, [rng.randrange(5) for _ in range(3)])


def cast_spell(state, spell, executor, rng):
    for rune, operands in spell:
        if state.mana < 1:
            return "no_mana"
        state.mana -= 1
        if rune == "warm":
            state.heat[operands[0]] = min(state.heat[operands[0]] + 2, 20)
        elif rune == "summon" and len(state.creatures) < ARMY_SIZE:
            state.creatures.append(Creature(10 * state.turn + state.mana + 10, 6))
        elif rune == "bolt" and operands[0] < len(state.creatures):
            victim = state.creatures[operands[0]]
            victim.hp -= 1 + state.heat[0] // 2 + (executor == "adept") * rng.randrange(2)
            victim.stance = Stance.ANGRY
            victim.marks.add(executor)
            if victim.hp <= 0:
                state.creatures.remove(victim)
    return None


def advance_turn(state, rng):
    state.turn += 1
    state.mana = min(state.mana + 3, 9)
    state.heat = [max(heat - rng.randrange(2), 0) for heat in state.heat]
    for creature in state.creatures:
        if creature.stance is Stance.ANGRY and creature.target:
            creature.target.hp = max(creature.target.hp - 1, 1)
        creature.stance = Stance.CALM


ARGUMENTS = {
    "create_state": create_state,
    "cast_spell": cast_spell,
    "advance_turn": advance_turn,
    "is_terminal": lambda state: state.turn >= 60,
    "runes": [Rune("bolt", target=ARMY_SIZE), Rune("warm", site=3), "summon"],
    "executors": ["novice", "adept"],
    "program_length": (1, 4),
}
SAVES = {"save_state": pickle.dumps, "load_state": pickle.loads}


def create_game(**arguments):
    return Game(**ARGUMENTS | arguments)
