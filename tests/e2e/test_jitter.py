"""`sonde jitter`, beside a real-time thread that takes the CPU at known moments."""

import contextlib
import json
import math
import os
import re
import signal
import socket
import subprocess
import threading
import time
from pathlib import Path

import pytest

from probe_support import query
from sched_support import MS, program
from support import SONDE, run, sonde, started, wait_until
from why_support import why

BURSTS = 10


def interrupt_totals():
    rows = (line.split() for line in Path("/proc/interrupts").read_text().splitlines()[1:])
    return {row[0].rstrip(":"): sum(int(word) for word in row[1:] if word.isdigit())
            for row in rows}


def measuring_threads(jitter):
    """The folders in /proc of those that have begun to wake up."""
    children = run("pgrep", "-P", jitter.pid, "sonde-jitter", status=None).stdout.split()
    return [task for child in children for task in Path(f"/proc/{child}/task").glob("*")
            if re.search(r"^Name:\tjitter/.*^voluntary_ctxt_switches:\t\d{2}",
                         (task / "status").read_text(), re.MULTILINE | re.DOTALL)]


@pytest.fixture(scope="module")
def disturbed(tmp_path_factory):
    """A test that a hog disturbs for 5 ms at a time and Ctrl-C ends: its answer and its file."""
    path = tmp_path_factory.mktemp("jitter") / "baseline.sonde"
    before = interrupt_totals()
    with started(program(), "hog", stdin=subprocess.PIPE, stdout=subprocess.PIPE) as hog, started(
            SONDE, "jitter", "-d", "1m", "--cpu", 0, "--priority", 5, "--deadline", "2ms", "-o",
            path, "--json", stdout=subprocess.PIPE) as jitter:
        hog_tid = json.loads(hog.stdout.readline())["tid"]
        (thread,) = wait_until(lambda: measuring_threads(jitter))
        tid = int(thread.name)
        assert (os.sched_getaffinity(tid), os.sched_getscheduler(tid)) == ({0}, os.SCHED_FIFO)
        for _ in range(BURSTS):
            os.write(hog.stdin.fileno(), b"x")
            time.sleep(0.1)
        jitter.send_signal(signal.SIGINT)
        answer = json.load(jitter.stdout)
        assert jitter.wait() == 0 and not thread.exists()
    counted = {irq: total - before.get(irq, 0) for irq, total in interrupt_totals().items()}
    return answer, path, hog_tid, counted


@pytest.mark.needs_root
def test_each_overrun_is_blamed_on_the_thread_that_held_the_cpu(disturbed):
    answer, _, hog_tid, _ = disturbed
    blamed = [miss for miss in answer["late"] if miss["cause"] == "preempted"
              and miss["culprit"] == f"hog (tid {hog_tid}, SCHED_FIFO 10) on CPU 0"]
    assert BURSTS - 2 <= len(blamed) <= BURSTS
    assert answer["cpus"][0]["overruns"] == len(answer["late"])
    assert answer["cpus"][0]["max_ns"] > 4 * MS


@pytest.mark.needs_root
def test_the_figures_are_those_of_the_saved_wake_ups(disturbed):
    answer, path, _, _ = disturbed
    (cpu,) = answer["cpus"]
    latencies = [ns for ns, in query(path, "SELECT duration_ns FROM spans ORDER BY 1")]
    assert cpu["count"] == len(latencies) > 500
    assert (cpu["min_ns"], cpu["max_ns"]) == (latencies[0], latencies[-1])
    assert cpu["mean_ns"] == sum(latencies) // len(latencies)
    for key, per_mille in (("p50_ns", 500), ("p99_ns", 990), ("p999_ns", 999)):
        assert cpu[key] == latencies[math.ceil(len(latencies) * per_mille / 1000) - 1]
    assert sum(bucket["count"] for bucket in cpu["histogram"]) == len(latencies)
    for bucket in cpu["histogram"]:
        assert bucket["count"] == sum(bucket["from_ns"] <= ns < (bucket["to_ns"] or math.inf)
                                      for ns in latencies)


@pytest.mark.needs_root
def test_interrupts_are_counted_over_the_test_alone(disturbed):
    answer, _, _, counted = disturbed
    assert answer["irqs"][0]["count"] >= answer["cpus"][0]["count"] / 2
    assert all(0 < irq["count"] <= counted[irq["irq"]] for irq in answer["irqs"])
    assert answer["tcp_retransmits"] >= 0
    assert "lo" in [interface["name"] for interface in answer["interfaces"]]


@pytest.mark.needs_root
def test_the_saved_recording_gives_the_same_answer_later(disturbed):
    answer, path, _, _ = disturbed
    assert json.loads(sonde("jitter", "-i", path, "--json").stdout) == answer
    assert why(path)["late"] == answer["late"]
    text = sonde("jitter", "-i", path).stdout
    for words in ("p99.9", "Histogram", "Busiest IRQs", "Retransmits", "preempted   by hog"):
        assert words in text


@pytest.mark.needs_root
def test_it_measures_each_cpu_ends_by_itself_and_leaves_no_file(tmp_path):
    result = sonde("jitter", "-d", "300ms", "--period", "10ms", "--json",
                   env={**os.environ, "TMPDIR": str(tmp_path)})
    cpus = json.loads(result.stdout)["cpus"]
    assert {cpu["cpu"] for cpu in cpus} == os.sched_getaffinity(0)
    assert all(10 <= cpu["count"] <= 30 for cpu in cpus)
    assert os.listdir() == []


@pytest.mark.parametrize("flags, words", [
    ("--cpu 9999", "no CPU 9999"), ("--priority 100", "0 to 99"), ("--period 1us", "at least 50us"),
    ("-d 7d", "wake-ups"), ("-i some.sonde -d 1s", "measures nothing"),
    ("-i some.sonde --priority 80", "measures nothing")])
def test_bad_options_are_refused_before_measuring(flags, words):
    assert words in sonde("jitter", *flags.split(), status=2).stderr


def flood(stop):
    """One softirq copies each broadcast to every listener, which takes a long time."""
    os.sched_setaffinity(0, {0})
    with contextlib.ExitStack() as sockets:
        address = ("127.255.255.255", 0)
        for _ in range(900):
            listener = sockets.enter_context(socket.socket(type=socket.SOCK_DGRAM))
            listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            listener.setsockopt(socket.SOL_SOCKET, socket.SO_BROADCAST, 1)
            listener.bind(address)
            address = listener.getsockname()
        while not stop.is_set():
            listener.sendto(b"x", address)


@pytest.mark.needs_root
def test_a_softirq_that_holds_up_a_wake_up_is_blamed_and_not_the_thread_it_ran_on():
    stop = threading.Event()
    sender = threading.Thread(target=flood, args=(stop,), daemon=True)
    sender.start()
    try:
        result = sonde("jitter", "-d", "1s", "--cpu", 0, "--deadline", "50us", "--json")
    finally:
        stop.set()
        sender.join()
    culprits = [miss["culprit"] for miss in json.loads(result.stdout)["late"]]
    by_softirq = culprits.count("NET_RX softirq on CPU 0")
    assert by_softirq >= 5
    assert by_softirq > 2 * sum(f"(tid {sender.native_id}" in culprit for culprit in culprits)
