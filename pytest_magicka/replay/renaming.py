"""Translate stored failures after names in the universe are renamed or reordered."""

import json
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any, cast

from magicka_runtime import Schema
from pytest_magicka.failures.model import RELATION_PREFIX, Failure
from pytest_magicka.replay.corpus import Promoted
from pytest_magicka.replay.entries import PromotedCase, PromotedExample


def describe_unreplayable(case_id: str, reason: str) -> str:
    return list_unreplayable([(case_id, reason)])[0]


def list_unreplayable(reasons: Iterable[tuple[str, str]]) -> list[str]:
    """Return one message for each distinct reason in the (case id, reason) pairs."""
    ids = defaultdict[str, list[str]](list)
    for case_id, reason in reasons:
        ids[reason].append(case_id)
    return [
        f"The stored failure {group[0]}{f' (and {len(group) - 1:,} more)' * bool(group[1:])} can "
        f"no longer be replayed: {reason}. After a rename, keep it with `magicka corpus migrate "
        "--rename OLD=NEW --reason 'why'`. If it cannot occur any more, remove it with `magicka "
        f"corpus drop {' '.join(group)} --reason 'why'`."
        for reason, group in ids.items()
    ]


def add_names[E: PromotedCase | PromotedExample](entry: E, schema: Schema) -> E:
    """Return `entry` with the enum labels and operand names that its indices refer to."""
    text = json.dumps(_get_content(entry))
    fields = (f for f in schema.fields.values() if json.dumps(f.cell_names[0]) in text)
    runes = [rune for rune in schema.runes if json.dumps(rune.name) in text]
    names: dict[str, Any] = {
        "labels": {field.name: list(field.labels) for field in fields if field.kind == "enum"},
        "operands": {r.name: [name for name, _ in r.operands] for r in runes if r.operands},
    }
    if isinstance(entry, PromotedExample):
        executors = (name for name in schema.executors if json.dumps(name) in text)
        names["names"] = sorted({*executors, *(rune.name for rune in runes)})
    return cast(E, entry.model_copy(update=names))


def _get_content(entry: Promoted) -> object:
    return entry.failure.case.model_dump() if isinstance(entry, PromotedCase) else entry.example


def find_translation_problem(entry: Promoted, schema: Schema) -> str | None:
    """Return why the indices or names of `entry` changed meaning under `schema`, if they did."""
    translation = Translation(schema, {})
    has_changed = translation.translate(entry).id != entry.id
    reordered = "labels or operands were added or reordered, which any migration follows"
    return next(iter(translation.problems), reordered if has_changed else None)


