"""Fakes that are written whole: tables, sums and decay, in the shape of a rich game."""

import numpy as np

from tests.gallery import exchange
from tests.gallery.builders import HALF_RING, fake, replace_rules
from tests.gallery.written import all_affine as affine
from tests.gallery.written import no_combos, one_score_and_crumbs, sign_flips
from tests.gallery.written import random_table as table
from tests.gallery.written import turns_only_decay as decay


@fake("rune_interaction", "smaller_models.sum")
def runes_that_only_add_up():
    """No rune alters what a later rune does."""
    return no_combos.universe


@fake("smaller_models.linear")
def all_affine():
    """Every rune adds fixed multiples of some cells to others."""
    return affine.universe


@fake("smaller_models.linear", "smaller_models.quadratic")
def random_table():
    """Each rune is a seeded random linear map, with clamping."""
    return table.universe


@fake("smaller_models.table")
def random_lookup_table():
    """Each rune looks its amount up in a seeded random table, by the quarters of two cells."""
    amounts = np.random.default_rng(0).integers(-30, 31, size=(4, 4))

    def look_up(world, here, there):
        amount = amounts[world.heat[here] // 32, world.water[there] // 32]
        world.life[there] = min(max(world.life[there] + amount, 0), 127)

    return replace_rules(HALF_RING, **dict.fromkeys(HALF_RING.schema.rune_names, look_up))


@fake("deciding_score")
def one_score_among_drifting_cells():
    """Each rune moves one score by a listed price, and stirs the other cells a little."""
    return one_score_and_crumbs.universe


@fake("rune_laws.terms")
def one_formula_with_other_signs():
    """Runes and executors only flip the signs of four terms, and point them at other rows."""
    return sign_flips.universe


@fake("rune_laws.terms")
def five_laws_for_sixteen_runes():
    """Every rune moves an amount between two domains, by one of five laws."""
    return exchange.universe


@fake("future_spreads.breadth", "generated_cases.due")
def decay_with_a_countdown():
    """A turn only lets each cell settle, and a rune can pause that with a countdown."""
    return decay.universe
