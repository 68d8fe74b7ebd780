"""--off-cpu and --sched, against what scheduling.c plants and measures for itself.

A busy machine only adds to waits, so times are checked from below, or against the program's own."""

import contextlib
import json
import os
import platform
import re
import signal
import subprocess
from pathlib import Path

import pytest

from sched_support import (BLOCKED, MS, RUNNABLE, assert_faults, assert_naps, assert_preemption,
                           assert_states_tile, number, program, rows, through, waited_us)
from support import SONDE, Recording, record, run, sonde, started, total, wait_until

SCHED = ("--no-cpu", "--sched")
OFF_CPU = ("--no-cpu", "--off-cpu")
needs_root = pytest.mark.needs_root


def planted(recording):
    return json.loads(recording.stdout)


def thread_summary(recording, name="scheduling"):
    (thread,) = [t for t in recording.report()["scheduler"]["threads"] if t["name"] == name]
    return thread


def state_of(pid):
    return Path(f"/proc/{pid}/stat").read_text().rsplit(") ", 1)[1][0]


@contextlib.contextmanager
def asleep(name="scheduling"):
    with started(program(name), "asleep", stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        wait_until(lambda: state_of(process.pid) == "S")
        yield process


def test_off_cpu_time_is_the_time_that_the_program_measured(backend):
    recording = record(program(), "nap", backend=backend, flags=(*OFF_CPU, "--min-block", "0"))
    assert 90_000 <= waited_us(recording, "nap") <= planted(recording)["ns"] / 1000 + 50_000
    assert waited_us(recording, "clock_nanosleep") <= planted(recording)["ns"] / 1000 + 1
    assert waited_us(recording, "take_naps", BLOCKED) >= 80_000
    assert "scheduler" not in recording.report()


def test_off_cpu_stacks_are_whole_and_end_in_the_scheduler(backend):
    recording = record(program(), "nap", backend=backend, flags=OFF_CPU)
    stack = max(recording.stacks("--type", "off-cpu"), key=lambda stack: stack.value)
    assert not stack.truncated and "main;take_naps;nap;" in ";".join(stack.user)
    assert stack.frames[-2] in ("schedule_[k]", "__schedule_[k]")


def test_the_report_shows_off_cpu_time_unasked(backend):
    recording = record(program(), "nap", backend=backend, flags=OFF_CPU)
    text = sonde("report", recording).stdout
    assert "nanosleep < nap < take_naps < main" in text and "no CPU samples" not in text
    assert re.search(r"\(\d+ waits; ", recording.stderr)
    summary = recording.report()["off_cpu"]
    assert summary["blocked_ns"] + summary["waiting_for_cpu_ns"] == summary["total_ns"] >= 90 * MS
    assert ("no wake-ups" in text) == (backend == "perf")


def test_waits_under_the_minimum_give_no_samples(backend):
    recording = record(program(), "nap", backend=backend, flags=(*SCHED, "--min-block", "1m"))
    assert "off_cpu" not in recording.report()
    assert thread_summary(recording)["state_ns"]["sleeping"] >= 80 * MS


def test_without_stacks_waits_keep_their_times(backend):
    recording = record(program(), "nap", backend=backend, flags=(*OFF_CPU, "--no-wait-stacks"))
    stacks = recording.stacks("--type", "off-cpu")
    assert all(stack.truncated and len(stack.frames) == 1 for stack in stacks)
    assert total(stacks, through=BLOCKED) >= 80_000


def test_a_thread_that_never_wakes_counts_with_its_stack_and_is_left_asleep(backend):
    with asleep() as process:
        before = Path(f"/proc/{process.pid}/status").read_text().split("voluntary_ctxt", 1)[1]
        recording = record(backend=backend, flags=(*SCHED, "-d", "1.2s", "-p", process.pid))
        assert Path(f"/proc/{process.pid}/status").read_text().endswith(before)
    duration_ns = recording.report()["recording"]["duration_ns"]
    if backend == "bpf" or platform.machine() == "x86_64":
        assert 1_200_000 <= waited_us(recording, "sleep_for_ever", BLOCKED) <= duration_ns / 1000
    assert waited_us(recording, None, BLOCKED, "--from", "-500ms", "--to", "-400ms") == 100_000
    assert sonde("sql", recording, "--csv", "--from", "-500ms", "--to", "-400ms", """
        SELECT sum(value) FROM samples UNION ALL SELECT sum(duration_ns) FROM thread_states"""
                 ).stdout.split()[1:] == [str(100 * MS)] * 2
    assert_states_tile(recording)


def test_a_thread_that_was_running_from_the_start_has_a_timeline(backend):
    with started(program(), "spin", 60_000) as process:
        recording = record(backend=backend, flags=(*SCHED, "-d", "300ms", "-p", process.pid))
    states = thread_summary(recording)["state_ns"]
    assert states["running"] > 0 and states["running"] + states["preempted"] >= 250 * MS


def test_a_sleep_is_ended_by_a_timer_and_not_by_a_bystander(backend):
    with started("taskset", "-c", 0, program("bystander"), "spin", 60_000):
        recording = record("taskset", "-c", 0, program(), "nap", backend=backend, flags=SCHED)
    assert_naps(recording, backend)
    assert_states_tile(recording)


@needs_root
def test_a_lock_is_released_by_its_holder():
    recording = record(program(), "lock", backend="bpf", flags=SCHED)
    (wait,) = rows(recording, f"""SELECT a.name, a.thread_id FROM thread_states s
        JOIN actors a ON a.id = actor_id WHERE state = 'sleeping'
        AND {through('wait_for_lock')} AND duration_ns > {50 * MS} AND a.kind = 'thread'""")
    assert wait == rows(recording,
                        "SELECT name, id AS thread_id FROM threads WHERE name = 'holder'")[0]


def test_a_preempted_thread_knows_who_had_its_cpu(backend):
    recording = record(program(), "preempted", backend=backend, flags=SCHED)
    assert_preemption(recording, backend)
    assert waited_us(recording, "provoke_hog", RUNNABLE) >= 39_000
    assert f"hog (tid {planted(recording)['tid']}" in sonde("report", recording).stdout
    assert_states_tile(recording)


@needs_root
def test_an_outsider_is_named_but_never_sampled():
    with started(program("outsider"), "hog", stdin=subprocess.PIPE, stdout=subprocess.PIPE) as hog:
        tid = json.loads(hog.stdout.readline())["tid"]
        recording = record(program(), "provoke", backend="bpf", flags=("--sched",),
                           stdout=hog.stdin)
    assert_preemption(recording, "bpf")
    assert rows(recording, "SELECT DISTINCT number, thread_id FROM actors WHERE name = 'hog'") == [
        {"number": tid, "thread_id": None}]
    assert rows(recording, "SELECT name FROM threads") == [{"name": "scheduling"}]
    assert rows(recording, "SELECT path FROM binaries WHERE path LIKE '%outsider'") == []


def test_switches_are_those_that_the_kernel_counted(backend):
    recording = record(program(), "switches", backend=backend, flags=SCHED)
    seen = number(recording, f"""SELECT count(*) FROM (SELECT *, lag(state) OVER (ORDER BY time_ns)
        AS before FROM thread_states) s WHERE before = 'running' AND {through('count_switches')}""")
    # Some kernels leave a switch unreported now and then, which costs it and the one before.
    unknown = number(recording, "SELECT count(*) FROM thread_states WHERE state = 'unknown'")
    # Otherwise only preemptions around the two readings of the counters can differ.
    assert unknown <= 5 and -2 * unknown <= seen - planted(recording)["switches"] <= 5


def test_migrations_are_counted(backend):
    if not {0, 1} <= os.sched_getaffinity(0):
        pytest.skip("needs two CPUs")
    recording = record("taskset", "-c", 0, program(), "migrate", backend=backend, flags=SCHED)
    assert thread_summary(recording)["migrations"] == 10


def test_a_burst_of_page_faults_is_counted_and_placed(backend):
    recording = record(program(), "fault", backend=backend, flags=SCHED)
    assert_faults(recording)
    assert 0 < number(recording, f"""SELECT sum(duration_ns) FROM interruptions s
                                     WHERE {through('touch_pages')}""") <= planted(recording)["ns"]


@needs_root
def test_block_requests_and_a_major_fault_are_seen(tmp_path):
    numbers = tmp_path.stat().st_dev
    device = Path(f"/sys/dev/block/{os.major(numbers)}:{os.minor(numbers)}")
    if not device.exists():
        pytest.skip("needs a folder on a block device")
    recording = record(program(), "disk", "file", backend="bpf", flags=SCHED)
    reads = rows(recording,
                 "SELECT device FROM block_requests WHERE size_bytes = 8192 AND NOT is_write")
    assert len(reads) >= 20 and all(Path("/sys/block", row["device"]).exists() for row in reads)
    assert number(recording, f"""SELECT count(*) FROM thread_states s
                                 WHERE state = 'io-wait' AND {through('read_blocks')}""") > 0
    assert number(recording, f"""SELECT sum(count) FROM interruptions s
                                 WHERE kind = 'major-fault' AND {through('read_mapped')}""") == 1


@needs_root
def test_the_timer_interrupts_of_sampling_are_seen():
    recording = record(program(), "spin", 100, backend="bpf", flags=("--sched",))
    ticks = [irq for irq in thread_summary(recording)["irqs"] if "timer" in irq["actor"]]
    assert sum(irq["count"] for irq in ticks) >= recording.report()["capture"]["samples"] * 0.9 > 0


def test_a_cgroup_target_has_only_its_members(backend, cgroup):
    with asleep("outsider"):
        recording = record("sh", "-c", f"""{program('outsider')} nap &
                                           echo $$ >{cgroup}/cgroup.procs; exec {program()} nap""",
                           backend=backend, flags=(*SCHED, "--cgroup", cgroup))
    assert waited_us(recording, "take_naps", None, "--process", "scheduling") >= 90_000
    assert rows(recording, "SELECT * FROM threads WHERE process = 'outsider'") == []


@needs_root
def test_it_works_inside_a_pid_namespace():
    with started("unshare", "--pid", "--fork", "--mount-proc", SONDE, "record", "--backend", "bpf",
                 *SCHED, "--", program(), "preempted", stdout=subprocess.PIPE) as recorder:
        tid = json.loads(recorder.communicate()[0])["tid"]
    recording = Recording(Path("recording.sonde"))
    assert_preemption(recording, "bpf")
    hogs = rows(recording, "SELECT DISTINCT number FROM actors WHERE name = 'hog'")
    assert hogs == [{"number": tid}]


def test_lost_events_leave_states_unknown_and_are_counted(backend):
    with started(SONDE, "record", "--backend", backend, *SCHED, "--", program(), "ping-pong", 0,
                 stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as recorder:
        def play(rounds):
            print(rounds, file=recorder.stdin, flush=True)
            recorder.stdout.readline()

        play(1)
        recorder.send_signal(signal.SIGSTOP)
        play(40_000)
        recorder.send_signal(signal.SIGCONT)
        wait_until(lambda: play(1) or number(
            "recording.sonde", "SELECT count(*) FROM losses WHERE source = 'sched'"))
        recorder.communicate()
    recording = Recording(Path("recording.sonde"))
    assert number(recording,
                  "SELECT sum(duration_ns) FROM thread_states WHERE state = 'unknown'") > 0


@needs_root
def test_faults_in_code_whose_tables_are_slow_to_come_cost_no_events():
    script = 'echo; read -r; exec "$0" scatter'
    with started(SONDE, "record", "--backend", "bpf", *SCHED, "--", "bash", "-c", script, program(),
                 stdin=subprocess.PIPE, stdout=subprocess.PIPE) as recorder:
        recorder.stdout.readline()
        worker = int(wait_until(lambda: run(
            "pgrep", "-P", recorder.pid, "-f", "worker unwind", status=None).stdout))
        os.kill(worker, signal.SIGSTOP)
        try:
            os.write(recorder.stdin.fileno(), b"\n")
            recorder.stdout.readline()
        finally:
            os.kill(worker, signal.SIGCONT)
        assert recorder.wait() == 0
    assert number("recording.sonde", "SELECT count(*) FROM losses") == 0
    assert number("recording.sonde",
                  "SELECT sum(count) FROM interruptions WHERE kind = 'minor-fault'") >= 3000


def test_every_recording_stores_its_environment():
    recording = record("true", "two words", flags=("--no-cpu",))
    facts = recording.report()["recording"]
    assert facts["sonde_command"].endswith("--no-cpu -- true 'two words'")
    assert facts["cpus"] == Path("/sys/devices/system/cpu/online").read_text().strip()
    assert facts["kernel"] == platform.release() and facts["cpu_model"] and facts["preemption"]


@needs_root
def test_the_governor_frequency_and_isolated_cpus_are_read_from_stand_in_files():
    Path("cpu0/cpufreq").mkdir(parents=True)
    Path("cpu0/cpufreq/scaling_governor").write_text("performance\n")
    Path("cpu0/cpufreq/scaling_cur_freq").write_text("1728000\n")
    Path("isolated").write_text("2-3\n")
    run("unshare", "--mount", "sh", "-ec", f"""
        for name in cpu0 isolated; do mount --bind $name /sys/devices/system/cpu/$name; done
        {SONDE} record --backend bpf --no-cpu --sched -- true""")
    report = Recording(Path("recording.sonde")).report()
    assert "performance" in report["recording"]["governor"]
    assert report["recording"]["isolated_cpus"] == "2-3"
    readings = rows("recording.sonde", "SELECT frequency_khz FROM cpu_frequencies WHERE cpu = 0")
    assert readings[0] == {
        "frequency_khz": 1728000}


def test_the_minimum_needs_off_cpu_and_a_duration():
    assert "--off-cpu" in sonde("record", "--min-block", "1ms", "true", status=2).stderr
    assert "soon" in sonde("record", "--sched", "--min-block", "soon", "true", status=2).stderr
