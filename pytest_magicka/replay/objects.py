"""Serialize a test's own objects, and the values that it draws from `st.data()`.

A class is looked up in the modules that are already imported, and its constructor is not run.
"""

import enum
import sys
from collections.abc import Callable, Sequence
from dataclasses import MISSING, fields, is_dataclass
from types import MemberDescriptorType
from typing import Any

import hypothesis

_HEAP_TYPE = 1 << 9  # in `__flags__`: written in Python, so that attributes hold all its state
_IMMUTABLE_TYPE = 1 << 8


class SerializationError(Exception):
    """A value cannot be serialized, or stored data cannot be deserialized."""


class ReplayedData:
    """Replaces `st.data()` in a stored example, and returns the stored values in order."""

    def __init__(self, values: Sequence[Any]) -> None:
        self.values, self.remaining = values, list(values)

    def draw(self, strategy: object, label: object = None) -> Any:
        hypothesis.assume(self.remaining)
        return self.remaining.pop(0)

    def __repr__(self) -> str:
        return f"data({self.values!r})"


class RecordingData:
    """Wraps `st.data()`, and keeps each drawn value in `example[name]`."""

    def __init__(
        self, data: Any, encode: Callable[[Any], Any], example: dict[str, Any], name: str
    ) -> None:
        self._data, self._encode, self._example, self._name = data, encode, example, name
        self._values: list[Any] = []
        example[name] = {"DataObject": self._values}

    def draw(self, strategy: Any, label: object = None) -> Any:
        value = self._data.draw(strategy, label=label)
        try:
            self._values.append(self._encode(value))
        except SerializationError as error:
            self._example[self._name] = error
        return value


def serialize_object(value: Any) -> list[Any]:
    """Return the module name, the class name and the state of `value`."""
    cls = type(value)
    if _find_class(cls.__module__, cls.__qualname__) is not cls:
        raise SerializationError(f"the class {cls.__qualname__} cannot be found by its name")
    if isinstance(value, enum.Enum):
        state: Any = value.name if value.name in cls.__members__ else [value.value]
    elif isinstance(value, tuple) and hasattr(cls, "_fields"):
        state = value._asdict()  # type: ignore[attr-defined]
    elif _is_plain_class(cls):
        slots = {name: getattr(value, name) for name in _list_slots(cls) if hasattr(value, name)}
        state = getattr(value, "__dict__", {}) | slots
    else:
        raise SerializationError(f"a {cls.__name__} holds state outside its attributes")
    return [cls.__module__, cls.__qualname__, state]


def deserialize_object(parts: list[Any]) -> Any:
    module, name, state = parts
    cls = _find_class(module, name)
    if cls is None:
        raise SerializationError(f"the class {module}.{name} no longer exists")
    if issubclass(cls, enum.Enum):
        return cls[state] if isinstance(state, str) else cls(*state)
    if issubclass(cls, tuple) and hasattr(cls, "_fields"):
        return tuple.__new__(cls, (state[field] for field in cls._fields))
    if not _is_plain_class(cls):
        raise SerializationError(f"a {name} holds state outside its attributes")
    value = object.__new__(cls)
    for attribute, item in state.items():
        object.__setattr__(value, attribute, item)
    for field in fields(value) if is_dataclass(value) else ():
        if hasattr(value, field.name):
            continue
        if field.default_factory is not MISSING:
            object.__setattr__(value, field.name, field.default_factory())
        elif field.default is not MISSING:
            object.__setattr__(value, field.name, field.default)
        else:
            raise SerializationError(f"its {name} lacks the field {field.name!r}")
    return value


def _find_class(module: str, name: str) -> type | None:
    value: object = sys.modules.get(module)
    for attribute in name.split("."):
        value = getattr(value, attribute, None)
    return value if isinstance(value, type) else None


def _is_plain_class(cls: type) -> bool:
    """Exclude library classes, whose attributes may own resources such as files."""
    is_library = cls.__module__.partition(".")[0] in {*sys.stdlib_module_names, "hypothesis"}
    flags = (base.__flags__ & (_HEAP_TYPE | _IMMUTABLE_TYPE) for base in cls.__mro__[:-1])
    is_python = all(flag == _HEAP_TYPE for flag in flags)
    return is_python and not is_library and not hasattr(cls, "__del__")


def _list_slots(cls: type) -> list[str]:
    members = (item for base in cls.__mro__[:-1] for item in vars(base).items())
    return [name for name, member in members if isinstance(member, MemberDescriptorType)]
