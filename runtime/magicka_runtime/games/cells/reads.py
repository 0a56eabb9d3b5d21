"""Log which cells a cast reads, by temporarily giving their containers logging subclasses."""

from collections import Counter, OrderedDict, defaultdict, deque
from collections.abc import Callable, Container, Iterator
from contextlib import suppress
from functools import cache
from typing import Any

from magicka_runtime.games.cells.projection import Binding, Projection
from magicka_runtime.games.state.inspection import cache_by_type, derive_subclass

_ALL_KEYS = object()
_READ_ALL_METHODS = {
    list: "__contains__ __eq__ __add__ __mul__ __reversed__ copy count index pop remove sort",
    deque: "__contains__ __eq__ __reversed__ copy count index pop popleft remove",
    dict: "__eq__ __or__ copy items values",
}
_READ_ONE_METHODS = {
    list: "__getitem__",
    deque: "__getitem__",
    dict: "__getitem__ get pop setdefault",
}
# An instance of a built-in type cannot change its class, so it is rebuilt from these arguments.
_REBUILD_ARGUMENTS: dict[type, Callable[[Any], tuple[Any, ...]]] = {
    **dict.fromkeys((list, dict, Counter, OrderedDict), lambda container: (container,)),
    defaultdict: lambda container: (container.default_factory, container),
    deque: lambda container: (container, container.maxlen),
}

_log: list[tuple[int, Any]] = []  # the id of a container, and the key that was read
_logging_classes: dict[type, type] = {}  # by the class of a rebuilt container
_set_class = object.__dict__["__class__"].__set__


class Unobservable(Exception):
    """Reads of a container type cannot be logged. The message names the type."""


class ReadObserver:
    """Logs cell reads. A read of a tuple or a set counts as a read of all of its cells."""

    def __init__(self, projection: Projection, constants: Container[int]) -> None:
        self._constants = constants
        self._observed: dict[int, tuple[Any, type, dict[Any, list[int]]]] = {}
        tables: dict[int, dict[Any, list[int]]] = {}  # by node, the cells behind each key
        attributes = set()
        for cell, index in projection.node_of.items():
            while index and projection.nodes[projection.nodes[index].parent].is_value:
                index = projection.nodes[index].parent
            if index:
                node, key = projection.nodes[index], projection.keys[index]
                for table_key in key, _ALL_KEYS:
                    tables.setdefault(node.parent, {}).setdefault(table_key, []).append(cell)
                attributes |= {key} if node.access == "attribute" else set()
        # Parents first: a replaced container must go into its parent's replacement.
        self._tables = dict(sorted(tables.items()))
        self._attributes = frozenset(attributes)

    def begin(self, binding: Binding) -> None:
        """Start logging. This may replace the state's root in `binding.containers[0]`."""
        observed = self._observed = {}
        containers, attributes = binding.containers, self._attributes
        for index, table in self._tables.items():
            container = containers[index]
            if container is None or id(container) in self._constants or id(container) in observed:
                continue
            cls: type = type(container)
            if logging_class := _logging_classes.get(cls):  # an earlier cast has rebuilt it
                _set_class(container, logging_class)
            elif get_arguments := _REBUILD_ARGUMENTS.get(cls):
                cls, logging_class = _derive_container_classes(cls)
                binding.replace(index, container := logging_class(*get_arguments(container)))
            else:
                _set_class(container, _derive_record_class(cls, attributes))
            observed[id(container)] = container, cls, table
        _log.clear()

    def end(self, *, distinct: bool) -> list[int]:
        """Stop logging, and return the cells read in order, without repeats if `distinct`."""
        observed = self._observed
        for container, cls, _ in observed.values():
            _set_class(container, cls)
        cells: list[int] = []
        for container_id, key in dict.fromkeys(_log) if distinct else _log:
            if container_id in observed:
                _, _, table = observed[container_id]
                cells += table.get(key, ())
        self._observed = {}
        return cells


@cache
def _derive_record_class(cls: type, attributes: frozenset[str]) -> type:
    try:
        return derive_subclass(cls, {name: _create_property(cls, name) for name in attributes})
    except TypeError:
        raise Unobservable(f"reads of the type {cls.__name__} cannot be observed") from None


def _create_property(cls: type, name: str) -> property:
    append = _log.append
    member = next((vars(base)[name] for base in cls.__mro__ if name in vars(base)), None)
    if hasattr(member, "__set__"):  # a slot or a property

        def get_member(instance: object) -> Any:
            append((id(instance), name))
            return member.__get__(instance)  # type: ignore[union-attr]

        return property(get_member, member.__set__, getattr(member, "__delete__", None))  # type: ignore[union-attr]

    def get_attribute(instance: object) -> Any:
        append((id(instance), name))
        try:
            return instance.__dict__[name]
        except KeyError:
            return getattr(super(type(instance), instance), name)

    def set_attribute(instance: object, value: object) -> None:
        instance.__dict__[name] = value

    def delete_attribute(instance: object) -> None:
        del instance.__dict__[name]

    return property(get_attribute, set_attribute, delete_attribute)


@cache_by_type
def _derive_container_classes(cls: Any) -> tuple[type, type]:
    """Return two subclasses of the container `cls`: one for after the cast, and one that logs."""
    base = next(base for base in _READ_ALL_METHODS if issubclass(cls, base))

    def wrap_method(name: str, *, reads_all: bool) -> Callable[..., Any]:
        method, append = getattr(cls, name), _log.append

        def call(container: Any, *arguments: Any, **options: Any) -> Any:
            key: Any = _ALL_KEYS if reads_all or isinstance(arguments[0], slice) else arguments[0]
            if base is not dict and key is not _ALL_KEYS:
                with suppress(TypeError, ZeroDivisionError):
                    key %= len(container)
            result = method(container, *arguments, **options)
            append((id(container), key))
            return result

        return call

    def iterate(container: Any) -> Iterator[Any]:
        for index, item in enumerate(cls.__iter__(container)):
            _log.append((id(container), index))
            yield item

    methods = {name: wrap_method(name, reads_all=True) for name in _READ_ALL_METHODS[base].split()}
    methods |= {
        name: wrap_method(name, reads_all=False) for name in _READ_ONE_METHODS[base].split()
    }
    if base is not dict:
        methods["__iter__"] = iterate
    plain = type(cls.__name__, (cls,), {"__slots__": ()})
    _logging_classes[plain] = type(cls.__name__, (plain,), {"__slots__": (), **methods})
    return plain, _logging_classes[plain]
