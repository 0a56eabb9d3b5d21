"""`[tool.magicka]` in pyproject.toml."""

__lazy_modules__ = ["magicka_corpus"]

import glob
import hashlib
import re
import shlex
from collections.abc import Iterable
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError

import magicka_corpus
from magicka_runtime import SetupError
from magicka_runtime.errors import suggest_name
from magicka_runtime.names import check_name
from pytest_magicka.gates.model import Profile
from pytest_magicka.gates.registry import BUILT_IN_GATES, PROFILES
from pytest_magicka.project.pyproject import find_root, parse_table
from pytest_magicka.sampling.volumes import FAST, FULL, GAME_REPLAY_CASES, Volumes

BUNDLED = "magicka_runtime.vm.loom:universe"
_SHIPPED_CORPORA = {BUNDLED: "loom", "magicka_runtime.vm:universe": ""}  # in magicka_corpus
_DEFAULT_CORPUS = "magicka-corpus"
_Count = Annotated[int, Field(gt=0, le=10**9)]
_Number = Annotated[float, Field(allow_inf_nan=False)]
_Reason = Annotated[str, Field(pattern=r"\S")]


class Settings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", strict=True)

    universe: str | None = None
    loadouts: list[str] = []
    corpus: str | None = None
    only: bool = False
    timeout: Annotated[_Number, Field(gt=0)] = 60  # seconds, for one call to a runtime
    profile: Literal["specification", "custom", "engine"] = "specification"
    thresholds: dict[str, _Number] = {}
    volumes: dict[str, _Count] = {}
    waive: dict[str, _Reason] = {}

    @property
    def gate_profile(self) -> Profile:
        return replace(PROFILES[self.profile], thresholds=self.thresholds, waivers=self.waive)

    @property
    def best_verdict(self) -> str:
        return "accepted" if self.universe and self.profile == "specification" else "passed"

    @property
    def overrides(self) -> list[str]:
        """The key of each waiver, threshold and volume that is set."""
        tables = "waive", "thresholds", "volumes"
        return [f"{table}.{key}" for table in tables for key in getattr(self, table)]

    @property
    def digest(self) -> str:
        return hashlib.sha256(self.model_dump_json().encode()).hexdigest()

    def get_volumes(self, mode: str, *, is_game: bool = False) -> Volumes:
        """Return the volumes of `mode`. Custom volumes are for a full run, and are scaled."""
        defaults = FULL if mode == "full" else FAST
        counts = self.volumes
        if is_game and self.profile != "specification":
            counts = {"replay_cases": GAME_REPLAY_CASES} | counts
        shares = {name: getattr(defaults, name) / getattr(FULL, name) for name in counts}
        custom = {name: max(round(count * shares[name]), 1) for name, count in counts.items()}
        volumes = replace(defaults, **custom)
        if "executions" in custom:  # otherwise the default program count would override it
            for name in {"programs", "worlds", *["moves"] * (not is_game)} - set(custom):
                count = getattr(defaults, name) * volumes.executions // defaults.executions
                volumes = replace(volumes, **{name: max(count, 1)})
        return volumes


