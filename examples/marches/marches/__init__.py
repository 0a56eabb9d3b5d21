"""The Marches: five provinces along a road, and the charms that three casters work on them."""

from magicka_runtime import PythonRules, Universe

from . import charms
from .realm import schema
from .seasons import pass_season

__all__ = ["universe"]

rules = PythonRules(*(getattr(charms, name) for name in schema.rune_names), turn=pass_season)
universe = Universe(schema, reference=rules)
