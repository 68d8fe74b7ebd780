#!/usr/bin/python3
"""Measures the store: its size after merging, from a real run of the agent on busy services, and
how long readers take over a generated day. Run it as root, after a build with -Dtests=true. It
works in a PID namespace of its own."""

import argparse
import json
import shutil
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from agent import MB, agent, services
from stack_tools import SONDE, enter_pid_namespace, output_of

PLANT_HISTORY = Path(SONDE).parent / "tests" / "plant-history"
PARTS = ("size", "speed")
NS = 10**9
DAY_S = 86400
SEGMENT_S = 6 * 3600  # a merged file spells its names anew
WARM_UP_S = 12
MIDNIGHT = 1_899_936_000
READERS = {
    "flame graph of the day": ("export", "--format", "svg"),
    "report of the day": ("report",),
    "one service in one minute": ("report", "--process", "api", "--from", "3h", "--to", "181m"),
}


def plant(folder: Path, *orders: dict[str, object]) -> None:
    config = folder.with_suffix(".yaml")
    config.write_text(json.dumps({"sonde": {"data": str(folder)}}))
    subprocess.run([PLANT_HISTORY, "-c", config], check=True, text=True,
                   input="".join(json.dumps(order) + "\n" for order in orders))


def size_bytes(folder: Path) -> int:
    return sum(path.stat().st_size for path in (folder / "store").iterdir())


def measure_copy(folder: Path, copy: Path) -> tuple[int, int, float, float]:
    """The bytes before and after merging to minutes, and the seconds of the run and of its CPU."""
    shutil.copytree(folder / "store", copy / "store")
    fine_bytes = size_bytes(copy)
    plant(copy, {"do": "tidy", "step_ns": 60 * NS})
    row, = json.loads(output_of(
        SONDE, "sql", "--json", copy, "SELECT (SELECT sum(duration_ns) FROM coverage) AS run,"
        " sum(value) AS cpu FROM samples WHERE type = 'cpu'"))
    return fine_bytes, size_bytes(copy), row["run"] / NS, row["cpu"] / NS


def measure_size(folder: Path, minutes: int) -> None:
    """New stacks grow rarer with time, so the second half's growth is an upper bound."""
    copies = []
    config = folder / "steady-rate.yaml"
    config.write_text(json.dumps({"sonde": {"budget": {"cpu": 0, "memory": 0}}}))
    with services(folder), agent(folder / "real", "-c", str(config), "--match", "^sqlite3"):
        start = time.monotonic() + WARM_UP_S
        for half in range(2):
            time.sleep(start + 60 * (minutes // 2) * (half + 1) - time.monotonic())
            copies.append(measure_copy(folder / "real", folder / f"half-{half}"))
    fine_bytes, merged_bytes, run_s, cpu_s = (
        after - before for before, after in zip(*copies))
    cores = cpu_s / run_s
    _, all_bytes, all_s, _ = copies[1]
    day_bytes = (all_bytes + merged_bytes / run_s * (SEGMENT_S - all_s)) * DAY_S / SEGMENT_S
    print(f"Real run of {all_s:.0f} s: {all_bytes:,} bytes merged. Its last {run_s:.0f} s kept"
          f" {cores:.2f} cores busy, and added {merged_bytes:,} bytes ({fine_bytes:,} unmerged)")
    report = json.loads(output_of(SONDE, "report", "--json", folder / "real"))
    print(f"  at {report['capture']['frequency_hz']} Hz, on", ", ".join(
        f"{row['name']} {row['share']:.0%}" for row in report["processes"][:8]))
    print(f"  a day for each busy core: {day_bytes / cores / MB:.1f} MB merged (target 20),"
          f" {fine_bytes / cpu_s * DAY_S / MB:.1f} MB unmerged")


def median_s(*command: str | Path) -> float:
    times = []
    for _ in range(5):
        start = time.perf_counter()
        output_of(*command)
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def measure_speed(folder: Path, cores: int) -> None:
    plant(folder, {"do": "generate", "time_ns": MIDNIGHT * NS, "flushes": DAY_S // 10,
                   "hosts": ["robot"], "samples": 990 * cores}, {"do": "tidy"})
    stacks = output_of(SONDE, "export", folder, "--format", "folded").count("\n")
    print(f"Generated day of {cores} busy core(s): {99 * cores * DAY_S:,} samples,"
          f" {stacks:,} stacks, {size_bytes(folder) / MB:.1f} MB with its last hours unmerged")
    for name, (command, *flags) in READERS.items():
        print(f"  {name}: {median_s(SONDE, command, folder, *flags):.2f} s"
              + " (target 1)" * (command == "export"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=PARTS, action="append")
    parser.add_argument("--minutes", type=int, default=10, help="of the real run")
    parser.add_argument("--cores", type=int, default=1, help="that are busy in the generated day")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="leave the data there")
    arguments = parser.parse_args()
    parts = arguments.only or PARTS
    if "size" in parts:
        enter_pid_namespace()
    with tempfile.TemporaryDirectory() as temporary:
        folder = (arguments.keep or Path(temporary)).resolve()
        folder.mkdir(exist_ok=True)
        if "size" in parts:
            measure_size(folder, arguments.minutes)
        if "speed" in parts:
            measure_speed(folder / "day", arguments.cores)


if __name__ == "__main__":
    main()
