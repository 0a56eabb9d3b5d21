"""Modifier types, their targets, and the themes that group them."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from enum import StrEnum
from math import prod
from typing import Annotated, NamedTuple, Self

from pydantic import Field, PlainSerializer, field_validator, model_validator

from magicka_runtime.loadout.fields import Choice, Frozen, Name, Number, Table

_TARGET = re.compile(r"emit\.(?P<token>[^@]+)(?:@(?P<emitter>.+))?|need\.(?P<skill>.+)")


class DamageType(StrEnum):
    """Predefined modifier type names."""

    PHYSICAL = "physical"
    FIRE = "fire"
    COLD = "cold"
    LIGHTNING = "lightning"
    CHAOS = "chaos"


class ModifierLayer(Choice):
    ADDITIVE = "additive"
    MULTIPLICATIVE = "multiplicative"

    def merge(self, values: Sequence[float]) -> float:
        """Return the single value that is equivalent to applying all of `values`."""
        if self is ModifierLayer.ADDITIVE or len(values) == 1:
            return sum(values)
        return prod(max(0.0, 1 + value) for value in values) - 1


class Target(NamedTuple):
    """Emissions of `token`, limited to `skill` if set; or, if `token` is None, `skill`'s need."""

    token: str | None
    skill: str | None

    @classmethod
    def parse(cls, text: str) -> Self:
        if not (match := _TARGET.fullmatch(text)):
            raise ValueError(
                f"{text!r} is not a target. Write emit.TOKEN, emit.TOKEN@SKILL or need.SKILL"
            )
        return cls(match["token"], match["emitter"] or match["skill"])


class Modifier(Frozen):
    """A type of item bonus. A `flat` one adds to the base, which it never takes below `floor`."""

    name: Name
    layer: ModifierLayer
    target: Name | None = None
    flat: bool = False
    floor: Annotated[Number, Field(ge=0)] | None = None

    @property
    def parsed_target(self) -> Target | None:
        return None if self.target is None else Target.parse(self.target)

    @field_validator("target")
    @classmethod
    def _check_target(cls, target: str | None) -> str | None:
        if target is not None:
            Target.parse(target)
        return target

    @model_validator(mode="after")
    def _check_flat(self) -> Self:
        if self.flat and self.layer is not ModifierLayer.ADDITIVE:
            raise ValueError("a flat modifier adds to the base. Write layer: additive")
        if self.floor is not None and not self.flat:
            raise ValueError("only a flat modifier has a floor. Add flat: true, or remove floor")
        return self


class ThemeCatalog(Frozen):
    """Themes as disjoint sets of modifier types."""

    themes: Table[Name, Annotated[frozenset[Name], PlainSerializer(sorted, when_used="json")]]

    def find_theme(self, modifier_type: str) -> str | None:
        return next((name for name, types in self.themes.items() if modifier_type in types), None)

    @field_validator("themes")
    @classmethod
    def _check_disjoint(cls, themes: Mapping[str, frozenset[str]]) -> Mapping[str, frozenset[str]]:
        uses = Counter(name for types in themes.values() for name in types)
        if shared := sorted(name for name, count in uses.items() if count > 1):
            owners = [theme for theme, types in themes.items() if shared[0] in types]
            raise ValueError(f"{shared[0]!r} is in {' and '.join(owners)}. Keep it in one theme")
        return themes
