"""Validation of every key and scalar in a file, before any of them can appear in a message."""

from collections.abc import Iterator

from magicka_runtime.loadout.fields import fold_lines
from magicka_runtime.names import MAX_NAME_LENGTH, find_name_defect, format_value
from pytest_magicka.layers.files.limits import MAX_REASON_LENGTH
from pytest_magicka.layers.templates.errors import KeyPath

# These keys hold free text, which may be written over several lines.
_MAX_TEXT_LENGTHS: dict[object, int] = {"reason": MAX_REASON_LENGTH, "condition": MAX_NAME_LENGTH}
_MAX_INTEGER_BITS = 1_000  # TOML's hexadecimal integers can be too large for `repr` and `float`


def iterate_scalar_defects(value: object, path: KeyPath = ()) -> Iterator[tuple[KeyPath, str]]:
    """Yield the path and message of each invalid key or scalar. `value` has a bounded depth."""
    if isinstance(value, dict):
        for key, child in value.items():
            if defect := find_name_defect(key):
                yield (*path, key), f"The key {defect}."
            else:
                yield from iterate_scalar_defects(child, (*path, key))
    elif isinstance(value, list):
        for index, child in enumerate(value):
            yield from iterate_scalar_defects(child, (*path, index))
    elif isinstance(value, str):
        max_length = _MAX_TEXT_LENGTHS.get(path[-1])
        text = fold_lines(value) if max_length else value.strip()
        if defect := find_name_defect(text, max_length or MAX_NAME_LENGTH):
            yield path, f"The value {defect}."
    elif isinstance(value, int) and value.bit_length() > _MAX_INTEGER_BITS:
        yield path, f"The number {format_value(value)} is too large. Use a smaller one."
