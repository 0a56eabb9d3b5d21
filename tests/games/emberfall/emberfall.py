"""Emberfall: three mages hold a valley of 8 by 8 tiles until dawn.

A spell is read from left to right. Forms and modifiers shape the next element, which spends them.
Heat lights growth and boils water, water carries charge, wind carries fire and steam, and steam
and thickets hide creatures. Each side aims at where it last saw the other.

The pyromancer's strikes heat the ground and burst its fires. The warden's strikes shield friends
instead of touching them. The trickster keeps a form for the whole spell, lets the aim drift
downwind, and can blink into an occupied tile by trading places.
"""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from enum import Enum
from random import Random
from typing import Any

DEFECT = os.environ.get("DEFECT", "")

SIZE = 8
DAWN = 24
WAVES = (12, 18)
GATE = tuple((SIZE - 1, y) for y in range(1, SIZE - 1))
MAX_MANA = 20
BASE_POWER, MAX_POWER = 2, 8
CRITICAL_CHANCE = 0.1
MAX_ARCS = 32
MAGES = ("pyromancer", "warden", "trickster")
STEPS = ((1, 0), (0, 1), (-1, 0), (0, -1))
COSTS = {
    "aim": 0, "seek": 1, "beam": 1, "burst": 1, "ring": 1,
    "amplify": 2, "siphon": 2, "fork": 2, "delay": 1, "echo": 3,
    "fire": 2, "frost": 2, "rain": 2, "spark": 2, "gust": 2, "stone": 2, "grow": 2, "mend": 2,
    "blink": 2, "decoy": 0, "summon": 4, "recall": 1,
}  # fmt: skip

Point = tuple[int, int]
Spell = Sequence[tuple[Any, ...]]  # each a rune's name, then its operands


class Terrain(Enum):
    SOIL = "soil"
    ORE = "ore"
    WALL = "wall"


class Kind(Enum):
    MAGE = "mage"
    WISP = "wisp"
    RAIDER = "raider"
    SALAMANDER = "salamander"
    GOLEM = "golem"


FOES = (Kind.RAIDER, Kind.SALAMANDER, Kind.GOLEM)
HEALTH = {Kind.MAGE: 45, Kind.WISP: 5, Kind.RAIDER: 24, Kind.SALAMANDER: 20, Kind.GOLEM: 32}
BITE = {Kind.WISP: 2, Kind.RAIDER: 3, Kind.SALAMANDER: 2, Kind.GOLEM: 4}


@dataclass
class Tile:
    terrain: Terrain = Terrain.SOIL
    growth: int = 0
    heat: int = 0
    burning: bool = False
    water: int = 0
    steam: int = 0
    charge: int = 0

    @property
    def voltage(self) -> int:
        """The charge that can be drawn. Dry soil holds on to half."""
        if DEFECT == "decorative":
            return 0
        return self.charge if self.water or self.terrain is Terrain.ORE else self.charge // 2


@dataclass
class Wind:
    dx: int
    dy: int
    strength: int


@dataclass
class Creature:
    id: int
    name: str
    kind: Kind
    x: int
    y: int
    hp: int
    seen_x: int  # where the other side believes it is
    seen_y: int
    ward: int = 0
    stun: int = 0
    glamour: Point | None = None

    @property
    def hostile(self) -> bool:
        return self.kind in FOES

    @property
    def position(self) -> Point:
        return self.x, self.y

    @property
    def seen(self) -> Point:
        return self.seen_x, self.seen_y


@dataclass
class Strike:
    element: str
    caster: str
    heading: Point
    cells: list[Point]
    power: int


@dataclass
class Sigil:
    """A delayed strike. `recall` takes back the mana stored in it."""

    strike: Strike
    turns: int
    stored: int


