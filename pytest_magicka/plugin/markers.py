"""The markers that make a test a gate."""

import os
from pathlib import Path

import pytest

# The report of each marker's gates.
MARKERS = {
    "anti_collapse": "compression_resistance_report",
    "metamorphic": "metamorphic_response_report",
    "equivalence": "runtime_equivalence_report",
    "layer_verification": "layer_verification_report",
    "mutation": "mutation_survivor_report",
    "replay": "replay_report",
}


def get_gate_marker(item: pytest.Item) -> str | None:
    return next((mark.name for mark in item.iter_markers() if mark.name in MARKERS), None)


def get_owner(item: pytest.Item, root: Path) -> str:
    """Return a node id relative to `root`, independent of pytest's start directory."""
    names = [n.name for n in item.listchain() if isinstance(n, pytest.Class | pytest.Function)]
    return "::".join([Path(os.path.relpath(item.path, root)).as_posix(), *names])
