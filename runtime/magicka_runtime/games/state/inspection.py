"""Classify the types in a state, and read the attributes of an instance."""

import array
import datetime
import enum
import itertools
import logging
import numbers
import random
import re
import threading
import types
import typing
import uuid
import weakref
from collections import deque
from collections.abc import Callable, Mapping
from functools import cache, cached_property
from pathlib import PurePath
from typing import Any

import numpy as np

PLAIN_TYPES: frozenset[type] = frozenset({bool, int, float, str, type(None)})
_IMMUTABLE_TYPE_FLAG = 1 << 8
_UNREAD_SLOTS = {"__dict__", "__weakref__", "__pydantic_fields_set__"}


class Category(enum.Enum):
    ENUM = enum.auto()
    SCALAR = enum.auto()  # a subclass of a plain type, or a numpy scalar
    TEXT = enum.auto()  # its repr is its value
    NAMED = enum.auto()  # code, or a resource that holds no game state
    RANDOM = enum.auto()
    WEAK_REFERENCE = enum.auto()
    ARRAY = enum.auto()
    SEQUENCE = enum.auto()
    MAPPING = enum.auto()
    SET = enum.auto()
    RECORD = enum.auto()  # an instance of a class that is written in Python
    NATIVE = enum.auto()  # visible only through the pickle protocol, if at all


_CATEGORIES: tuple[tuple[Any, Category], ...] = (
    (enum.Enum, Category.ENUM),
    ((int, float, str, np.bool_, np.integer, np.floating), Category.SCALAR),
    (
        (numbers.Number, bytes, bytearray, range, slice, itertools.count, re.Pattern, PurePath),
        Category.TEXT,
    ),
    ((datetime.date, datetime.time, datetime.timedelta, uuid.UUID, np.generic), Category.TEXT),
    (
        (type, types.FunctionType, types.MethodType, types.BuiltinFunctionType, types.ModuleType),
        Category.NAMED,
    ),
    ((logging.Logger, threading.Lock, type(threading.RLock())), Category.NAMED),
    ((random.SystemRandom, types.GenericAlias, np.ufunc), Category.NAMED),
    (random.Random, Category.RANDOM),
    (weakref.ref, Category.WEAK_REFERENCE),
    ((np.ndarray, array.array), Category.ARRAY),
    ((list, tuple, deque), Category.SEQUENCE),
    ((dict, weakref.WeakValueDictionary, weakref.WeakKeyDictionary), Category.MAPPING),
    ((set, frozenset, weakref.WeakSet), Category.SET),
    (types.SimpleNamespace, Category.RECORD),
)


def cache_by_type[R](function: Callable[[type], R]) -> Callable[[type], R]:
    """Apply `functools.cache`, whose annotations do not accept a class as hashable."""
    return cache(function)


@cache_by_type
def classify_type(cls: type) -> Category:
    for bases, category in _CATEGORIES:
        if issubclass(cls, bases):
            return category
    if is_python_class(cls):
        return Category.RECORD
    return Category.MAPPING if issubclass(cls, Mapping) else Category.NATIVE


def is_python_class(cls: type) -> bool:
    """Return whether `__dict__` and slots hold all the data of an instance of `cls`."""
    return not any(
        base.__flags__ & _IMMUTABLE_TYPE_FLAG
        or isinstance(vars(base).get("__new__"), types.BuiltinFunctionType)
        for base in cls.__mro__
        if base not in (object, typing.Generic)
    )


def derive_subclass(cls: type, properties: Mapping[str, property]) -> type:
    """Return a subclass that reports `cls` as its class. Raise TypeError if that is unsafe."""
    has_hook = any(
        "__init_subclass__" in vars(base) for base in cls.__mro__ if _is_user_class(base)
    )
    if has_hook or not is_python_class(cls):
        raise TypeError(f"a {cls.__name__} cannot be subclassed")
    # Generated __eq__ methods compare `__class__`, and must not see the subclass.
    namespace = {"__slots__": (), "__class__": property(lambda _: cls), **properties}
    # Bypass the metaclass, which could treat the properties as fields or register the class.
    subclass: type = type.__new__(type(cls), cls.__name__, (cls,), namespace)
    return subclass


def _is_user_class(cls: type) -> bool:
    return cls.__module__.partition(".")[0] not in ("builtins", "typing", "pydantic")


@cache_by_type
def get_slots(cls: type) -> dict[str, types.MemberDescriptorType]:
    return {
        name: member
        for base in reversed(cls.__mro__)
        if "__slots__" in vars(base)
        for name, member in vars(base).items()
        if isinstance(member, types.MemberDescriptorType)
    }


@cache_by_type
def _get_cache_names(cls: type) -> frozenset[str]:
    members = (item for base in cls.__mro__ for item in vars(base).items())
    return frozenset(name for name, member in members if isinstance(member, cached_property))


def get_attributes(instance: object) -> dict[str, Any]:
    """Return the stored attributes of `instance`, without the values of cached properties."""
    cls: type = type(instance)
    attributes: dict[str, Any] = instance.__dict__ if cls.__dictoffset__ else {}
    slots = get_slots(cls)
    cache_names = _get_cache_names(cls)
    if not (slots or cache_names):
        return attributes
    attributes = {name: value for name, value in attributes.items() if name not in cache_names}
    for name, slot in slots.items():
        try:
            value = slot.__get__(instance)
        except AttributeError:  # never assigned
            continue
        if name.startswith("__pydantic") and name not in _UNREAD_SLOTS:
            attributes |= value or {}
        elif name not in _UNREAD_SLOTS:
            attributes[name] = value
    return attributes
