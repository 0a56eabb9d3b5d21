"""Layer I's violations, and the exception that carries them."""

from collections.abc import Iterable
from enum import StrEnum

from magicka_runtime.loadout.fields import Frozen
from magicka_runtime.names import MAX_NAME_LENGTH, escape_name

KeyPath = tuple[str | int, ...]
"""The keys and list indices that locate a value in a document."""


class ErrorCode(StrEnum):
    UNKNOWN_TRIGGER = "UNKNOWN_TRIGGER"
    UNKNOWN_EMISSION = "UNKNOWN_EMISSION"
    NEGATIVE_CHARGE_COST = "NEGATIVE_CHARGE_COST"
    NON_POSITIVE_COOLDOWN = "NON_POSITIVE_COOLDOWN"
    MISSING_LAYER = "MISSING_LAYER"
    MISSING_STACKING = "MISSING_STACKING"
    COVARIANCE_NOT_PSD = "COVARIANCE_NOT_PSD"
    SCHEMA = "SCHEMA"


class Violation(Frozen):
    """A violated rule in the template at `path` (`skills.spark`), at `field` (`triggers[1]`)."""

    code: ErrorCode
    path: str
    field: str
    message: str
    file: str | None = None
    line: int | None = None

    @classmethod
    def create(
        cls,
        key_path: KeyPath,
        message: str,
        code: ErrorCode = ErrorCode.SCHEMA,
        *,
        file: str | None = None,
        line: int | None = None,
    ) -> Violation:
        path = _format_key_path(key_path[:2])
        field = _format_key_path(key_path[2:])
        return cls(code=code, path=path, field=field, message=message, file=file, line=line)

    def __str__(self) -> str:
        position = ":".join(str(part) for part in (self.file, self.line) if part)
        location = ".".join(filter(None, (self.path, self.field))).replace(".[", "[")
        parts = position, location, f"{self.message} [{self.code}]"
        return escape_name(": ".join(filter(None, parts)))


class TemplateError(ValueError):
    """Every violation that Layer I detected."""

    def __init__(self, violations: Iterable[Violation]) -> None:
        self.violations = tuple(violations)
        super().__init__(self.violations)

    def __str__(self) -> str:
        return "\n".join(map(str, self.violations))


def _format_key_path(key_path: KeyPath) -> str:
    segments = (
        f"[{key}]" if isinstance(key, int) else f".{key[:MAX_NAME_LENGTH]}" for key in key_path
    )
    return escape_name("".join(segments).removeprefix("."))
