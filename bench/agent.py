#!/usr/bin/python3
"""Measures the agent's CPU and memory on busy services, beside perf, and over 20,000 short
processes. Run it as root on an idle machine. It works in a PID namespace of its own."""

import argparse
import contextlib
import os
import re
import resource
import signal
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections.abc import Iterator
from pathlib import Path

from stack_tools import SONDE, enter_pid_namespace, output_of

JOBS = Path(__file__).resolve().parent / "jobs"
PARTS = ("steady", "perf", "short")
MB = 1 << 20
IDLE_PROCESSES = 300
SQL = ("WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT sum((SELECT"
       " length(group_concat(printf('%d', value * i))) FROM (SELECT value FROM"
       " generate_series(1, 200) ORDER BY random()))) FROM n")


@contextlib.contextmanager
def running(*command: object, ending: int = signal.SIGKILL) -> Iterator["subprocess.Popen[str]"]:
    with subprocess.Popen([str(word) for word in command], stdin=subprocess.DEVNULL, text=True,
                          stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as process:
        try:
            yield process
        finally:
            process.send_signal(ending)
            process.communicate()


def family(pid: int) -> list[int]:
    return [pid, *(int(child) for task in Path(f"/proc/{pid}/task").iterdir()
                   for child in (task / "children").read_text().split())]


def cpu_s(pids: list[int]) -> float:
    """With that of their children that have ended."""
    ticks = sum(int(field) for pid in pids
                for field in Path(f"/proc/{pid}/stat").read_text().rsplit(")")[-1].split()[13:15])
    return ticks / os.sysconf("SC_CLK_TCK") + sum(time.clock_gettime(~pid << 3 | 2) for pid in pids)


def memory_mb(pid: int, key: str) -> float:
    return sum(int(re.findall(rf"^{key}: *(\d+)", Path(f"/proc/{member}/smaps_rollup").read_text(),
                              re.M)[0]) for member in family(pid)) / 1024


def descriptors(pid: int) -> int:
    return sum(len(os.listdir(f"/proc/{member}/fd")) for member in family(pid))


@contextlib.contextmanager
def agent(folder: Path, *flags: str) -> Iterator[tuple[int, str]]:
    """With the default settings. Gives its PID and the URL of its metrics."""
    with running(SONDE, "agent", "--data", folder, "--listen", "127.0.0.1:0", *flags,
                 ending=signal.SIGTERM) as process:
        assert process.stderr
        yield process.pid, next(line.split()[-1] for line in process.stderr if "metrics" in line)


def metric(url: str, name: str) -> float:
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url) as response:
        return float(re.findall(rf"^{re.escape(name)} (\S+)", response.read().decode(), re.M)[0])


@contextlib.contextmanager
def services(folder: Path) -> Iterator[list[int]]:
    output_of("javac", "-d", folder, JOBS / "Service.java")
    commands = [(sys.executable, JOBS / "service.py"), ("node", JOBS / "service.js"),
                ("java", "-Xmx256m", "-cp", folder, "Service"), ("sqlite3", ":memory:", SQL)]
    with contextlib.ExitStack() as stack:
        for _ in range(IDLE_PROCESSES):
            stack.enter_context(running("tail", "-f", "-s", "9999", "/dev/null"))
        yield [stack.enter_context(running(*command)).pid for command in commands]


def measure_steady(folder: Path, pids: list[int], warm_up_s: float, watch_s: float) -> float:
    with agent(folder / "steady", "--match", "^sqlite3") as (pid, url):
        def read() -> tuple[float, float, float]:
            return (cpu_s(pids), cpu_s(family(pid)),
                    metric(url, "sonde_agent_bpf_cpu_seconds_total"))

        time.sleep(warm_up_s)
        before = read()
        shared_mb = summed_mb = 0.0
        for _ in range(int(watch_s)):
            time.sleep(1)
            shared_mb = max(shared_mb, memory_mb(pid, "Pss"))
            summed_mb = max(summed_mb, memory_mb(pid, "Rss"))
        work_s, own_s, kernel_s = (after - first for first, after in zip(before, read()))
        frequency_hz = metric(url, "sonde_agent_sampling_hertz")
    folded = output_of(SONDE, "export", folder / "steady", "--format", "folded")
    names = {line.split(";")[0] for line in folded.splitlines()}
    assert names >= {"service.py", "service.js", "Service", "sqlite3"}, names
    share = (own_s + kernel_s) / work_s
    print(f"Steady state: {work_s:.0f} s of the services' CPU in {watch_s:.0f} s,"
          f" at {frequency_hz:.0f} Hz, beside {IDLE_PROCESSES} idle processes")
    print(f"  agent and workers {own_s / work_s:.3%}, BPF sampler {kernel_s / work_s:.3%},"
          f" in all {share:.3%} (target 0.3%)")
    print(f"  most resident: {shared_mb:.1f} MB with shared pages counted once (PSS),"
          f" {summed_mb:.1f} MB with them counted for each process (target 50)")
    return share


def measure_perf(folder: Path, pids: list[int], watch_s: float) -> float:
    """perf names nothing until `perf script`, so that counts too."""
    def children_s() -> float:
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return usage.ru_utime + usage.ru_stime

    tool_s, work_s = -children_s(), -cpu_s(pids)
    output_of("perf", "record", "-q", "-N", "-e", "cpu-clock", "-F", "99", "--call-graph", "dwarf",
              "-o", folder / "perf.data", "-p", ",".join(map(str, pids)), "sleep", str(watch_s))
    work_s += cpu_s(pids)
    output_of("perf", "script", "--no-inline", "-i", folder / "perf.data")
    share = (tool_s + children_s()) / work_s
    print(f"perf record with DWARF, and perf script, without script frames: {share:.2%}")
    return share


def measure_short(folder: Path, count: int) -> None:
    """Every other process is one that a rule chooses."""
    loop = ("for ((i = 0; i < $1; i += 2)); do head -c 300000 /dev/zero | sha1sum; done")
    with agent(folder / "short", "--match", "^sha1sum") as (pid, _):
        print("Short processes   PSS (MB)  descriptors")
        for step in range(5):
            if step:
                output_of("bash", "-c", loop, "-", str(count // 4))
            time.sleep(12)  # past a flush
            print(f"  {step * count // 4:13,} {memory_mb(pid, 'Pss'):10.1f} {descriptors(pid):12}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=PARTS, action="append")
    parser.add_argument("--warm-up", type=float, default=60, metavar="SECONDS")
    parser.add_argument("--watch", type=float, default=60, metavar="SECONDS")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="leave the agent's data there")
    arguments = parser.parse_args()
    enter_pid_namespace()
    parts = arguments.only or PARTS
    with tempfile.TemporaryDirectory() as temporary:
        folder = arguments.keep or Path(temporary)
        if "steady" in parts:
            with services(Path(temporary)) as pids:
                share = measure_steady(folder, pids, arguments.warm_up, arguments.watch)
                if "perf" in parts:
                    print(f"  the agent takes {share / measure_perf(folder, pids, 20):.3f} of that")
        if "short" in parts:
            measure_short(folder, 20000)


if __name__ == "__main__":
    main()
