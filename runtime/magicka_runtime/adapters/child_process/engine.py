"""One engine process, from its handshake until it exits or violates the protocol."""

# Pydantic takes 0.1 s to import, and most universes have no child process.
__lazy_modules__ = ["magicka_runtime.adapters.child_process.handshake"]

import itertools
import math
import shlex
import signal
import textwrap
import weakref
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from magicka_runtime.adapters.child_process import frames
from magicka_runtime.adapters.child_process.frames import Kind, ProtocolError
from magicka_runtime.adapters.child_process.handshake import Hello
from magicka_runtime.adapters.child_process.pipes import Pipes, Response
from magicka_runtime.errors import SetupError
from magicka_runtime.names import escape_name
from magicka_runtime.world.batch import Batch
from magicka_runtime.world.records import Records
from magicka_runtime.world.schema import Schema


class EngineError(Exception):
    """A child process exited, timed out or violated the protocol.

    `status` is its exit status, the negated number of the signal that terminated it, or None if it
    had to be killed. `stderr` is the tail of its standard error.
    """

    __module__ = "magicka_runtime"

    def __init__(self, description: str, status: int | None, stderr: str) -> None:
        super().__init__(description, status, stderr)
        self.description, self.status, self.stderr = description, status, stderr

    def __str__(self) -> str:
        sentence = self.description if self.description.endswith("?") else f"{self.description}."
        if self.status is None:
            end = "It was still running, and was killed."
        elif self.status < 0:
            end = f"It was ended by signal {-self.status} ({signal.strsignal(-self.status)})."
        else:
            end = f"It exited with status {self.status}."
        tail = f"ends:\n{textwrap.indent(self.stderr, '  | ')}" if self.stderr else "is empty."
        return f"{sentence}\n{end} Its stderr {tail}"


class _Exchange(NamedTuple):
    request: bytes
    response: Response


class Engine:
    def __init__(
        self,
        command: Sequence[str],
        cwd: Path | None,
        env: Mapping[str, str],
        timeout: float | None,
    ) -> None:
        self._name = f"The engine `{shlex.join(command)}`"
        try:
            self._pipes = Pipes(command, cwd, env)
        except OSError as error:
            raise SetupError(
                f"{self._name} cannot be started: {error}. Build it, or correct the command given "
                "to ChildProcess."
            ) from None
        self._timeout, self._serials = timeout or math.inf, itertools.count(1)
        self._previous: _Exchange | None = None
        self._close = weakref.finalize(self, self._pipes.close)

    @property
    def is_alive(self) -> bool:
        return self._close.alive

    def verify_handshake(self, schema: Schema, logs_reads: bool, passes_turns: bool) -> None:
        with self._kill_on_error():
            # Text inside this frame would truncate its JSON, so text around it is safe to skip.
            hello = Hello.parse(self._pipes.exchange(b"", Kind.HELLO, 0, self._timeout).payload)
            expected = Hello.from_schema(schema, logs_reads, passes_turns)
            if difference := expected.find_difference(hello):
                raise SetupError(
                    f"{self._name} does not fit the universe: {escape_name(difference)}."
                )

    def run(self, batch: Batch, logs_reads: bool) -> Records:
        serial = self._allocate_serial()
        request = frames.encode_batch(batch, serial)
        with self._kill_on_error():
            response = self._pipes.exchange(request, Kind.RECORDS, serial, self._timeout)
            previous, self._previous = self._previous, _Exchange(request, response)
            if previous and response.leading_text:
                self._verify_frame(previous, response.leading_text, batch)
            if text := response.trailing_text or (previous and response.leading_text):
                self._verify_frame(self._previous, text, batch)
            return frames.decode_records(batch, response.payload, logs_reads)

    def close(self) -> None:
        if self.is_alive and (status := self._close()) != 0:
            description = f"{self._name} did not exit with status 0 when its stdin was closed"
            raise EngineError(description, status, self._pipes.stderr)

    def _verify_frame(self, exchange: _Exchange, text: bytes, batch: Batch) -> None:
        """Raise ProtocolError unless the frame of `exchange`, which `text` may follow, is intact.

        Text printed inside a frame displaces the frame's last bytes, which may then parse as text.
        So the batch is resent, followed by an empty program. The repeated frame is intact if the
        next header follows it directly, and the original frame must equal it.
        """
        repeated = self._resend(exchange.request)
        following = self._resend(frames.encode_batch(batch.take([0]).clear_programs(), 0))
        if extra := repeated.trailing_text or following.leading_text:
            raise ProtocolError(
                f"wrote {extra!r} after the end of its frame, also when the batch was repeated. "
                "That is indistinguishable from a corrupt frame. Print to stderr"
            )
        if repeated.payload != exchange.response.payload:
            raise ProtocolError(
                f"wrote {text!r} outside a frame, and sent other records when the batch was "
                "repeated. Either it printed inside a frame, or it is nondeterministic. Print to "
                "stderr"
            )

    def _resend(self, request: bytes) -> Response:
        serial = self._allocate_serial()
        request = frames.renumber_frame(request, serial)
        return self._pipes.exchange(request, Kind.RECORDS, serial, self._timeout)

    def _allocate_serial(self) -> int:
        return next(self._serials) % 2**32

    @contextmanager
    def _kill_on_error(self) -> Iterator[None]:
        try:
            yield
        except BaseException as error:
            # After any exception, including an interrupt, a frame may be partly transferred.
            self._close.detach()
            status = self._pipes.close(graceful=False)
            if isinstance(error, ProtocolError):
                raise EngineError(f"{self._name} {error}", status, self._pipes.stderr) from None
            raise
