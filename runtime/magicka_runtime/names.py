"""Validate and escape users' names, so they cannot inject lines, terminal codes or CI commands."""

import re
import reprlib
import unicodedata

from magicka_runtime.errors import SetupError

MAX_NAME_LENGTH = 1_000

# C0 and C1 controls, line and paragraph separators, Unicode's Bidi_Control, and surrogates.
_CONTROL = re.compile(
    r"[\x00-\x1f\x7f-\x9f\u2028\u2029\u061c\u200e\u200f\u202a-\u202e\u2066-\u2069\ud800-\udfff]"
)
# CI runners execute `::command::` after a line's indentation, and `##[command]` anywhere in it.
_CI_COMMAND = re.compile(r"(?m)^[^\S\n]*::|##(?:vso)?\[")
_VERDICT = re.compile(r"\s*magicka: (?:accepted|passed|failed|incomplete)")
# Not printable by `str.isprintable`, but part of emoji sequences and of several scripts.
_JOINERS_AND_TAGS = re.compile(r"[\n\u200c\u200d\U000e0020-\U000e007f]")
_SHORT_REPR = reprlib.Repr(maxstring=80, maxother=80)


def find_name_defect(name: str, max_length: float = MAX_NAME_LENGTH) -> str | None:
    """Return a sentence with `name`, the violated rule and the fix, or None if it is valid."""
    if len(name) > max_length:
        problem = f"has {len(name):,} characters; the limit is {max_length:,}. Shorten it"
    elif control := _CONTROL.search(name):
        problem = f"contains the control character {control[0]!r}. Remove that character"
    elif syntax := _CI_COMMAND.search(name) or _VERDICT.match(name):
        shown = format_value(syntax[0].strip())
        problem = f"would be parsed as a CI command or a verdict in a log. Remove {shown}"
    else:
        return None
    return f"{format_value(name)} {problem}"


def check_name(name: str, location: str) -> None:
    if defect := find_name_defect(name):
        raise SetupError(f"Among {location}, {defect}.")


def format_value(value: object) -> str:
    """Return a one-line repr of bounded length, also for an int too large for `repr`."""
    return escape_name(_SHORT_REPR.repr(value))


def escape_name(name: str) -> str:
    """Escape to one line a `name` that cannot be rejected, such as a key in a game's state."""
    name = _escape_ci_commands(_CONTROL.sub(lambda match: ascii(match[0])[1:-1], name))
    return repr(name) if _VERDICT.match(name) else name


def escape_text(text: str) -> str:
    """Escape the control characters and CI commands in `text`, except line feeds."""
    if not text.isprintable():
        text = "".join(c if _is_displayable(c) else ascii(c)[1:-1] for c in text)
    return _escape_ci_commands(text)


def _is_displayable(character: str) -> bool:
    if character.isprintable() or _JOINERS_AND_TAGS.match(character):
        return True
    return unicodedata.category(character) == "Zs"


def _escape_ci_commands(text: str) -> str:
    return _CI_COMMAND.sub(lambda match: f"{match[0][:-1]}\\x{ord(match[0][-1]):02x}", text)
