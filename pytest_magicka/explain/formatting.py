"""Format cells, tokens and lists as text."""

from collections.abc import Iterator, Sequence

from magicka_runtime import Schema, Token
from magicka_runtime.trace.steps import Access
from magicka_runtime.world.schema import NEXT_SPELL_TOKEN

LINE_WIDTH = 100
MAX_ITEMS = 24


def format_count(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def format_token(schema: Schema, token: Token) -> str:
    """`kindle(here=2, there=5)`"""
    if token.rune not in schema.rune_names:
        return (
            "(a turn, and then the next spell)" if token == NEXT_SPELL_TOKEN else "(no such rune)"
        )
    declared = schema.runes[schema.rune_names.index(token.rune)].operands
    operands = (f"{name}={n}" for (name, _), n in zip(declared, token.operands, strict=True))
    return f"{token.rune}({', '.join(operands)})"


def format_values(schema: Schema, cell: str, *numbers: float) -> list[str]:
    """Round floats to six digits, unless distinct values would then look equal."""
    index = schema.index[cell]
    exact = [schema.format_value(index, number) for number in numbers]
    short = [f"{number:.6g}" for number in numbers]
    return exact if schema.is_integral[index] or len(set(short)) < len(set(exact)) else short


def format_cell(schema: Schema, cell: str, number: float) -> str:
    return f"{cell}={format_values(schema, cell, number)[0]}"


def format_change(schema: Schema, cell: str, before: float, after: float) -> str:
    """`heat[2] 80 -> 61 (-19)`. Enums and booleans have no delta."""
    index = schema.index[cell]
    delta = f" ({after - before:+.{17 if schema.is_integral[index] else 6}g})"
    old_text, new_text = format_values(schema, cell, before, after)
    return f"{cell} {old_text} -> {new_text}{delta if schema.ordered[index] else ''}"


def format_write(schema: Schema, write: Access) -> str:
    return format_change(schema, write.cell, write.before, write.value)


def wrap_items(label: str, items: Sequence[str], max_items: int = MAX_ITEMS) -> Iterator[str]:
    """Yield lines that wrap only between items. Yield nothing if `items` is empty."""
    omitted_count = len(items) - max_items
    kept = [*items[:max_items], f"and {omitted_count:,} more"] if omitted_count > 0 else items
    line = label
    for index, item in enumerate(kept):
        if index and len(line) + len(item) >= LINE_WIDTH:
            yield line.rstrip()
            line = " " * len(label)
        line += f"{item}, "
    if kept:
        yield line.removesuffix(", ")
