"""Switch the existing functions between their own code and that with probes."""

import gc
from collections.abc import Iterator, Mapping
from types import CodeType, FunctionType

from numba.core.event import Listener

PLACEHOLDER = "pytest-magicka's probe"  # a constant, so that no namespace gains a name

type _Codes = Mapping[str, Mapping[CodeType, CodeType]]  # by file name


class CodeSwitch(Listener):  # type: ignore[misc]
    """numba compiles a function's current code, so the probes are removed while it compiles."""

    def __init__(self, codes: _Codes, probe: object) -> None:
        self._instrumented = {
            name: {old: _bind_probe(new, probe) for old, new in pairs.items()}
            for name, pairs in codes.items()
        }
        # This also restores the closures that instrumented code creates.
        self._originals = {
            name: {new: old for old, new in pairs.items()}
            for name, pairs in self._instrumented.items()
        }
        self._lock_depth = 0

    def insert_probes(self) -> None:
        for function, code in _iterate_replacements(self._instrumented):
            self._originals[code.co_filename][code] = function.__code__
            function.__code__ = code

    def remove_probes(self) -> None:
        for function, code in _iterate_replacements(self._originals):
            function.__code__ = code

    def on_start(self, event: object) -> None:
        self._lock_depth += 1
        if self._lock_depth == 1:
            self.remove_probes()

    def on_end(self, event: object) -> None:
        self._lock_depth -= 1
        if self._lock_depth == 0:
            self.insert_probes()


def _iterate_replacements(codes: _Codes) -> Iterator[tuple[FunctionType, CodeType]]:
    """A function has no replacement if its file has changed since the import."""
    for value in gc.get_objects() if codes else ():
        pairs = type(value) is FunctionType and codes.get(value.__code__.co_filename)
        if pairs and (code := pairs.get(value.__code__)):
            yield value, code


def _bind_probe(code: CodeType, probe: object) -> CodeType:
    def bind_constant(value: object) -> object:
        if isinstance(value, CodeType):
            return _bind_probe(value, probe)
        return probe if type(value) is str and value == PLACEHOLDER else value

    return code.replace(co_consts=tuple(map(bind_constant, code.co_consts)))
