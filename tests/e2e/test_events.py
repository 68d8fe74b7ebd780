"""`record -e`, and how every reader keeps events apart from each other and from CPU time."""

import gzip
import os
import signal
import subprocess
from pathlib import Path

import pytest

import sched_support
from event_support import WRITE, assert_faults, assert_writes, event, groups, program
from sched_support import number, rows
from support import SONDE, Recording, record, run, sonde, started, total, wait_until

pytestmark = pytest.mark.needs_root
EXIT = "syscalls:sys_exit_write"


@pytest.fixture(scope="module")
def mixed(tmp_path_factory):
    """Four events beside CPU samples, and a process that is not the target and writes too."""
    with started("sh", "-c", "while echo; do sleep 0.01; done", stdout=subprocess.DEVNULL):
        return record(program(), "fault", "write", "spin", frequency_hz=499,
                      flags=("-e", "page-faults,syscalls:sys_*_write",
                             "-e", "sched:sched_process_exec"),
                      output=tmp_path_factory.mktemp("events") / "mixed.sonde")


def test_each_fault_has_its_stack_in_threads_and_children(mixed):
    assert_faults(mixed)


def test_a_glob_finds_tracepoints_whose_hits_are_the_targets_alone(mixed):
    assert_writes(mixed)
    assert event(mixed, WRITE)["samples"] == event(mixed, EXIT)["samples"] == 405


def test_fields_keep_their_sign_and_text(mixed):
    assert groups(mixed, EXIT, "ret") == {"7": 300, "4096": 100, "-9": 5}
    assert groups(mixed, "sched:sched_process_exec", "filename") == {str(program()): 1}


def test_any_event_groups_by_task_and_function_also_beside_fields(mixed):
    by_thread = groups(mixed, "page-faults", "thread,function")
    assert 200 <= by_thread["helper touch_pages"] <= 202
    assert groups(mixed, WRITE, "process,count")["counted 7"] == 300
    text = sonde("report", mixed, "--group-by", "count").stdout
    assert ["74.1%", "300", "7"] in [line.split() for line in text.splitlines()]


def test_an_unknown_field_or_type_is_refused_with_those_that_there_are(mixed):
    assert "fd, buf, count" in sonde("report", mixed, "--group-by", "cuont", status=2).stderr
    assert "page-faults" in sonde("report", mixed, "--type", "cycles", status=2).stderr


def test_cpu_time_has_none_of_the_events(mixed):
    """About 100 samples of 200 ms, beside some 2,000 of events."""
    report = mixed.report()
    assert report["profile"]["type"] == "cpu" and 50 <= report["capture"]["samples"] <= 250
    folded = sonde("export", mixed, "--format", "folded")
    assert "this is CPU time" in folded.stderr and "page-faults" in folded.stderr
    assert total(mixed.stacks()) == report["capture"]["samples"]


def test_an_event_is_named_and_in_its_own_unit_in_every_reader(mixed):
    profile = mixed.report("--type", WRITE)["profile"]
    assert (profile["type"], profile["unit"], profile["total"]) == (WRITE, "events", 405)
    text = sonde("report", mixed, "--type", WRITE).stdout
    assert f"405 (405 {WRITE}" in text and "of CPU" not in text
    svg = sonde("export", mixed, "--type", WRITE, "--format", "svg").stdout
    assert f">{WRITE}: " in svg and "405 events" in svg
    sonde("export", mixed, "--type", WRITE, "-o", "writes.pprof")
    pprof = gzip.decompress(Path("writes.pprof").read_bytes())
    assert WRITE.encode() in pprof and b"nanoseconds" not in pprof
    sonde("export", mixed, "-o", "timeline.pftrace")
    assert Path("timeline.pftrace").read_bytes().count(b" count=4096") == 100


def test_sql_has_samples_by_event_and_their_fields(mixed):
    assert number(mixed, f"SELECT sum(value) FROM samples WHERE type = '{WRITE}'") == 405
    assert number(mixed, f"""SELECT sum(value) FROM event_fields
                             WHERE event = '{WRITE}' AND field = 'count'""") == 411_705
    assert number(mixed, f"""SELECT count(*) FROM events s WHERE fields ->> 'count' = 4096
                             AND {sched_support.through('write_large')}""") == 100
    assert sonde("export", mixed, "--format", "csv", "--table", "events", "--type",
                 EXIT).stdout.count('""ret"":-9') == 5


def test_the_readers_filters_narrow_events(mixed):
    (large,) = rows(mixed, "SELECT min(time_ns) AS ns FROM event_fields WHERE value = 4096")
    assert groups(mixed, WRITE, "count", "--from", f"{large['ns']}ns") == {"4096": 100, "1": 5}
    assert event(mixed, WRITE, "--thread", "helper")["samples"] == 0


def test_a_filter_is_for_the_event_before_it_and_holds_in_children(backend):
    recording = record("sh", "-c", f"{program()} write; true", backend=backend,
                       flags=("-e", WRITE, "--filter", "count > 100", "-e", EXIT))
    assert groups(recording, WRITE, "count") == {"4096": 100}
    assert event(recording, EXIT)["samples"] == 405


def test_a_period_takes_fewer_samples_that_stand_for_more():
    """A thread has an event on each CPU, and leaves less than a period uncounted in each."""
    recording = record("taskset", "-c", min(os.sched_getaffinity(0)), program(), "write",
                       flags=("-e", f"{WRITE}/period=50/,{EXIT}", "-c", 100))
    assert [(event(recording, name)["samples"], event(recording, name)["total"])
            for name in (WRITE, EXIT)] == [(8, 400), (4, 400)]


