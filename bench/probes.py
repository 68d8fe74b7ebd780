#!/usr/bin/python3
"""Measures what probes cost, beside two bare timestamps and uftrace, and checks the targets.

Costs are thread CPU time: medians over many short batches, which alternate between the live
programs being compared. Exits with 1 if a target is missed."""

import argparse
import contextlib
import json
import os
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
BUILD = Path(os.environ.get("SONDE_BUILD", ROOT / "build")).resolve()
SONDE = str(BUILD / "sonde")
RECORD = [SONDE, "record", "--no-cpu"]
LINK = [f"-L{BUILD}", "-lsonde", f"-Wl,-rpath,{BUILD}"]
BURST_SPANS = 5_000_000
OTHER_PROBES = ["argument", "deadline", "named", "sampled", "branch", "counter"]


def compile_program(source: str, output: str, *flags: str) -> str:
    subprocess.run(["gcc", "-O2", f"-I{ROOT}/include", f"-I{ROOT}/src", "-o", output,
                    str(ROOT / "bench" / "probes" / source), *flags], check=True)
    return f"./{output}"


class Timer:
    """A running copy of costs.c, or of a peer's program that answers in the same way."""

    def __init__(self, process: "subprocess.Popen[str]") -> None:
        self.process = process

    def batch_ns(self, case: str) -> float:
        assert self.process.stdin and self.process.stdout
        self.process.stdin.write(case + "\n")
        self.process.stdin.flush()
        return float(self.process.stdout.readline())


@contextlib.contextmanager
def timer(command: Sequence[str]) -> Iterator[Timer]:
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                          stderr=subprocess.DEVNULL, text=True) as process:
        yield Timer(process)


def interleave(cases: dict[str, tuple[Timer, str]], rounds: int) -> dict[str, list[float]]:
    """Each case's batches, after one round that warms up."""
    batches: dict[str, list[float]] = {label: [] for label in cases}
    for _ in range(rounds + 1):
        for label, (program, case) in cases.items():
            batches[label].append(program.batch_ns(case))
            time.sleep(0.002)  # lets the recorder finish with one batch before the next is timed
    return {label: values[1:] for label, values in batches.items()}


def sql(recording: str, query: str) -> int:
    output = subprocess.check_output([SONDE, "sql", recording, "--json", query])
    return int(next(iter(json.loads(output)[0].values())))


