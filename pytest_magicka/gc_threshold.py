"""Reduce garbage collection while scipy and numba create many long-lived objects."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def raise_gc_threshold() -> Iterator[None]:
    """Restore the threshold on exit, so that the user's tests are not affected."""
    previous = gc.get_threshold()
    gc.set_threshold(50_000)
    try:
        yield
    finally:
        gc.set_threshold(*previous)
