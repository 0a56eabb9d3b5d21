"""Input generation: seeded bulk generators and Hypothesis strategies, with shared builders."""

# Importing the bulk generators of this package must not import Hypothesis.
__lazy_modules__ = ["magicka_strategies.strategies"]

from magicka_strategies.strategies import cases, perturbations, plays, rune_programs, worlds

__all__ = ["cases", "perturbations", "plays", "rune_programs", "worlds"]
