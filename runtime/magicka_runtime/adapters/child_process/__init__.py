"""A runtime that is a long-lived process in any language. See docs/reference/protocol.md."""

import os
import sys
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from pathlib import Path

from magicka_runtime.adapters.child_process.engine import Engine, EngineError
from magicka_runtime.adapters.child_process.frames import count_runs_per_frame
from magicka_runtime.adapters.differences import split_batch
from magicka_runtime.errors import SetupError
from magicka_runtime.world.batch import Batch
from magicka_runtime.world.records import Records
from magicka_runtime.world.schema import Schema

__all__ = ["ChildProcess", "EngineError"]


@dataclass(frozen=True, eq=False)
class ChildProcess:
    """Starts `command` on first use, and restarts it after any failure.

    `sources` lists its source files and directories, in addition to the files in `command`. `env`
    extends `os.environ`. `timeout` is the limit for each frame, in seconds.
    """

    command: Sequence[str | Path]
    _: KW_ONLY
    logs_reads: bool = True
    passes_turns: bool = True
    sources: Sequence[str | Path] = ()
    cwd: str | Path | None = None
    env: Mapping[str, str] = field(default_factory=dict)
    timeout: float | None = None
    # Keyed by process id too, because a forked process must not use its parent's pipes.
    _engines: dict[tuple[int, Schema], Engine] = field(default_factory=dict, init=False, repr=False)

    def __post_init__(self) -> None:
        for name, arguments in (("command", self.command), ("sources", self.sources)):
            if not isinstance(arguments, list | tuple) or not all(
                isinstance(argument, str | Path) for argument in arguments
            ):
                raise SetupError(
                    f"ChildProcess({name}={arguments!r}): give a list of strings and paths, as in "
                    "ChildProcess(['./engine', '--serve'], sources=['src'])."
                )
        if not self.command:
            raise SetupError("ChildProcess has an empty command. Name the program to run.")
        if self.timeout is not None and not self.timeout > 0:
            raise SetupError(
                f"ChildProcess(timeout={self.timeout}): give seconds above 0, or None."
            )

    @property
    def definition(self) -> object:
        """Files are identified by content, so the checkout directory has no effect."""
        arguments = [
            self._find_file(argument) or argument
            for argument in self.command
            if argument != sys.executable
        ]
        files = [file for source in self.sources for file in self._list_files(source)]
        return arguments, files, sorted(self.env.items())

    def prepare(self, schema: Schema) -> Sequence[str]:
        self._get_engine(schema)
        return ()

    def run(self, batch: Batch) -> Records:
        parts = split_batch(batch, count_runs_per_frame(batch, self.logs_reads))
        engine = self._get_engine(batch.schema)
        records = [engine.run(part, self.logs_reads) for part in parts]
        return records[0] if len(records) == 1 else Records.concatenate(records)

    def close(self) -> None:
        """Stop the process. Raise EngineError unless it exits with status 0."""
        for key in [key for key in self._engines if key[0] == os.getpid()]:
            self._engines.pop(key).close()

    def _get_engine(self, schema: Schema) -> Engine:
        engine = self._engines.get(key := (os.getpid(), schema))
        if engine is None or not engine.is_alive:
            # str(Path("./engine")) is "engine", which would be resolved through PATH.
            arguments = [
                str(self._resolve_path(part)) if isinstance(part, Path) else part
                for part in self.command
            ]
            engine = self._engines[key] = Engine(
                arguments, self._resolve_path("."), self.env, self.timeout
            )
            engine.verify_handshake(schema, self.logs_reads, self.passes_turns)
        return engine

    def _resolve_path(self, name: str | Path) -> Path:
        return Path(self.cwd or ".", name).absolute()

    def _find_file(self, argument: str | Path) -> Path | None:
        path = self._resolve_path(argument)
        return path if os.path.isfile(path) else None  # noqa: PTH113 (Path raises on long names)

    def _list_files(self, source: str | Path) -> list[Path]:
        if not (path := self._resolve_path(source)).exists():
            raise SetupError(
                f"The source {path} does not exist. Correct ChildProcess(sources=...)."
            )
        return [path] if path.is_file() else sorted(filter(Path.is_file, path.rglob("*")))
