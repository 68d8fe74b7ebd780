#!/usr/bin/python3
"""What --gst costs: for each buffer and element of a chain of identities, and on a 1080p encode.

All times are CPU time, and medians. Copies of one pipeline, each under another tracer, take turns
at short batches, on one core with the recorder. Exits with 1 if a target is missed."""

import argparse
import contextlib
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from batches import ROOT, SONDE, Process, batch_ns, cpu_time_ns, running

PUSHES_IN_A_BATCH = 20_000
SETTLE_S = 0.7  # lets the recorder catch up, and commit
MOST_EXTRA_NS = 100
MOST_BYTES = 12
MOST_ENCODE_PERCENT = 1
SHARK_TRACERS = "proctime;interlatency;framerate;scheduletime;queuelevel;bitrate;cpuusage"
ENCODE = ("videotestsrc name=in horizontal-speed=4 ! "
          "video/x-raw,format=NV12,width=1920,height=1080,framerate=30/1 ! videoconvert ! "
          "video/x-raw,format=I420 ! "
          "x264enc speed-preset=veryfast tune=zerolatency threads=1 ! fakesink")


def verdict(is_met: bool, limit: float) -> str:
    return f"{'met' if is_met else 'MISSED'} (at most {limit:g})"


def recorder_alone_ns(recorder: Process, count: int, batches: int,
                      lag_s: float) -> tuple[float, float]:
    """The recorder's and the target's time for a batch, without the others' turns between."""
    time.sleep(SETTLE_S)
    before_ns = cpu_time_ns(recorder)
    target_ns = sum(batch_ns(recorder, count) for _ in range(batches))
    time.sleep(lag_s)
    return (cpu_time_ns(recorder) - before_ns) / batches, target_ns / batches


def take_turns(jobs: dict[str, Process], count: int, batches: int) -> dict[str, list[int]]:
    turns = [{name: batch_ns(job, count) for name, job in jobs.items()} for _ in range(batches + 2)]
    return {name: [turn[name] for turn in turns[2:]] for name in jobs}


def median_gain(times: list[int], base: list[int]) -> float:
    return statistics.median(one - other for one, other in zip(times, base))


def run_chain(program: Path, length: int, batches: int, shark: Path | None) -> bool:
    job: list[object] = [program, f"fakesrc name=in {'! identity ' * length}! fakesink"]
    commands = {"no tracer": job, "empty hooks": [*job, "empty"],
                "sonde": [SONDE, "record", "--gst", "--no-cpu", "--", *job]}
    if shark:
        commands["GstShark"] = ["env", f"GST_PLUGIN_PATH={shark}", f"GST_TRACERS={SHARK_TRACERS}",
                                "GST_SHARK_LOCATION=shark", *job]
    count = PUSHES_IN_A_BATCH // length
    with contextlib.ExitStack() as stack:
        jobs = {name: stack.enter_context(running(*words)) for name, words in commands.items()}
        times = take_turns(jobs, count, batches)
        recorder_ns, _ = recorder_alone_ns(jobs["sonde"], count, batches, SETTLE_S)
    report = json.loads(subprocess.check_output([SONDE, "report", "--json"]))
    visits = report["pipeline"]["elements"][-1]["buffers"] * length
    assert visits == (2 * batches + 2) * count * length and not report["capture"]["lost"]

    print(f"a chain of {length}: nanoseconds for each buffer and element")
    print(f"  {'no tracer':24} {statistics.median(times['no tracer']) / PUSHES_IN_A_BATCH:7.0f}")
    for name in list(times)[1:]:
        gain_ns = median_gain(times[name], times["no tracer"])
        print(f"  {name:24} {gain_ns / PUSHES_IN_A_BATCH:+7.0f}")
    extra_ns = median_gain(times["sonde"], times["empty hooks"]) / PUSHES_IN_A_BATCH
    size = Path("recording.sonde").stat().st_size / visits
    print(f"  {'sonde above empty hooks':24} {extra_ns:+7.0f}  "
          f"{verdict(extra_ns <= MOST_EXTRA_NS, MOST_EXTRA_NS)}")
    print(f"  {'the recorder':24} {recorder_ns / PUSHES_IN_A_BATCH:7.0f}")
    print(f"  {'bytes on disk, sonde':24} {size:7.1f}  {verdict(size <= MOST_BYTES, MOST_BYTES)}")
    if shark:
        shark_bytes = sum(path.stat().st_size for path in Path("shark").iterdir())
        print(f"  {'bytes on disk, GstShark':24} "
              f"{shark_bytes / (batches + 2) / PUSHES_IN_A_BATCH:7.1f}", flush=True)
    return extra_ns <= MOST_EXTRA_NS and size <= MOST_BYTES


def run_encode(program: Path, batches: int) -> bool:
    with running(program, ENCODE) as twin, running(
            SONDE, "record", "--gst", "--no-cpu", "--", program, ENCODE) as recorder:
        times = take_turns({"twin": twin, "sonde": recorder}, 1, 8 * batches)
        recorder_ns, target_ns = recorder_alone_ns(recorder, 1, 8 * batches, 0)
    frame_ns = statistics.median(times["twin"])
    inside = 100 * median_gain(times["sonde"], times["twin"]) / frame_ns
    outside = 100 * recorder_ns / target_ns
    is_met = inside + outside < MOST_ENCODE_PERCENT
    print(f"a 1080p encode of {frame_ns / 1e6:.1f} ms a frame: {inside:+.2f}% in the program, "
          f"{outside:.2f}% in the recorder  {verdict(is_met, MOST_ENCODE_PERCENT)}")
    return is_met


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=("chains", "encode"))
    parser.add_argument("--batches", type=int, default=40)
    parser.add_argument("--unpinned", action="store_true", help="let all use any core")
    parser.add_argument("--gst-shark", type=lambda path: Path(path).resolve(), metavar="DIR",
                        help="the folder that holds libgstsharktracers.so")
    options = parser.parse_args()
    if not options.unpinned:
        os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        program = Path(folder) / "pipeline"
        flags = subprocess.check_output(["pkg-config", "--cflags", "--libs", "gstreamer-1.0"])
        subprocess.run(["gcc", "-O2", "-o", program, ROOT / "bench" / "jobs" / "pipeline.c",
                        *flags.split()], check=True)
        are_met = [run_chain(program, length, options.batches, options.gst_shark)
                   for length in (10, 50) if options.only != "encode"]
        if options.only != "chains":
            are_met.append(run_encode(program, options.batches))
    return int(not all(are_met))


if __name__ == "__main__":
    sys.exit(main())
