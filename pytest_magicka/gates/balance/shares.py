"""What a kind of play scores, as a share of what the planner scores."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from magicka_runtime import Move
from pytest_magicka.balance.evidence import StateOutcome
from pytest_magicka.gates.model import Conclusion, Findings, Measurement
from pytest_magicka.sampling.intervals import estimate_ratio


def measure_gains(
    subject: str, gains: Iterable[float], states: Sequence[StateOutcome], limit: str
) -> Measurement:
    best = np.array([state.best for state in states], float)
    share, interval = estimate_ratio(np.fromiter(gains, float), best)
    return Measurement(subject, share, len(states), limit, interval=interval)


def describe_play(state: StateOutcome, move: Move, gain: float) -> str:
    return f"In {state.description}: {move} and gains {gain:g}."


def summarize_share(measurement: Measurement, example: str) -> dict[str, Any]:
    return {"share": measurement.value, "interval": measurement.interval, "example": example}


def require_gain(objective: str, states: Sequence[StateOutcome]) -> Findings:
    """No sample decides a share of a total gain of 0."""
    if not any(state.best for state in states):
        message = f"No spell that was tried raises {objective}, in {len(states):,} states."
        yield Conclusion("failed", f"{message} Let spells affect its score.")
