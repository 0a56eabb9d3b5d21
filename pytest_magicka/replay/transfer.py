"""Encode promoted failures as text, so that they can be copied from a CI log."""

import base64
import zlib
from collections.abc import Sequence

from magicka_runtime import SetupError
from pytest_magicka.replay.entries import Entry, PromotedCase, PromotedExample
from pytest_magicka.replay.files import parse_entries, render_entries

_MAX_TEXT_LENGTH = 8_000  # the limit of a Windows command line
_MAX_DECODED_BYTES = 16 << 20


def encode_failures(entries: Sequence[Entry]) -> list[str]:
    """Return strings that each fit a command line, unless a single entry is too long."""
    text = base64.urlsafe_b64encode(zlib.compress(render_entries(entries), 9)).decode()
    if len(text) <= _MAX_TEXT_LENGTH or len(entries) <= 1:
        return [text] if entries else []
    middle = len(entries) // 2
    return encode_failures(entries[:middle]) + encode_failures(entries[middle:])


def decode_failures(text: str) -> list[PromotedCase | PromotedExample]:
    try:
        data = zlib.decompressobj().decompress(base64.urlsafe_b64decode(text), _MAX_DECODED_BYTES)
        entries = parse_entries(data, "")[1]
    except ValueError, zlib.error, SetupError:
        raise SetupError(
            f"{text[:20]!r}... is not a whole list of failures. Copy the command from the log of "
            "the run, to the end of its line."
        ) from None
    return [entry for entry in entries if isinstance(entry, PromotedCase | PromotedExample)]
