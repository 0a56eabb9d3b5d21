"""Error messages for unknown names, with spelling suggestions."""

from collections.abc import Collection, Iterable
from difflib import get_close_matches

_MAX_SUGGESTIONS = 200
_MAX_COMPARED_CHARACTERS = 1_000_000


def suggest_name(name: object, known_names: Iterable[str], cutoff: float = 0.5) -> str:
    """Return a "Did you mean" hint with the closest of `known_names`, or "" if none is close."""
    by_folded_name = {option.casefold(): option for option in sorted(map(str, known_names))}
    matches = get_close_matches(str(name)[:80].casefold(), by_folded_name, n=1, cutoff=cutoff)
    return f"Did you mean {by_folded_name[matches[0]]!r}?" if matches else ""


def describe_unknown_name(kind: str, name: object, known_names: Iterable[str]) -> str:
    """Return the error message for a `name` that is not in `known_names`."""
    names = sorted(map(str, known_names))
    listed = ", ".join(name[:80] for name in names[:12]) + (", ..." if len(names) > 12 else "")
    hint = suggest_name(name, names) or (f"Use one of: {listed}." if names else "Declare it first.")
    return f"{name!r:.80} is not a known {kind}. {hint}"


class NameSuggester:
    """Limits the total cost of suggestions, each of which scans all the known names."""

    def __init__(self) -> None:
        self._suggestion_count = self._character_count = 0

    def describe_unknown(self, kind: str, name: object, known_names: Collection[str]) -> str:
        if (
            self._suggestion_count >= _MAX_SUGGESTIONS
            or self._character_count >= _MAX_COMPARED_CHARACTERS
        ):
            return f"{name!r:.80} is not a known {kind}."
        self._suggestion_count += 1
        self._character_count += sum(map(len, known_names))
        return describe_unknown_name(kind, name, known_names)
