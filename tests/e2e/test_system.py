"""The counters in a recording, against a planted load, sysstat and a stand-in for NVML."""

import concurrent.futures
import contextlib
import csv
import json
import os
import sqlite3
import struct
import subprocess
import time
from pathlib import Path

import pytest

from probe_support import query
from support import (ROOT, SONDE, Recording, compile_program, record, run, sonde, started,
                     wait_until)
from system_support import PID_NAMESPACE, Counters, holding_a_gpu, with_stand_in_nvml
from test_span_report import decode_trace, fields

pytestmark = pytest.mark.needs_root

WINDOW_S = 4
OFTEN = ("--no-cpu", "--counter-interval", "100ms")


def has_readings(path, condition):
    result = sonde("sql", path, "--json", f"SELECT 1 FROM readings WHERE {condition} LIMIT 1",
                   status=None)
    return result.returncode == 0 and json.loads(result.stdout)


@contextlib.contextmanager
def recording_until(condition, *flags, **options):
    """Records while the block runs, which starts once some reading meets the SQL condition."""
    path = Path("recording.sonde").resolve()
    with started(SONDE, "record", "-o", path, *flags, stderr=subprocess.DEVNULL,
                 **options) as recorder:
        wait_until(lambda: has_readings(path, condition))
        yield Recording(path)
        recorder.terminate()
        assert recorder.wait() == 0


def timed(*command):
    """A tool's output over one window, and when that window ended."""
    output = run(*command, WINDOW_S, 1, env={**os.environ, "LC_ALL": "C"}).stdout
    return output, time.monotonic_ns()


def table(text, **wanted):
    """The columns of sysstat's rows that have the wanted values, from all its tables."""
    columns = {}
    for block in text.split("\n\n")[1:]:
        titles, *rows = [line.split()[1:] for line in block.splitlines()] or [[]]
        for row in (dict(zip(titles, row)) for row in rows):
            if all(row.get(title, value) == value for title, value in wanted.items()):
                columns.update(row)
    return {title: float(text) for title, text in columns.items() if text[0].isdigit()}


@pytest.fixture(scope="module")
def steady(tmp_path_factory):
    """steady_load.c on a disk and in a network of its own, recorded while sysstat watches."""
    folder = tmp_path_factory.mktemp("steady")
    (folder / "disk").write_bytes(bytes(1 << 20))
    disk = run("losetup", "--find", "--show", folder / "disk").stdout.strip()
    with contextlib.ExitStack() as stack:
        stack.callback(run, "losetup", "--detach", disk)
        # The tools' own start and end lie at the edges of their windows, which differ from ours by
        # some milliseconds. On a quiet machine, that alone is 2% of the switches and faults.
        stack.enter_context(started(compile_program("steady_churn.c", "-O1")))
        load = stack.enter_context(started(
            "unshare", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "-",
            compile_program("steady_load.c", "-O1", "-pthread"), disk, stdout=subprocess.PIPE))
        pid = int(load.stdout.readline())
        inside = ("nsenter", f"--net=/proc/{pid}/ns/net")
        path = folder / "steady.sonde"
        recorder = stack.enter_context(started(
            *inside, SONDE, "record", "-o", path, "--no-cpu", "--counter-interval", "10ms", "-p",
            pid, stderr=subprocess.DEVNULL))
        wait_until(lambda: has_readings(path, "name = 'task.tcp_rtt'"))
        with concurrent.futures.ThreadPoolExecutor() as pool:
            pidstat = pool.submit(timed, "pidstat", "-urdw", "-p", pid)
            sar = pool.submit(timed, *inside, "sar", "-uwBrdp", "-n", "DEV")
        recorder.terminate()
        assert recorder.wait() == 0
    return Recording(path), pid, Path(disk).name, {"pidstat": pidstat.result(), "sar": sar.result()}


def during(recording, end_ns):
    with contextlib.closing(sqlite3.connect(recording.path)) as database:
        [(start_ns,)] = database.execute("SELECT start_ns FROM recording")
    end_ns -= start_ns
    return Counters(recording.report("--from", f"{end_ns - WINDOW_S * 10**9}ns",
                                     "--to", f"{end_ns}ns"))


