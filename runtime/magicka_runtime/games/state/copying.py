"""Copy a state several times faster than `copy.deepcopy`, with a function derived for each type."""

import copy
import gc
import random
import weakref
from collections import deque
from collections.abc import Callable
from functools import partial
from itertools import repeat
from types import CellType, FunctionType, MethodType, ModuleType
from typing import Any, NamedTuple

from magicka_runtime.games.state.inspection import (
    PLAIN_TYPES,
    Category,
    classify_type,
    get_slots,
    is_python_class,
)

type Memo = dict[int, Any]  # as in copy.deepcopy, which is the fallback for native types
type CopyFunction = Callable[[Any, Memo], Any]

_MAX_CACHED_LEAVES = 65_536


class Constants:
    """The objects that exist before any state does, such as card definitions and sentinels.

    A state refers to them and does not own them, so copies share them and `is` keeps working.
    """

    def __init__(self) -> None:
        self.by_id = {
            id(value): value for value in gc.get_objects() if type(value) not in (tuple, CellType)
        }
        self.types = frozenset(map(type, self.by_id.values()))


def copy_random(generator: random.Random) -> random.Random:
    duplicate = random.Random.__new__(random.Random)  # without the cost of seeding it
    duplicate.setstate(generator.getstate())
    return duplicate


class CopyPlan(NamedTuple):
    """The scalar-only objects of an immutable state, which are copied in bulk."""

    ids: list[int]
    classes: list[type]
    attributes: list[dict[str, Any]]

    def create_memo(self) -> Memo:
        """Copy the objects with `map`, so that no Python code runs per object."""
        copies: list[object] = list(map(object.__new__, self.classes))
        dicts = map(dict.copy, self.attributes)
        deque(map(object.__setattr__, copies, repeat("__dict__"), dicts, strict=False), maxlen=0)
        return dict(zip(self.ids, copies, strict=True))


