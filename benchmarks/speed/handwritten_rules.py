"""The Ring's rules handwritten over flat arrays: a baseline for the compiled Python rules.

`run_interpreted` runs them in Python, and `run_compiled` compiles the same code with numba.
"""

import numpy as np

from magicka_runtime import Records
from magicka_runtime.compiling import kernel

HEAT, MATTER, MOTION, LIFE, LIGHT, WATER, MIND, AETHER, SCAR, BELIEF = range(0, 60, 6)
FOCUS, TIDE, FUSE, CHARGE = 60, 61, 67, 73

# For each rune: three cells read and two changed, each as (field, 0 for here or 1 for there),
# and the signs of the two changes.
ADDRESSES = (
    (MOTION, 0, LIGHT, 1, WATER, 0, MATTER, -1, HEAT, 1),
    (WATER, 0, HEAT, 1, MIND, 0, AETHER, -1, MATTER, 1),
    (MIND, 0, LIFE, 1, MATTER, 1, HEAT, -1, MOTION, 1),
    (AETHER, 0, MATTER, 1, HEAT, 0, LIFE, -1, WATER, 1),
    (HEAT, 0, MOTION, 1, AETHER, 1, LIGHT, -1, MIND, 1),
    (MATTER, 0, MATTER, 1, MIND, 1, WATER, -1, LIFE, 1),
    (WATER, 1, AETHER, 1, HEAT, 1, MOTION, -1, LIGHT, 1),
    (MOTION, 1, LIFE, 0, LIGHT, 0, MIND, -1, AETHER, 1),
    (LIGHT, 0, WATER, 1, HEAT, 1, LIFE, 1, AETHER, 1),
    (HEAT, 0, MOTION, 1, LIFE, 1, WATER, -1, MATTER, -1),
    (AETHER, 1, MIND, 1, LIGHT, 0, MOTION, 1, WATER, 1),
    (MATTER, 0, WATER, 1, MIND, 1, HEAT, -1, MOTION, -1),
    (MOTION, 0, MIND, 0, LIFE, 1, AETHER, 1, LIGHT, 1),
    (LIGHT, 1, LIFE, 0, WATER, 0, MATTER, 1, HEAT, 1),
    (AETHER, 1, MOTION, 1, LIFE, 0, LIGHT, 1, MIND, 1),
    (LIGHT, 1, AETHER, 0, MATTER, 0, MIND, 1, LIFE, 1),
)
ENTRIES_PER_STEP = 12


def compute_potential(rune, a, b, c):
    if rune in (0, 11):
        return min(a, b) + 64 - c
    if rune == 1:
        return a * (127 - b) // 128 + c - 32
    if rune in (2, 10):
        return abs(a - b) + 64 - c
    if rune == 3:
        return max(a - b, 0) + c - 32
    if rune == 4:
        return a - min(b, c)
    if rune == 5:
        return a - b + c - 64
    if rune == 7:
        return a - abs(b - c)
    if rune == 8:
        return a * b // 128 + c - 64
    if rune == 9:
        return max(a, b) - c
    if rune == 13:
        return b + c - abs(a - 64) - 96
    return a - max(b, c) if rune == 14 else a + b - c - 64


def read_cell(state, cells, values, n, cell):
    cells[n], values[n] = cell, state[cell]
    return state[cell]


def write_cell(state, cells, values, n, cell, value):
    cells[n], values[n], state[cell] = ~cell, value, value


def change_cell(state, cells, values, n, cell, amount, fault):
    value = read_cell(state, cells, values, n, cell) + amount
    write_cell(state, cells, values, n + 1, cell, min(max(value, 0), 127))
    return fault or (1 if value < 0 else 2 if value > 127 else 0)


