"""The Hypothesis strategy for rune programs."""

import numpy as np
from hypothesis import strategies as st

from magicka_runtime import Game, RuneProgram, Token, Universe
from magicka_runtime.games.game import get_universe
from magicka_strategies.builders import build_tokens
from magicka_strategies.choices import draw_choices
from magicka_strategies.primitives import SEEDS, draw_index, draw_is_typical, get_integer_strategy

# Hypothesis discards an example of several thousand choices, so later tokens come from a seed.
_MAX_TOKEN_CHOICES = 768


def rune_programs(
    universe: Universe | Game,
    *,
    min_runes: int = 0,
    max_runes: int | None = None,
    malformed: bool = False,
) -> st.SearchStrategy[RuneProgram]:
    """Draw programs, mostly of `program_length` clamped to `min_runes` and `max_runes`.

    They shrink towards `min_runes` tokens. A token is removed together with its operands.
    """
    universe = get_universe(universe)
    tokens = well_formed = _create_token_strategy(universe)
    if malformed:
        tokens = st.sampled_from([well_formed] * 7 + [_draw_malformed_token(universe)]).flatmap(
            lambda strategy: strategy
        )
    if max_runes is None:
        max_runes = max(min_runes, universe.schema.program_length[1])
    st.lists(tokens, min_size=min_runes, max_size=max_runes).validate()
    return _draw_program(universe, tokens, min_runes, max_runes)


@st.composite
def _draw_program(
    draw: st.DrawFn,
    universe: Universe,
    tokens: st.SearchStrategy[Token],
    min_runes: int,
    max_runes: int,
) -> RuneProgram:
    schema = universe.schema
    shortest, longest = (min(max(n, min_runes), max_runes) for n in schema.program_length)
    # The length is only the list's minimum, so shrinking can lower it and keep the same tokens.
    is_typical = draw_is_typical(draw)
    typical_length = shortest + draw_index(draw, longest - shortest + 1)
    min_length = typical_length if is_typical else min_runes
    max_drawn = min(max_runes, max(_MAX_TOKEN_CHOICES // (2 + schema.token_width), 1))
    padding_seed = draw(SEEDS) if max_drawn < max_runes else 0
    # Hypothesis encodes a list of fixed size differently, so one surplus element is allowed.
    elements = st.lists(tokens, min_size=min(min_length, max_drawn), max_size=max_drawn + 1)
    drawn = tuple(draw(elements)[:max_drawn])
    return RuneProgram(drawn + _generate_tokens(universe, padding_seed, min_length - len(drawn)))


def _generate_tokens(universe: Universe, seed: int, count: int) -> tuple[Token, ...]:
    if count <= 0:
        return ()
    padding_choices = draw_choices(
        np.array([seed]), "program padding", count * universe.schema.token_width
    )
    return universe.schema.decode(build_tokens(universe, padding_choices.reshape(count, -1))).tokens


def _create_token_strategy(universe: Universe) -> st.SearchStrategy[Token]:
    if universe.legal_tokens:
        return st.sampled_from(universe.schema.decode(universe.legal_token_rows).tokens)
    runes, operand_sizes = universe.schema.runes, universe.schema.operand_sizes.tolist()

    @st.composite
    def draw_token(draw: st.DrawFn) -> Token:
        index = draw(get_integer_strategy(0, len(runes) - 1))
        # Unused operands are drawn too, so that one rune can shrink to another without a shift.
        operands = tuple(draw(get_integer_strategy(0, size - 1)) for size in operand_sizes[index])
        return Token(runes[index].name, operands[: len(runes[index].operands)])

    return draw_token()


@st.composite
def _draw_malformed_token(draw: st.DrawFn, universe: Universe) -> Token:
    rune = draw(st.sampled_from(universe.schema.runes))
    if not rune.operands or draw(st.booleans()):
        return Token("?")
    operands = [0] * len(rune.operands)
    index = draw(get_integer_strategy(0, len(rune.operands) - 1))
    operands[index] = draw(st.sampled_from([rune.operands[index][1], -1, 2**31 - 1, -(2**31)]))
    return Token(rune.name, tuple(operands))
