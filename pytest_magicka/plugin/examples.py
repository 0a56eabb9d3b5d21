"""Replay a marked Hypothesis test's promoted examples, and record its final example.

Hypothesis's own database is disabled in CI, and an edit of the test invalidates its entries.
"""

import functools
import traceback
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import hypothesis
import pytest
from hypothesis.strategies import DataObject

from magicka_runtime import Game, Schema, SetupError
from magicka_runtime.callbacks import get_signature
from magicka_runtime.names import escape_text
from pytest_magicka.plugin.markers import get_owner
from pytest_magicka.plugin.project import get_project, get_universe
from pytest_magicka.replay.corpus import load_examples
from pytest_magicka.replay.entries import PromotedExample
from pytest_magicka.replay.objects import RecordingData, ReplayedData, SerializationError
from pytest_magicka.replay.renaming import (
    add_names,
    describe_unreplayable,
    find_translation_problem,
)
from pytest_magicka.replay.values import FILL_FRACTIONS, Codec

_Encoded = dict[str, Any] | str  # a call's drawn arguments, or the reason why they cannot be stored


class ExampleRecorder:
    """`output` collects the final examples, as JSON, and messages for the user."""

    def __init__(self, item: pytest.Function) -> None:
        self._project, self._test = get_project(item.config), item.function
        self._owner = get_owner(item, self._project.root)
        self._config = item.config
        self._codec = Codec(functools.cache(lambda: get_universe(item.config).schema))
        self._unreplayable: list[str] = []
        self._pytest_parameters = set(get_signature(self._test).parameters)
        self._pending: list[tuple[str, _Encoded]] = []  # each with the id of its entry
        self._replayed: dict[str, bool] = {}  # by id, whether a variant completed
        self.output: dict[str, list[str]] = {"examples": [], "remarks": []}

    def install(self, patch: pytest.MonkeyPatch) -> None:
        """Install through `patch`, since all parametrizations share the test function."""
        test, inner = self._test, self._test.hypothesis.inner_test
        patch.setattr(test.hypothesis, "inner_test", self._wrap_test(inner))
        explicit = list(getattr(test, "hypothesis_explicit_examples", ()))
        patch.setattr(test, "hypothesis_explicit_examples", explicit, raising=False)
        for entry in load_examples(self._owner, self._project.writable_corpus_directory):
            try:
                variants = self._decode_variants(entry, inner)
            except SerializationError as reason:
                self._unreplayable.append(describe_unreplayable(entry.id, str(reason).rstrip(".")))
                continue
            for arguments in variants:
                hypothesis.example(**arguments)(test)
                self._pending.append((entry.id, self._encode_arguments(arguments)))

    def require_replays(self) -> None:
        reason = "the test now rejects it with assume(), or draws another number of values"
        rejected = (entry_id for entry_id, is_complete in self._replayed.items() if not is_complete)
        self._unreplayable += (describe_unreplayable(entry_id, reason) for entry_id in rejected)
        if self._unreplayable:
            pytest.fail(escape_text("\n".join(self._unreplayable)), pytrace=False)
        if self._pending:
            pytest.fail(
                "This test has promoted examples that it did not run. Keep Phase.explicit among "
                "the phases of its Hypothesis settings.",
                pytrace=False,
            )

    @functools.cached_property
    def _declared_schema(self) -> Schema | None:
        """The schema of the configured universe, if any. A game is not surveyed."""
        with suppress(SetupError):
            universe = get_universe(self._config)
            return universe.move_schema if isinstance(universe, Game) else universe.schema
        return None

    def _decode_variants(
        self, entry: PromotedExample, inner: Callable[..., Any]
    ) -> list[dict[str, Any]]:
        """Return one set of arguments for each distinct fill of the cells that are not stored."""
        stored = entry.example if isinstance(entry.example, dict) else {}
        schema = self._declared_schema
        if schema and (problem := find_translation_problem(entry, schema)):
            raise SerializationError(problem)
        try:
            get_signature(inner).bind(**dict.fromkeys(self._pytest_parameters), **stored)
        except TypeError:
            reason = f"it was found with the arguments {', '.join(stored)}"
            raise SerializationError(reason) from None
        variants = (
            {name: self._codec.decode(data, fill) for name, data in stored.items()}
            for fill in FILL_FRACTIONS
        )
        distinct = {repr(self._encode_arguments(variant)): variant for variant in variants}
        return list(distinct.values())

    def _encode_arguments(self, arguments: dict[str, Any]) -> _Encoded:
        drawn = sorted(arguments.keys() - self._pytest_parameters)
        try:
            return {name: self._codec.encode(arguments[name]) for name in drawn}
        except (SerializationError, SetupError, RecursionError) as reason:
            return str(reason)

    def _wrap_test(self, inner: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(inner)
        def call_test(*positional: Any, **arguments: Any) -> Any:
            __tracebackhide__ = True
            magicka_example = self._encode_arguments(arguments)  # before the test can change them
            ids = [entry_id for entry_id, example in self._pending if example == magicka_example]
            self._pending = [pair for pair in self._pending if pair[1] != magicka_example]
            self._replayed = dict.fromkeys(ids, False) | self._replayed
            replayed = [value for value in arguments.values() if isinstance(value, ReplayedData)]
            for name, value in arguments.items():
                is_data = isinstance(value, DataObject | ReplayedData)
                if is_data and isinstance(magicka_example, dict):
                    arguments[name] = RecordingData(
                        value, self._codec.encode, magicka_example, name
                    )
            # No `except` here: Hypothesis would name its line as the cause of every failure.
            result = inner(*positional, **arguments)
            if not any(data.remaining for data in replayed):
                self._replayed |= dict.fromkeys(ids, True)
            return result

        return call_test

    def record_failure(self, error: BaseException) -> None:
        """Record the example that raised `error`, or each example of an exception group."""
        for frame, _ in traceback.walk_tb(error.__traceback__):
            if frame.f_globals is globals() and "magicka_example" in frame.f_locals:
                self._record_example(frame.f_locals["magicka_example"])
                return
        for member in error.exceptions if isinstance(error, BaseExceptionGroup) else ():
            self.record_failure(member)

    def _record_example(self, example: _Encoded) -> None:
        parts = example.values() if isinstance(example, dict) else [SerializationError(example)]
        if reason := next((part for part in parts if isinstance(part, SerializationError)), None):
            message = f"its failing example was not promoted: {reason}".rstrip(".")
            self.output["remarks"].append(f"{self._owner}: {message}.")
        else:
            entry = PromotedExample(owner=self._owner, example=example)
            schema = self._declared_schema
            entry = add_names(entry, schema) if schema else entry
            self.output["examples"].append(entry.model_dump_json())
            command = self._project.qualify_commands(f"magicka explain {entry.id}")
            self.output["remarks"].append(f"{self._owner}: see its failing example: {command}")
