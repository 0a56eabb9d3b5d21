"""A universe of templates: sixteen runes move an amount between two domains, by five laws."""

from magicka_runtime import Domain, Integer, PythonRules, Rune, Schema, Universe

SITES, MAXIMUM, MIDDLE = 6, 255, 128
DOMAINS = "heat", "water", "stone", "air", "life", "mind", "light", "void"
SCHOLAR, SEER, WARDEN, ECHO = range(4)


def compute_gradient(source, sink, guide):
    return (source - sink) // 4 + (guide - MIDDLE) // 4


def compute_catalysis(source, sink, guide):
    return (source - sink) * (guide - MIDDLE) // 256


def compute_bottleneck(source, sink, guide):
    return (min(source, guide) - sink * 2 // 3) // 3


def compute_resonance(source, sink, guide):
    return (abs(source - guide) - abs(sink - guide)) // 3


def compute_valve(source, sink, guide):
    return (source - MIDDLE) // 2 if guide > sink else (MIDDLE - guide) // 2


def add_clamped(row, site, amount):
    row[site] = min(max(row[site] + amount, 0), MAXIMUM)


def apply_executor(world, amount, here, there):
    """Return `amount`, combined with the cells that the current executor reads."""
    belief, charge = world.rumour[here] - MIDDLE, world.charge[there % 2] - MIDDLE
    if world.executor == SCHOLAR:
        return amount + (belief + charge + world.scar[there % 4] - MIDDLE) // 6
    if world.executor == SEER:
        return amount * belief // 80 + (world.focus[here % 2] - MIDDLE - charge) // 6
    if world.executor == WARDEN:
        return amount * charge // 80 - (world.scar[there % 4] - MIDDLE + belief) // 5
    return (charge - belief) // 5 - amount


def move(world, source, sink, amount, here, there):
    amount = apply_executor(world, amount, here, there)
    add_clamped(source, here, -amount)
    add_clamped(sink, there, amount)
    add_clamped(world.scar, here % 4, amount // 2)


def quench(world, here, there):
    amount = compute_gradient(world.heat[here], world.water[there], world.life[here])
    move(world, world.heat, world.water, amount, here, there)


def erode(world, here, there):
    amount = compute_catalysis(world.water[here], world.stone[there], world.mind[here])
    move(world, world.water, world.stone, amount, here, there)


def crumble(world, here, there):
    amount = compute_bottleneck(world.stone[here], world.air[there], world.light[here])
    move(world, world.stone, world.air, amount, here, there)


def inspire(world, here, there):
    amount = compute_resonance(world.air[here], world.life[there], world.void[here])
    move(world, world.air, world.life, amount, here, there)


def awaken(world, here, there):
    amount = compute_valve(world.life[here], world.mind[there], world.heat[here])
    move(world, world.life, world.mind, amount, here, there)


def reveal(world, here, there):
    amount = compute_gradient(world.mind[here], world.light[there], world.water[here])
    move(world, world.mind, world.light, amount, here, there)


def eclipse(world, here, there):
    amount = compute_catalysis(world.light[here], world.void[there], world.stone[here])
    move(world, world.light, world.void, amount, here, there)


def ignite(world, here, there):
    amount = compute_bottleneck(world.void[here], world.heat[there], world.air[here])
    move(world, world.void, world.heat, amount, here, there)


def scorch(world, here, there):
    amount = compute_resonance(world.heat[here], world.air[there], world.light[here])
    move(world, world.heat, world.air, amount, here, there)


def nourish(world, here, there):
    amount = compute_valve(world.water[here], world.life[there], world.void[here])
    move(world, world.water, world.life, amount, here, there)


def engrave(world, here, there):
    amount = compute_gradient(world.stone[here], world.mind[there], world.heat[here])
    move(world, world.stone, world.mind, amount, here, there)


def kindle(world, here, there):
    amount = compute_catalysis(world.air[here], world.light[there], world.water[here])
    move(world, world.air, world.light, amount, here, there)


def wither(world, here, there):
    amount = compute_bottleneck(world.life[here], world.void[there], world.stone[here])
    move(world, world.life, world.void, amount, here, there)


def anger(world, here, there):
    amount = compute_resonance(world.mind[here], world.heat[there], world.air[here])
    move(world, world.mind, world.heat, amount, here, there)


def glisten(world, here, there):
    amount = compute_valve(world.light[here], world.water[there], world.life[here])
    move(world, world.light, world.water, amount, here, there)


def petrify(world, here, there):
    amount = compute_gradient(world.void[here], world.stone[there], world.mind[here])
    move(world, world.void, world.stone, amount, here, there)


def pass_turn(world):
    for site in range(SITES):
        neighbour = (site + 1) % SITES
        for row in world.heat, world.water, world.air, world.light:
            add_clamped(row, site, (row[neighbour] - row[site]) // 5)
        add_clamped(world.life, site, (world.light[site] - world.void[site]) // 10)
        add_clamped(world.mind, site, (world.stone[neighbour] - world.life[site]) // 10)
        add_clamped(world.rumour, site, (world.heat[site] - world.rumour[site]) // 4)
    for slot in range(2):
        if world.fuse[slot] == 1:
            add_clamped(world.void, slot, (world.charge[slot] - MIDDLE) // 2)
        world.fuse[slot] = max(world.fuse[slot] - 1, 0)


RUNES = (
    *(quench, erode, crumble, inspire, awaken, reveal, eclipse, ignite),
    *(scorch, nourish, engrave, kindle, wither, anger, glisten, petrify),
)
schema = Schema(
    domains=[Domain(name, Integer(name, 0, MAXIMUM, count=SITES)) for name in DOMAINS],
    causal=[Integer("scar", 0, MAXIMUM, count=4)],
    observation=[Integer("rumour", 0, MAXIMUM, count=SITES, observes="heat")],
    execution=[Integer("focus", 0, MAXIMUM, count=2)],
    time=[Integer("fuse", 0, 4, count=2, countdown=True), Integer("charge", 0, MAXIMUM, count=2)],
    runes=[Rune(rune.__name__, here=SITES, there=SITES) for rune in RUNES],
    executors=["scholar", "seer", "warden", "echo"],
    program_length=(24, 28),
)
universe = Universe(schema, reference=PythonRules(*RUNES, turn=pass_turn))