def test_a_process_agrees_with_pidstat(steady):
    recording, pid, _, tools = steady
    text, end_ns = tools["pidstat"]
    theirs, ours = table(text), during(recording, end_ns)
    for name, title, scale in (("task.minor_faults", "minflt/s", 1), ("task.rss", "RSS", 1024),
                               ("task.read_bytes", "kB_rd/s", 1024),
                               ("task.write_bytes", "kB_wr/s", 1024),
                               ("task.voluntary_switches", "cswch/s", 1)):
        rounding = 64 * os.sysconf("SC_PAGE_SIZE") * os.cpu_count() if title == "RSS" else 0
        assert ours.mean(name, subject="process", pid=pid) == pytest.approx(
            theirs[title] * scale, rel=0.02, abs=rounding), name
    two_ticks = 2 / WINDOW_S
    assert ours.mean("task.cpu", subject="process") == pytest.approx(
        theirs["%CPU"], rel=0.02, abs=two_ticks)


def test_the_machine_agrees_with_sar(steady):
    recording, _, disk, tools = steady
    text, end_ns = tools["sar"]
    theirs, ours = table(text, DEV=disk, IFACE="lo"), during(recording, end_ns)
    for name, instance, title, scale in (
            ("disk.read_bytes", disk, "rkB/s", 1024), ("disk.write_bytes", disk, "wkB/s", 1024),
            ("net.receive_bytes", "lo", "rxkB/s", 1024),
            ("net.transmit_packets", "lo", "txpck/s", 1),
            ("sched.switches", None, "cswch/s", 1), ("memory.faults", None, "fault/s", 1)):
        assert ours.mean(name, instance=instance) == pytest.approx(
            theirs[title] * scale, rel=0.02), name
    assert ours.mean("disk.utilisation", instance=disk) == pytest.approx(theirs["%util"], abs=2)
    for name in ("idle", "iowait", "nice", "steal"):
        assert ours.mean(f"cpu.{name}", subject="machine") == pytest.approx(
            theirs[f"%{name}"], abs=2), name


def test_a_process_has_what_was_planted_in_it(steady):
    recording, pid, disk, _ = steady
    ours = Counters(recording.report())
    turns = ours.mean("task.write_bytes", subject="process") / 65536
    assert ours.mean("task.minor_faults", subject="process") == pytest.approx(64 * turns, rel=0.02)
    assert ours.mean("task.cpu", subject="thread", tid=pid) == pytest.approx(0.3 * turns, rel=0.03)
    assert ours.mean("disk.reads", instance=disk) == pytest.approx(turns, rel=0.02)
    assert ours.mean("task.locked") == 1 << 20 and ours.mean("task.open_files") == 6
    assert 1 << 20 < ours.mean("task.pss") < ours.mean("task.rss")
    assert 0 < ours.mean("task.tcp_rtt") <= ours.mean("task.tcp_rtt_max") < 100
    [sleeper] = ours.all("task.policy", task="a (sleeper) 1")
    assert sleeper["label"].startswith("SCHED_BATCH")
    assert ours.mean("task.cpu", tid=sleeper["tid"]) == 0
    assert {row["pid"] for row in ours.series if "pid" in row} == {pid}
    assert f"steady_load (pid {pid}) took" in ours.findings["page-faults"]
    text = sonde("report", recording).stdout
    assert f"{disk}: read" in text and "locked 1.00 MB, TCP round trip" in text