class Translation:
    """Applies renames. A name is renamed only if the schema no longer declares it."""

    def __init__(self, schema: Schema | None, renames: Mapping[str, str]) -> None:
        self._schema, self._renames = schema, renames
        self._runes = {rune.name: rune for rune in schema.runes} if schema else {}
        self._executors = schema.executors if schema else ()
        self._fields = schema.fields if schema else {}
        self._used: set[str] = set()  # the old names that the schema once declared
        self.problems: list[str] = []

    def translate(self, entry: Promoted, fill: float = 0) -> Promoted:
        """`fill`, from 0 to 1, selects the value of each operand that `entry` lacks."""
        self._entry, self._fill = entry, fill
        if isinstance(entry, PromotedExample):
            is_case = entry.owner.startswith(RELATION_PREFIX)
            example = (self._translate_case if is_case else self._translate_value)(entry.example)
            parts: dict[str, Any] = {"example": example, "owner": self._rename_path(entry.owner)}
            names = {*map(self._rename_string, entry.names)}
            if name := min(names.difference(self._runes, self._executors), default=None):
                self.problems.append(f"the rune or executor {name!r} is no longer declared")
        else:
            data = entry.failure.model_dump()
            for key in filter(data.get, ("gate", "cause")):
                data[key] = self._rename_path(data[key])
            failure = Failure.model_validate(data | {"case": self._translate_case(data["case"])})
            parts = {"id": failure.case.id, "failure": failure}
        translated = entry.model_copy(update=parts)
        if translated.model_dump_json() == entry.model_dump_json():
            return entry
        return add_names(translated, self._schema) if self._schema else translated

    def rename_arguments(self, entry: PromotedExample) -> PromotedExample:
        """Apply the renames that matched no schema name. Call it after every `translate`."""
        if not isinstance(entry.example, dict) or entry.owner.startswith(RELATION_PREFIX):
            return entry
        renames = {old: new for old, new in self._renames.items() if old not in self._used}
        arguments = {renames.get(name, name): value for name, value in entry.example.items()}
        return entry.model_copy(update={"example": arguments})

    def _rename(self, name: str, declared: Collection[str]) -> str:
        if name in declared or name not in self._renames:
            return name
        self._used.add(name)
        return self._renames[name]

    def _rename_string(self, text: str) -> str:
        is_name = text in getattr(self._entry, "names", ())
        return self._rename(text, (*self._runes, *self._executors)) if is_name else text

    def _rename_path(self, path: str) -> str:
        """Rename a prefix, or any component, of a test id or gate id."""
        for old, new in self._renames.items():
            if path == old or path.startswith((f"{old}::", f"{old}[", f"{old}/")):
                return new + path.removeprefix(old)
        parts = (part.partition("[") for part in path.split("::"))
        return "::".join(
            self._renames.get(name, name) + bracket + rest for name, bracket, rest in parts
        )

    def _find_index(self, index: int, old: Sequence[str], new: Sequence[str], owner: str) -> int:
        name = self._rename(old[index], new)
        if name in new:
            return new.index(name)
        if sum(a != b for a, b in zip(old, new, strict=False)) > 1 or len(old) != len(new):
            self.problems.append(f"{owner!r} no longer has {name!r}")
        return index  # otherwise only this name changed

    def _translate_cell(self, cell: str, number: Any) -> tuple[str, Any]:
        old_field, bracket, index = cell.partition("[")
        field = self._rename(old_field, self._fields)
        old = self._entry.labels.get(old_field, [])
        new = getattr(self._fields.get(field), "labels", ())
        if new and number in range(len(old)):
            number = type(number)(self._find_index(int(number), old, new, field))
        return field + bracket + index, number

    def _translate_token(self, old_rune: str, operands: Sequence[int]) -> list[Any]:
        if (rune := self._rename(old_rune, self._runes)) not in self._runes:
            return [rune, list(operands)]
        sizes = dict(self._runes[rune].operands)
        # Format 1 stored no names, so assume that it has the leading operands.
        old = self._entry.operands.get(old_rune, list(sizes)[: len(operands)])
        values = {self._rename(name, sizes): n for name, n in zip(old, operands, strict=False)}
        if len(old) != len(operands):  # reported later as a schema mismatch
            return [rune, list(operands)]
        if values.keys() <= sizes.keys() or values.keys() >= sizes.keys():
            operands = [values.get(name, round(self._fill * (n - 1))) for name, n in sizes.items()]
        else:
            for index in range(len(old)):
                self._find_index(index, old, list(sizes), rune)
        return [rune, list(operands)]

    def _translate_cells(self, cells: Mapping[str, Any]) -> dict[str, Any]:
        return dict(self._translate_cell(*pair) for pair in cells.items())

    def _translate_case(self, case: Any) -> dict[str, Any]:
        def translate_spell(spell: list[Any]) -> list[Any]:
            return [self._translate_token(*token) for token in spell]

        if "moves" in case:
            moves = [
                [executor and self._rename(executor, self._executors), translate_spell(spell)]
                for executor, spell in case["moves"]
            ]
            world = {"world": self._translate_cells(case["world"])} if "world" in case else {}
            return dict(case, moves=moves, **world)
        return dict(
            case,
            world=self._translate_cells(case["world"]),
            program=translate_spell(case["program"]),
            perturbations=[[axis, self._translate_cells(c)] for axis, c in case["perturbations"]],
        )

    def _translate_value(self, value: Any) -> Any:
        """`value` is in the form that replay/values.py writes."""
        match value:
            case {"WorldSnapshot": {"cells": dict(cells)} as world}:
                return {"WorldSnapshot": dict(world, cells=self._translate_cells(cells))}
            case {"Token": [str(rune), {"tuple": list(operands)}]}:
                rune, operands = self._translate_token(rune, operands)
                return {"Token": [rune, {"tuple": operands}]}
            case {"Move": [str(executor), spell]}:
                executor = self._rename(executor, self._executors)
                return {"Move": [executor, self._translate_value(spell)]}
            case {"Perturbation": [axis, {"tuple": list(pairs)}]}:
                changes = [{"tuple": list(self._translate_cell(*pair["tuple"]))} for pair in pairs]
                return {"Perturbation": [axis, {"tuple": changes}]}
            case {"object": [str(module), str(name), state]}:
                names = [self._renames.get(part, part) for part in (module, name)]
                return {"object": [*names, self._translate_value(state)]}
            case dict():
                return {key: self._translate_value(item) for key, item in value.items()}
            case list():
                return list(map(self._translate_value, value))
        return self._rename_string(value) if isinstance(value, str) else value
