"""Runs a job under Sonde or perf, and reads what each made of it."""

import dataclasses
import json
import os
import resource
import subprocess
import sys
import time
from pathlib import Path

BUILD = Path(os.environ.get("SONDE_BUILD", Path(__file__).resolve().parents[1] / "build"))
SONDE = str(BUILD.resolve() / "sonde")
FREQUENCY = ["-F", "999"]
# The job stamps its own start and end, and the CPU time that it has used.
WRAPPER = ["bash", "-c",
           'start=$EPOCHREALTIME; "$@" >/dev/null; echo $start $EPOCHREALTIME; times', "-"]
ROOT_FUNCTIONS = ("__libc_start_main", "start_thread", "_dl_start", " _start ")


@dataclasses.dataclass(frozen=True)
class Tool:
    name: str
    prefix: list[str]
    output: Path


def tools_in(folder: Path) -> dict[str, Tool]:
    def sonde(backend: str) -> Tool:
        output = folder / f"{backend}.sonde"
        return Tool(f"sonde {backend}", [SONDE, "record", *FREQUENCY, "--backend", backend,
                                         "-o", str(output), "--"], output)

    def perf(name: str, *flags: str) -> Tool:
        output = folder / "perf.data"
        return Tool(name, ["perf", "record", "-q", "-N", "-e", "cpu-clock", *FREQUENCY, *flags,
                           "-o", str(output), "--"], output)

    tools = [Tool("bare", [], folder), sonde("bpf"), sonde("perf"),
             perf("perf dwarf", "--call-graph", "dwarf"), perf("timer alone")]
    return {tool.name: tool for tool in tools}


@dataclasses.dataclass(frozen=True)
class Run:
    start_delay_s: float  # from starting the tool to the job's start
    job_s: float
    end_delay_s: float  # from the job's end to the tool's
    tool_cpu_s: float  # all CPU time but the job's


def children_cpu_s() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def output_of(*command: str | Path) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL,
                          text=True, errors="replace").stdout


def enter_pid_namespace() -> None:
    """Starts this script again where an agent sees only what the script starts."""
    if os.getpid() != 1:
        os.execvp("unshare", ["unshare", "--pid", "--fork", "--kill-child", "--mount-proc",
                              sys.executable, "-B", *sys.argv])


def run_job(tool: Tool, job: list[str]) -> Run:
    cpu_before_s, launched = children_cpu_s(), time.time()
    start, end, *times = output_of(*tool.prefix, *WRAPPER, *job).split()
    returned = time.time()
    job_cpu_s = sum(60 * float(minutes) + float(seconds)
                    for minutes, seconds in (word.rstrip("s").split("m") for word in times))
    return Run(float(start) - launched, float(end) - float(start), returned - float(end),
               children_cpu_s() - cpu_before_s - job_cpu_s)


@dataclasses.dataclass(frozen=True)
class Stacks:
    samples: int
    whole_share: float  # of those with a user stack
    lost: int
    reading_cpu_s: float  # to turn the recording into named stacks


def read_stacks(tool: Tool) -> Stacks:
    cpu_before_s = children_cpu_s()
    if tool.name.startswith("sonde"):
        output_of(SONDE, "export", tool.output, "--format", "folded")
        cpu_s = children_cpu_s() - cpu_before_s
        capture = json.loads(output_of(SONDE, "report", tool.output, "--json"))["capture"]
        share = capture["complete_stacks"] / (capture["samples"] - capture["kernel_only"])
        return Stacks(capture["samples"], share, capture["lost"], cpu_s)

    text = output_of("perf", "script", "-i", tool.output, "--no-inline", "--max-stack", "8000")
    cpu_s = children_cpu_s() - cpu_before_s
    samples = text.strip().split("\n\n")
    user = [sample for sample in samples if "(/" in sample or "[vdso]" in sample]
    whole = sum(any(name in sample for name in ROOT_FUNCTIONS) for sample in user)
    return Stacks(len(samples), whole / len(user), 0, cpu_s)


def program_time_ns(tool: Tool) -> float:
    """The mean time of the BPF program, as it timed itself up to submitting its record."""
    query = ("SELECT value * 1.0 / (SELECT count(*) FROM samples) FROM properties"
             " WHERE key = 'sampling_in_kernel_ns'")
    return float(output_of(SONDE, "sql", tool.output, "--csv", query).split()[-1])


def recorder_resident_bytes(pid: int) -> int:
    """The recorder's and its workers', with shared pages counted for each."""
    total = 0
    try:
        children = [child for task in Path(f"/proc/{pid}/task").iterdir()
                    for child in (task / "children").read_text().split()]
        workers = [child for child in children
                   if b"--worker" in Path(f"/proc/{child}/cmdline").read_bytes()]
        for process in (str(pid), *workers):
            pages = int(Path(f"/proc/{process}/statm").read_text().split()[1])
            total += pages * resource.getpagesize()
    except OSError:  # one has just exited
        pass
    return total


def peak_resident_bytes(tool: Tool, job: list[str]) -> int:
    peak = 0
    with subprocess.Popen([*tool.prefix, *job], stderr=subprocess.DEVNULL) as process:
        while process.poll() is None:
            peak = max(peak, recorder_resident_bytes(process.pid))
            time.sleep(0.005)
    return peak
