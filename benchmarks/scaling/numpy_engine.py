"""The scaling benchmark's game on numpy arrays, for full-length, well-formed programs.

As a script it is a child-process engine. Its argument is the cell count of one domain.
"""

import json
import struct
import sys

import numpy as np

HEADER = struct.Struct("<4sHHII")


def cast(worlds, executors, tokens, future):
    """Return the log's cells and values, with three entries per step, and the states."""
    size, runs = worlds.shape[1] // 4, np.arange(len(worlds))
    is_down, site = np.moveaxis(tokens.repeat(len(worlds) // len(tokens), axis=0), 2, 0)
    first, second = site + size * (1 - is_down), (site - 1) % size + size * (2 - is_down)
    cells = np.stack([first, second, ~(site + 3 * size * is_down)], axis=2).astype(np.int16)
    values = np.empty_like(cells)
    states = worlds[:, None].repeat(1 + future, axis=1)
    for step in range(tokens.shape[1]):
        a, b = states[runs, 0, first[:, step]], states[runs, 0, second[:, step]]
        written = np.where(is_down[:, step], abs(a - b), (a + b + executors) // 3)
        states[runs, 0, ~cells[:, step, 2]] = written
        values[:, step] = np.stack([a, b, written], axis=1)
    states[:, 1:] = states[:, :1]
    states[:, 1:, size] = states[:, :1, 3 * size]
    return cells.reshape(len(runs), -1), values.reshape(len(runs), -1), states


def send(kind, serial, payload):
    sys.stdout.buffer.write(HEADER.pack(b"MGKA", 1, kind, serial, len(payload)) + payload)
    sys.stdout.buffer.flush()


def read_array(dtype, count):
    return np.frombuffer(sys.stdin.buffer.read(np.dtype(dtype).itemsize * int(count)), dtype)


def serve(size):
    hello = {
        "number": "i16",
        "logs_reads": True,
        "passes_turns": True,
        "cells": [
            {"name": name, "kind": "integer", "low": 0, "high": 255, "count": size}
            for name in "abcd"
        ],
        "runes": [{"name": name, "operands": [size]} for name in ("up", "down")],
        "executors": ["left", "middle", "right"],
        "faults": [],
    }
    send(1, 0, json.dumps(hello).encode())
    while header := sys.stdin.buffer.read(HEADER.size):
        programs, lanes, future = read_array("<u4", 3).tolist()
        runs, steps = programs * lanes, read_array("<u4", programs).sum()
        tokens = read_array("<i4", 2 * steps).reshape(programs, -1, 2)
        executors = read_array("<u2", runs)
        read_array("<i8", 2 * runs)  # turns and seeds
        worlds = read_array("<i2", runs * 4 * size).reshape(runs, -1)
        cells, values, states = cast(worlds, executors, tokens, future)
        faults = np.zeros(steps * lanes, "<i2")
        counts = np.full(steps * lanes, 3, "<u4")
        columns = faults, states, counts, cells, values
        send(3, HEADER.unpack(header)[3], b"".join(column.tobytes() for column in columns))


if __name__ == "__main__":
    serve(int(sys.argv[1]))
