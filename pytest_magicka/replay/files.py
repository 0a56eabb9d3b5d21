"""Corpus files: JSON lines, each with a checksum that also covers the previous line."""

__lazy_modules__ = ["filelock"]

import hashlib
import json
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Annotated

from filelock import FileLock
from pydantic import Field, TypeAdapter, ValidationError

from magicka_runtime import SetupError
from pytest_magicka.replay.entries import (
    FORMAT,
    Entry,
    Header,
    Migration,
    PromotedCase,
    PromotedExample,
    Removal,
)

_ENTRY_ADAPTER: TypeAdapter[Entry] = TypeAdapter(Annotated[Entry, Field(discriminator="type")])
_LOCK_NAME = ".magicka-lock"
_PARTIAL_SUFFIX = ".magicka-partial"
_CHECKSUM_KEY = b',"check":"'
_ADVICE = "Restore the file from version control; only `magicka corpus migrate` may change it."


def _append_checksum(content: bytes, previous: bytes) -> bytes:
    check = hashlib.sha256(previous + content).hexdigest()[:8].encode()
    return content[:-1] + _CHECKSUM_KEY + check + b'"}'


def _has_format_2_fields(entry: Entry) -> bool:
    if not isinstance(entry, PromotedCase | PromotedExample):
        return isinstance(entry, Removal)
    addition = entry.failure.cause if isinstance(entry, PromotedCase) else entry.names
    return bool(addition or entry.labels or entry.operands)


def render_entries(entries: Sequence[Entry], migrations: Sequence[Migration] = ()) -> bytes:
    lines = [b""]
    version = 2 if any(map(_has_format_2_fields, entries)) else 1
    header = Header(format=version, entries=len(entries), migrations=tuple(migrations))
    for entry in (header, *entries):
        lines.append(_append_checksum(entry.model_dump_json().encode(), lines[-1]))
    return b"\n".join(lines[1:]) + b"\n"


def read_entries(path: Path) -> tuple[Header, list[Entry]]:
    """Raise SetupError, with the path and line number, if the file is invalid."""
    try:
        return parse_entries(path.read_bytes(), path)
    except OSError as error:
        raise SetupError(f"{path}: cannot be read: {error.strerror}.") from None


def parse_entries(data: bytes, path: Path | str) -> tuple[Header, list[Entry]]:
    lines = data.removeprefix(b"\xef\xbb\xbf").rstrip().splitlines()
    if not lines:
        raise SetupError(f"{path}:1: the file is empty. {_ADVICE}")
    _check_format(path, lines[0])
    contents = [line.rpartition(_CHECKSUM_KEY)[0] + b"}" for line in lines]
    line_number, entries = 1, []
    for line_number, (line, content) in enumerate(zip(lines, contents, strict=True), start=1):
        if line != _append_checksum(content, lines[line_number - 2] if line_number > 1 else b""):
            damage = "is edited or cut short, or a line before it is missing"
            raise SetupError(f"{path}:{line_number}: this line {damage}. {_ADVICE}")
    try:
        line_number, header = 1, Header.model_validate_json(contents[0])
        for line_number, content in enumerate(contents[1:], start=2):  # noqa: B007
            entries.append(_ENTRY_ADAPTER.validate_json(content))
    except ValidationError as error:
        raise SetupError(f"{path}:{line_number}: {error.errors()[0]['msg']}. {_ADVICE}") from None
    if len(entries) != header.entries:
        counts = f"it ends after {len(entries):,} of its {header.entries:,} entries"
        raise SetupError(f"{path}:{len(lines)}: the file is cut short: {counts}. {_ADVICE}")
    return header, entries


def _check_format(path: Path | str, first_line: bytes) -> None:
    """Reject a newer format first, because it may compute checksums differently."""
    try:
        version = json.loads(first_line)["format"]
    except ValueError, LookupError, TypeError, RecursionError:
        return
    if isinstance(version, int) and version > FORMAT:
        raise SetupError(
            f"{path}:1: the file has format {version}, and this release reads up to {FORMAT}. "
            "Upgrade pytest-magicka."
        )


@contextmanager
def lock_directory(directory: Path) -> Iterator[None]:
    """Lock `directory`, and remove the partial files of any killed writer."""
    directory.mkdir(parents=True, exist_ok=True)
    with FileLock(lock_path := directory / _LOCK_NAME):
        try:
            for partial in directory.glob(f".*{_PARTIAL_SUFFIX}"):
                partial.unlink()
            yield
        finally:
            with suppress(OSError):  # filelock retries if it has locked a deleted file
                lock_path.unlink()


def write_atomically(path: Path, data: bytes) -> None:
    """A reader sees the old file or the new one, also after a kill or a full disk."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{os.getpid()}{_PARTIAL_SUFFIX}")
    try:
        with partial.open("wb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