def test_without_stacks_the_innermost_function_remains():
    recording = record(program(), "write", flags=("-e", WRITE, "--no-event-stacks", "--no-cpu"))
    assert groups(recording, WRITE, "place")["write_small"] == 300
    assert "truncated-stacks" not in str(recording.report()["findings"])


def test_equal_hits_all_count_when_threads_swap_their_events():
    """The kernel swaps them when it switches straight from a thread to its sibling."""
    recording = record("taskset", "-c", min(os.sched_getaffinity(0)), "chrt", "--batch", 0,
                       program(), "turns", flags=("-e", WRITE))
    assert event(recording, WRITE)["samples"] == 200


def test_a_wake_up_counts_once_and_brings_in_no_outsider():
    """The kernel also tells the woken thread's events of it, whoever the waker is."""
    recording = record(program(), "wake", "nap", flags=("-e", "sched:sched_waking"))
    assert 40 <= groups(recording, "sched:sched_waking", "comm,thread")["echo counted"] <= 52
    assert rows(recording, "SELECT DISTINCT name FROM processes") == [{"name": "counted"}]


def test_a_running_process_is_attached_to_and_the_flight_recorder_keeps_fields():
    with started(program(), "pause", "write", "pause", stdin=subprocess.PIPE,
                 stdout=subprocess.PIPE) as target:
        target.stdout.readline()
        with started(SONDE, "record", "--last", "60s", "-e", WRITE, "--filter", "fd != 1",
                     "-p", target.pid, stderr=subprocess.PIPE) as recorder:
            wait_until(lambda: b"Ctrl-C" in recorder.stderr.readline())
            os.write(target.stdin.fileno(), b"\n")
            target.stdout.readline()
            recorder.send_signal(signal.SIGINT)
            assert recorder.wait() == 0
    assert_writes(Recording(Path("recording.sonde")))


def test_a_killed_recorder_leaves_its_events():
    with started(SONDE, "record", "-e", WRITE, "--filter", "fd != 1", "--", program(), "write",
                 "pause", stdin=subprocess.PIPE, stdout=subprocess.PIPE) as recorder:
        recorder.stdout.readline()
        wait_until(lambda: "405" in sonde("sql", "SELECT count(*) FROM events", status=None).stdout)
    assert groups(Recording(Path("recording.sonde")), WRITE, "count")["7"] == 300


def test_recording_a_namespace_leaves_out_the_rest_of_the_machine():
    run("unshare", "--pid", "--fork", "--mount-proc", SONDE, "record", "-a", "-e", WRITE, "--",
        program(), "write")
    recording = Recording(Path("recording.sonde"))
    assert_writes(recording)
    assert set(groups(recording, WRITE, "process")) <= {"counted", "sonde"}


def test_an_interpreter_is_said_once_to_have_no_script_frames_in_events():
    recording = record("/usr/bin/python3", "-c", "import json, time; time.sleep(0.3)",
                       backend="bpf", flags=("-e", "page-faults"))
    assert recording.stderr.count("stacks of -e events have only native frames") == 1


def test_a_plain_clock_is_the_usual_cpu_profile():
    report = record(program(), "spin", flags=("-e", "cpu-clock")).report()
    assert "events" not in report and report["capture"]["samples"] > 100


@pytest.mark.parametrize("flags, words", [
    (("-e", "cylces"), "no event 'cylces'"),
    (("-e", "sched:nothing*"), "no event or tracepoint matches"),
    (("-e", WRITE, "--filter", "bytes > 1"), "fd, buf, count"),
    (("-e", "page-faults", "--filter", "count > 1"), "must follow an -e that names a tracepoint"),
    (("-e", "page-faults", "-c", "0"), "above 0"),
    (("-c", "10"), "go with -e"),
])
def test_a_mistake_is_explained_before_the_command_runs(flags, words):
    assert words in sonde("record", *flags, "--", "touch", "ran", status=2).stderr
    assert os.listdir() == []


def test_the_slowest_block_requests_are_listed_with_who_waited(tmp_path):
    numbers = tmp_path.stat().st_dev
    if not Path(f"/sys/dev/block/{os.major(numbers)}:{os.minor(numbers)}").exists():
        pytest.skip("needs a folder on a block device")
    recording = record(sched_support.program(), "disk", "file", backend="bpf", flags=("--sched",))
    listed = recording.report()["block_requests"]
    stored = rows(recording, "SELECT duration_ns FROM block_requests ORDER BY 1 DESC")
    assert listed["count"] == len(stored) >= 40
    assert [row["duration_ns"] for row in listed["slowest"]] == [
        row["duration_ns"] for row in stored[:100]]
    reads = [row for row in listed["slowest"] if row["size_bytes"] == 8192 and not row["is_write"]]
    assert 20 <= len(reads) <= 25  # pages of the program itself may have to be read too
    # A quick disk answers some before their thread has gone to sleep.
    assert sum("read_blocks" in row["functions"] for row in reads) == number(recording, f"""
        SELECT count(DISTINCT r.time_ns) FROM block_requests r JOIN thread_states s
        ON s.time_ns < r.time_ns + r.duration_ns AND s.time_ns + s.duration_ns > r.time_ns
        WHERE state = 'io-wait' AND size_bytes = 8192 AND NOT is_write
        AND {sched_support.through('read_blocks')}""")
    assert "Slowest block requests" in sonde("report", recording).stdout
