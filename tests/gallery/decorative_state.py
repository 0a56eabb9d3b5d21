"""Fakes in which part of the world, or of its future, affects no outcome."""

from examples.marches.marches import casters, charms, seasons
from examples.marches.marches.realm import MIDDLING, MOST, PROVINCES, Caster, stock
from magicka_runtime import Domain, Integer, PythonRules, Rune, Schema, Universe
from magicka_runtime.vm.reference import casting, turn
from magicka_runtime.vm.schema import FULL, HALF, SITES
from tests.gallery.builders import HALF_RING, MARCHES, RING, fake, replace_rules, replace_schema


@fake("cell_influence")
def cell_that_feeds_only_itself():
    """Sermons raise and lower the abbot's favour, and nothing else ever looks at it."""

    def power(world, home):
        if world.executor == Caster.ABBOT:
            return MOST + MIDDLING // 2 - world.rumour[home]
        return casters.power(world, home)

    return replace_rules(MARCHES, power)


@fake("cell_influence.reach")
def decorations_that_feed_each_other():
    """Banners inspire songs and songs inspire banners, in two real domains, and that is all."""
    *others, faith, wilds = MARCHES.schema.domains
    domains = [
        *others,
        Domain("faith", *faith.fields, stock("banners")),
        Domain("wilds", *wilds.fields, stock("songs")),
    ]

    def pass_season(world):
        seasons.pass_season(world)
        for province in range(PROVINCES):
            casters.add(world.songs, province, (world.banners[province] - MIDDLING) // 4)
            casters.add(
                world.banners, province, (world.piety[province] - world.songs[province]) // 4
            )

    return replace_rules(MARCHES, pass_season, schema=replace_schema(MARCHES, domains=domains))


def create_extended_schema(*names):
    extra = [Domain(name, Integer(name, 0, FULL, count=SITES)) for name in names]
    return replace_schema(HALF_RING, domains=[*HALF_RING.schema.domains, *extra])


@fake("domain_influence", "cell_influence", "domain_removal", "perturbation_alters_trace")
def domain_that_is_only_written():
    """Every working leaves an aura, which nothing reads."""

    def work_there(world, cells, there, amount):
        casting.work_there(world, cells, there, amount)
        world.aura[there] = casting.bounded(HALF + amount)

    return replace_rules(HALF_RING, work_there, schema=create_extended_schema("aura"))


@fake("domain_appearance", "domain_mutation")
def domain_that_no_rune_touches():
    """The stars have a domain, and shed a little light each turn. No rune knows of them."""

    def pass_turn(world):
        turn.pass_turn(world)
        for site in range(SITES):
            turn.add(world.light, site, (world.stars[site] - HALF) // 4)

    return replace_rules(HALF_RING, pass_turn, schema=create_extended_schema("stars"))


@fake("domain_merging")
def one_domain_under_two_names():
    """Law and order are two domains, and are only ever read as their sum."""

    def draw(world, here, there, potential):
        return casting.draw(
            world, here, there, potential + world.law[here] + world.order[here] - FULL
        )

    return replace_rules(HALF_RING, draw, schema=create_extended_schema("law", "order"))


@fake("information_loss")
def beliefs_that_hardly_matter():
    """Casters go by the truth, and what they believe shades it by a sixteenth."""

    def power(world, home):
        shade = (world.rumour[home] - world.unrest[home]) // 16
        if world.executor == Caster.REEVE:
            return casters.power(world, home)
        return world.unrest[home] + shade + (world.moon[home] + world.favour) // 4

    return replace_rules(MARCHES, power)


@fake("future_spreads")
def frozen_future():
    """A turn only moves the tide and burns the fuses."""

    def pass_turn(world):
        for site in range(SITES):
            world.tide[site] = FULL - world.tide[site]
            world.fuse[site] = max(world.fuse[site] - 1, 0)

    return replace_rules(HALF_RING, pass_turn)


def create_uncoupled_ring(drift):
    """Return `HALF_RING`, with a turn that adds `drift(value)` to each cell independently."""

    def pass_turn(world):
        for cells in world.heat, world.motion, world.life, world.light, world.water, world.mind:
            for site in range(SITES):
                turn.add(cells, site, drift(cells[site]))

    return replace_rules(HALF_RING, pass_turn)


@fake("future_spreads.breadth")
def future_that_only_decays():
    """Each turn, every cell settles towards its middle."""
    return create_uncoupled_ring(lambda value: (HALF - value) // 4)


@fake("future_spreads.breadth")
def future_that_only_grows_in_place():
    """Each turn, every cell runs away from its middle, so small marks become large ones."""
    return create_uncoupled_ring(lambda value: (value - HALF) // 3)


@fake("future_spreads.breadth")
def future_of_decay_and_timers():
    """Cells settle towards their middle, and a few fuses burst. Nothing else ever spreads."""

    def pass_turn(world):
        for site in range(SITES):
            for cells in world.heat, world.motion, world.life, world.light, world.water:
                turn.add(cells, site, (HALF - cells[site]) // 4)
            turn.burn_fuse(world, site)

    return replace_rules(RING, pass_turn)


@fake("perturbation_alters_future", "semantic_contract")
def world_that_resets():
    """After each cast, the turn restores the whole realm."""

    def pass_season(world):
        for stocks in (
            world.grain, world.timber, world.water, world.wind, world.people, world.unrest,
            world.coin, world.spears, world.piety, world.wolves, world.grudge, world.rumour,
        ):  # fmt: skip
            for province in range(PROVINCES):
                stocks[province] = MIDDLING
        for province in range(PROVINCES):
            world.weather[province], world.creed[province], world.blighted[province] = 0, 0, False
        world.prices = world.favour = MIDDLING

    return replace_rules(MARCHES, pass_season)


@fake(
    "volume.programs",
    "generated_cases.executors",
    "domain_count",
    "causal_edges",
    "causal_rank",
    "touched_domains.median",
    "perturbation_alters_delta",
    "fingerprint_collisions",
    "factor_models.four",
)
def character_sheet():
    """Three groups of counters, and two runes that add to them and subtract from them."""

    def bless(world):
        for stats in world.body, world.soul, world.luck:
            stats[0] = min(stats[0] + 30, 999)

    def curse(world):
        for stats in world.body, world.soul, world.luck:
            stats[1] = max(stats[1] - 20, 0)

    schema = Schema(
        domains=[Domain(name, Integer(name, 0, 999, count=2)) for name in ("body", "soul", "luck")],
        runes=[Rune("bless"), Rune("curse")],
        executors=["knight", "mage"],
        program_length=(8, 9),
    )
    return Universe(schema, reference=PythonRules(bless, curse))


@fake("trace_reads_matter.unused")
def reads_padded_with_crumbs():
    """One rune adds a crumb of four more cells to its effect, to look well connected."""

    def hunt(world, home):
        charms.hunt(world, home)
        crumbs = world.people[home] // 32 + world.piety[home] // 32 - world.water[home] // 32
        casters.add(world.wolves, home, crumbs - world.unrest[home] // 32)

    return replace_rules(MARCHES, hunt)


@fake("trace_reads_matter", "unexplained_neutrality")
def padded_reads():
    """Every rune consults the omens, and multiplies them by a weight that was left at zero."""

    def draw(world, here, there, potential):
        return casting.draw(world, here, there, potential + 0 * world.omens[here])

    return replace_rules(HALF_RING, draw, schema=create_extended_schema("omens"))
