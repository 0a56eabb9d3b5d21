"""The six events of a run, and their JSON serialization."""

import json
from collections.abc import Iterable
from functools import cache
from typing import Annotated, Literal

from pydantic import Field, TypeAdapter, field_validator

from magicka_runtime.loadout import ItemTemplate, Loadout, Skill, Vocabulary
from magicka_runtime.loadout.fields import Frozen
from pytest_magicka.layers.analysis.graph import TriggerGraph
from pytest_magicka.layers.reports.report import (
    CompositionalReport,
    LoadoutReport,
    StochasticReport,
)
from pytest_magicka.layers.stochastic import Precision
from pytest_magicka.layers.verification import Options

FORMAT_VERSION = 1


def _check_version(version: object) -> object:
    if isinstance(version, int) and version > FORMAT_VERSION:
        raise ValueError(
            f"These events have format version {version}, and this pytest-magicka reads up to "
            f"{FORMAT_VERSION}. Upgrade pytest-magicka."
        )
    return version


class _Event(Frozen):
    """Each event has its own `format_version`, because events can be stored individually."""

    format_version: Annotated[int, Field(ge=1)] = FORMAT_VERSION

    _version_validator = field_validator("format_version")(_check_version)


class TemplateRegistered(_Event):
    kind: Literal["TemplateRegistered"] = "TemplateRegistered"
    vocabulary: Vocabulary
    skills: tuple[Skill, ...]
    items: tuple[ItemTemplate, ...]


class LoadoutAssembled(_Event):
    kind: Literal["LoadoutAssembled"] = "LoadoutAssembled"
    loadout: Loadout
    options: Options
    seed: int
    precision: Precision


class GraphConstructed(_Event):
    kind: Literal["GraphConstructed"] = "GraphConstructed"
    graph: TriggerGraph


class CyclesDetected(_Event):
    kind: Literal["CyclesDetected"] = "CyclesDetected"
    report: CompositionalReport


class StochasticSampleCompleted(_Event):
    kind: Literal["StochasticSampleCompleted"] = "StochasticSampleCompleted"
    report: StochasticReport


class ReportFinalized(_Event):
    kind: Literal["ReportFinalized"] = "ReportFinalized"
    report: LoadoutReport


Event = (
    TemplateRegistered
    | LoadoutAssembled
    | GraphConstructed
    | CyclesDetected
    | StochasticSampleCompleted
    | ReportFinalized
)


def dump_events(events: Iterable[Event]) -> str:
    """Serialize `events` as JSON Lines, so that any prefix of complete lines is a checkpoint."""
    return "".join(f"{event.model_dump_json()}\n" for event in events)


def load_events(text: str) -> tuple[Event, ...]:
    """Parse the output of `dump_events`, or raise a `ValueError` with the line number."""
    events = []
    for line_number, line in enumerate(text.split("\n"), start=1):
        try:
            events += [_load_event(line)] if line.strip() else []
        except ValueError as error:
            raise ValueError(f"Cannot read the event on line {line_number}. {error}") from None
    return tuple(events)


def _load_event(line: str) -> Event:
    data = json.loads(line)
    if not isinstance(data, dict) or "format_version" not in data:
        raise ValueError("The event has no format_version. Store events with dump_events.")
    # Checked first, so that a newer event reports its version and not a schema mismatch.
    _check_version(data["format_version"])
    return _get_event_adapter().validate_python(data)


@cache
def _get_event_adapter() -> TypeAdapter[Event]:
    return TypeAdapter(Annotated[Event, Field(discriminator="kind")])