@dataclass
class Battle:
    tiles: list[list[Tile]]
    wind: Wind
    creatures: list[Creature] = field(default_factory=list)
    pending: list[Sigil] = field(default_factory=list)
    mana: int = 16
    turn: int = 0
    next_id: int = 0

    def get_tile(self, point: Point) -> Tile:
        return self.tiles[point[1]][point[0]]

    def get_creature(self, point: Point) -> Creature | None:
        return next((c for c in self.creatures if (c.x, c.y) == point), None)

    def is_open(self, point: Point) -> bool:
        return (
            is_inside(point)
            and self.get_tile(point).terrain is not Terrain.WALL
            and not self.get_creature(point)
        )

    def spawn(self, kind: Kind, point: Point, name: str = "") -> None:
        name = name or kind.value
        self.creatures.append(Creature(self.next_id, name, kind, *point, HEALTH[kind], *point))
        self.next_id += 1

    def list_enemies(self, creature: Creature) -> list[Creature]:
        """Return the enemies of `creature`, sorted by distance to their last observed position."""
        others = [c for c in self.creatures if c.hostile != creature.hostile]
        return sorted(others, key=lambda c: compute_distance(creature.position, c.seen))


def is_inside(point: Point) -> bool:
    return 0 <= point[0] < SIZE and 0 <= point[1] < SIZE


def compute_distance(a: Point, b: Point) -> int:
    return abs(a[0] - b[0]) + abs(a[1] - b[1])


def translate(point: Point, step: Point, times: int = 1) -> Point:
    return point[0] + step[0] * times, point[1] + step[1] * times


def compute_heading(start: Point, end: Point) -> Point:
    dx, dy = end[0] - start[0], end[1] - start[1]
    return max(STEPS, key=lambda step: step[0] * dx + step[1] * dy)


def list_area(form: str, origin: Point, centre: Point) -> list[Point]:
    x, y = centre
    if form == "beam":
        cells = [translate(centre, compute_heading(origin, centre), n) for n in range(5)]
    elif form in ("burst", "ring"):
        square = [(x + dx, y + dy) for dy in (-1, 0, 1) for dx in (-1, 0, 1)]
        cells = [cell for cell in square if form == "burst" or cell != centre]
    else:
        cells = [centre]
    return [cell for cell in cells if is_inside(cell)]


def create_battle(rng: Random) -> Battle:
    """Create ponds, thickets and ore, with the mages in the west and the foes in the east."""
    tiles = [[Tile(growth=rng.randrange(3)) for _ in range(SIZE)] for _ in range(SIZE)]
    battle = Battle(tiles, Wind(*rng.choice(STEPS), rng.randrange(3)))
    for feature in ("pond", "pond", "thicket", "thicket", "seam", "crag"):
        point = rng.randrange(1, SIZE - 1), rng.randrange(SIZE)
        for _ in range(2 if feature == "crag" else 6):
            tile = battle.get_tile(point)
            if feature == "pond":
                tile.water, tile.growth = rng.randint(2, 5), 0
            elif feature == "thicket":
                tile.growth = rng.randint(4, 6)
            else:
                tile.terrain, tile.growth = Terrain.ORE if feature == "seam" else Terrain.WALL, 0
            step = translate(point, rng.choice(STEPS))
            point = step if is_inside(step) else point
    free = [(x, y) for x in range(SIZE) for y in range(SIZE) if battle.is_open((x, y))]
    for name, point in zip(MAGES, rng.sample([p for p in free if p[0] < 2], 3), strict=True):
        battle.spawn(Kind.MAGE, point, name)
    for point in rng.sample([p for p in free if p[0] > 3], rng.randint(3, 4)):
        battle.spawn(rng.choice(FOES), point)
    return battle


def apply_damage(creature: Creature | None, damage: int) -> None:
    if creature:
        absorbed = min(creature.ward, damage)
        creature.ward -= absorbed
        creature.hp -= damage - absorbed


