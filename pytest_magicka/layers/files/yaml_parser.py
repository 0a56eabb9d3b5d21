"""YAML as plain data, built from the parser's events.

Scalars stay strings, and the schema determines their types. So `on` is a name in a name field and
true in a boolean field, and `1e-4` is a number, in both YAML 1.1 and 1.2.
"""

from collections.abc import Iterator
from typing import Any

import yaml

from pytest_magicka.layers.files.limits import (
    MAX_CHARACTERS,
    MAX_DEPTH,
    MAX_VALUES,
    ReadError,
    create_depth_error,
    create_duplicate_key_error,
    create_syntax_error,
)
from pytest_magicka.layers.templates.errors import KeyPath

_PARSER = yaml.CBaseLoader if yaml.__with_libyaml__ else yaml.BaseLoader
_NULLS = frozenset({"", "~", "null", "Null", "NULL"})
_MERGE = "<<"


def read_yaml(text: str) -> tuple[object, dict[KeyPath, int]]:
    """Return the data in `text`, and the line number of each key path."""
    try:
        builder = _Builder(yaml.parse(text, Loader=_PARSER))
        return builder.read_single_document(), builder.lines
    except yaml.MarkedYAMLError as error:
        mark, context_mark = error.problem_mark, error.context_mark
        line = mark.line if mark else 0
        context_line = context_mark.line if context_mark else line
        context = f", {error.context} from line {context_line + 1}" if context_line != line else ""
        raise create_syntax_error("YAML", f"{error.problem}{context}", text, line + 1) from None
    except yaml.YAMLError as error:
        raise ReadError(f"This is not valid YAML: {str(error).splitlines()[0]}.") from None


class _Builder:
    def __init__(self, events: Iterator[Any]) -> None:
        self._events = events
        self._anchors: dict[str, tuple[object, int, int]] = {}  # with value and character counts
        self._value_count = self._character_count = 0
        self.lines: dict[KeyPath, int] = {}

    def read_single_document(self) -> object:
        data = None
        for event in self._events:
            if (
                isinstance(event, yaml.NodeEvent)
                and (document := self._read_value(event, ())) is not None
            ):
                if data is not None:
                    raise ReadError("A second document starts here. Remove it.", _get_line(event))
                data = document
        return data

    def _read_value(self, event: Any, key_path: KeyPath) -> object:
        if len(key_path) > MAX_DEPTH:
            raise create_depth_error(_get_line(event))
        if isinstance(event, yaml.AliasEvent):
            return self._resolve_alias(event)
        if event.tag and not event.tag.startswith("tag:yaml.org,2002:"):
            message = f"The tag {event.tag!r:.80} is not supported. Remove it."
            raise ReadError(message, _get_line(event))
        value_count, character_count = self._value_count, self._character_count
        self._add_counts(1, len(getattr(event, "value", "")), event)
        value: object
        if isinstance(event, yaml.ScalarEvent):
            value = None if event.implicit[0] and event.value in _NULLS else event.value
        elif isinstance(event, yaml.SequenceStartEvent):
            value = self._read_sequence(key_path)
        else:
            value = self._read_mapping(key_path)
        if event.anchor:
            self._anchors[event.anchor] = (
                value,
                self._value_count - value_count,
                self._character_count - character_count,
            )
        return value

    def _resolve_alias(self, event: Any) -> object:
        if event.anchor not in self._anchors:
            message = (
                f"*{event.anchor} has no finished &{event.anchor} above it. Define that first."
            )
            raise ReadError(message, _get_line(event))
        value, value_count, character_count = self._anchors[event.anchor]
        self._add_counts(value_count, character_count, event)
        return value

    def _read_sequence(self, key_path: KeyPath) -> list[object]:
        values: list[object] = []
        while not isinstance(event := next(self._events), yaml.SequenceEndEvent):
            child_path = (*key_path, len(values))
            self.lines[child_path] = _get_line(event)
            values.append(self._read_value(event, child_path))
        return values

    def _read_mapping(self, key_path: KeyPath) -> dict[str, object]:
        values: dict[str, object] = {}
        while not isinstance(event := next(self._events), yaml.MappingEndEvent):
            key = self._read_value(event, (*key_path, "")) or getattr(event, "value", None)
            if not isinstance(key, str):
                raise ReadError("A key must be a name, not a list or a table.", _get_line(event))
            if key in values:
                raise create_duplicate_key_error(key, self.lines[*key_path, key], _get_line(event))
            self.lines[*key_path, key] = _get_line(event)
            values[key] = self._read_value(next(self._events), (*key_path, key))
        if _MERGE in values:
            return _merge_tables(values.pop(_MERGE), self.lines[*key_path, _MERGE]) | values
        return values

    def _add_counts(self, value_count: int, character_count: int, event: Any) -> None:
        self._value_count += value_count
        self._character_count += character_count
        if self._value_count > MAX_VALUES:
            raise _create_limit_error(f"{MAX_VALUES:,} values", event)
        if self._character_count > MAX_CHARACTERS:
            raise _create_limit_error(f"{MAX_CHARACTERS:,} characters", event)


def _create_limit_error(limit: str, event: Any) -> ReadError:
    message = (
        f"With its aliases expanded, the file exceeds the limit of {limit}. "
        "Use fewer aliases, or split it."
    )
    return ReadError(message, _get_line(event))


def _merge_tables(sources: object, line: int) -> dict[str, object]:
    merged: dict[str, object] = {}
    for source in reversed(sources) if isinstance(sources, list) else [sources]:
        if not isinstance(source, dict):
            raise ReadError("<< merges tables only. Give it a table or a list of tables.", line)
        merged |= source
    return merged


def _get_line(event: Any) -> int:
    return int(event.start_mark.line) + 1
