"""The record of a play in progress, as another process sees it."""

import subprocess
import sys
import tempfile

from pytest_magicka.guards.active_call import ActiveCallRecord

RECORD_MOVES = """
import os, sys
from pytest_magicka.guards.active_call import ActiveCallRecord
from pytest_magicka.guards.budget import MoveMonitor

monitor = MoveMonitor(ActiveCallRecord(os.fdopen(int(sys.argv[1]), "r+b")), timeout=600)
for _ in range(300_000):
    monitor.begin_move("reference", b"[0,[")
"""


def test_a_deadline_is_never_read_half_written():
    with tempfile.TemporaryFile() as file:
        record, overdue_count = ActiveCallRecord(file), 0
        record.end_call()
        command = [sys.executable, "-c", RECORD_MOVES, str(file.fileno())]
        with subprocess.Popen(command, pass_fds=[file.fileno()]) as writer:
            while writer.poll() is None:
                overdue_count += sum(record.is_overdue for _ in range(1_000))

    assert (writer.returncode, overdue_count) == (0, 0)
