"""A parsed file, with the line number of each value."""

import json
import re
import tomllib
import unicodedata
from collections.abc import Callable, Mapping
from functools import cache
from itertools import chain, islice
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

from pytest_magicka.layers.files.limits import (
    MAX_BYTES,
    MAX_DEPTH,
    ReadError,
    create_depth_error,
    create_syntax_error,
)
from pytest_magicka.layers.files.positions import find_json_lines, find_toml_lines
from pytest_magicka.layers.files.scalars import iterate_scalar_defects
from pytest_magicka.layers.files.yaml_parser import read_yaml
from pytest_magicka.layers.templates.errors import ErrorCode, KeyPath, TemplateError, Violation

_LineGetter = Callable[[], Mapping[KeyPath, int]]
# tomllib takes quadratic time on a key like a.b.c..., so a long one is rejected before parsing.
_KEY_PART = r"""(?:[\w-]++|"(?:\\.|[^"\\\n])*+"|'[^'\n]*+')"""
_LONG_DOTTED_KEY = re.compile(rf"(?:\.[ \t]*+{_KEY_PART}[ \t]*+){{{MAX_DEPTH}}}")

_MAX_SCALAR_DEFECTS = 50


class Document(NamedTuple):
    file: str
    data: dict[str, Any]
    get_lines: _LineGetter

    def create_violation(
        self, key_path: KeyPath, message: str, code: ErrorCode = ErrorCode.SCHEMA
    ) -> Violation:
        """Return a violation at the line of `key_path`, or else of its nearest ancestor."""
        lines = self.get_lines()
        ancestors = (key_path[:length] for length in range(len(key_path), 0, -1))
        line = next((lines[ancestor] for ancestor in ancestors if ancestor in lines), None)
        return Violation.create(key_path, message, code, file=self.file, line=line)


def read_document(path: str | PathLike[str]) -> Document:
    """Parse `path`. Raises `TemplateError` if it is unreadable, malformed or exceeds a limit."""
    try:
        parse = _PARSERS.get(Path(path).suffix.lower())
        if parse is None:
            raise ReadError(f"The format is unknown. End the name in {', '.join(_PARSERS)}.")
        data, lines = parse(_read_text(Path(path)))
        if not isinstance(data, dict):
            raise ReadError("The file must be a table with keys such as vocabulary and skills.", 1)
        _check_depth(data)
    except ReadError as error:
        violation = Violation.create((), str(error), file=str(path), line=error.line)
        raise TemplateError([violation]) from None
    document = Document(str(path), data, cache(lines))
    if defects := list(islice(iterate_scalar_defects(data), _MAX_SCALAR_DEFECTS)):
        raise TemplateError(document.create_violation(*defect) for defect in defects)
    return document


def _read_text(path: Path) -> str:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
        if len(content) > MAX_BYTES:
            raise ReadError(f"The file is larger than {MAX_BYTES >> 20} MiB. Split it.")
        # Systems differ in whether they store accents composed or decomposed.
        return unicodedata.normalize("NFC", content.decode("utf-8-sig"))
    except OSError as error:
        raise ReadError(f"The file cannot be opened: {error.strerror}.") from None
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise ReadError("The text is not UTF-8. Save the file as UTF-8.", line) from None


def _parse_yaml(text: str) -> tuple[object, _LineGetter]:
    data, lines = read_yaml(text)
    return data, lambda: lines


def _parse_json(text: str) -> tuple[object, _LineGetter]:
    def build_table(pairs: list[tuple[str, object]]) -> dict[str, object]:
        table = dict(pairs)
        if len(table) < len(pairs):
            duplicate_tables.append(table)
        return table

    duplicate_tables: list[object] = []

    try:
        data = json.loads(text, object_pairs_hook=build_table, parse_int=str, parse_float=str)
        json.dumps(data, ensure_ascii=False).encode()
    except json.JSONDecodeError as error:
        problem = f"{error.msg} (column {error.colno})"
        raise create_syntax_error("JSON", problem, text, error.lineno) from None
    except UnicodeEncodeError:
        raise ReadError("A \\u escape is an unpaired surrogate. Complete or remove it.") from None
    except RecursionError:
        raise create_depth_error() from None
    if duplicate_tables:
        find_json_lines(text)  # raises with the line of the duplicate key
    return data, lambda: find_json_lines(text)


def _parse_toml(text: str) -> tuple[object, _LineGetter]:
    if long_key := _LONG_DOTTED_KEY.search(text):
        raise create_depth_error(text.count("\n", 0, long_key.start()) + 1)
    try:
        return tomllib.loads(text), lambda: find_toml_lines(text)
    except RecursionError:
        raise create_depth_error() from None
    except ValueError as error:
        problem = str(error)
        line_match = re.search(r"at line (\d+)", problem)
        if re.search("overwrite|twice|Duplicate", problem):
            problem = f"a key or table is repeated, so keep one. {problem}"
        line = int(line_match[1]) if line_match else len(text)
        raise create_syntax_error("TOML", problem, text, line) from None


def _check_depth(data: object) -> None:
    level: list[Any] = [data]
    for _ in range(MAX_DEPTH + 1):
        containers = (value.values() if isinstance(value, dict) else value for value in level)
        children = chain.from_iterable(containers)
        level = [child for child in children if isinstance(child, dict | list)]
    if level:
        raise create_depth_error()


_PARSERS = {".yaml": _parse_yaml, ".yml": _parse_yaml, ".json": _parse_json, ".toml": _parse_toml}
