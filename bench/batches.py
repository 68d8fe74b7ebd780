"""Talks to a job that runs a batch for each line of its input, and answers with its CPU time."""

import contextlib
import ctypes
import json
import os
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
SONDE = Path(os.environ.get("SONDE_BUILD", ROOT / "build")).resolve() / "sonde"

Process = subprocess.Popen[str]


@contextlib.contextmanager
def running(*command: object) -> Iterator[Process]:
    """A process that ends when its input does."""
    with subprocess.Popen([str(word) for word in command], stdin=subprocess.PIPE,
                          stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        yield process
        _, errors = process.communicate()
        if process.returncode:
            sys.exit(errors)


def batch_ns(target: Process, count: int) -> int:
    assert target.stdin and target.stdout
    print(count, file=target.stdin, flush=True)
    return int(json.loads(target.stdout.readline())["cpu_ns"])


def cpu_time_ns(process: Process) -> int:
    clock = ctypes.c_int()
    ctypes.CDLL(None).clock_getcpuclockid(process.pid, ctypes.byref(clock))
    return time.clock_gettime_ns(clock.value)
