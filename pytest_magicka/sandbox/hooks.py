"""Turn an error in a builder, validity rule, axis or attack into a SetupError."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from copy import copy
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from magicka_runtime import Axis, Batch, SetupError, TraceDifference, Universe, WorldSnapshot
from magicka_runtime.errors import describe_error
from pytest_magicka.guards.runtime import RuntimeCrash
from pytest_magicka.sampling.attacks import Attack

_INPUTS = "worlds", "executors", "turns", "seeds", "tokens", "lengths"


def guard_hooks(universe: Universe) -> Universe:
    hooks: dict[str, Any] = {
        name: _guard_hook(f"The universe's {name}", hook)
        for name in ("builder", "repair", "valid")
        if (hook := getattr(universe, name))
    }
    axes = [_GuardedAxis(axis, axis.name, axis.domain) for axis in universe.axes]
    return replace(universe, axes=axes, attacks=[*map(_guard_attack, universe.attacks)], **hooks)


@contextmanager
def _attribute_errors(hook_name: str) -> Iterator[None]:
    try:
        yield
    except RuntimeCrash:  # a hook may run the reference, whose crash is reported separately
        raise
    except (Exception, SystemExit) as error:
        raise SetupError(f"{hook_name} raised {describe_error(error)}") from None


def _guard_hook(hook_name: str, hook: Callable[..., Any]) -> Callable[..., Any]:
    def call_hook(*arguments: Any) -> Any:
        with _attribute_errors(hook_name):
            return hook(*arguments)

    return call_hook


@dataclass(frozen=True)
class _GuardedAxis:
    inner: Axis
    name: str
    domain: str

    def apply(self, world: WorldSnapshot) -> WorldSnapshot:
        with _attribute_errors(f"Axis {self.name!r}"):
            return self.inner.apply(world)

    def expected_trace_difference(self) -> TraceDifference:
        return self.inner.expected_trace_difference()


def _guard_attack(attack: Attack) -> Attack:
    hook_name = f"Attack {attack.name!r}"

    def compress(batch: Batch, *arguments: Any) -> Batch:
        # Copies, because every other measure goes on to use the same batch.
        batch_copy = replace(batch, **{name: getattr(batch, name).copy() for name in _INPUTS})
        with _attribute_errors(hook_name):
            compressed = attack.compress(batch_copy, *arguments)
        if defect := _find_batch_defect(batch, compressed):
            raise SetupError(f"{hook_name} returned {defect}.")
        return compressed

    guarded = copy(attack)  # keeps a subclass's own report
    vars(guarded).update(compress=compress, variants=_guard_hook(hook_name, attack.variants))
    return guarded


def _find_batch_defect(batch: Batch, compressed: object) -> str | None:
    """Validate an attack's result, so that its errors are not attributed to the reference."""
    if not isinstance(compressed, Batch):
        return f"{type(compressed).__name__}. Return a Batch, as in replace(batch, worlds=...)"
    for name in _INPUTS:
        original = getattr(batch, name)
        actual = np.asarray(getattr(compressed, name))
        if (actual.dtype, actual.shape) != (original.dtype, original.shape):
            expected = f"{original.dtype}{original.shape}"
            return f"{name} as {actual.dtype}{actual.shape}. Keep the batch's own {expected}"
    schema, worlds = batch.schema, compressed.worlds
    for run, cell in np.argwhere((worlds < schema.low) | (worlds > schema.high))[:1]:
        return (
            f"{schema.cell_names[cell]} at {worlds[run, cell]:g}, outside its range. Pass the "
            "worlds through batch.schema.fit"
        )
    if not np.isin(compressed.executors, range(len(schema.executors))).all():
        return f"an executor outside 0..{len(schema.executors) - 1}. Use the declared ones"
    return None
