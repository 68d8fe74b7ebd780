#!/usr/bin/python3
"""Measures script frames beside py-spy. Run it as root on an idle machine."""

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

from stack_tools import SONDE, Tool, output_of, program_time_ns

JOBS = Path(__file__).parent / "jobs"
PARTS = ("sample", "memory", "agreement")
FREQUENCY_HZ, PY_SPY_FREQUENCY_HZ = 999, 100
WARM_UP_S, WATCH_S = 0.7, 1.5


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


def cpu_in_steady_state_us(job: int, frequency_hz: int, *command: object) -> float:
    """A tool's own CPU time for each period, while it watches the job."""
    with running(*command, "-p", job) as tool:
        time.sleep(WARM_UP_S)
        before_s = cpu_s(tool.pid)
        time.sleep(WATCH_S)
        return (cpu_s(tool.pid) - before_s) * 1e6 / (WATCH_S * frequency_hz)


def measure_sample(python: str, py_spy: str | None, folder: Path, rounds: int) -> None:
    output = folder / "sample.sonde"
    record = (SONDE, "record", "-o", output, "-F")
    tools = {"sonde": (*record, FREQUENCY_HZ),
             "sonde, native only": (*record, FREQUENCY_HZ, "--no-runtime", "all")}
    kernel_us, own_us = collections.defaultdict(list), collections.defaultdict(list)
    with running(python, JOBS / "frames.py") as job:
        for name, command in list(tools.items()) * rounds:
            own_us[name].append(cpu_in_steady_state_us(job.pid, FREQUENCY_HZ, *command))
            kernel_us[name].append(program_time_ns(Tool(name, [], output)) / 1e3)
        idle_us = cpu_in_steady_state_us(job.pid, FREQUENCY_HZ, *record, 1)
        spy_us = py_spy and cpu_in_steady_state_us(
            job.pid, PY_SPY_FREQUENCY_HZ, py_spy, "record", "--native", "-r", PY_SPY_FREQUENCY_HZ,
            "-f", "raw", "-o", folder / "spy")

    print("\nCPU for one sample of 30 Python frames, without the timer's interrupt (us)")
    print(f"  {'':20} BPF program  recorder  in all")
    totals_us = {name: median(kernel_us[name]) + median(own_us[name]) for name in tools}
    for name in tools:
        print(f"  {name:20} {median(kernel_us[name]):11.1f} {median(own_us[name]):9.1f}"
              f" {totals_us[name]:7.1f}")
    print(f"  of the recorder's, {idle_us:.1f} is what it takes with no samples at all")
    if spy_us:
        print(f"  py-spy --native takes {spy_us:.0f} ({spy_us / totals_us['sonde']:.0f}x)")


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