def record_burst(program: str, spans: int) -> tuple[float, float]:
    """The CPU time of the program's loop, and of all processes together, in nanoseconds."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    output = subprocess.check_output([*RECORD, "-o", "burst.sonde", "--", program, str(spans)],
                                     stderr=subprocess.DEVNULL)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    seconds = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
    return float(output), seconds * 1e9


class Results:
    def __init__(self) -> None:
        self.missed = 0

    def show(self, label: str, value: float, unit: str, limit: float | None = None) -> None:
        verdict = "" if limit is None else f"{'ok' if value <= limit else 'MISSED'} (<= {limit:g})"
        self.missed += limit is not None and value > limit
        print(f"{label:<52}{value:9.2f} {unit:<6}{verdict}", flush=True)


def median_ratio(values: list[float], floors: list[float]) -> float:
    return statistics.median(value / floor for value, floor in zip(values, floors))


def measure_costs(results: Results, rounds: int, tracy: str | None) -> float:
    """Returns what two bare timestamps cost."""
    ours = compile_program("costs.c", "costs", "-finstrument-functions", *LINK,
                           "-finstrument-functions-exclude-file-list=ticks.h")
    bare = compile_program("costs.c", "bare", "-finstrument-functions", "-DSONDE_DISABLE",
                           "-finstrument-functions-exclude-file-list=ticks.h")
    with contextlib.ExitStack() as stack:
        on = stack.enter_context(timer([*RECORD, "-o", "on.sonde", "--", ours]))
        off = stack.enter_context(timer([ours]))
        hooked = stack.enter_context(timer(
            [*RECORD, "-o", "hooked.sonde", "--trace", "traced", "--budget", "100", "--", ours]))
        filtered = stack.enter_context(timer(
            [*RECORD, "-o", "filtered.sonde", "--trace", "other", "--", ours]))
        uftrace = stack.enter_context(timer(["uftrace", "record", "--no-libcall", bare]))
        cases = {case: (on, case) for case in ["timestamps", "span", "distinct", *OTHER_PROBES]}
        cases |= {"off": (off, "span"), "off call": (off, "call"), "call": (hooked, "call"),
                  "filtered": (filtered, "call"), "uftrace": (uftrace, "call")}
        if tracy:
            cases["tracy"] = (stack.enter_context(timer([tracy])), "span")
        batches = interleave(cases, rounds)
        threads = len(os.listdir(f"/proc/{off.process.pid}/task"))
        pages = sum(fd.stat().st_blocks * 512 / os.sysconf("SC_PAGESIZE")
                    for fd in Path(f"/proc/{off.process.pid}/fd").iterdir()
                    if "memfd:sonde" in os.readlink(fd))
    median = {label: statistics.median(values) for label, values in batches.items()}

    def show_ratio(label: str, case: str, floor: str, limit: float | None = None) -> None:
        results.show(label, median_ratio(batches[case], batches[floor]), "x", limit)

    results.show("two bare timestamps", median["timestamps"], "ns")
    results.show("an empty span", median["span"], "ns")
    show_ratio("  against two bare timestamps", "span", "timestamps", 1.15)
    if tracy:
        show_ratio("  against Tracy", "span", "tracy")
    show_ratio("5,000 distinct probes, each against one", "distinct", "span", 1.2)
    for case in OTHER_PROBES:
        results.show(f"probe: {case}", median[case], "ns")
    results.show("no recorder: a span, with its loop", median["off"], "ns", 1)
    results.show("no recorder: threads added", threads - 1, "", 0)
    results.show("no recorder: pages of the channel touched", pages, "", 1)
    results.show("no recorder: an instrumented call", median["off call"], "ns")
    results.show("an instrumented call that --trace does not match", median["filtered"], "ns")
    results.show("an instrumented call", median["call"], "ns", 45)
    show_ratio("  against uftrace", "call", "uftrace", 1)
    lost = sum(sql(name, "SELECT total(count) FROM losses")
               for name in ("on.sonde", "hooked.sonde"))
    results.show("records lost in all that", lost, "", 0)
    return median["timestamps"]


def measure_burst(results: Results, runs: int, timestamps_ns: float) -> None:
    program = compile_program("burst.c", "burst", *LINK)
    own, whole, missing = [], [], 0
    for _ in range(runs):
        _, idle_ns = record_burst(program, 1)
        loop_ns, all_ns = record_burst(program, BURST_SPANS)
        own.append(loop_ns / BURST_SPANS)
        whole.append((all_ns - idle_ns) / BURST_SPANS)
        missing += BURST_SPANS - sql("burst.sonde", "SELECT count(*) FROM stored_spans")
    results.show("5 million spans: each, on its thread", statistics.median(own), "ns")
    results.show("  with the recorder's share", statistics.median(whole), "ns", 45)
    results.show("  the same, in the least disturbed run", min(whole), "ns")
    results.show("  against two bare timestamps", min(whole) / timestamps_ns, "x")
    results.show("  missing, in all runs", missing, "", 0)
    results.show("  on disk, each", os.path.getsize("burst.sonde") / BURST_SPANS, "bytes", 4)
    start = time.monotonic()
    subprocess.run([SONDE, "report", "burst.sonde"], check=True, stdout=subprocess.DEVNULL)
    results.show("  the report", time.monotonic() - start, "s", 1)


def measure_kernel_probes(results: Results, rounds: int) -> None:
    program = compile_program("traced.c", "traced")
    uprobe_type = Path("/sys/bus/event_source/devices/uprobe/type").read_text()
    with timer([*RECORD, "-o", "traced.sonde", "--trace", "traced", "--waits", "--budget", "100",
                "--", program]) as ours, timer([program, uprobe_type]) as floor, \
            timer([program]) as bare:
        batches = interleave({"call": (ours, "call"), "floor": (floor, "call"),
                              "wait": (ours, "wait"), "bare wait": (bare, "wait")}, rounds)
    median = {label: statistics.median(values) for label, values in batches.items()}
    results.show("a call under --trace's uprobes", median["call"], "ns")
    results.show("  against the kernel's bare entry and return probes",
                 median_ratio(batches["call"], batches["floor"]), "x")
    results.show("  the report's estimate of it", sql(
        "traced.sonde", "SELECT cost_ns FROM probes WHERE name = 'traced'"), "ns")
    results.show("added to a wait by --waits", median["wait"] - median["bare wait"], "ns")
    results.show("records lost in those",
                 sql("traced.sonde", "SELECT total(count) FROM losses"), "", 0)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=60, help="batches of each case")
    parser.add_argument("--runs", type=int, default=5, help="recordings of five million spans")
    parser.add_argument("--tracy", metavar="PROGRAM", type=lambda path: str(Path(path).resolve()),
                        help="costs.c, built with Tracy's zones in place of SONDE_SCOPE")
    parser.add_argument("--kernel-only", action="store_true",
                        help="only --trace's uprobes and --waits, which need root")
    arguments = parser.parse_args()
    results = Results()
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        if not arguments.kernel_only:
            timestamps_ns = measure_costs(results, arguments.rounds, arguments.tracy)
            measure_burst(results, arguments.runs, timestamps_ns)
        if os.geteuid() == 0:
            measure_kernel_probes(results, arguments.rounds)
        else:
            print("--trace's uprobes and --waits were not measured: they need root")
    return 1 if results.missed else 0


if __name__ == "__main__":
    sys.exit(main())
