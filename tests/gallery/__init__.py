"""A gallery of fake universes, each with the gates that must catch it."""

from tests.gallery import copies, decorative_state, incomplete_logs, noise, shared_factors, tables
from tests.gallery.builders import GALLERY

__all__ = [
    "GALLERY",
    "copies",
    "decorative_state",
    "incomplete_logs",
    "noise",
    "shared_factors",
    "tables",
]
