"""The pytest plugin, its gates and the loadout verifier.

The names here extend the gates. Each is imported on first use, because pytest loads this package
in every project that has it installed.
"""

__lazy_modules__ = [
    "magicka_runtime",
    "pytest_magicka.sampling.attacks",
    "pytest_magicka.sampling.calibration",
    "pytest_magicka.mutation.model",
]

from magicka_runtime import Axis, Conservation, Relation, Symmetry, TraceDifference
from pytest_magicka.mutation.model import Mutant, altering
from pytest_magicka.sampling.attacks import Attack
from pytest_magicka.sampling.calibration import Calibration

__all__ = [
    "Attack",
    "Axis",
    "Calibration",
    "Conservation",
    "Mutant",
    "Relation",
    "Symmetry",
    "TraceDifference",
    "altering",
]
