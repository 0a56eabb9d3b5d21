"""Validation of document values into models, collecting every violation."""

import re
from collections.abc import Collection, Mapping
from typing import Any

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from magicka_runtime.loadout import AcceptedLoop, ApplyState, EmitTrigger, Roll, Slot
from pytest_magicka.layers.files.document import Document
from pytest_magicka.layers.files.limits import MAX_VIOLATIONS
from pytest_magicka.layers.suggestions import NameSuggester
from pytest_magicka.layers.templates.errors import ErrorCode, KeyPath, TemplateError, Violation

_IMPLICIT_FIELDS = {"name", "vocabulary", "theme_catalog"}
_MODELS_BY_KEY: dict[object, list[type[BaseModel]]] = {
    "effects": [EmitTrigger, ApplyState],
    "slots": [Slot],
    "rolls": [Roll],
    "accept": [AcceptedLoop],
}
_HIDDEN_PATH_SEGMENTS = {"EmitTrigger", "ApplyState", "[key]"}
_MISSING_ERRORS = {
    "stacking": (
        ErrorCode.MISSING_STACKING,
        "Add stacking: exclusive, additive or multiplicative.",
    ),
    "layer": (ErrorCode.MISSING_LAYER, "Add layer: additive or multiplicative."),
}
_TYPE_NAMES = {
    "tuple_type": "a list, such as [a, b]",
    "frozen_set_type": "a list, such as [a, b]",
    "dict_type": "a table of keys and values",
    "model_type": "a table of keys and values",
    "string_type": "a name",
}


class Reader:
    def __init__(self, document: Document) -> None:
        self.document = document
        self.violations: list[Violation] = []
        self.suggester = NameSuggester()

    def add_violation(
        self, key_path: KeyPath, message: str, code: ErrorCode = ErrorCode.SCHEMA
    ) -> None:
        """Raises `TemplateError` at `MAX_VIOLATIONS`, since aliases can multiply violations."""
        if len(self.violations) == MAX_VIOLATIONS:
            message = (
                f"The file has more than {MAX_VIOLATIONS:,} violations, so the rest was not read. "
                "Correct these first."
            )
            raise TemplateError([self.document.create_violation((), message), *self.violations])
        self.violations.append(self.document.create_violation(key_path, message, code))

    def add_unknown_name(
        self, key_path: KeyPath, kind: str, name: object, known_names: Collection[str]
    ) -> None:
        self.add_violation(key_path, self.suggester.describe_unknown(kind, name, known_names))

    def read_table(self, key_path: KeyPath, value: object) -> dict[str, Any]:
        if value is not None and not isinstance(value, dict):
            self.add_violation(key_path, f"Expected {_TYPE_NAMES['dict_type']}, not {value!r:.60}.")
        return value if isinstance(value, dict) else {}

    def read_fields(
        self, key_path: KeyPath, value: object, *models: type[BaseModel]
    ) -> dict[str, Any]:
        """Return the entries of `value` that are fields of `models`. Other keys are violations."""
        known_names = {name for model in models for name in model.model_fields} - _IMPLICIT_FIELDS
        table = self.read_table(key_path, value)
        for key in table:
            if key not in known_names:
                self.add_unknown_name((*key_path, key), "key", key, known_names)
        return {key: value for key, value in table.items() if key in known_names}

    def resolve_name[T](
        self, key_path: KeyPath, kind: str, name: object, known_names: Mapping[str, T]
    ) -> T | None:
        if isinstance(name, str | int) and (key := str(name).strip()) in known_names:
            return known_names[key]
        self.add_unknown_name(key_path, kind, name, known_names)
        return None

    def resolve_names[T](
        self, key_path: KeyPath, kind: str, names: object, known_names: Mapping[str, T]
    ) -> list[T]:
        if names is not None and not isinstance(names, list):
            self.add_violation(
                key_path, f"Expected {_TYPE_NAMES['tuple_type']}, not {names!r:.60}."
            )
        indexed_names = enumerate(names if isinstance(names, list) else [])
        resolved = (
            self.resolve_name((*key_path, index), kind, name, known_names)
            for index, name in indexed_names
        )
        return [value for value in resolved if value is not None]

    def build_model[Model: BaseModel](
        self, model: type[Model], key_path: KeyPath, fields: Mapping[str, Any], **fallbacks: object
    ) -> tuple[Model, set[object]]:
        """Return the model, and the names of the fields dropped or replaced by `fallbacks`.

        The valid part of an invalid template can still be checked and referenced, so one run
        reports every violation exactly once.
        """
        try:
            return model.model_validate(fields), set()
        except ValidationError as error:
            details = error.errors(include_url=False)
        for detail in details:
            self.add_validation_error(key_path, detail)
        invalid_fields: set[object] = {detail["loc"][0] for detail in details if detail["loc"]}
        valid_fields = {key: value for key, value in fields.items() if key not in invalid_fields}
        try:
            return model.model_validate(fallbacks | valid_fields), invalid_fields
        except ValidationError:
            return model.model_validate(fallbacks), invalid_fields | set(fields)

    def add_validation_error(self, parent_path: KeyPath, detail: ErrorDetails) -> None:
        keys = tuple(key for key in detail["loc"] if key not in _HIDDEN_PATH_SEGMENTS)
        key_path, kind, input_value = (*parent_path, *keys), detail["type"], detail["input"]
        if (
            len(keys) == 1
            and keys[0] in _MISSING_ERRORS
            and (kind == "missing" or input_value is None)
        ):
            code, hint = _MISSING_ERRORS[str(keys[0])]
            self.add_violation(key_path, f"It is not declared. {hint}", code)
        elif kind == "extra_forbidden":
            models = _MODELS_BY_KEY.get(keys[-3] if len(keys) > 2 else None, [])
            known_names = {name for model in models for name in model.model_fields}
            if keys[-1] in known_names:
                message = "An effect either emits or applies. Write two effects."
                self.add_violation(key_path, message)
            else:
                self.add_unknown_name(key_path, "key", keys[-1], known_names)
        elif kind == "enum":
            choices = re.findall(r"'(\w+)'", detail["ctx"]["expected"])
            self.add_unknown_name(key_path, "choice", input_value, choices)
        else:
            self.add_violation(key_path, _format_error(detail))


def _format_error(detail: ErrorDetails) -> str:
    kind, input_value = detail["type"], detail["input"]
    formatted_value = "nothing" if input_value is None else f"{input_value!r:.60}"
    if kind == "missing":
        return "This key is required. Add it."
    if kind == "value_error":
        reason = str(detail["ctx"]["error"])
        return f"{reason[0].upper()}{reason[1:]}."
    if kind in _TYPE_NAMES:
        return f"Expected {_TYPE_NAMES[kind]}, not {formatted_value}."
    if kind == "too_long":
        return f"The list has more than {detail['ctx']['max_length']} entries. Remove some."
    rule = detail["msg"].partition(", ")[0].replace("Input", "The value")
    rule = rule.replace("or equal to 0.000000000001", "0 (at least 1e-12)")
    return f"{rule}, not {formatted_value}."