class Copier:
    """With `is_read_only`, an object that holds only scalars is copied again only once changed."""

    def __init__(self, constants: Constants, *, is_read_only: bool = False) -> None:
        self._constants = constants
        self._atomic_types: set[type] = {*PLAIN_TYPES, object, ModuleType}
        self._leaves: dict[int, Any] | None = {} if is_read_only else None
        self._dict_classes: set[type] = set()  # whose instances are their `__dict__` alone
        self._functions: dict[type, CopyFunction] = {
            list: self._copy_list,
            dict: self._copy_dict,
            tuple: self._copy_tuple,
            MethodType: self._copy_method,
            FunctionType: self._copy_closure,
            weakref.ref: lambda source, memo: weakref.ref(self.copy(source(), memo)),
            random.Random: partial(_copy_once, copy_random),
        }

    def copy(self, source: Any, memo: Memo) -> Any:
        """Return a deep copy of `source`. Propagate the error of an uncopyable object."""
        if (cls := type(source)) in self._atomic_types:
            return source
        return (self._functions.get(cls) or self._derive_function(cls))(source, memo)

    def prepare(self, source: object, memo: Memo) -> CopyPlan:
        self.copy(source, memo)
        leaves = {
            key: value
            for key, value in memo.items()
            if type(value) in self._dict_classes
            and self._atomic_types.issuperset(map(type, vars(value).values()))
            and key != id(value)  # a constant, which a set or a deque holds
        }
        return CopyPlan(
            list(leaves), [*map(type, leaves.values())], [vars(leaf) for leaf in leaves.values()]
        )

    def _derive_function(self, cls: type) -> CopyFunction:
        category = classify_type(cls)
        function: CopyFunction = self._copy_by_protocol
        if category in (Category.ENUM, Category.SCALAR):
            self._atomic_types.add(cls)
        elif issubclass(cls, tuple) and hasattr(cls, "_fields"):
            function = self._copy_tuple
        elif is_python_class(cls) and category is Category.RECORD:
            if hasattr(cls, "__del__"):
                raise TypeError(f"A copy of a {cls.__name__} would release its resource twice.")
            function = self._derive_instance_function(cls)
        self._functions[cls] = function
        return function

    def _derive_instance_function(self, cls: type) -> CopyFunction:
        atomic_types, copy_value, leaves = self._atomic_types, self.copy, self._leaves
        constants = self._constants.by_id if cls in self._constants.types else ()
        slots = tuple(get_slots(cls).values())
        has_dict = bool(cls.__dictoffset__)
        self._dict_classes |= {cls} if has_dict and not slots else set()
        may_reuse = leaves is not None and cls in self._dict_classes
        create, set_attribute = object.__new__, object.__setattr__

        def copy_instance(source: Any, memo: Memo) -> Any:
            if (key := id(source)) in memo:
                return memo[key]
            if key in constants:
                return source
            if may_reuse and key in leaves:  # type: ignore[operator]
                leaf = leaves[key]  # type: ignore[index]
                if type(leaf) is cls and leaf.__dict__ == source.__dict__:
                    memo[key] = leaf
                    return leaf
            duplicate: Any = create(cls)
            memo[key] = duplicate
            if has_dict:
                attributes = source.__dict__.copy()
                set_attribute(duplicate, "__dict__", attributes)
                if not atomic_types.issuperset(map(type, attributes.values())):
                    for name, value in attributes.items():
                        if type(value) not in atomic_types:
                            attributes[name] = copy_value(value, memo)
                elif may_reuse:
                    self._cache_leaf(key, duplicate)
            for slot in slots:
                try:
                    value = slot.__get__(source)
                except AttributeError:  # never assigned
                    continue
                slot.__set__(
                    duplicate, value if type(value) in atomic_types else copy_value(value, memo)
                )
            return duplicate

        return copy_instance

    def _cache_leaf(self, key: int, leaf: object) -> None:
        assert self._leaves is not None
        if len(self._leaves) >= _MAX_CACHED_LEAVES:
            self._leaves.clear()
        self._leaves[key] = leaf

    def _copy_list(self, source: list[Any], memo: Memo) -> Any:
        if (key := id(source)) in memo:
            return memo[key]
        if key in self._constants.by_id:
            return source
        duplicate = memo[key] = source.copy()
        if not self._atomic_types.issuperset(map(type, source)):
            get_function, copy_value = self._functions.get, self.copy
            duplicate[:] = [
                memo[id(item)]
                if id(item) in memo
                else get_function(type(item), copy_value)(item, memo)
                for item in source
            ]
        return duplicate

    def _copy_dict(self, source: dict[Any, Any], memo: Memo) -> Any:
        if (key := id(source)) in memo:
            return memo[key]
        if key in self._constants.by_id:
            return source
        atomic_types, copy_value = self._atomic_types, self.copy
        duplicate = memo[key] = {}
        for name, value in source.items():
            name = name if type(name) in atomic_types else copy_value(name, memo)
            duplicate[name] = value if type(value) in atomic_types else copy_value(value, memo)
        return duplicate

    def _copy_tuple(self, source: tuple[Any, ...], memo: Memo) -> Any:
        if self._atomic_types.issuperset(map(type, source)):
            return source
        return tuple.__new__(type(source), [self.copy(item, memo) for item in source])

    def _copy_method(self, source: MethodType, memo: Memo) -> Any:
        return MethodType(source.__func__, self.copy(source.__self__, memo))

    def _copy_closure(self, source: FunctionType, memo: Memo) -> Any:
        """Copy the closure's cells, so that a callback refers to the copy of its entity."""
        is_shared = id(source) in self._constants.by_id
        if is_shared or id(source) in memo or not (source.__closure__ or source.__defaults__):
            return memo.get(id(source), source)
        originals = source.__closure__ or ()
        cells = tuple(memo.get(id(cell)) or CellType() for cell in originals)
        duplicate = FunctionType(source.__code__, source.__globals__, source.__name__, None, cells)
        memo[id(source)] = duplicate
        for original, cell in zip(originals, cells, strict=True):
            if id(original) not in memo:
                memo[id(original)] = cell
                cell.cell_contents = self.copy(original.cell_contents, memo)
        duplicate.__defaults__ = self.copy(source.__defaults__, memo)
        duplicate.__kwdefaults__ = self.copy(source.__kwdefaults__, memo)
        return duplicate

    def _copy_by_protocol(self, source: Any, memo: Memo) -> Any:
        """Copy a set, deque, array or native type with `deepcopy`, after copying its members."""
        if id(source) in memo or id(source) in self._constants.by_id:
            return memo.get(id(source), source)
        if type(source) in (set, deque) and self._atomic_types.issuperset(map(type, source)):
            return _copy_once(type(source).copy, source, memo)
        category = classify_type(type(source))
        if category in (Category.SEQUENCE, Category.SET, Category.MAPPING):
            members = [*source, *source.values()] if category is Category.MAPPING else source
            for member in members:
                if type(member) not in self._atomic_types:
                    memo[id(member)] = self.copy(member, memo)
        return copy.deepcopy(source, memo)


def _copy_once(copy_object: Callable[[Any], Any], source: object, memo: Memo) -> Any:
    if id(source) not in memo:
        memo[id(source)] = copy_object(source)
    return memo[id(source)]
