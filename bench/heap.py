#!/usr/bin/python3
"""What --heap costs, beside heaptrack: two real jobs, a malloc loop, and the recorder's memory.

A recorded job and an unrecorded twin take turns at short batches on one core. Times are the CPU
time of the job and of all its profiler's processes. Needs root. Exits with 1 if a target is
missed."""

import argparse
import contextlib
import ctypes
import dataclasses
import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
SONDE = str(Path(os.environ.get("SONDE_BUILD", ROOT / "build")).resolve() / "sonde")
SETTLE_S = 0.6  # for the recorder's next commit
PAIRS = 2_000_000
HEAP_BYTES = 10 << 30
MOST_RATIO, MOST_ADDED_NS, MOST_RECORDER_MB = 1.05, 3.0, 80
SQL = ("CREATE TABLE t AS WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n "
       "WHERE i < 8000) SELECT i, printf('sensor-%d', i * 7919 % 1000) AS name FROM n; "
       "CREATE INDEX names ON t(name); SELECT count(*) FROM (SELECT upper(name), "
       "group_concat(i) FROM t GROUP BY 1 ORDER BY 2); DROP TABLE t;")
TOOLS = {
    "sonde": [SONDE, "record", "--heap", "--no-cpu", "--"],
    "sonde-perf": [SONDE, "record", "--heap", "--no-cpu", "--backend", "perf", "--"],
    "sonde-cpu": [SONDE, "record", "--heap", "--"],
    "heaptrack": ["heaptrack", "--output", "heaptrack"],
}


@dataclasses.dataclass(frozen=True)
class Job:
    command: list[str]
    order: str  # makes it do a batch, and then print a line


JOBS = {
    "python": Job(["/usr/bin/python3", str(ROOT / "bench/jobs/json_batches.py")], ""),
    "sqlite3": Job(["sqlite3", "-batch", "-cmd", ".shell echo $PPID"], SQL),
    "loop": Job(["./allocate"], f"pairs {PAIRS}"),
}


def process_time_ns(pid: int) -> int:
    clock = ctypes.c_int()
    if ctypes.CDLL(None).clock_getcpuclockid(pid, ctypes.byref(clock)):
        return 0
    return time.clock_gettime_ns(clock.value)


def family(pid: int) -> list[int]:
    children = " ".join(path.read_text() for path in Path(f"/proc/{pid}/task").glob("*/children"))
    return [pid, *(member for child in children.split() for member in family(int(child)))]


class Running:
    def __init__(self, process: "subprocess.Popen[str]") -> None:
        self.process = process
        while not (line := self.read()).strip().isdigit():  # heaptrack speaks first
            pass
        self.job_pid = int(line)

    def read(self) -> str:
        assert self.process.stdout
        return self.process.stdout.readline() or sys.exit(f"{self.process.args!r} has ended")

    def batch_ns(self, order: str) -> int:
        before_ns = process_time_ns(self.job_pid)
        print(order, file=self.process.stdin, flush=True)
        self.read()
        return process_time_ns(self.job_pid) - before_ns

    def profiler_ns(self) -> int:
        return sum(process_time_ns(pid) for pid in family(self.process.pid) if pid != self.job_pid)


@contextlib.contextmanager
def running(command: list[str]) -> Iterator[Running]:
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True,
                          stderr=subprocess.DEVNULL,
                          env={**os.environ, "PYTHONMALLOC": "malloc"}) as process:
        yield Running(process)
        process.communicate()


@dataclasses.dataclass(frozen=True)
class Times:
    """Of one batch."""

    bare_ns: float
    job_ns: float
    profiler_ns: float


def measure_pair(tool: list[str], job: Job, batches: int) -> Times:
    with running(job.command) as twin, running(tool + job.command) as target:
        for _ in range(2):
            twin.batch_ns(job.order), target.batch_ns(job.order)
            time.sleep(SETTLE_S)  # until the first frames have their names
        turns = [(twin.batch_ns(job.order), target.batch_ns(job.order)) for _ in range(batches)]
        # The profiler is timed in a steady run without the twin, whose turns would count its idle
        # cost twice.
        before_ns = target.profiler_ns()
        job_ns = sum(target.batch_ns(job.order) for _ in range(2 * batches))
        profiler_share = (target.profiler_ns() - before_ns) / job_ns
    bare_ns = statistics.median(bare for bare, _ in turns)
    ratio = statistics.median(recorded / bare for bare, recorded in turns)
    return Times(bare_ns, ratio * bare_ns, profiler_share * ratio * bare_ns)


def report_slowdown(name: str, tool: str, pairs: int) -> bool:
    is_peer = tool == "heaptrack"
    runs = [measure_pair(TOOLS[tool], JOBS[name], 3 if is_peer else 60)
            for _ in range(1 if is_peer else pairs)]
    alone = statistics.median(run.job_ns / run.bare_ns for run in runs)
    whole = statistics.median((run.job_ns + run.profiler_ns) / run.bare_ns for run in runs)
    added_ns = statistics.median(run.job_ns - run.bare_ns for run in runs) / PAIRS
    print(f"{name:8} {tool:11} {alone:6.3f}x in the job, {whole:6.3f}x with the profiler"
          + (f"; {added_ns:.1f} ns more for each malloc and free" if name == "loop" else ""))
    return tool != "sonde" or (added_ns <= MOST_ADDED_NS if name == "loop" else whole <= MOST_RATIO)


def report_memory() -> bool:
    with running(TOOLS["sonde-cpu"] + JOBS["loop"].command) as target:
        target.batch_ns(f"keep {HEAP_BYTES}")
        time.sleep(2)
        status = Path(f"/proc/{target.process.pid}/status").read_text()
    resident_mb = int(re.findall(r"VmHWM:\s*(\d+)", status)[0]) / 1024
    [pool] = json.loads(subprocess.check_output([SONDE, "report", "--json"]))["memory"]
    print(f"a heap of 10 GB: the recorder's peak is {resident_mb:.0f} MB, and its estimate "
          f"{pool['in_use_bytes'] / HEAP_BYTES:.3f} of the truth")
    return resident_mb < MOST_RECORDER_MB


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--part", action="append", choices=[*JOBS, "memory"])
    parser.add_argument("--tool", action="append", choices=list(TOOLS))
    parser.add_argument("--pairs", type=int, default=3, help="of processes, for each figure")
    options = parser.parse_args()
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    results = []
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        subprocess.check_call(["cc", "-O2", "-o", "allocate", ROOT / "bench/jobs/allocate.c"])
        for part in options.part or [*JOBS, "memory"]:
            results += [report_memory()] if part == "memory" else [
                report_slowdown(part, tool, options.pairs) for tool in options.tool or TOOLS]
    sys.exit(not all(results))


if __name__ == "__main__":
    main()
