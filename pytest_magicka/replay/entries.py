"""The lines of a corpus file."""

import hashlib
import json
from operator import not_
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field, JsonValue

from pytest_magicka.failures.model import Failure

FORMAT = 2  # the newest; a file uses the oldest format that can represent its entries
type _Hash = Annotated[str, Field(pattern=r"^[0-9a-f]{16}$")]
type Hashes = tuple[_Hash, _Hash, _Hash]  # trace, delta, future


class _Line(BaseModel):
    model_config = ConfigDict(
        frozen=True, extra="forbid", ser_json_inf_nan="constants", defer_build=True
    )


class Migration(_Line):
    reason: str
    changed: int
    of: int


class Header(_Line):
    format: int = 1
    entries: int
    migrations: tuple[Migration, ...] = ()


class ReplayCase(_Line):
    """A case of the baseline, by its world, program, contract and perturbation seeds."""

    type: Literal["seeds"] = "seeds"
    id: Annotated[str, Field(pattern=r"^[0-9a-f]{1,15}(-[0-9a-f]{1,15}){3}$")]
    generator: int
    hashes: Hashes


class _Promoted(_Line):
    # Format 2: the names of the case's indices, by enum field and by rune.
    labels: dict[str, list[str]] = Field(default={}, exclude_if=not_)
    operands: dict[str, list[str]] = Field(default={}, exclude_if=not_)


class PromotedCase(_Promoted):
    """A stored failure. `hashes` is None if the reference crashed on it."""

    type: Literal["failure"] = "failure"
    id: str
    failure: Failure
    hashes: Hashes | None
    # Format 2: by path, values that a play's seed gave its first state.
    start: dict[str, str] = Field(default={}, exclude_if=not_)


class Rehash(_Line):
    """New hashes for a promoted case, stored in the baseline so a migration writes one file."""

    type: Literal["rehash"] = "rehash"
    id: str
    hashes: Hashes


class PromotedExample(_Promoted):
    """The final failing example of a user's test, or a counterexample to a loadout law."""

    type: Literal["example"] = "example"
    owner: str  # the test's node id, or the gate
    example: JsonValue
    # Format 2: the universe's runes and executors that it names.
    names: list[str] = Field(default=[], exclude_if=not_)

    @property
    def id(self) -> str:
        content = json.dumps([self.owner, self.example], sort_keys=True)
        return hashlib.sha256(content.encode()).hexdigest()[:12]


class Removal(_Line):
    """Format 2: the removal of failure files. The retained entries follow this line."""

    type: Literal["removal"] = "removal"
    files: list[str]
    dropped: list[str]  # ids
    reason: str


type Entry = ReplayCase | PromotedCase | Rehash | PromotedExample | Removal