def test_sql_csv_and_perfetto_hold_the_same_readings_and_obey_filters(steady):
    recording = steady[0]
    flags = ("--from", "0.5s", "--to", "0.7s", "--thread", "a (sleeper) 1", "--cpu", "0")
    rows = json.loads(sonde("sql", recording, "--json", *flags, "SELECT * FROM readings").stdout)
    assert {row["cpu"] for row in rows} == {None, 0}
    assert {row["thread"] for row in rows} == {None, "a (sleeper) 1"}
    assert all(0.5e9 - row["duration_ns"] < row["time_ns"] < 0.7e9 for row in rows)
    exported = sonde("export", recording, "--format", "csv", "--table", "readings", *flags).stdout
    lines = csv.DictReader(exported.splitlines())
    assert [(line["name"], float(line["value"])) for line in lines] == [
        (row["name"], pytest.approx(row["value"])) for row in rows]
    packets = decode_trace(recording, *flags)
    drawn = [struct.unpack("d", struct.pack("Q", bits))[0] for bits in fields(packets, 11, 44)]
    assert drawn == pytest.approx([row["value"] for row in rows if row["kind"] != "state"])
    assert "cpu.busy 0 (%)" in fields(packets, 60, 2)


def test_children_are_followed_and_those_that_vanish_leave_sound_readings():
    script = "sh -c 'sleep 0.7; :' & for i in $(seq 60); do sleep 0.01; done; wait"
    recording = record("sh", "-c", script, flags=("--no-cpu", "--counter-interval", "10ms"))
    ours = Counters(recording.report())
    assert len(ours.all("task.cpu", subject="process", task="sleep")) > 5
    assert all(row["min"] >= 0 for row in ours.series if "min" in row)
    assert {name for name, in query(recording, "SELECT name FROM processes")} <= {
        "sh", "seq", "sleep"}


def test_the_writes_of_brief_threads_count_once_and_a_child_s_not_for_its_parent():
    script = """import os, subprocess, threading, time
def write():
    with open(f"part{turn}", "wb") as file: file.write(bytes(1 << 20))
time.sleep(0.25)
for turn in range(8):
    thread = threading.Thread(target=write); thread.start(); thread.join()
time.sleep(0.35)
subprocess.run("head -c 4M /dev/zero >child", shell=True)
time.sleep(0.35)
print(open("/proc/self/io").read().split()[11])"""
    recording = record("/usr/bin/python3", "-S", "-B", "-c", script,
                       flags=("--no-cpu", "--counter-interval", "100ms"))
    [(written,)] = query(recording, """SELECT sum(amount) FROM readings WHERE subject = 'process'
        AND name = 'task.write_bytes' AND process = 'python3'""")
    assert written == pytest.approx(int(recording.stdout) * 2 / 3, rel=0.02)


def test_a_target_in_another_network_namespace_has_round_trip_times():
    script = """if True:
        import socket, subprocess, time
        subprocess.run("ip link set lo up".split())
        server = socket.create_server(("127.0.0.1", 0))
        client = socket.create_connection(server.getsockname())
        print(flush=True)
        time.sleep(100)"""
    with started("unshare", "--net", "/usr/bin/python3", "-c", script,
                 stdout=subprocess.PIPE) as target:
        target.stdout.readline()
        with recording_until("name = 'task.pss'", *OFTEN, "-p", target.pid) as recording:
            pass
    assert Counters(recording.report()).mean("task.tcp_rtt") > 0


def test_a_stepped_wall_clock_changes_no_rate():
    library = compile_program("stepped_clock.c", "-shared", "-fPIC")
    recording = record("sleep", 1.3, flags=OFTEN, env={**os.environ, "LD_PRELOAD": str(library)})
    [(step_s,)] = query(recording,
                        "SELECT (max(realtime_ns) - min(realtime_ns)) / 1e9 FROM anchors")
    assert step_s > 86000
    rows = query(recording, "SELECT time_ns, duration_ns, base FROM readings "
                            "WHERE name = 'cpu.idle' AND cpu = 0")
    assert len(rows) > 5 and all(0 < duration < 10e9 for _, duration, _ in rows)
    assert sum(ticks for *_, ticks in rows) / 100 == pytest.approx(
        sum(duration for _, duration, _ in rows) / 1e9, rel=0.2)


def test_the_flight_recorder_keeps_the_last_of_them():
    recording = record("sleep", 1.2, flags=(*OFTEN, "--last", "0.5s"))
    ours = Counters(recording.report())
    [faults] = ours.all("task.minor_faults", subject="process", task="sleep")
    assert 0.2e9 < faults["covered_ns"] < 0.8e9 and faults["total"] < 20


