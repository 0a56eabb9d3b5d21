"""An engine written from docs/reference/protocol.md with the standard library alone.

Options: --no-log, --floats, and a fault mode. Most modes are triggered by `slide(2)`.
"""

import itertools
import json
import os
import signal
import struct
import subprocess
import sys
import time
from itertools import islice

OPTIONS = sys.argv[1:]
FAULT_MODE = OPTIONS[-1] if OPTIONS else None
HAS_LOG, NUMBER = "--no-log" not in OPTIONS, "d" if "--floats" in OPTIONS else "h"
CELLS, RODS, TRIGGER = 4, 3, (0, 2)
STDIN, STDOUT = sys.stdin.buffer, sys.stdout.buffer
HELLO = {
    "number": "f64" if NUMBER == "d" else "i16",
    "logs_reads": HAS_LOG,
    "passes_turns": True,
    "cells": [
        {"name": "beads", "kind": "integer", "low": 0, "high": 99, "count": RODS},
        {"name": "mark", "kind": "float"}
        if NUMBER == "d"
        else {"name": "mark", "kind": "integer", "low": 0, "high": 99},
    ],
    "runes": [{"name": "slide", "operands": [RODS]}, {"name": "stamp"}],
    "executors": ["clerk", "master"],
    "faults": ["bare"],
}
BANNER = "MGKA gamelib 2.6 \x1b[1m(é)\n".encode()
runs_served = 0
trigger_counter = itertools.count()


def is_first_trigger():
    return next(trigger_counter) == 0


def encode_frame(kind, serial, payload):
    return struct.pack("<4sHHII", b"MGKA", 1, kind, serial, len(payload)) + payload


def send(data):
    STDOUT.write(data)
    STDOUT.flush()


def read_values(code, count):
    layout = struct.Struct(f"<{count}{code}")
    return layout.unpack(
        STDIN.read(min(layout.size, 1 << 14) if FAULT_MODE == "one-read" else layout.size)
    )


def split_rows(values, width):
    return [values[start : start + width] for start in range(0, len(values), width)]


def cast_token(token, state, executor, seed):
    """Apply `token` to `state`, and return the fault and the log entries."""
    match token:
        case (0, 0 | 1 | 2 as rod):
            if state[rod] <= executor:
                return 1, [(rod, state[rod])]
            log = [(rod, state[rod]), (~rod, state[rod] - 1 - executor)]
        case (1, 0):
            drift = {"leak": runs_served, "unseeded": os.getpid()}.get(FAULT_MODE, 0)
            log = [(0, state[0]), (~3, (state[0] + seed + drift) % 100)]
        case _:
            return (0 if FAULT_MODE == "lenient" else -1), []
    state[~log[-1][0]] = log[-1][1]
    return 0, log[:1] if FAULT_MODE == "unlogged" else log


def process_batch():
    global runs_served
    count, lanes, future = read_values("I", 3)
    lengths, runs = read_values("I", count), count * lanes
    tokens = iter(split_rows(read_values("i", 2 * sum(lengths)), 2))
    programs = [list(islice(tokens, length)) for length in lengths]
    executors = read_values("H", runs)
    turns = read_values("q", runs)
    seeds = read_values("q", runs)
    faults, states, counts, log = [], [], [], []
    for run, world in enumerate(split_rows(read_values(NUMBER, runs * CELLS), CELLS)):
        state, runs_served = list(world), runs_served + 1
        if FAULT_MODE == "drop-cell":
            state[3] = 0
        for token in programs[run // lanes]:
            states += [] if HAS_LOG else state
            fault, entries = cast_token(token, state, executors[run], seeds[run])
            faults.append(fault)
            counts.append(len(entries))
            log += entries
        states += state
        for turn in range(3 if FAULT_MODE == "three-turns" else future):
            state[1] = (state[1] + turns[run] + turn) % 100
            states += state
    columns = [("h", faults), (NUMBER, states)]
    if HAS_LOG:
        columns += [("I", counts), ("h", [e[0] for e in log]), (NUMBER, [e[1] for e in log])]
    payload = b"".join(struct.pack(f"<{len(values)}{code}", *values) for code, values in columns)
    return payload, any(TRIGGER in program for program in programs)


def inject_fault(serial, payload):
    print("the third rod is cracked", file=sys.stderr, flush=True)
    valid_frame = encode_frame(3, serial, payload)
    match FAULT_MODE:
        case "exit":
            os._exit(7)
        case "signal":
            os.kill(os.getpid(), signal.SIGKILL)
        case "orphan":  # it inherits the pipes, and lives until they close
            subprocess.Popen([sys.executable, "-c", "import sys; sys.stdin.read()"])
            os._exit(7)
        case "flood":
            sys.stderr.buffer.write(b"\xff noise\n" * 200_000 + b"last line\n")
            sys.exit(7)
        case "half":
            send(valid_frame[:20])
            os._exit(0)
        case "hang":
            time.sleep(600)
        case "garbage":
            send(b"hi\0\n")
        case "late-banner":
            send(BANNER + valid_frame)
        case "late-footer":
            send(valid_frame + BANNER * is_first_trigger())
        case "text-inside":  # the displaced bytes look like text
            send(valid_frame[:-2] + b"hi" + b"ok" if is_first_trigger() else valid_frame)
        case "text-inside-delayed":  # and they arrive with the next frame
            if is_first_trigger():
                send(valid_frame[:-2] + b"hi")
                STDIN.peek(1)
                send(b"ok")
            else:
                send(valid_frame)
        case "trailing":
            send(valid_frame + b"done\n")
        case "stale":
            send(encode_frame(3, serial - 1, payload))
        case "huge":
            send(valid_frame[:12] + struct.pack("<I", 2**32 - 1))
        case "short":
            send(encode_frame(3, serial, payload[:-2]))
        case _:
            send(valid_frame)


def main():
    if "PID_FILE" in os.environ:
        with open(os.environ["PID_FILE"], "a") as file:  # noqa: PTH123
            print(os.getpid(), file=file)
    while FAULT_MODE == "endless-banner":
        send(BANNER * 1000)
    banner = BANNER if FAULT_MODE in ("banner", "banner-only") else b""
    if FAULT_MODE == "banner-only":
        send(banner)
    elif FAULT_MODE != "no-hello":
        send(banner + encode_frame(1, 0, json.dumps(HELLO).encode()) + banner)
    while header := STDIN.read(16):
        if FAULT_MODE == "always-print" or (FAULT_MODE == "lazy-banner" and not runs_served):
            send(BANNER)
        serial = struct.unpack("<4sHHII", header)[3]
        payload, triggered = process_batch()
        if triggered and FAULT_MODE:
            inject_fault(serial, payload)
        else:
            send(encode_frame(3, serial, payload))
    if FAULT_MODE == "ignore-eof":
        time.sleep(600)


if __name__ == "__main__":
    main()