def fire(battle: Battle, strike: Strike, tile: Tile, victim: Creature | None, power: int) -> None:
    tile.heat = min(tile.heat + 2 * power, 20)
    if victim and victim.kind is not Kind.SALAMANDER:
        apply_damage(victim, max(0, power + tile.growth // 2 - tile.water))


def frost(battle: Battle, strike: Strike, tile: Tile, victim: Creature | None, power: int) -> None:
    if DEFECT == "twin":
        rain(battle, strike, tile, victim, 2 * power)
        return
    shock = max(tile.heat, 0) // 2  # what was hot cracks
    tile.heat, tile.burning = max(tile.heat - 2 * power, -10), False
    apply_damage(victim, power // 2 + shock)
    if victim and tile.water:
        victim.stun = 2


def rain(battle: Battle, strike: Strike, tile: Tile, victim: Creature | None, power: int) -> None:
    tile.water, tile.burning = min(tile.water + power, 9), False
    if victim and victim.kind is Kind.SALAMANDER:
        apply_damage(victim, power + power // 2)


def spark(battle: Battle, strike: Strike, tile: Tile, victim: Creature | None, power: int) -> None:
    """Charges the ground, then arcs between foes who stand in water, fading as it goes."""
    damage = power // 2 + 1 + tile.voltage // 2
    tile.charge = min(tile.charge + power, 12)
    for _ in range(MAX_ARCS):
        if not victim or not damage:
            break
        apply_damage(victim, damage + (damage // 2 if victim.kind is Kind.GOLEM else 0))
        source = victim
        near = [c for c in battle.creatures if c.hostile and c.hp > 0]
        if DEFECT != "dominant":
            near = [c for c in near if 0 < compute_distance(c.position, source.position) <= 3]
            near = [c for c in near if battle.get_tile(c.position).water]
            damage //= 2
        victim = min(
            near, key=lambda c: compute_distance(c.position, source.position), default=None
        )


def gust(battle: Battle, strike: Strike, tile: Tile, victim: Creature | None, power: int) -> None:
    battle.wind = Wind(*strike.heading, min(power, 4))
    tile.steam = 0
    if not victim:
        return
    on_ice = tile.water and tile.heat < 0
    for left in range(power // 2 + (3 if on_ice else 0), 0, -1):
        step = translate(victim.position, strike.heading)
        if not battle.is_open(step):
            apply_damage(victim, left + 1)
            apply_damage(battle.get_creature(step), left)
            break
        victim.x, victim.y = step


def stone(battle: Battle, strike: Strike, tile: Tile, victim: Creature | None, power: int) -> None:
    """Raises a wall, breaks one down to ore, or crushes whoever is in the way."""
    if victim:
        apply_damage(victim, 2 * power if victim.stun else power // 2)
    else:
        tile.terrain = Terrain.ORE if tile.terrain is Terrain.WALL else Terrain.WALL
        tile.growth, tile.burning = 0, False


def grow(battle: Battle, strike: Strike, tile: Tile, victim: Creature | None, power: int) -> None:
    if tile.terrain is Terrain.SOIL:
        tile.growth, tile.water = min(tile.growth + power + tile.water, 9), tile.water // 2
        if victim and tile.growth >= 6:
            victim.stun = max(victim.stun, 1)


def mend(battle: Battle, strike: Strike, tile: Tile, victim: Creature | None, power: int) -> None:
    """Heals the living out of the growth nearby, and unmakes golems."""
    if victim and victim.kind is Kind.GOLEM:
        apply_damage(victim, power + tile.growth)
    elif victim:
        victim.hp, victim.stun = min(victim.hp + power + tile.growth, HEALTH[victim.kind]), 0
    tile.growth //= 2


ELEMENTS: dict[str, Callable[[Battle, Strike, Tile, Creature | None, int], None]] = {
    element.__name__: element for element in (fire, frost, rain, spark, gust, stone, grow, mend)
}


def apply_strike(battle: Battle, strike: Strike, rng: Random) -> None:
    power = strike.power * (2 if rng.random() < CRITICAL_CHANCE else 1)
    for cell in strike.cells:
        tile = battle.get_tile(cell)
        victim = battle.get_creature(cell)
        if strike.caster == "warden" and victim and not victim.hostile and strike.element != "mend":
            victim.ward = min(victim.ward + 3, 10)
            continue
        if strike.caster == "pyromancer":
            tile.heat = min(tile.heat + 1, 20)
            if tile.burning:
                apply_damage(victim, tile.growth)
                tile.growth, tile.burning = 0, False
        ELEMENTS[strike.element](battle, strike, tile, victim, power)


def cast(battle: Battle, spell: Spell, caster: str, rng: Random) -> str | None:
    """Cast runes such as `("aim", 3, 4)` and `("fire",)`, deducting each one's mana in order."""
    mage = next((c for c in battle.creatures if c.name == caster), None)
    if mage is None:
        return "caster_fallen"
    foes = battle.list_enemies(mage)
    target = foes[0].seen if foes else GATE[2]
    form, power, forked, delay = last = "point", BASE_POWER, False, 0
    paid, fault = 0, None
    for rune, *operands in spell:
        if rune not in COSTS or len(operands) != (2 if rune == "aim" else 0):
            fault = "garbled"
            break
        if COSTS[rune] > battle.mana:
            fault = "no_mana"
            break
        battle.mana -= COSTS[rune]
        paid += COSTS[rune]
        if rune == "aim":
            target = operands[0] % SIZE, operands[1] % SIZE
        elif rune == "seek":
            target = min(foes, key=lambda c: c.hp).seen if foes else target
        elif rune in ("beam", "burst", "ring"):
            form = rune
        elif rune == "amplify":
            power = min(2 * power, MAX_POWER)
        elif rune == "siphon":
            drawn = 0
            for tile in map(battle.get_tile, list_area("burst", mage.position, mage.position)):
                drawn += max(tile.heat, 0) + tile.voltage
                tile.heat, tile.charge, tile.burning = min(tile.heat, 0), 0, False
            power = min(power + min(drawn // 2, 3), MAX_POWER)
        elif rune == "fork":
            forked = True
        elif rune == "delay":
            delay = min(delay + 1, 3)
        elif rune == "echo":
            form, power, forked, delay = last
        elif rune == "blink":
            other = battle.get_creature(target)
            if other and caster == "trickster":
                (other.x, other.y), (mage.x, mage.y) = mage.position, target
            elif free := [
                p for p in list_area("burst", mage.position, target) if battle.is_open(p)
            ]:
                mage.x, mage.y = min(free, key=lambda p: compute_distance(p, target))
        elif rune == "decoy":
            mage.glamour = target
        elif rune == "summon":
            free = [p for p in list_area("burst", mage.position, target) if battle.is_open(p)]
            if free and sum(c.kind is Kind.WISP for c in battle.creatures) < 2:
                battle.spawn(Kind.WISP, min(free, key=lambda p: compute_distance(p, target)))
        elif rune == "recall":
            if battle.pending:
                battle.mana += battle.pending.pop().stored
        else:
            cells = list_area(form, mage.position, target)
            second = next((c.seen for c in foes if c.seen != target), None) if forked else None
            if second:
                cells += [p for p in list_area(form, mage.position, second) if p not in cells]
            strike = Strike(rune, caster, compute_heading(mage.position, target), cells, power)
            if delay:
                worth = power * len(cells) // 12
                strike.power += delay  # a sigil ripens while it waits
                stored = worth if DEFECT == "exploit" else min(worth, paid)
                battle.pending.append(Sigil(strike, delay, stored))
            else:
                apply_strike(battle, strike, rng)
            last = form, power, forked, delay
            power, forked, delay, paid = BASE_POWER, False, 0, 0
            drift = translate(target, (battle.wind.dx, battle.wind.dy))
            if caster != "trickster":
                form = "point"
            elif battle.wind.strength and is_inside(drift):
                target = drift
    remove_dead(battle)
    return fault


def remove_dead(battle: Battle) -> None:
    """Remove dead creatures, adding ore, heat, charge or growth to their tiles."""
    for creature in [c for c in battle.creatures if c.hp <= 0]:
        battle.creatures.remove(creature)
        tile = battle.get_tile(creature.position)
        if creature.kind is Kind.GOLEM:
            tile.terrain, tile.growth = Terrain.ORE, 0
        elif creature.kind is Kind.SALAMANDER:
            tile.heat = min(tile.heat + 8, 20)
        elif creature.kind is Kind.WISP:
            tile.charge = min(tile.charge + 6, 12)
        elif tile.terrain is Terrain.SOIL:
            tile.growth = min(tile.growth + 3, 9)


def update_weather(battle: Battle, rng: Random) -> None:
    wind = battle.wind
    carried: list[tuple[Point, int, int]] = []
    for y, row in enumerate(battle.tiles):
        for x, tile in enumerate(row):
            if tile.water and tile.heat >= 4:
                tile.water, tile.heat, tile.steam = tile.water - 1, tile.heat - 3, 3
            tile.burning = tile.growth > 0 and not tile.water and (tile.burning or tile.heat >= 4)
            if tile.burning:
                tile.growth, tile.heat = tile.growth - 1, min(tile.heat + 3, 20)
            if wind.strength and (tile.burning or tile.steam):
                embers = 2 + wind.strength if tile.burning else 0
                carried.append(((x + wind.dx, y + wind.dy), embers, tile.steam - 1))
            if tile.heat:
                tile.heat -= 1 + tile.heat // 4 if tile.heat > 0 else -1
            if tile.steam:
                tile.steam -= 1
            if tile.charge and tile.terrain is not Terrain.ORE:
                tile.charge -= 1
    for point, embers, steam in carried:
        if is_inside(point):
            tile = battle.get_tile(point)
            tile.heat, tile.steam = min(tile.heat + embers, 20), max(tile.steam, steam)
    if rng.random() < 0.2:
        battle.wind = Wind(*rng.choice(STEPS), rng.randrange(3))


def run_creature_turn(battle: Battle, creature: Creature, rng: Random) -> None:
    """Move `creature` towards the nearest enemy's observed position, and attack if it is there."""
    enemies = battle.list_enemies(creature)
    if creature.stun or creature.kind is Kind.MAGE or not enemies:
        return
    target = enemies[0]
    if compute_distance(creature.position, target.seen) > 1:
        steps = [
            p for p in (translate(creature.position, step) for step in STEPS) if battle.is_open(p)
        ]
        limping = 3 * creature.hp < 2 * HEALTH[creature.kind] and battle.turn % 2
        if steps and not limping:
            creature.x, creature.y = min(
                steps,
                key=lambda p: compute_distance(p, target.seen) + 2 * battle.get_tile(p).burning,
            )
    elif target.seen == target.position:
        apply_damage(target, BITE[creature.kind] * (2 if rng.random() < CRITICAL_CHANCE else 1))
    else:
        target.glamour, target.seen_x, target.seen_y = None, target.x, target.y


def apply_tile_effects(battle: Battle, creature: Creature) -> None:
    tile = battle.get_tile(creature.position)
    creature.stun = max(creature.stun - 1, 0)
    if creature.kind is Kind.SALAMANDER:
        tile.heat = min(tile.heat + max(creature.hp, 0) // 5, 20)
        apply_damage(creature, tile.water // 3)
    else:
        apply_damage(creature, abs(tile.heat) // 6 + tile.burning)
    if tile.voltage >= 3 and creature.kind is not Kind.WISP:
        apply_damage(creature, tile.voltage // 2)
        creature.stun, tile.charge = max(creature.stun, 1), 0


def update_observations(battle: Battle) -> None:
    for creature in battle.creatures:
        tile = battle.get_tile(creature.position)
        if creature.glamour and DEFECT != "cosmetic":
            creature.seen_x, creature.seen_y = creature.glamour
        elif tile.burning or not (tile.steam or tile.growth >= 4):
            creature.seen_x, creature.seen_y = creature.position


def spawn_reinforcements(battle: Battle, rng: Random) -> None:
    for _ in range(2):
        gaps = [p for p in GATE if battle.is_open(p)]
        if gaps or DEFECT == "crash":
            battle.spawn(rng.choice(FOES), rng.choice(gaps))


def end_turn(battle: Battle, rng: Random) -> None:
    battle.turn += 1
    update_observations(battle)
    for creature in battle.creatures:
        run_creature_turn(battle, creature, rng)
    for sigil in battle.pending:
        sigil.turns -= 1
        if sigil.turns <= 0:
            apply_strike(battle, sigil.strike, rng)
    battle.pending = [sigil for sigil in battle.pending if sigil.turns > 0]
    update_weather(battle, rng)
    for creature in battle.creatures:
        apply_tile_effects(battle, creature)
    remove_dead(battle)
    if battle.turn in WAVES:
        spawn_reinforcements(battle, rng)
    update_observations(battle)
    vigour = 4 + sum(c.hp for c in battle.creatures if c.kind is Kind.MAGE) // 24
    battle.mana = max(battle.mana, min(battle.mana + vigour, MAX_MANA))


def is_over(battle: Battle) -> bool:
    return battle.turn >= DAWN or not any(c.kind is Kind.MAGE for c in battle.creatures)
