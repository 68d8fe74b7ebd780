#!/usr/bin/python3
"""How often `sonde diff --fail-above 5` passes an unchanged program, and fails one 15% slower.

Each trial records, in turn, a sorting job, the same again, and the same with 15% more rounds. Needs
root. Exits with 1 if a target is missed."""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

from batches import ROOT, SONDE

ROUNDS = {"before": 100, "same": 100, "slower": 115}


def run_trial(job: Path, runs: int) -> list[int]:
    """The exit statuses for the unchanged program and for the slower one."""
    for run in range(runs):
        for side, rounds in ROUNDS.items():
            subprocess.run([SONDE, "record", "-F", "999", "-o", f"{side}-{run}.sonde", job,
                            str(rounds)], cwd=job.parent, check=True, stderr=subprocess.DEVNULL)
    return [subprocess.run([SONDE, "diff", "before-*.sonde", f"{side}-*.sonde", "--fail-above",
                            "5"], cwd=job.parent, stdout=subprocess.DEVNULL).returncode
            for side in ("same", "slower")]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=20)
    parser.add_argument("--runs", type=int, default=5, help="recordings a side")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        job = Path(folder) / "job"
        subprocess.run(["gcc", "-O2", "-o", job, ROOT / "bench/jobs/fixed_work.c"], check=True)
        statuses = [run_trial(job, options.runs) for _ in range(options.trials)]
    passed = sum(same == 0 for same, _ in statuses)
    caught = sum(slower == 1 for _, slower in statuses)
    print(f"Of {options.trials} trials with {options.runs} recordings a side, the unchanged "
          f"program passed {passed}, and the slower one failed {caught}.")
    return int(min(passed, caught) < 0.95 * options.trials)


if __name__ == "__main__":
    sys.exit(main())
