"""The elementary draws that the Hypothesis strategies share."""

from functools import cache

from hypothesis import strategies as st

SEEDS = st.integers(0, 2**48)
# No other draw is text, so Hypothesis cannot copy another draw's 0 over this one.
_HEX_DIGITS = st.text("0123456789abcdef", min_size=1, max_size=1)


@cache
def get_integer_strategy(low: int, high: int) -> st.SearchStrategy[int]:
    return st.integers(low, high)


@cache
def _get_index_strategy(count: int) -> st.SearchStrategy[int]:
    return st.sampled_from(range(count))


def draw_index(draw: st.DrawFn, count: int) -> int:
    """Draw an index below `count` that determines an example's shape. It shrinks to 0.

    Hypothesis derives most examples by copying one `integers` draw over another, and a copy that
    is out of range becomes 0. So with `integers`, most examples would have the trivial shape.
    """
    return draw(_get_index_strategy(count))


def draw_is_typical(draw: st.DrawFn) -> bool:
    """Return True in 15 of 16 draws. It shrinks to False, which selects the simplest value."""
    return draw(_HEX_DIGITS) != "0"
