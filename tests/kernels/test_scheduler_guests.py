"""The scheduler's events on other kernels, and what needs a kernel's settings changed."""

import pytest

from job import RECORD, Job
from scenario import Program, Scenario
from sched_support import (FLAGS, MS, assert_faults, assert_naps, assert_preemption, number, rows,
                           waited_us)
from test_guests import AMD64, GUESTS, in_guests, setting


SCHEDULING = (Scenario("scheduling", Program("scheduling.c", FLAGS), {}),)
SCHED = f"{RECORD} --no-cpu --sched"
SMOKE = """
    ./scheduling asleep >asleep &
    until grep -q ready asleep; do sleep 0.1; done
    mkfifo gate
    sh -c 'cat gate; for mode in nap preempted fault; do ./scheduling $mode; done' &
    {record} -p $(pidof scheduling),$! -- \\
        sh -c "echo >gate; while [ -e /proc/$!/exe ]; do sleep 0.1; done"
    kill $(pidof scheduling)"""


@pytest.mark.parametrize("job, chosen", [
    pytest.param(Job(guest, f"sched-{backend}", SMOKE.format(record=f"{SCHED} --backend {backend}"),
                     SCHEDULING), backend, id=f"{guest.name}-{backend}")
    for guest in GUESTS for backend in ("bpf", "perf")])
def test_sleep_preemption_and_faults_are_the_planted_ones(outcome, chosen):
    outcome.assert_succeeded()
    recording = outcome.recording
    assert_naps(recording, chosen)
    assert_preemption(recording, chosen)
    assert_faults(recording)
    if chosen == "bpf":
        assert waited_us(recording, "sleep_for_ever") > 100_000
        assert number(recording, "SELECT count(*) FROM interruptions WHERE kind = 'hard-irq'") > 0


@in_guests("sched-realtime", setting("sched_rt_runtime_us", 300_000), f"""
    (sleep 0.2; head -c 200 /dev/zero) | {SCHED} -- ./scheduling hog""",
           guests=GUESTS[:1], scenarios=SCHEDULING)
def test_a_real_time_thread_past_its_limit_is_throttled(outcome):
    assert number(outcome.recording, """SELECT sum(duration_ns) FROM thread_states
                                        WHERE state = 'throttled-realtime'""") > 300 * MS


@in_guests("sched-user", setting("perf_event_paranoid", 2),
           f"su user -c '{SCHED} -- ./scheduling nap'", guests=(AMD64,), scenarios=SCHEDULING)
def test_an_ordinary_user_gets_waits_without_stacks_and_is_told(outcome):
    assert "waits have no stacks" in outcome.stderr
    assert waited_us(outcome.recording, None) >= 90_000
    assert rows(outcome.recording, "SELECT * FROM thread_states WHERE stack_id") == []


@in_guests("sched-quota", f"""
    echo +cpu >/sys/fs/cgroup/cgroup.subtree_control
    group=/sys/fs/cgroup/job-$$
    mkdir $group
    trap 'rmdir $group; echo -cpu >/sys/fs/cgroup/cgroup.subtree_control' EXIT
    echo 5000 100000 >$group/cpu.max
    {SCHED} -- sh -c "echo 0 >$group/cgroup.procs; exec ./scheduling spin 25\"""",
           guests=(AMD64,), scenarios=SCHEDULING)
def test_a_cgroup_past_its_quota_is_throttled(outcome):
    """25 ms of work at 5 ms in each 100 waits for about 400 ms."""
    assert number(outcome.recording, """SELECT sum(duration_ns) FROM thread_states
                                        WHERE state = 'throttled-cgroup'""") > 200 * MS
