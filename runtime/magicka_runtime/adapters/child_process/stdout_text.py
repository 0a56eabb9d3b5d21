"""Skip the text that an engine's libraries print on stdout between frames."""

from magicka_runtime.adapters.child_process.frames import MAGIC, ProtocolError

MAX_TEXT_BYTES = 1 << 20  # before one frame
_MAX_NUL_OFFSET = len(MAGIC) + 1  # in a header: the high byte of the version


def find_frame_start(received: bytes | bytearray) -> int | None:
    """Return the offset of the frame in `received`, or None if no frame has started.

    Text has no NUL byte and every header has one, so text may contain the magic itself.
    """
    nul_index = received.find(0, 0, MAX_TEXT_BYTES + _MAX_NUL_OFFSET + 1)
    if nul_index < 0:
        if len(received) > MAX_TEXT_BYTES + _MAX_NUL_OFFSET:
            raise ProtocolError(
                f"wrote more than {MAX_TEXT_BYTES:,} bytes of text where a frame must start, "
                f"beginning with {bytes(received[:60])!r}. Print to stderr"
            )
        return None
    start = received.rfind(MAGIC, max(nul_index - _MAX_NUL_OFFSET, 0), nul_index)
    if start < 0:
        excerpt = bytes(received[max(nul_index - 30, 0) : nul_index + 30])
        raise ProtocolError(
            f"wrote {excerpt!r} where a frame must start. Keep stdout for frames, and print to "
            "stderr"
        )
    return start
