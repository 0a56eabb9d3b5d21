"""The Ring: sixteen runes of one shape. `loom` has the richer bundled universe."""

from magicka_runtime import Universe
from magicka_runtime.vm.optimized import optimized
from magicka_runtime.vm.reference import reference
from magicka_runtime.vm.schema import schema

__all__ = ["universe"]

universe = Universe(schema, reference=reference, under_test=optimized)
