#!/usr/bin/python3
"""Measures CPU profiling beside perf, at 999 Hz. Run it as root on an idle machine."""

import argparse
import os
import subprocess
import tempfile
import time
from pathlib import Path
from statistics import median

from stack_jobs import compile_job, huge_library_job, standard_jobs
from stack_tools import (SONDE, Run, Tool, output_of, peak_resident_bytes, program_time_ns,
                         read_stacks, run_job, tools_in)

PROFILERS = ("sonde bpf", "sonde perf", "perf dwarf")
PARTS = ("sample", "jobs", "svg", "memory")


def measure_sample(tools: dict[str, Tool], folder: Path, rounds: int) -> None:
    print("\nOne sample of 30 frames: how long the target stands still (us)")
    program = compile_job("gaps", folder)
    names = ("timer alone", *PROFILERS)
    gaps_ns: dict[str, list[int]] = {name: [] for name in names}
    for _ in range(3 * rounds):
        for name in names:
            gaps_ns[name].append(int(output_of(*tools[name].prefix, program)))
    for name in names:
        above_ns = median(gap - floor for gap, floor in zip(gaps_ns[name], gaps_ns["timer alone"]))
        print(f"  {name:12} {median(gaps_ns[name]) / 1e3:6.1f} in all,"
              f" {above_ns / 1e3:+.1f} on the timer alone")
    print(f"  the BPF program by its own clock: {program_time_ns(tools['sonde bpf']) / 1e3:.1f}")


def measure_job(tools: dict[str, Tool], title: str, job: list[str], rounds: int) -> None:
    names = ("bare", *PROFILERS)
    runs: dict[str, list[Run]] = {name: [] for name in names}
    for turn in range(rounds):
        for name in names[turn % 4:] + names[:turn % 4]:
            runs[name].append(run_job(tools[name], job))

    print(f"\n{title}: {median(run.job_s for run in runs['bare']):.2f} s bare")
    print("                whole  lost  B/sample  slowdown (range)  start ms  CPU s with reading")
    for name in PROFILERS:
        # Without the timing wrapper, under which perf 6.1 often unwinds nothing at all.
        output_of(*tools[name].prefix, *job)
        stacks = read_stacks(tools[name])
        ratios = [run.job_s / bare.job_s for run, bare in zip(runs[name], runs["bare"])]
        print(f"  {name:11} {stacks.whole_share:7.2%} {stacks.lost:5}"
              f" {tools[name].output.stat().st_size / stacks.samples:9.0f}"
              f"  {median(ratios):.3f} ({min(ratios):.2f}-{max(ratios):.2f})"
              f" {median(run.start_delay_s for run in runs[name]) * 1e3:9.0f}"
              f" {median(run.tool_cpu_s for run in runs[name]) + stacks.reading_cpu_s:6.2f}")


def timed_s(pipeline: str, *arguments: str | Path) -> float:
    start = time.monotonic()
    subprocess.run(["bash", "-o", "pipefail", "-c", pipeline, *arguments], check=True,
                   stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    return time.monotonic() - start


def measure_svg(tools: dict[str, Tool], job: list[str], flamegraph: Path | None) -> None:
    print("\nFrom the end of g++ to a flame graph (s)")
    sonde, perf = tools["sonde bpf"], tools["perf dwarf"]
    ours_s = run_job(sonde, job).end_delay_s + timed_s(
        '"$0" export "$1" --format svg', SONDE, sonde.output)
    print(f"  sonde, with inlines {ours_s:.2f}")
    drawing = ' | perl "$1/stackcollapse-perf.pl" | perl "$1/flamegraph.pl"' if flamegraph else ""
    theirs_s = run_job(perf, job).end_delay_s + timed_s(
        'perf script --no-inline -i "$0"' + drawing, perf.output, flamegraph or "")
    print(f"  perf script{' and FlameGraph' if flamegraph else ' alone'}, without inlines"
          f" {theirs_s:.2f} ({theirs_s / ours_s:.1f}x)")


def measure_memory(tools: dict[str, Tool], jobs: dict[str, list[str]]) -> None:
    print("\nPeak resident memory of the recorder and its workers (MB)")
    for title, job in jobs.items():
        peaks = (f"{name} {peak_resident_bytes(tools[name], job) / 2**20:.0f}"
                 for name in PROFILERS)
        print(f"  {title:15} {', '.join(peaks)}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=PARTS, action="append")
    parser.add_argument("--rounds", type=int, default=5, help="interleaved runs of each tool")
    parser.add_argument("--flamegraph", type=Path, help="a checkout of FlameGraph")
    options = parser.parse_args()
    parts = options.only or PARTS

    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        tools, jobs = tools_in(folder), standard_jobs(folder)
        if "svg" in parts:
            measure_svg(tools, jobs["g++"], options.flamegraph)
        if "memory" in parts:
            measure_memory(tools, {"g++": jobs["g++"], "500 MB library": huge_library_job(folder)})
        # On one core, so that all of a tool's work slows its target.
        os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
        if "sample" in parts:
            measure_sample(tools, folder, options.rounds)
        for title, job in jobs.items() if "jobs" in parts else ():
            measure_job(tools, title, job, options.rounds)


if __name__ == "__main__":
    main()
