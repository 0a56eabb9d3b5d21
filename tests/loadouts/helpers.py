"""Builders for the loadout files that these tests verify."""

import json
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest
from hypothesis import HealthCheck, settings

from pytest_magicka.layers import TemplateError, load_file

CASES = Path(__file__).parent / "cases"
ROOT = Path(__file__).parents[2]
TOKENS = ("cast", "hit", "crit", "mana", "gold")


def build_skill(
    triggers, *, need=1, cooldown=0, cost=0, condition=None, stacking="additive", **amounts
):
    return {
        "stacking": stacking,
        "triggers": triggers.split(),
        "effects": [{"emit": token, "amount": amount} for token, amount in amounts.items()],
        "need": need,
        "cooldown": cooldown,
        "passive": cooldown == 0,
        "charge_cost": cost,
        "grants_charge": cost < 0,
        "condition": condition,
    }


def build_modifier(target, layer="additive", **overrides):
    return {"target": target, "layer": layer, **overrides}


def build_item(name, low, high, **overrides):
    return {"slots": [{"modifier": name, "rolls": {"common": [low, high]}, **overrides}]}


def build_document(skills, *, pools=(), modifiers=None, items=None, main=None):
    """Build a file whose loadout `main` has every skill and item once, unless `main` overrides."""
    return {
        "vocabulary": {
            "triggers": list(TOKENS),
            "states": ["frozen"],
            "ambient": ["cast"],
            "pools": list(pools),
        },
        "modifiers": modifiers or {},
        "skills": skills,
        "items": items or {},
        "loadouts": {"main": {"skills": list(skills), "items": list(items or {}), **(main or {})}},
    }


@contextmanager
def save_document(data):
    with TemporaryDirectory() as directory:
        path = Path(directory) / "game.json"
        path.write_text(json.dumps(data), encoding="utf-8")
        yield path


def load_document(data):
    with save_document(data) as path:
        return load_file(path)


def collect_violations(data):
    with pytest.raises(TemplateError) as raised:
        load_document(data)
    return raised.value.violations


def build_loadout(skills, **sections):
    return load_document(build_document(skills, **sections)).builds["main"].loadout


def verify_skills(skills, **sections):
    return load_document(build_document(skills, **sections)).builds["main"].run().report


def load_case(file, name="main"):
    return load_file(CASES / f"{file}.yaml").builds[name]


def configure_hypothesis(max_examples, **overrides):
    """Return Hypothesis settings for a short, deterministic run."""
    return settings(
        max_examples=max_examples,
        derandomize=True,
        database=None,
        deadline=None,
        suppress_health_check=list(HealthCheck),
        **overrides,
    )
