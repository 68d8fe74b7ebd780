#!/usr/bin/python3
"""What the counters cost at 1 Hz, beside sysstat; and `sonde top`, beside htop.

Rivals run at the same time, and are judged by CPU time. The counters' cost is what a recorder uses
beyond a twin with --no-counters. Everything runs in a new PID namespace. Needs root. Exits with 1
if a target is missed."""

import argparse
import contextlib
import fcntl
import os
import select
import struct
import subprocess
import sys
import tempfile
import termios
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
SONDE = Path(os.environ.get("SONDE_BUILD", ROOT / "build")).resolve() / "sonde"
WARM_UP_S = 3
MAX_COUNTER_PERCENT = 0.1
CROWD = 2000
# Those of a recorder that read, pass on and write counters. Its others only add noise.
COUNTER_THREADS = ("sonde-counters", "sonde-events", "sonde-commit")

# A target's name, its threads that wake 100 times a second, and those that only sleep.
TARGETS = (("1 active thread", 1, 0), ("8 active threads", 8, 0),
           ("8 active and 100 idle threads", 8, 100))
THREADS = """
import sys, threading, time
def wake(interval):
    while True:
        time.sleep(interval)
for interval in [0.01] * (int(sys.argv[1]) - 1) + [1e6] * int(sys.argv[2]):
    threading.Thread(target=wake, args=(interval,)).start()
wake(0.01)
"""

Process = subprocess.Popen[bytes]


def start(stack: contextlib.ExitStack, *command: object, terminal: int | None = None) -> Process:
    stream = subprocess.DEVNULL if terminal is None else terminal
    process = stack.enter_context(subprocess.Popen(
        [str(word) for word in command], stdin=stream, stdout=stream, stderr=subprocess.DEVNULL,
        env={**os.environ, "TERM": "xterm", "HOME": os.getcwd()}))
    stack.callback(process.kill)
    return process


def cpu_ns(process: Process) -> int:
    if process.poll() is not None:
        sys.exit(f"{process.args!r} ended early")
    is_recorder = b"\0record\0" in Path(f"/proc/{process.pid}/cmdline").read_bytes()
    threads = Path(f"/proc/{process.pid}/task").iterdir()
    return sum(int((thread / "schedstat").read_text().split()[0]) for thread in threads
               if not is_recorder or (thread / "comm").read_text().strip() in COUNTER_THREADS)


def discard_output(terminals: list[int], seconds: float) -> None:
    end = time.monotonic() + seconds
    while (left := end - time.monotonic()) > 0:
        for terminal in select.select(terminals, [], [], left)[0]:
            os.read(terminal, 1 << 16)


def percents(processes: list[Process], terminals: list[int], seconds: float) -> list[float]:
    """Each one's share of a core."""
    discard_output(terminals, WARM_UP_S)
    before = [cpu_ns(process) for process in processes]
    discard_output(terminals, seconds)
    return [(cpu_ns(process) - ns) / seconds / 1e7 for process, ns in zip(processes, before)]


def measure_counters(seconds: float) -> bool:
    is_met = True
    for name, busy, idle in TARGETS:
        with contextlib.ExitStack() as stack:
            pid = start(stack, sys.executable, "-c", THREADS, busy, idle).pid
            record = (SONDE, "record", "--no-cpu", "-p", pid, "-o")
            with_them, without, sadc, pidstat = percents([
                start(stack, *record, f"with-{pid}.sonde"),
                start(stack, *record, f"without-{pid}.sonde", "--no-counters"),
                start(stack, "/usr/lib/sysstat/sadc", "-S", "DISK,INT,POWER,SNMP", 1, f"sa-{pid}"),
                start(stack, "pidstat", "-durwt", "-p", pid, 1)], [], seconds)
        cost = with_them - without
        is_met &= cost < MAX_COUNTER_PERCENT
        print(f"counters, {name}: {cost:.3f}% of a core; sadc and pidstat {sadc + pidstat:.3f}%, "
              f"ratio {cost / (sadc + pidstat):.2f}", flush=True)
    return is_met


def measure_top(seconds: float) -> bool:
    subprocess.run(["cc", "-O1", "-o", "crowd", str(ROOT / "bench/jobs/crowd.c")], check=True)
    is_met = True
    for waking in (0, CROWD):
        with contextlib.ExitStack() as stack, subprocess.Popen(
                ["./crowd", str(CROWD), str(waking)], stdout=subprocess.PIPE,
                start_new_session=True) as crowd:
            assert crowd.stdout and crowd.stdout.readline()
            masters, tools = [], []
            for command in ((SONDE, "top", "-d", "1s"), ("htop", "-d", 10)):
                master, slave = os.openpty()
                fcntl.ioctl(slave, termios.TIOCSWINSZ, struct.pack("4H", 24, 80, 0, 0))
                masters.append(master)
                tools.append(start(stack, *command, terminal=slave))
            try:
                ours, htop = percents(tools, masters, seconds)
            finally:
                os.killpg(crowd.pid, 9)
        with contextlib.suppress(ChildProcessError):
            while os.wait():  # the orphans, which fall to the namespace's first process
                pass
        is_met &= ours <= htop
        print(f"top, {CROWD:,} processes of which {waking:,} wake each second: {ours:.2f}% of a "
              f"core; htop {htop:.2f}%, ratio {ours / htop:.2f}", flush=True)
    return is_met


def main() -> int:
    parts = {"counters": measure_counters, "top": measure_top}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=parts)
    parser.add_argument("--seconds", type=float, default=20, help="for each case")
    options = parser.parse_args()
    if os.getpid() != 1:
        os.execvp("unshare", ["unshare", "--pid", "--fork", "--kill-child", "--mount-proc",
                              sys.executable, *sys.argv])
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        results = [measure(options.seconds) for name, measure in parts.items()
                   if options.only in (None, name)]
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
