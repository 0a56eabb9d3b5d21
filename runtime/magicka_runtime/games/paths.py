"""Dotted paths into a state, such as `creatures.*.hp`."""

import enum
from collections.abc import Iterator, Sequence
from contextlib import suppress
from difflib import get_close_matches
from itertools import islice
from typing import Any, Literal, NamedTuple

from magicka_runtime.games.declaration import GameDeclaration
from magicka_runtime.games.state.inspection import Category, classify_type, get_attributes
from magicka_runtime.games.state.snapshots import format_key

type Access = Literal["attribute", "key", "index", "member"]

WILDCARD = "*"
_MAX_LISTED_DEPTH = 6
_MAX_LISTED_CHILDREN = 64


class Child(NamedTuple):
    access: Access
    key: Any
    value: Any


class Pattern(NamedTuple):
    """A declared path. Its cells belong to `group`, which is "domains", "truth" or in `GROUPS`."""

    group: str
    domain: str
    text: str
    argument: str  # of Game, for error messages

    @property
    def segments(self) -> tuple[str, ...]:
        return tuple(self.text.split("."))


def get_patterns(game: GameDeclaration) -> list[Pattern]:
    """Return the declared patterns of `game`, in order of precedence."""
    patterns = [Pattern("observation", "", belief, "observation") for belief in game.observation]
    for group in "causal", "execution", "time":
        patterns += [Pattern(group, "", text, group) for text in getattr(game, group)]
    for domain, texts in (game.domains or {}).items():
        patterns += [Pattern("domains", domain, text, f"domains[{domain!r}]") for text in texts]
    truths = game.observation.values()
    return patterns + [Pattern("truth", "", truth, "observation") for truth in truths]


def get_children(value: Any, names: Sequence[str] = ()) -> list[Child]:
    """Return the stored children of `value`, and those of its properties that are in `names`."""
    match classify_type(type(value)):
        case Category.SEQUENCE if hasattr(value, "_fields"):
            return [Child("attribute", *item) for item in value._asdict().items()]
        case Category.SEQUENCE | Category.ARRAY if getattr(value, "ndim", 1):
            return [Child("index", *item) for item in enumerate(value)]
        case Category.MAPPING:
            return [Child("key", *item) for item in value.items()]
        case Category.SET:
            members = (member for member in value if format_key(member) is not None)
            return [Child("member", member, True) for member in sorted(members, key=repr)]
        case Category.RECORD | Category.NATIVE if value is not None:
            attributes = dict(get_attributes(value))
            for name in set(names) - {WILDCARD, *attributes}:
                with suppress(Exception):  # then the path does not match this state
                    if not callable(computed := getattr(value, name)):
                        attributes[name] = computed
            return [Child("attribute", *item) for item in attributes.items()]
    return []


def matches_segment(segment: str, key: object) -> bool:
    if isinstance(key, enum.Enum):
        return segment in (WILDCARD, key.name, str(key.value))
    return segment in (WILDCARD, str(key))


def has_match(value: object, segments: Sequence[str]) -> bool:
    return not segments or any(
        matches_segment(segments[0], child.key) and has_match(child.value, segments[1:])
        for child in get_children(value, segments[:1])
    )


def collect_paths(value: object, paths: dict[str, None]) -> None:
    """Add the paths in `value` to `paths`, with a wildcard for each index."""

    def visit(parent: object, prefix: str, depth: int, seen: set[int]) -> Iterator[str]:
        for _, key, child in islice(get_children(parent), _MAX_LISTED_CHILDREN if depth else 0):
            segment = key if isinstance(key, str) else WILDCARD
            yield prefix + segment
            if id(child) not in seen:
                seen.add(id(child))
                yield from visit(child, f"{prefix}{segment}.", depth - 1, seen)

    paths.update(dict.fromkeys(visit(value, "", _MAX_LISTED_DEPTH, {id(value)})))


def suggest_path(text: str, paths: Sequence[str]) -> str:
    if matches := get_close_matches(text, paths, n=1, cutoff=0.5):
        return f"Did you mean {matches[0]!r}?"
    top_level = [path for path in paths if "." not in path]
    return f"A path starts with one of: {', '.join(top_level[:20])}."