def test_a_killed_recorder_leaves_them():
    with started(SONDE, "record", *OFTEN, "-p", os.getpid(), stderr=subprocess.DEVNULL):
        wait_until(lambda: has_readings("recording.sonde", "name = 'task.rss'"))
    assert Counters(Recording("recording.sonde").report()).mean("task.rss", pid=os.getpid()) > 0


def test_all_processes_of_a_namespace_are_read_and_those_at_rest_take_little_room():
    script = 'for i in $(seq 50); do sleep 100 & done; "$0" record -a "$@" -d 1.5s'
    run(*PID_NAMESPACE, "sh", "-c", script, SONDE, *OFTEN)
    rows = query("recording.sonde", "SELECT count(*), sum(duration_ns) FROM readings "
                 "WHERE name = 'task.cpu' AND thread = 'sleep' GROUP BY tid")
    assert len(rows) == 50 and all(count < 10 and covered > 1e9 for count, covered in rows)


def test_they_can_be_left_out_and_a_brief_command_does_not_wait_for_nvml():
    assert "system" not in record("true", flags=("--no-counters",)).report()
    assert "system" not in Recording(ROOT / "tests" / "fixtures" / "format-1.sonde").report()
    assert "10ms" in sonde("record", "--counter-interval", "1ms", "true", status=2).stderr
    report = record("true", flags=("--no-cpu",), env=with_stand_in_nvml()).report()
    assert Path("nvml-started").exists() == (report["system"]["duration_ns"] >= 0.5e9)


@contextlib.contextmanager
def on_the_stand_in(load, command):
    with started(*command) as target, recording_until(
            "name = 'gpu.load' AND time_ns > 1.6e9", *OFTEN, "-p", target.pid,
            env=with_stand_in_nvml(GPU_PID=target.pid, GPU_LOAD=load)) as recording:
        yield recording


def test_nvml_gives_each_reading_that_a_card_has_and_none_that_it_lacks():
    with on_the_stand_in(88, holding_a_gpu("sleep", 100)) as recording:
        pass
    ours = Counters(recording.report())
    first = {row["name"] + row.get("label", ""): row.get("mean") for row in ours.series
             if row.get("instance") == "0" and "gpu" in row["name"]}
    assert first == {
        "gpu.nameStand-in 0": None, "gpu.load": 88, "gpu.memory_load": 40, "gpu.encoder_load": 11,
        "gpu.decoder_load": 22, "gpu.memory_used": 3 << 30, "gpu.memory_total": 80 << 30,
        "gpu.frequency": 1980e6, "gpu.memory_frequency": 2619e6, "gpu.temperature": 71,
        "gpu.power": 349.5, "gpu.power_limit": 350, "gpu.throttledpower": 100,
        "gpu.throttledthermal": 0, "gpu.throttledhardware": 0, "gpu.throttledclock-setting": 0,
        "gpu.throttledsync-boost": 0, "gpu.memory_of_idle_others": 1 << 30,
        "task.gpu_memory": 2 << 30, "task.gpu_load": 88}
    assert {row["name"]: row.get("mean") for row in ours.series
            if row["subject"] == "gpu" and row["instance"] == "1"} == {
        "gpu.name": None, "gpu.memory_used": 5 << 30, "gpu.memory_total": 8 << 30}
    assert {"gpu-bound", "power-throttling"} <= set(ours.findings)
    assert "Other processes held 1.00 GB" in ours.findings["idle-gpu-memory"]
    assert "1: Stand-in 1, load n/a, memory 5.00 GB" in sonde("report", recording).stdout


def test_a_pid_from_the_driver_counts_only_for_a_process_with_a_gpu_open():
    with on_the_stand_in(0, ("sleep", 100)) as recording:
        pass
    ours = Counters(recording.report())
    assert not ours.all("task.gpu_memory") and "power-throttling" not in ours.findings
    assert "Other processes held 3.00 GB" in ours.findings["idle-gpu-memory"]
