#!/usr/bin/python3
"""What --off-cpu and --sched cost: a context switch on a ping-pong, and a 1 kHz loop.

All times are CPU time, and medians. A recorded process and an unrecorded twin take turns at short
batches. The twin pays what any outsider does, so that is measured too, in pairs with and without a
recorder, and added back. Needs root. Exits with 1 if a target is missed."""

import argparse
import contextlib
import dataclasses
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from batches import ROOT, SONDE, Process, batch_ns, cpu_time_ns, running

ROUND_TRIPS = 500
TURNS = 100
SETTLE_S = 0.25  # lets the recorder catch up
WARM_UP_ROUNDS = 5  # until the kernel has its unwind tables, and the frames have their names

# Flags, whether it attaches with -p, and the most microseconds that a switch may gain.
SWITCH_CASES = (
    ("--sched --no-wait-stacks", False, 1.0),
    ("--sched", False, 6.0),
    ("--off-cpu", False, 6.0),
    ("", True, None),
    ("--sched --no-wait-stacks", True, None),
    ("--sched", True, None),
    ("--sched --no-wait-stacks --backend perf", False, None),
    ("--sched --backend perf", False, None),
)
# Flags, and the most percent of a core.
LOOP_CASES = (("--sched", 2.0), ("--sched --backend perf", None))


@dataclasses.dataclass(frozen=True)
class Cost:
    """Of one batch."""

    target_ns: float
    recorder_ns: float
    lost: int


@contextlib.contextmanager
def recorded(workload: list[object], flags: str, attaches: bool
             ) -> Iterator[tuple[Process, Process]]:
    """Gives the process to talk to, and the recorder."""
    record = [SONDE, "record", *flags.split()]
    if not attaches:
        with running(*record, "--", *workload) as recorder:
            yield recorder, recorder
        return
    with running(*workload) as target, running(*record, "-p", target.pid, "--",
                                               "sh", "-c", "echo; exec cat") as recorder:
        assert recorder.stdout
        recorder.stdout.readline()
        yield target, recorder


def measure(workload: list[object], flags: str, attaches: bool, count: int, batches: int) -> Cost:
    with running(*workload) as twin, recorded(workload, flags, attaches) as (target, recorder):
        for _ in range(WARM_UP_ROUNDS):
            batch_ns(target, 20)
            time.sleep(SETTLE_S)
        gains_ns = [batch_ns(target, count) - batch_ns(twin, count) for _ in range(batches)]
        # The recorder is timed without the twin, whose turns would count its idle cost twice.
        time.sleep(SETTLE_S)
        before_ns = cpu_time_ns(recorder)
        for _ in range(batches):
            batch_ns(target, count)
        time.sleep(SETTLE_S)
        recorder_ns = cpu_time_ns(recorder) - before_ns
    report = json.loads(subprocess.check_output([SONDE, "report", "--json"]))
    return Cost(statistics.median(gains_ns), recorder_ns / batches, report["capture"]["lost"])


def measure_outsider_ns(workload: list[object], pairs: int) -> float:
    """What a batch gains while --sched records some other process."""
    def typical_ns(process: Process) -> float:
        return statistics.median(batch_ns(process, ROUND_TRIPS) for _ in range(9))

    gains_ns = []
    with running(*workload) as outsider:
        for _ in range(pairs):
            alone_ns = typical_ns(outsider)
            with recorded(workload, "--no-cpu --sched", False) as (target, _):
                batch_ns(target, 1)
                gains_ns.append(typical_ns(outsider) - alone_ns)
    return max(statistics.median(gains_ns), 0)


def show(title: str, cost: Cost, unit_ns: float, judged_ns: float, limit: float | None) -> bool:
    is_met = limit is None or judged_ns / unit_ns <= limit
    verdict = "" if limit is None else f"{'met' if is_met else 'MISSED'} (at most {limit:g})"
    print(f"{title:42} {cost.target_ns / unit_ns:+6.2f} {cost.recorder_ns / unit_ns:9.2f} "
          f"{cost.lost:7}  {verdict}", flush=True)
    return is_met


def run_switches(program: Path, batches: int) -> bool:
    workload: list[object] = [program, "ping-pong", max(os.sched_getaffinity(0))]
    unit_ns = 2 * ROUND_TRIPS * 1000
    outsider_ns = measure_outsider_ns(workload, batches // 4)
    print(f"{'microseconds a context switch':42} target  recorder    lost")
    are_met = [show("an outsider", Cost(outsider_ns, 0, 0), unit_ns, 0, None)]
    for flags, attaches, limit in SWITCH_CASES:
        cost = measure(workload, f"--no-cpu {flags}", attaches, ROUND_TRIPS, batches)
        if flags and "perf" not in flags:
            cost = dataclasses.replace(cost, target_ns=cost.target_ns + outsider_ns)
        title = f"{flags or 'any recording'}{', with -p' if attaches else ''}"
        are_met.append(show(title, cost, unit_ns, cost.target_ns, limit))
    return all(are_met)


def run_loop(program: Path, batches: int) -> bool:
    print(f"\n{'percent of a core at 1 kHz':42} target  recorder    lost")
    costs = [(flags, measure([program, "loop"], flags, False, TURNS, batches // 2), limit)
             for flags, limit in LOOP_CASES]
    return all([show(flags, cost, TURNS * 1e6 / 100, cost.target_ns + cost.recorder_ns, limit)
                for flags, cost, limit in costs])


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--batches", type=int, default=40)
    batches = parser.parse_args().batches
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        program = Path(folder) / "scheduling"
        subprocess.run(["gcc", "-O2", "-pthread", "-o", program,
                        ROOT / "tests" / "programs" / "scheduling.c"], check=True)
        return int(not all([run_switches(program, batches), run_loop(program, batches)]))


if __name__ == "__main__":
    sys.exit(main())
