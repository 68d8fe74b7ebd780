#!/usr/bin/python3
"""Measures script frames: their cost, and agreement with py-spy. Run it as root on an idle machine."""

import argparse
import collections
import contextlib
import json
import re
import signal
import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from statistics import median

from stack_tools import SONDE, output_of

JOBS = Path(__file__).parent / "jobs"
PARTS = ("sample", "memory", "agreement")
FREQUENCY_HZ, PY_SPY_FREQUENCY_HZ = 999, 100
WARM_UP_S, WATCH_S = 1.0, 2.0


@contextlib.contextmanager
def running(*command: object, ending: int = signal.SIGINT) -> Iterator["subprocess.Popen[str]"]:
    with subprocess.Popen([str(word) for word in command], stdin=subprocess.PIPE, text=True,
                          stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        try:
            yield process
        finally:
            process.send_signal(ending)
            process.communicate()


def cpu_s(pid: int) -> float:
    return time.clock_gettime(~pid << 3 | 2)  # as clock_getcpuclockid() makes it


def watch(job: "subprocess.Popen[str]", seconds: float) -> float:
    """For how many microseconds a sample stops the job."""
    assert job.stdin and job.stdout
    print(seconds, file=job.stdin, flush=True)
    return int(job.stdout.readline()) / 1e3


def measure_sample(python: str, py_spy: str | None, folder: Path, rounds: int) -> None:
    record = (SONDE, "record", "-F", FREQUENCY_HZ, "-o", folder / "sample.sonde")
    tools: dict[str, tuple[int, tuple[object, ...]]] = {
        "timer alone": (FREQUENCY_HZ, ("perf", "record", "-N", "-e", "cpu-clock", "-F",
                                       FREQUENCY_HZ, "-o", folder / "perf.data")),
        "sonde, native only": (FREQUENCY_HZ, (*record, "--no-runtime", "all")),
        "sonde": (FREQUENCY_HZ, record)}
    if py_spy:
        tools["py-spy --native"] = (PY_SPY_FREQUENCY_HZ, (
            py_spy, "record", "--native", "-r", PY_SPY_FREQUENCY_HZ, "-f", "raw", "-o", folder / "spy"))
    gaps_us, own_us = collections.defaultdict(list), collections.defaultdict(list)
    with running(python, JOBS / "frames.py") as job:
        for name, (frequency_hz, command) in list(tools.items()) * rounds:
            with running(*command, "-p", job.pid) as tool:
                watch(job, WARM_UP_S)
                before_s = cpu_s(tool.pid)
                gaps_us[name].append(watch(job, WATCH_S))
                own_us[name].append((cpu_s(tool.pid) - before_s) * 1e6 / (WATCH_S * frequency_hz))

    timer_us = median(gaps_us["timer alone"])
    print(f"\nCPU for one sample of 30 Python frames (us), beside {timer_us:.1f} for the interrupt")
    print(f"  {'':20} in the target  in the tool  in all")
    for name in list(tools)[1:]:
        # py-spy stops its target rather than interrupt it, which takes none of the target's CPU.
        inside_us = 0 if "spy" in name else median(
            gap - floor for gap, floor in zip(gaps_us[name], gaps_us["timer alone"]))
        print(f"  {name:20} {inside_us:13.1f} {median(own_us[name]):12.1f}"
              f" {inside_us + median(own_us[name]):7.1f}")


def kernel_bytes(folder: Path, *flags: str) -> int:
    """What the recorder's BPF maps and programs hold, by the kernel's account."""
    with running(SONDE, "record", "-o", folder / "memory.sonde", *flags, "--", "sh", "-c",
                 "echo; cat") as recorder:
        assert recorder.stdout
        recorder.stdout.readline()
        notes = (path.read_text() for path in Path(f"/proc/{recorder.pid}/fdinfo").iterdir())
        return sum(int(size) for note in set(notes)
                   for size in re.findall(r"^memlock:\s*(\d+)", note, re.M))


def measure_memory(folder: Path) -> None:
    size = kernel_bytes(folder) - kernel_bytes(folder, "--no-runtime", "all")
    print(f"\nKernel memory of all runtimes together: {size / 2**20:.2f} MB")


def shares_of_functions(folded: str) -> dict[str, float]:
    """Of the samples, how many have each Python function anywhere in their stack."""
    counts: collections.Counter[str] = collections.Counter()
    samples = 0
    for line in folded.splitlines():
        path, count = line.rsplit(" ", 1)
        samples += int(count)
        # py-spy leaves out the class, and has more of the file's path.
        for name in set(re.findall(r"([\w<>]+) \([^;()]*?([\w.]+\.py)[:\d]*\)", path)):
            counts["%s (%s)" % name] += int(count)
    return {name: count / samples for name, count in counts.items()}


def measure_agreement(python: str, py_spy: str, folder: Path, seconds: int) -> None:
    recording, theirs = folder / "training.sonde", folder / "training.txt"
    with running(python, JOBS / "training.py", ending=signal.SIGKILL) as job:
        assert job.stdout
        job.stdout.readline()
        with running(SONDE, "record", "-F", FREQUENCY_HZ, "-o", recording, "-p", job.pid):
            output_of(py_spy, "record", "-r", "199", "-f", "raw", "-o", theirs, "-d", str(seconds),
                      "-p", str(job.pid))
    ours = shares_of_functions(output_of(SONDE, "export", recording, "--format", "folded"))
    spied = shares_of_functions(theirs.read_text())
    capture = json.loads(output_of(SONDE, "report", recording, "--json"))["capture"]
    print(f"\nShares of a PyTorch training loop, with callees: {capture['samples']} samples,"
          f" {capture['truncated']} truncated\n     sonde  py-spy")
    for name in sorted(spied, key=lambda name: -spied[name])[:20]:
        print(f"  {ours.get(name, 0):8.1%} {spied[name]:7.1%}  {name}")
    differences = {name: abs(ours.get(name, 0) - spied.get(name, 0)) for name in {*ours, *spied}}
    print(f"  the largest difference among {len(differences)} functions:"
          f" {100 * max(differences.values()):.1f} points")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=PARTS, action="append")
    parser.add_argument("--rounds", type=int, default=3, help="interleaved runs of each tool")
    parser.add_argument("--seconds", type=int, default=30, help="how long the agreement is watched")
    parser.add_argument("--python", default="/usr/bin/python3")
    parser.add_argument("--py-spy", help="the peer's program")
    parser.add_argument("--torch", help="a Python that has PyTorch")
    options = parser.parse_args()
    parts = options.only or PARTS
    with tempfile.TemporaryDirectory() as name:
        if "sample" in parts:
            measure_sample(options.python, options.py_spy, Path(name), options.rounds)
        if "memory" in parts:
            measure_memory(Path(name))
        if "agreement" in parts and options.py_spy and options.torch:
            measure_agreement(options.torch, options.py_spy, Path(name), options.seconds)
        elif "agreement" in parts:
            print("\nThe agreement needs --py-spy and --torch.")


if __name__ == "__main__":
    main()
