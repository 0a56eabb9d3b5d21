"""Skills, their effects, and the vocabulary of tokens that they reference."""

from functools import lru_cache
from typing import Annotated, NamedTuple

from pydantic import Discriminator, Field, Tag

from magicka_runtime.loadout.fields import (
    LARGEST_NUMBER,
    Choice,
    Frozen,
    Name,
    NotBool,
    Number,
    Positive,
    Text,
    TupleOf,
)

CHARGE_AVAILABLE = "charge_available"
MAX_SKILLS = 500  # of a loadout


class Vocabulary(Frozen):
    """Every token that skills may reference.

    The environment supplies the `ambient` tokens. A token in `pools` is consumed by a single
    listener, whereas any other trigger is delivered to all.
    """

    triggers: TupleOf[Name] = ()
    states: TupleOf[Name] = ()
    ambient: TupleOf[Name] = ()
    pools: TupleOf[Name] = ()

    @property
    def trigger_tokens(self) -> frozenset[str]:
        return _collect_tokens(self).triggers

    @property
    def tokens(self) -> frozenset[str]:
        return _collect_tokens(self).all

    @property
    def state_tokens(self) -> frozenset[str]:
        return _collect_tokens(self).states


class _TokenSets(NamedTuple):
    triggers: frozenset[str]
    states: frozenset[str]
    all: frozenset[str]


@lru_cache(maxsize=16)
def _collect_tokens(vocabulary: Vocabulary) -> _TokenSets:
    """Cached, since every template and loadout of a file reads the same vocabulary."""
    states = frozenset(vocabulary.states)
    supplied = set(vocabulary.ambient) - states
    triggers = frozenset({*vocabulary.triggers, *vocabulary.pools, *supplied})
    return _TokenSets(triggers, states, triggers | states | {CHARGE_AVAILABLE})


class StackBehavior(Choice):
    """What each of n copies of a skill emits, for a base amount a."""

    EXCLUSIVE = "exclusive"  # the first emits a, the others nothing
    ADDITIVE = "additive"  # a
    MULTIPLICATIVE = "multiplicative"  # ((1 + a)^n - 1) / n


class EmitTrigger(Frozen):
    """Adds `amount` to the inbox of each listener. A 30% chance is written 0.3."""

    emit: Name
    amount: Annotated[Number, Field(ge=0)] = 1.0


class ApplyState(Frozen):
    """Makes a state available to conditions."""

    apply: Name


def _get_effect_tag(effect: object) -> str:
    is_state = "apply" in effect if isinstance(effect, dict) else isinstance(effect, ApplyState)
    return "ApplyState" if is_state else "EmitTrigger"


Effect = Annotated[
    Annotated[EmitTrigger, Tag("EmitTrigger")] | Annotated[ApplyState, Tag("ApplyState")],
    Discriminator(_get_effect_tag),
]


class Skill(Frozen):
    """Executes when its inbox holds `need`, it is off cooldown and its charge is available.

    A skill's source belongs to the character: see `SkillPathway`.
    """

    name: Name
    stacking: StackBehavior
    triggers: TupleOf[Name] = ()
    effects: TupleOf[Effect] = ()
    need: Positive = 1.0
    cooldown: Annotated[int, Field(le=int(LARGEST_NUMBER)), NotBool] = 0
    passive: bool = False
    charge_cost: Number = 0.0
    grants_charge: bool = False
    condition: Text | None = None
    tags: TupleOf[Name] = ()

    @property
    def effective_cooldown_delay(self) -> int:
        """The minimum number of ticks between two executions."""
        return self.cooldown

    @property
    def emissions(self) -> tuple[EmitTrigger, ...]:
        return tuple(effect for effect in self.effects if isinstance(effect, EmitTrigger))

    @property
    def produced_tokens(self) -> frozenset[str]:
        """The tokens that the skill emits or applies."""
        return frozenset(e.emit if isinstance(e, EmitTrigger) else e.apply for e in self.effects)