@dataclass(frozen=True)
class Project:
    root: Path
    settings: Settings
    is_demonstration: bool = False  # nothing is configured, so the bundled universe is used
    is_overridden: bool = False  # an option names another universe than the settings do

    @classmethod
    def find(cls, start: Path, universe: str | None = None) -> Self:
        root = find_root(start)
        table = read_table(path := root / "pyproject.toml")
        project = cls(root, Settings() if table is None else _validate_settings(path, table))
        if universe and universe != project.settings.universe:
            return project._override_universe(universe)
        return project

    def _override_universe(self, universe: str) -> Self:
        """Use `universe` with a separate corpus, since stored hashes are specific to one."""
        changes = {"universe": universe}
        if self.settings.universe:
            name = re.sub(r"[^\w.]", "-", universe)
            changes["corpus"] = f"{self.settings.corpus or _DEFAULT_CORPUS}/for-{name}"
        return replace(self, settings=self.settings.model_copy(update=changes), is_overridden=True)

    def qualify_commands(self, text: str) -> str:
        """Add `--universe` to the commands that `text` suggests, where they need it."""
        if not (self.is_overridden or self.is_demonstration):
            return text
        option = shlex.quote(f"--universe={self.settings.universe}")
        return re.sub(r"magicka (explain|corpus \w+)", lambda match: f"{match[0]} {option}", text)

    @property
    def corpus_directory(self) -> Path:
        shipped = _SHIPPED_CORPORA.get(self.settings.universe or "")
        if shipped is not None and (self.is_overridden or not self.settings.corpus):
            return Path(magicka_corpus.__file__).parent / shipped
        return self.writable_corpus_directory

    @property
    def writable_corpus_directory(self) -> Path:
        """The project's own corpus directory, never the installed package's."""
        return self.root / (self.settings.corpus or _DEFAULT_CORPUS)

    def list_loadout_files(self) -> list[str]:
        """Return distinct paths relative to the root. Raise if a pattern matches no file."""
        files: dict[str, None] = {}
        for pattern in self.settings.loadouts:
            # Unlike Path.glob, this accepts absolute patterns and skips hidden files.
            paths = glob.glob(pattern, root_dir=self.root, recursive=True)  # noqa: PTH207
            names = sorted(Path(name).as_posix() for name in paths if (self.root / name).is_file())
            if not names:
                raise SetupError(
                    f"{self.root / 'pyproject.toml'}: [tool.magicka] loadouts: {pattern!r} matches "
                    'no file. Give a pattern from that directory, such as "loadouts/*.yaml".'
                )
            for name in names:
                check_name(name, f"the files that loadouts = {pattern!r} matches")
            files |= dict.fromkeys(names)
        return list(files)

    def require_universe(self) -> str:
        if self.settings.universe is None:
            raise SetupError(
                'No universe is configured. Set universe = "module:name" under [tool.magicka] in '
                "pyproject.toml, or start one with `magicka init`."
            )
        return self.settings.universe


def read_table(path: Path) -> object:
    try:
        return parse_table(path)
    except (OSError, ValueError) as error:
        raise SetupError(f"{path}: {error}. Save it as valid TOML in UTF-8.") from None


def _flatten_thresholds(table: object) -> object:
    """`factor_models.one = 0.5` without quotes is a nested table to TOML."""
    if not isinstance(table, dict) or not isinstance(table.get("thresholds"), dict):
        return table
    flat: dict[str, object] = {}
    for gate, value in table["thresholds"].items():
        is_nested = isinstance(value, dict)
        flat |= {f"{gate}.{k}": v for k, v in value.items()} if is_nested else {gate: value}
    return table | {"thresholds": flat}


def _validate_settings(path: Path, table: object) -> Settings:
    location = f"{path}: [tool.magicka]"
    try:
        settings = Settings.model_validate(_flatten_thresholds(table))
    except ValidationError as error:
        first = error.errors()[0]
        key = ".".join(map(str, first["loc"]))
        if first["type"] == "extra_forbidden":
            problem = f"has no setting {key!r}. {suggest_name(key, Settings.model_fields)}"
        elif first["type"] == "string_pattern_mismatch":
            problem = f"{key} = {first['input']!r}: Give the reason for the waiver."
        else:
            problem = f"{key} = {first['input']!r}: {first['msg']}."
        raise SetupError(f"{location} {problem}") from None
    known: dict[str, Iterable[str]] = {
        "thresholds": [
            gate.get_threshold_key(check)
            for gate in BUILT_IN_GATES.values()
            for check in gate.limits
        ],
        "volumes": [field.name for field in fields(Volumes)],
        "waive": BUILT_IN_GATES,
    }
    for name, keys in known.items():
        if getattr(settings, name) and settings.profile == "specification":
            raise SetupError(
                f"{location} sets {name}, but the specification's profile allows no easing. Remove "
                'it, or set profile = "custom".'
            )
        for key in sorted(set(getattr(settings, name)).difference(keys)):
            raise SetupError(f"{location} {name} has no {key!r}. {suggest_name(key, keys)}")
    return settings
