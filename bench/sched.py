#!/usr/bin/python3
"""What --off-cpu and --sched cost: a context switch on a ping-pong, and a 1 kHz loop.

Each figure is the median of pairs: one live process runs a batch with no recorder anywhere, and
then one while it is recorded. All times are CPU time. Needs root and a built sonde."""

import argparse
import contextlib
import ctypes
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
ROUND_TRIPS = 5000
TURNS = 2000
DRAIN_S = 0.25  # lets the recorder catch up

# A name, the flags, and the most microseconds that a switch may gain.
SWITCH_CASES = (
    ("--sched, no stacks", "--sched --no-wait-stacks", 1.0),
    ("--sched", "--sched", 6.0),
    ("--off-cpu", "--off-cpu", 6.0),
    ("--sched, no stacks, perf", "--sched --no-wait-stacks --backend perf", None),
    ("--sched, perf", "--sched --backend perf", None),
)
# Likewise, with the most percent of a core.
LOOP_CASES = (("--sched", "--sched", 2.0), ("--sched, perf", "--sched --backend perf", None))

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


def measure_pair(sonde: Path, folder: Path, target: Process, flags: str,
                 count: int) -> tuple[int, int, int]:
    """Gives what the target gained, what the recorder used, and how many records were lost."""
    recording = folder / "recording.sonde"
    alone_ns = batch_ns(target, count)
    with running(sonde, "record", "-o", recording, *flags.split(), "-p", target.pid, "--",
                 "sh", "-c", "echo; exec cat") as recorder:
        assert recorder.stdout
        recorder.stdout.readline()
        for _ in range(2):  # until the kernel has the unwind tables
            batch_ns(target, 20)
            time.sleep(DRAIN_S)
        before_ns = cpu_time_ns(recorder)
        recorded_ns = batch_ns(target, count)
        time.sleep(DRAIN_S)
        recorder_ns = cpu_time_ns(recorder) - before_ns
    report = subprocess.check_output([sonde, "report", "--json", recording])
    return recorded_ns - alone_ns, recorder_ns, json.loads(report)["capture"]["lost"]


def medians(pairs: list[tuple[int, int, int]], unit_ns: float) -> tuple[float, float, int]:
    return (statistics.median(pair[0] for pair in pairs) / unit_ns,
            statistics.median(pair[1] for pair in pairs) / unit_ns, sum(pair[2] for pair in pairs))


def verdict(value: float, limit: float | None) -> str:
    return "" if limit is None else f"{'met' if value <= limit else 'MISSED'} (at most {limit:g})"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sonde", type=Path, default=ROOT / "build" / "sonde")
    parser.add_argument("--pairs", type=int, default=7)
    parser.add_argument("--bpf-only", action="store_true")
    options = parser.parse_args()

    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        program = folder / "scheduling"
        subprocess.run(["gcc", "-O2", "-pthread", "-o", program,
                        ROOT / "tests" / "programs" / "scheduling.c"], check=True)

        def measure(target: Process, flags: str, count: int, unit_ns: float
                    ) -> tuple[float, float, int]:
            return medians([measure_pair(options.sonde, folder, target, flags, count)
                            for _ in range(options.pairs)], unit_ns)

        def chosen(flags: str) -> bool:
            return not (options.bpf_only and "perf" in flags)

        with running(program, "ping-pong", max(os.sched_getaffinity(0))) as target:
            unit_ns = 2 * ROUND_TRIPS * 1000
            alone = statistics.median(batch_ns(target, ROUND_TRIPS) for _ in range(9)) / unit_ns
            print(f"{f'us a switch ({alone:.2f} alone)':28} target  recorder    lost")
            for title, flags, limit in SWITCH_CASES:
                if chosen(flags):
                    added, recorder, lost = measure(target, f"--no-cpu {flags}", ROUND_TRIPS,
                                                    unit_ns)
                    print(f"{title:28} {added:+6.2f} {recorder:9.2f} {lost:7}  "
                          f"{verdict(added, limit)}", flush=True)

        print(f"\n{'% of a core at 1 kHz':28} target  recorder    lost")
        with running(program, "loop") as target:
            for title, flags, limit in LOOP_CASES:
                if chosen(flags):
                    added, recorder, lost = measure(target, flags, TURNS, TURNS * 1e6 / 100)
                    print(f"{title:28} {added:+6.2f} {recorder:9.2f} {lost:7}  "
                          f"{verdict(added + recorder, limit)}", flush=True)


if __name__ == "__main__":
    main()
