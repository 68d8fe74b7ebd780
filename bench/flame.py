#!/usr/bin/python3
"""From folded text to a flame graph: `sonde import` and `sonde export`, beside flamegraph.pl.

Times are CPU time, summed over the two commands; memory is the larger of their peak resident sizes.
Exits with 1 if a target is missed."""

import argparse
import dataclasses
import os
import random
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
SONDE = str(Path(os.environ.get("SONDE_BUILD", ROOT / "build")).resolve() / "sonde")
STACKS, FUNCTIONS, REMEMBERED_STACKS = 200_000, 20_000, 20_000
LEAST_DEPTH, MOST_DEPTH = 10, 50
MOST_S, MOST_MB, MOST_GROWTH = 2.0, 200, 12
# The most frames that a stack has of its own, below those that it shares with an earlier one.
SHAPES = {"shared": 12, "unshared": MOST_DEPTH}
WORDS = ("decode", "render", "parse", "update", "flush", "lookup", "merge", "submit", "encode")


def write_folded(path: Path, count: int = STACKS, shape: str = "shared", seed: int = 1) -> int:
    """Writes distinct stacks of about 790 bytes each, unsorted, and gives the sum of their values.

    A "shared" stack branches off an earlier one, as a program's do. An "unshared" one is random."""
    choose = random.Random(seed)
    names = [f"{choose.choice(WORDS)}::Stage{number}::{choose.choice(WORDS)}"
             for number in range(FUNCTIONS)]
    earlier: list[list[str]] = []
    seen: set[int] = set()
    total = 0
    with path.open("w") as file:
        while len(seen) < count:
            depth = choose.randint(LEAST_DEPTH, MOST_DEPTH)
            own = choose.randint(1, SHAPES[shape]) if shape == "shared" else depth
            callers = choose.choice(earlier)[:max(depth - own, 0)] if earlier else []
            for _ in range(8):  # a shallow stack would leave too much of this one unshared
                if earlier and len(callers) < depth - own:
                    callers = max(callers, choose.choice(earlier)[:depth - own], key=len)
            frames = callers + choose.choices(names, k=depth - len(callers))
            line = "server;main;" + ";".join(frames)
            if hash(line) in seen:
                continue
            seen.add(hash(line))
            if len(earlier) < REMEMBERED_STACKS:
                earlier.append(frames)
            else:
                earlier[choose.randrange(REMEMBERED_STACKS)] = frames
            value = min(int(choose.paretovariate(1.2)), 10_000)
            total += value
            file.write(f"{line} {value}\n")
    return total


@dataclasses.dataclass(frozen=True)
class Cost:
    cpu_s: float
    peak_mb: float


def measure(folder: Path, *command: str) -> Cost:
    """GNU time starts the command, since a child of this process would inherit its peak."""
    with (folder / "output.svg").open("w") as output:
        subprocess.run(["/usr/bin/time", "-o", "cost", "-f", "%U %S %M", *command], cwd=folder,
                       stdout=output, stderr=subprocess.DEVNULL, check=True)
    user_s, system_s, peak_kb = map(float, (folder / "cost").read_text().split())
    return Cost(user_s + system_s, peak_kb * 1024 / 1e6)


def input_path(folder: Path, count: int, shape: str) -> Path:
    path = folder / f"{shape}-{count}.folded"
    if not path.exists():
        write_folded(folder / "draft", count, shape)
        (folder / "draft").rename(path)
    return path


def measure_sonde(folder: Path, count: int, shape: str, rounds: int) -> Cost:
    path = input_path(folder, count, shape)
    with path.open("rb") as file:
        total = sum(int(line.rpartition(b" ")[2]) for line in file)
    runs = [(measure(folder, SONDE, "import", path.name),
             measure(folder, SONDE, "export", "--format", "svg")) for _ in range(rounds)]
    if f"{total:,} samples" not in (folder / "output.svg").read_text():
        sys.exit(f"the graph does not have the input's {total:,} samples")
    import_s, export_s = (statistics.median(run[i].cpu_s for run in runs) for i in (0, 1))
    cost = Cost(import_s + export_s, max(step.peak_mb for run in runs for step in run))
    size_mb = path.stat().st_size / 1e6
    print(f"{count:,} {shape} stacks, {size_mb:.0f} MB: {cost.cpu_s:.2f} s (import {import_s:.2f}, "
          f"export {export_s:.2f}), {cost.peak_mb:.0f} MB", flush=True)
    return cost


def compare(folder: Path, shape: str, options: argparse.Namespace) -> bool:
    cost = measure_sonde(folder, STACKS, shape, options.rounds)
    holds = cost.cpu_s <= MOST_S and cost.peak_mb <= MOST_MB
    if options.flamegraph:
        peer = measure(folder, "perl", str(options.flamegraph.resolve() / "flamegraph.pl"),
                       input_path(folder, STACKS, shape).name)
        print(f"  flamegraph.pl: {peer.cpu_s:.1f} s ({peer.cpu_s / cost.cpu_s:.1f} times), "
              f"{peer.peak_mb:.0f} MB ({peer.peak_mb / cost.peak_mb:.1f} times)", flush=True)
    if not options.no_growth:
        larger = measure_sonde(folder, 10 * STACKS, shape, options.rounds)
        growth = larger.cpu_s / cost.cpu_s, larger.peak_mb / cost.peak_mb
        print(f"  ten times the input: {growth[0]:.1f} times the time, {growth[1]:.1f} the memory")
        holds = holds and max(growth) <= MOST_GROWTH
    return holds


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shape", choices=SHAPES, action="append", help="default: both")
    parser.add_argument("--flamegraph", type=Path, metavar="DIR", help="where flamegraph.pl is")
    parser.add_argument("--rounds", type=int, default=3, help="of which the median counts")
    parser.add_argument("--no-growth", action="store_true", help="leave out the 1.6 GB input")
    parser.add_argument("--folder", type=Path, help="keep the inputs here, for the next run")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        missed = [shape for shape in options.shape or SHAPES
                  if not compare(options.folder or Path(folder), shape, options)]
    print(f"missed for: {', '.join(missed)}" if missed else "every target holds")
    return bool(missed)


if __name__ == "__main__":
    sys.exit(main())
