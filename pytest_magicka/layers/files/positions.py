"""The line number of each value in JSON or TOML text, which the standard parsers discard.

The scanner runs only to locate an error, on text that those parsers have accepted.
"""

import json
import re
import tomllib
from collections import Counter
from collections.abc import Callable

from pytest_magicka.layers.files.limits import (
    MAX_DEPTH,
    create_depth_error,
    create_duplicate_key_error,
)
from pytest_magicka.layers.templates.errors import KeyPath

_TOKEN = re.compile(
    r'''"""(?:\\.|[^\\])*?"{3,5}|\'\'\'.*?'{3,5}|"(?:\\.|[^"\\])*"|'[^']*'|\#[^\n]*'''
    r"""|[][{},=:.\n]|[^][{},=:.\s"'#]+""",
    re.DOTALL,
)


def find_json_lines(text: str) -> dict[KeyPath, int]:
    """Raises `ReadError` at a duplicate key."""
    scanner = _Scanner(text, json.loads, one_line_values=False)
    scanner.scan_value(())
    return scanner.lines


def find_toml_lines(text: str) -> dict[KeyPath, int]:
    scanner = _Scanner(text, lambda key: tomllib.loads(f"k={key}")["k"], one_line_values=True)
    scanner.scan_statements()
    return scanner.lines


class _Scanner:
    def __init__(self, text: str, unquote: Callable[[str], str], *, one_line_values: bool) -> None:
        self._tokens = (match[0] for match in _TOKEN.finditer(text))
        self._unquote, self._one_line_values = unquote, one_line_values
        self._token, self._line = "", 1
        self._assigned: set[KeyPath] = set()
        self.lines: dict[KeyPath, int] = {}
        self._advance()

    def scan_statements(self) -> None:
        table: KeyPath = ()
        lengths: Counter[KeyPath] = Counter()  # of the arrays of tables
        while self._skip_tokens("\n"):
            if self._token == "[":
                table = self._scan_header(lengths)
            else:
                self._scan_pair(table)

    def scan_value(self, key_path: KeyPath) -> None:
        if len(key_path) > MAX_DEPTH:
            raise create_depth_error(self._line)
        opening = self._advance()
        if opening == "{":
            while self._skip_tokens(",", "\n") != "}":
                self._scan_pair(key_path)
            self._advance()
        elif opening == "[":
            count = 0
            while self._skip_tokens(",", "\n") != "]":
                self.lines[*key_path, count] = self._line
                self.scan_value((*key_path, count))
                count += 1
            self._advance()
        else:
            while self._token not in {"", ",", "]", "}", "\n"}:
                self._advance()

    def _scan_header(self, lengths: Counter[KeyPath]) -> KeyPath:
        self._advance()
        is_array_of_tables = self._token == "["
        self._skip_tokens("[")
        key_path: KeyPath = ()
        keys = self._scan_dotted_key()
        for depth, key in enumerate(keys, start=1):
            key_path = self._record_key(key_path, key)
            lengths[key_path] += is_array_of_tables and depth == len(keys)
            if lengths[key_path]:
                key_path = self._record_key(key_path, lengths[key_path] - 1)
        self._skip_tokens("]")
        return key_path

    def _scan_pair(self, key_path: KeyPath) -> None:
        line = self._line
        for key in self._scan_dotted_key():
            key_path = self._record_key(key_path, key)
        if key_path in self._assigned:
            raise create_duplicate_key_error(key_path[-1], self.lines[key_path], line)
        self._assigned.add(key_path)
        self._skip_tokens("=", ":")
        self.scan_value(key_path)

    def _scan_dotted_key(self) -> list[str]:
        keys = [self._advance()]
        while self._token == ".":
            self._advance()
            keys.append(self._advance())
        return [self._unquote(key) if key[0] in "\"'" else key for key in keys]

    def _record_key(self, key_path: KeyPath, key: str | int) -> KeyPath:
        self.lines.setdefault((*key_path, key), self._line)
        return (*key_path, key)

    def _skip_tokens(self, *tokens: str) -> str:
        while self._token in tokens:
            self._advance()
        return self._token

    def _advance(self) -> str:
        """Consume and return the current token, skipping comments and, in JSON, newlines."""
        consumed = self._token
        self._line += consumed.count("\n")
        for token in self._tokens:
            if token == "\n" and not self._one_line_values:
                self._line += 1
            elif not token.startswith("#"):
                self._token = token
                return consumed
        self._token = ""
        return consumed
