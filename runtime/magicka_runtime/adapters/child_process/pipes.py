"""An engine process. Its three pipes are polled together, so a full pipe cannot deadlock it."""

import os
import selectors
import subprocess
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from magicka_runtime.adapters.child_process.frames import (
    HEADER,
    Kind,
    ProtocolError,
    parse_frame_size,
)
from magicka_runtime.adapters.child_process.stdout_text import find_frame_start

STDERR_BYTES = 4_096
GRACE_SECONDS = 2.0  # for the engine to exit before it is killed
POLL_SECONDS = 0.1
CHUNK_BYTES = 1 << 18
EXCERPT_BYTES = 60


class Response(NamedTuple):
    """A frame's payload, and the start of any text that arrived before and after the frame."""

    payload: memoryview
    leading_text: bytes
    trailing_text: bytes


class Pipes:
    """The engine stays in this process group, so killing the group also kills the engine."""

    def __init__(self, command: Sequence[str], cwd: Path | None, env: Mapping[str, str]) -> None:
        pipe = subprocess.PIPE
        self._process = process = subprocess.Popen(
            command, bufsize=0, stdin=pipe, stdout=pipe, stderr=pipe, cwd=cwd, env=os.environ | env
        )
        assert process.stdin and process.stdout and process.stderr  # noqa: PT018
        self._stdin, self._stdout, self._stderr = process.stdin, process.stdout, process.stderr
        self._selector = selectors.PollSelector()
        for stream in (self._stdin, self._stdout, self._stderr):
            os.set_blocking(stream.fileno(), False)
        for stream in (self._stdout, self._stderr):
            self._selector.register(stream, selectors.EVENT_READ)
        self._unsent = memoryview(b"")
        self._received = bytearray()
        self._stderr_tail = b""
        self._is_exiting, self._has_frame_started = False, False

    @property
    def stderr(self) -> str:
        """The last `STDERR_BYTES` bytes of the engine's standard error."""
        return self._stderr_tail.decode(errors="replace").strip()

    def exchange(self, request: bytes, kind: Kind, serial: int, timeout: float) -> Response:
        """Send `request`, unless it is empty, and return the response frame."""
        deadline = time.monotonic() + timeout
        self._unsent = memoryview(request)
        self._received = bytearray()
        if request:
            self._selector.register(self._stdin, selectors.EVENT_WRITE)
        leading_text = self._skip_text(kind, deadline, timeout)
        while (
            not (size := parse_frame_size(self._received, kind, serial))
            or len(self._received) < size
        ):
            self._wait_for_data(kind, deadline, timeout)
        trailing_text = bytes(self._received[size : size + EXCERPT_BYTES])
        if self._received.find(0, size) >= 0:
            raise ProtocolError(f"wrote {trailing_text!r} after the end of its frame")
        if self._unsent:
            raise ProtocolError("responded before it had read the entire batch")
        return Response(memoryview(self._received)[HEADER.size : size], leading_text, trailing_text)

    def _skip_text(self, kind: Kind, deadline: float, timeout: float) -> bytes:
        self._has_frame_started = False
        while (start := find_frame_start(self._received)) is None:
            self._wait_for_data(kind, deadline, timeout)
        excerpt = bytes(self._received[: min(start, EXCERPT_BYTES)])
        del self._received[:start]
        self._has_frame_started = True
        return excerpt

    def _wait_for_data(self, kind: Kind, deadline: float, timeout: float) -> None:
        # A child of the engine may keep stdout open after the engine exits.
        had_exited = self._process.poll() is not None
        previous_size = len(self._received)
        self._poll_pipes(0 if had_exited else POLL_SECONDS)
        progress = f", {previous_size:,} bytes into it" if previous_size else ""
        if previous_size and not self._has_frame_started:
            progress = f", after text on stdout that ends in {bytes(self._received[-200:])!r}"
        if self._stdout.closed or (had_exited and len(self._received) == previous_size):
            self._is_exiting = True
            raise ProtocolError(f"stopped while its {kind.name} frame was expected{progress}")
        if time.monotonic() > deadline:
            raise ProtocolError(
                f"did not finish its {kind.name} frame in {timeout:g} s{progress}. Does it flush "
                "stdout after each frame, and does every loop end?"
            )

    def _poll_pipes(self, seconds: float) -> None:
        for key, _ in self._selector.select(seconds):
            if key.fileobj is self._stdin:
                self._send()
            elif not (chunk := os.read(key.fd, CHUNK_BYTES)):
                self._selector.unregister(key.fileobj)
                (self._stdout if key.fileobj is self._stdout else self._stderr).close()
            elif key.fileobj is self._stdout:
                self._received += chunk
            else:
                self._stderr_tail = (self._stderr_tail + chunk)[-STDERR_BYTES:]

    def _send(self) -> None:
        try:
            self._unsent = self._unsent[os.write(self._stdin.fileno(), self._unsent) :]
        except BrokenPipeError:  # the exit status or the timeout is reported later
            self._selector.unregister(self._stdin)
        else:
            if not self._unsent:
                self._selector.unregister(self._stdin)

    def close(self, *, graceful: bool = True) -> int | None:
        """Stop the engine. Return its exit status, or None if it had to be killed."""
        for stream in (self._stdin, self._stdout):
            with suppress(KeyError, ValueError):
                self._selector.unregister(stream)
        deadline = time.monotonic() + (GRACE_SECONDS if graceful or self._is_exiting else 0)
        if graceful:  # after a failure, closing stdin could mask the original exit status
            self._stdin.close()
        while (status := self._process.poll()) is None and time.monotonic() < deadline:
            self._poll_pipes(0.002)
        self._process.kill()
        self._process.wait()
        self._poll_pipes(0)  # CHUNK_BYTES exceeds a pipe's capacity
        for stream in (self._stdin, self._stdout, self._stderr):
            stream.close()
        return status
