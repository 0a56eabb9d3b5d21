"""Text on an engine's stdout is skipped, unless it could conceal a corrupt frame."""

import pytest

from magicka_runtime import EngineError
from magicka_runtime.adapters.child_process.frames import HEADER
from magicka_runtime.adapters.child_process.stdout_text import MAX_TEXT_BYTES, find_frame_start
from magicka_runtime.trace.compare import find_unequal_runs
from tests.engines.abacus import RULES, SCHEMA, create_child_process, create_single_run

SAFE_BATCH = create_single_run(("slide", 0))
TRIGGER_BATCH = create_single_run(("slide", 2))


@pytest.mark.parametrize("mode", ["banner", "lazy-banner", "late-banner", "late-footer"])
def test_a_banner_changes_no_record(mode):
    runtime = create_child_process(mode, timeout=60)
    for batch in SAFE_BATCH, TRIGGER_BATCH, TRIGGER_BATCH, SAFE_BATCH:
        assert not find_unequal_runs(SCHEMA, RULES.run(batch), runtime.run(batch)).any()
    runtime.close()


@pytest.mark.parametrize(
    ("mode", "message"),
    [
        ("text-inside", "printed inside a frame"),
        ("text-inside-delayed", "printed inside a frame"),
        ("always-print", "also when the batch was repeated"),
        ("endless-banner", "more than 1,048,576 bytes of text"),
    ],
)
def test_text_that_may_hide_a_corrupt_frame_or_never_ends_is_an_error(mode, message):
    runtime = create_child_process(mode, timeout=60)
    with pytest.raises(EngineError, match=message):
        list(map(runtime.run, [TRIGGER_BATCH, SAFE_BATCH]))


def test_a_timeout_shows_the_skipped_text():
    with pytest.raises(EngineError, match=r"HELLO frame in 1 s, after text .*gamelib 2\.6"):
        create_child_process("banner-only", timeout=1).prepare(SCHEMA)


@pytest.mark.parametrize("text", [b"", b"MGKA", b"MGKA!\n", b"MG", b"x" * MAX_TEXT_BYTES], ids=len)
def test_a_frame_is_found_wherever_a_read_ends(text):
    received = text + HEADER.pack(b"MGKA", 1, 1, 0, 0)
    starts = [find_frame_start(received[: len(text) + size]) for size in range(HEADER.size)]
    assert starts == [None] * 6 + [len(text)] * 10
