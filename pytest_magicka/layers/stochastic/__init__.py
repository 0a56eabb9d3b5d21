"""Layer III: the probability that rolled items make a loadout supercritical.

A roll *crosses* if it is supercritical, and a sampled roll that crosses is a *hit*. A *crossing
mode* is one of the separate regions of the roll space in which rolls cross.
"""

from pytest_magicka.layers.stochastic.importance import Precision
from pytest_magicka.layers.stochastic.layer import build_stochastic_report

__all__ = ["Precision", "build_stochastic_report"]