def run_step(addresses, state, cells, values, n, executor, rune, here, there):
    """Return the index of the next free log entry, and the step's fault."""
    if rune == 5 and here == there:
        return n, 3
    row, gap = addresses[rune], there - here
    a = read_cell(state, cells, values, n, row[0] + here + gap * row[1])
    b = read_cell(state, cells, values, n + 1, row[2] + here + gap * row[3])
    c = read_cell(state, cells, values, n + 2, row[4] + here + gap * row[5])
    first = (BELIEF, TIDE, SCAR, BELIEF)[executor] + here
    second = (FOCUS, BELIEF + there, TIDE + there, TIDE + here)[executor]
    x = read_cell(state, cells, values, n + 3, first)
    y = read_cell(state, cells, values, n + 4, second)
    amount = (
        compute_potential(rune, a, b, c)
        * (2 * (x - y) if executor == 3 else 32 + (x + y) // 2)
        // 128
    )
    near, far = amount * row[7], amount * row[9]
    fault = change_cell(
        state, cells, values, n + 5, row[6] + here, near // 4 if executor == 1 else near, 0
    )
    far = far // 4 if executor == 2 else far
    fault = change_cell(state, cells, values, n + 7, row[8] + there, far, fault)
    n += 9
    if rune == 10:
        return n + 2, change_cell(state, cells, values, n, SCAR + there, amount, fault)
    if rune == 11:
        write_cell(
            state,
            cells,
            values,
            n + 1,
            FOCUS,
            (read_cell(state, cells, values, n, FOCUS) + 127) // 2,
        )
        return n + 2, fault
    if rune == 14:
        write_cell(state, cells, values, n, BELIEF + there, a)
        write_cell(
            state, cells, values, n + 2, FOCUS, read_cell(state, cells, values, n + 1, FOCUS) // 2
        )
        return n + 3, fault
    if rune == 15:
        fault = change_cell(state, cells, values, n, CHARGE + there, amount, fault)
        write_cell(state, cells, values, n + 2, FUSE + there, abs(gap))
        return n + 3, fault
    return n, fault


def add_clamped(state, cell, amount):
    state[cell] = min(max(state[cell] + amount, 0), 127)


def advance_turn(state):
    for i in range(6):
        j = (i + 1) % 6
        flow = (state[HEAT + i] - state[HEAT + j]) // 4
        add_clamped(state, HEAT + i, -flow)
        add_clamped(state, HEAT + j, flow)
        flow = (state[MATTER + i] - state[MATTER + j]) // 4
        add_clamped(state, WATER + i, -flow)
        add_clamped(state, WATER + j, flow)
        add_clamped(state, LIFE + i, (state[LIGHT + i] - state[MOTION + i]) // 4)
        add_clamped(state, MOTION + j, (state[HEAT + i] - state[WATER + i]) // 4)
        add_clamped(state, LIGHT + j, (state[AETHER + i] - state[MIND + i]) // 4)
        if state[FUSE + i] == 1:
            add_clamped(state, MATTER + i, -(state[CHARGE + i] // 2))
            add_clamped(state, AETHER + i, state[CHARGE + i] // 2)
            state[CHARGE + i] = 0
        state[FUSE + i] = max(state[FUSE + i] - 1, 0)
        state[BELIEF + i] = (state[BELIEF + i] + state[AETHER + i]) // 2
        state[SCAR + i] //= 2
        state[TIDE + i] = 127 - state[TIDE + i]


def run_interpreted(world, program, executor):
    """Execute one run in uncompiled Python."""
    state, n, ends, faults = list(world), 0, [], []
    cells = [0] * ENTRIES_PER_STEP * len(program)
    values = [0] * ENTRIES_PER_STEP * len(program)
    for token in program:
        n, fault = run_step(ADDRESSES, state, cells, values, n, executor, *token)
        ends.append(n)
        faults.append(fault)
    states = [state]
    for _ in range(3):
        states.append(list(states[-1]))
        advance_turn(states[-1])
    return cells[:n], values[:n], ends, faults, states


@kernel
def _run(addresses, worlds, executors, tokens, lengths, log, states):
    cells, values, ends, faults = log
    lanes = len(worlds) // len(tokens)
    for run in range(len(worlds)):
        state, n, program = states[run, 0], 0, run // lanes
        for cell in range(len(state)):
            state[cell] = worlds[run, cell]
        for index in range(tokens.shape[1]):
            fault = 0
            if index < lengths[program]:
                token = tokens[program, index]
                n, fault = run_step(
                    addresses, state, cells[run], values[run], n, executors[run],
                    token[0], token[1], token[2],
                )  # fmt: skip
            ends[run, index], faults[run, index] = n, fault
        for later in range(1, states.shape[1]):
            for cell in range(len(state)):
                states[run, later, cell] = states[run, later - 1, cell]
            advance_turn(states[run, later])


def run_compiled(batch):
    records = Records.empty(batch, ENTRIES_PER_STEP * batch.steps)
    inputs = batch.worlds, batch.executors, batch.tokens, batch.lengths
    _run(np.array(ADDRESSES), *inputs, records.log, records.states)
    return records
