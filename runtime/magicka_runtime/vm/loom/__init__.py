"""The Loom, the bundled universe: a small language of runes. It uses only the public API."""

from magicka_runtime import Universe
from magicka_runtime.vm.loom.optimized import optimized
from magicka_runtime.vm.loom.reference import reference
from magicka_runtime.vm.loom.schema import schema

__all__ = ["universe"]

universe = Universe(schema, reference=reference, under_test=optimized)
