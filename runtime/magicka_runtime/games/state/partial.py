"""Copy only the top-level attributes that a predicate has read before.

Most predicates read a few attributes, and a full copy would cost more than the move.
"""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple

from magicka_runtime.games.state.copying import Copier
from magicka_runtime.games.state.inspection import PLAIN_TYPES, derive_subclass, get_slots


class _PartialClass(NamedTuple):
    subclass: type
    set_dict: Callable[[object, dict[str, Any]], None]


class PartialCopier:
    """A copy reads an omitted attribute from the full state, and sets `has_missed`.

    Such a read mixes two object graphs, so the caller must repeat it on the full state.
    """

    def __init__(self, copier: Copier) -> None:
        self._copier = copier
        self._needed_names: set[str] = set()
        self._omitted_names: frozenset[str] = frozenset()
        self._classes: dict[type, _PartialClass | None] = {}  # for these omitted names
        self._needs_full_copy = False
        self._get_full_state: Callable[[], object] = object
        self.has_missed = False

    def copy(self, state: Any, memo: dict[int, Any], get_full_state: Callable[[], object]) -> Any:
        self.has_missed, self._get_full_state = False, get_full_state
        cls: type = type(state)
        if cls not in self._classes:
            self._classes[cls] = self._derive_class(cls, state)
        if (partial_class := self._classes[cls]) is None:
            return self._copier.copy(state, memo)
        duplicate: object = object.__new__(partial_class.subclass)
        memo[id(state)], attributes = duplicate, state.__dict__.copy()
        for name, value in attributes.items():  # a property hides each omitted one
            if type(value) not in PLAIN_TYPES and name not in self._omitted_names:
                attributes[name] = self._copier.copy(value, memo)
        partial_class.set_dict(duplicate, attributes)
        return duplicate

    def _derive_class(self, cls: type, state: object) -> _PartialClass | None:
        if self._needs_full_copy or not cls.__dictoffset__ or get_slots(cls):
            return None
        objects = {name for name, value in vars(state).items() if type(value) not in PLAIN_TYPES}
        self._omitted_names = frozenset(objects - self._needed_names)
        self._classes.clear()
        if not self._omitted_names:
            return None
        names = (*self._omitted_names, "__dict__", "__reduce_ex__", "__getstate__")
        with suppress(TypeError):
            subclass = derive_subclass(cls, {name: self._create_property(name) for name in names})
            descriptor = next(
                vars(base)["__dict__"] for base in cls.__mro__ if "__dict__" in vars(base)
            )
            return _PartialClass(subclass, descriptor.__set__)
        return None

    def _create_property(self, name: str) -> property:
        def get_missing(_: object) -> Any:
            self.has_missed = True
            self._needed_names.add(name)
            self._needs_full_copy |= name.startswith("__")
            self._classes.clear()
            return getattr(self._get_full_state(), name)

        return property(get_missing)
