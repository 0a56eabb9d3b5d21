"""Measure the CPU and wall time of a function, or of a command and its child processes."""

import os
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).parents[2]
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # warm runs must use cached bytecode
PYTEST = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider"]


class Cost(NamedTuple):
    cpu: float
    wall: float
    megabytes: float  # of the largest process
    output: str


def measure_command(arguments, directory=ROOT, *, statuses=(0,)):
    start_time = time.perf_counter()
    process = subprocess.Popen(
        arguments, cwd=directory, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    )
    output = process.stdout.read()
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode not in statuses:
        raise SystemExit(f"{' '.join(map(str, arguments))} failed:\n{output[-3000:]}")
    wall = time.perf_counter() - start_time
    return Cost(usage.ru_utime + usage.ru_stime, wall, usage.ru_maxrss / 1024, output)


def measure_cpu(function):
    start_time = time.process_time()
    function()
    return time.process_time() - start_time


def measure_minimum_cpu(functions, rounds=15):
    """Return each function's minimum CPU time. Calls are interleaved to distribute noise evenly."""
    times = [[measure_cpu(function) for function in functions] for _ in range(rounds)]
    return [min(column) for column in zip(*times, strict=True)]
