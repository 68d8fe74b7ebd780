#!/usr/bin/python3
"""How long `sonde why` takes on ten minutes of a 1 kHz loop, and `sonde jitter` beside cyclictest.

By default the loop and the sampling run 15 times too fast, which gives as many turns, switches and
samples in 40 s. Needs root, a built sonde, and cyclictest from Debian's rt-tests."""

import argparse
import json
import os
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
TURNS = 600_000
WHY_LIMIT_S = 2.0
MEDIAN_TOLERANCE = 0.2
PRIORITY = 80


def output_of(*command: object) -> str:
    return subprocess.check_output([str(word) for word in command], text=True)


def record_loop(sonde: Path, folder: Path, speed: int) -> Path:
    program, recording = folder / "control_loop", folder / "loop.sonde"
    output_of("gcc", "-O2", "-g", "-o", program, ROOT / "bench" / "jobs" / "control_loop.c",
              f"-I{ROOT / 'include'}", f"-L{sonde.parent}", f"-Wl,-rpath,{sonde.parent}", "-lsonde")
    output_of(sonde, "record", "--sched", "-F", 99 * speed, "-o", recording, "--", program, TURNS,
              1_000_000 // speed)
    return recording


def time_why(sonde: Path, recording: Path, speed: int) -> None:
    deadline, period = f"{2_000_000 // speed}ns", f"{1_000_000 // speed}ns"
    print(f"{'sonde why':44}  seconds")
    for flags in (f"--deadline {deadline}", f"--deadline {deadline} --json",
                  f"--deadline {deadline} --period {period}", ""):
        times_s = []
        for _ in range(3):
            start_s = time.perf_counter()
            output = output_of(sonde, "why", recording, *flags.split())
            times_s.append(time.perf_counter() - start_s)
        median_s = statistics.median(times_s)
        title = "" if "--json" in flags else output.split("\n")[0]
        print(f"{flags or '(outliers)':44} {median_s:8.2f}  "
              f"{'met' if median_s <= WHY_LIMIT_S else 'MISSED'}  {title}", flush=True)


def sonde_median_us(sonde: Path, cpu: int) -> float:
    result = output_of(sonde, "jitter", "-d", "1s", "--cpu", cpu, "--priority", PRIORITY, "--json")
    return float(json.loads(result)["cpus"][0]["p50_ns"]) / 1000


def cyclictest_median_us(cpu: int) -> float:
    """--default-system keeps it from changing the idle states, which sonde leaves alone too."""
    lines = output_of("cyclictest", "--default-system", "--mlockall", "--nsecs", "--verbose",
                      "--threads=1", f"--affinity={cpu}", f"--priority={PRIORITY}",
                      "--interval=1000", "--loops=1000").split("\n")
    rows = [line.split(":") for line in lines]
    return statistics.median(int(row[2]) for row in rows
                             if len(row) == 3 and row[0].strip() == "0") / 1000


def compare_jitter(sonde: Path, pair_count: int) -> None:
    cpu = max(os.sched_getaffinity(0))
    pairs = [(sonde_median_us(sonde, cpu), cyclictest_median_us(cpu)) for _ in range(pair_count)]
    ours, theirs = (statistics.median(side) for side in zip(*pairs))
    ratios = sorted(pair[0] / pair[1] for pair in pairs)
    ratio = statistics.median(ratios)
    print(f"median wake-up: sonde jitter {ours:.1f} us, cyclictest {theirs:.1f} us; "
          f"ratio {ratio:.2f} ({ratios[0]:.2f} to {ratios[-1]:.2f})  "
          f"{'met' if abs(ratio - 1) <= MEDIAN_TOLERANCE else 'MISSED'}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sonde", type=Path,
                        default=Path(os.environ.get("SONDE_BUILD", ROOT / "build")) / "sonde")
    parser.add_argument("--only", choices=("why", "jitter"))
    parser.add_argument("--speed", type=int, default=15, help="1 records for the whole ten minutes")
    parser.add_argument("--recording", type=Path, help="one of control_loop, made at that speed")
    parser.add_argument("--pairs", type=int, default=9)
    options = parser.parse_args()
    sonde = options.sonde.resolve()

    if options.only != "jitter":
        with tempfile.TemporaryDirectory() as folder:
            recording = options.recording or record_loop(sonde, Path(folder), options.speed)
            time_why(sonde, recording, options.speed)
    if options.only != "why":
        compare_jitter(sonde, options.pairs)


if __name__ == "__main__":
    main()
