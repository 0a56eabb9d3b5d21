"""A universe: a schema, its runtimes, and the user's extensions to the gates."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from functools import cached_property
from typing import Any, Protocol, runtime_checkable

import numpy as np

from magicka_runtime.arrays import Array
from magicka_runtime.errors import SetupError, suggest_name
from magicka_runtime.names import check_name, escape_name
from magicka_runtime.world.axes import Axis, TraceDifference
from magicka_runtime.world.batch import Batch
from magicka_runtime.world.fields import parse_names
from magicka_runtime.world.properties import Invariant, Objective, check_properties
from magicka_runtime.world.records import Records
from magicka_runtime.world.relations import Relation
from magicka_runtime.world.runes import RuneProgram, Token
from magicka_runtime.world.schema import Schema
from magicka_runtime.world.snapshot import WorldSnapshot, apply_hook


@runtime_checkable
class Runtime(Protocol):
    """Turns a batch of runs into records."""

    @property
    def logs_reads(self) -> bool: ...

    @property
    def passes_turns(self) -> bool: ...

    @property
    def definition(self) -> object:
        """The functions, classes, files and values that determine this runtime's behaviour."""

    def prepare(self, schema: Schema) -> Sequence[str]:
        """Do slow initialization, such as compiling, and return notes for the user."""

    def run(self, batch: Batch) -> Records: ...


@dataclass(frozen=True)
class Universe:
    """`builder` returns a world's cells for a seed, instead of drawing each cell uniformly.

    `repair` returns the cells to change so that a world is legal, and `valid` returns whether it
    is. Both apply to generated worlds, perturbations, probes and shrinking.
    """

    schema: Schema
    _: KW_ONLY
    reference: Runtime
    under_test: Runtime | None = None
    builder: Callable[[int], Mapping[str, Any]] | None = None
    repair: Callable[[WorldSnapshot], Mapping[str, Any]] | None = None
    valid: Callable[[WorldSnapshot], bool] | None = None
    legal_tokens: Sequence[Token] = ()
    axes: Sequence[Axis] = ()
    relations: Sequence[Relation] = ()
    invariants: Sequence[Invariant] = ()
    objectives: Sequence[Objective] = ()
    attacks: Sequence[Any] = ()
    mutators: Sequence[Any] = ()

    def __post_init__(self) -> None:
        if not isinstance(self.schema, Schema):
            raise SetupError("The first argument of Universe must be a Schema.")
        for role, runtime in self.runtimes.items():
            if isinstance(runtime, type) or not isinstance(runtime, Runtime):
                raise SetupError(
                    f"Universe({role}={runtime!r}) is not a runtime. Wrap it in PythonRules, "
                    "BatchFunction, BlackBox or ChildProcess."
                )
        for hook in ("builder", "repair", "valid"):
            if not (getattr(self, hook) is None or callable(getattr(self, hook))):
                raise SetupError(f"Give Universe({hook}=...) as a function, or omit it.")
        for argument in ("legal_tokens", "axes", "relations", "attacks", "mutators"):
            if not isinstance(getattr(self, argument), list | tuple):
                raise SetupError(f"Give Universe({argument}=...) as a list.")
        for argument in ("attacks", "mutators"):  # their types are checked where they are defined
            for extension in getattr(self, argument):
                check_name(str(getattr(extension, "name", "")), f"the {argument}")
        self._check_logs()
        self._check_axes()
        self._check_relations()
        self._check_legal_tokens()
        check_properties("Universe", self.invariants, self.objectives)

    def _check_logs(self) -> None:
        logging_roles = [role for role, runtime in self.runtimes.items() if runtime.logs_reads]
        if len(logging_roles) == 1 and self.under_test is not None:
            raise SetupError(
                "One runtime logs its reads and the other does not, so their records could never "
                f"be equal. Write {logging_roles[0]}=WritesOnly(...) to compare what each step "
                "changes."
            )

    def _check_axes(self) -> None:
        for axis in self.axes:
            if isinstance(axis, type) or not isinstance(axis, Axis):
                raise SetupError(
                    f"Axis {axis!r} is not an axis. Give an object with name, domain, apply(world) "
                    "and expected_trace_difference()."
                )
            if axis.domain not in (domains := self.schema.domain_names):
                raise SetupError(
                    f"Axis {axis.name!r} names no domain. {suggest_name(str(axis.domain), domains)}"
                )
            if axis.expected_trace_difference() not in list(TraceDifference):
                raise SetupError(
                    f"Axis {axis.name!r}: expected_trace_difference() must give a TraceDifference."
                )
        parse_names([axis.name for axis in self.axes], "the axes")

    def _check_relations(self) -> None:
        for relation in self.relations:
            if isinstance(relation, type) or not isinstance(relation, Relation):
                raise SetupError(
                    f"Relation {relation!r} is not a relation. Give a Conservation, a Symmetry, or "
                    "an object with name and breaches(batch, play)."
                )
        parse_names([relation.name for relation in self.relations], "the relations")

    def _check_legal_tokens(self) -> None:
        for token in self.legal_tokens:
            if not (isinstance(token, Token) and isinstance(token.operands, tuple)):
                raise SetupError(
                    "Each of Universe(legal_tokens=...) is a Token with a tuple of operands, as in "
                    f"Token('push', (3,)). Got {token!r}."
                )
        for index in np.flatnonzero(~self.schema.well_formed(self.legal_token_rows)).tolist():
            raise SetupError(
                f"Legal token {escape_name(str(self.legal_tokens[index]))} does not fit the "
                "schema. Use a declared rune, with each of its operands in range."
            )

    @property
    def runtimes(self) -> dict[str, Runtime]:
        if self.under_test is None:
            return {"reference": self.reference}
        return {"reference": self.reference, "under_test": self.under_test}

    @cached_property
    def legal_token_rows(self) -> Array:
        return self.schema.encode(RuneProgram(tuple(self.legal_tokens)))

    @property
    def missing_features(self) -> dict[str, str]:
        """The features that some gates require and this universe lacks, with their descriptions."""
        schema = self.schema
        features = {
            "reads": (self.reference.logs_reads, "a log of reads"),
            "turns": (self.reference.passes_turns, "a turn"),
            "beliefs": (schema.groups["observation"], "observation state"),
            "time": (schema.groups["time"], "time state"),
            "executors": (len(schema.executors) > 1, "a second executor"),
            "domains": (len(schema.domains) > 1, "a second domain"),
            "runes": (len(schema.runes) > 1, "a second rune"),
            "under_test": (self.under_test, "a runtime under test"),
        }
        return {
            feature: description
            for feature, (present, description) in features.items()
            if not present
        }

    def repair_and_validate(self, worlds: Array, turns: Array, seeds: Array) -> tuple[Array, Array]:
        """Return the repaired `worlds`, and whether each is valid."""
        is_valid = np.ones(len(worlds), bool)
        if self.repair is None and self.valid is None:
            return worlds, is_valid
        worlds = worlds.copy()
        for row, numbers in enumerate(worlds.tolist()):
            world = WorldSnapshot(self.schema, tuple(numbers), int(turns[row]), int(seeds[row]))
            if self.repair is not None:
                world = apply_hook("repair", world, self.repair(world))
                worlds[row] = world.numbers
            is_valid[row] = self.valid is None or self.valid(world)
        return worlds, is_valid
