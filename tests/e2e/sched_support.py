"""Reads the scheduler's timelines, and judges the planted behaviours of scheduling.c."""

import json

from support import compile_program, sonde, total

FLAGS = "-O1 -g -pthread"
MS = 1_000_000
BLOCKED, RUNNABLE = "[blocked]", "[waiting-for-cpu]"


def program(name="scheduling"):
    return compile_program("scheduling.c", *FLAGS.split(), name=name)


def rows(recording, query):
    return json.loads(sonde("sql", recording, "--json", query).stdout)


def number(recording, query):
    (row,) = rows(recording, query)
    (value,) = row.values()
    return value or 0


def through(function):
    """An SQL condition on a row's stack."""
    return ("EXISTS (SELECT 1 FROM stack_frames f "
            f"WHERE f.stack_id = s.stack_id AND f.function = '{function}')")


def waited_us(recording, function, label=None, *flags):
    stacks = recording.stacks("--type", "off-cpu", *flags)
    return total((s for s in stacks if label in (None, s.frames[-1])), through=function)


def assert_states_tile(recording):
    assert rows(recording, """
        SELECT * FROM (SELECT *, lag(time_ns + duration_ns) OVER
                       (PARTITION BY thread_id ORDER BY time_ns) AS previous_end FROM thread_states)
        WHERE previous_end != time_ns""") == []
    # Some kernels leave a switch unreported now and then.
    assert number(recording, """SELECT sum(duration_ns) FROM thread_states
                                WHERE state = 'unknown'""") < 30 * MS


def assert_naps(recording, backend):
    """Ten sleeps of 10 ms. A thread that is preempted on its way to sleep sleeps for less."""
    assert waited_us(recording, "take_naps") >= 90_000
    wakers = rows(recording, f"""SELECT actor FROM thread_states s WHERE state = 'sleeping'
                                 AND NOT continued AND {through('take_naps')}""")
    assert 8 <= len(wakers) <= 10
    assert {row["actor"] for row in wakers} == {"a timer" if backend == "bpf" else None}


def assert_preemption(recording, backend):
    """The hog takes the CPU eight times, for 5 ms of CPU time each."""
    held = f"""FROM thread_states s JOIN actors a ON a.id = actor_id
               WHERE a.name = 'hog' AND state = 'preempted' AND {through('provoke_hog')}"""
    assert number(recording, f"SELECT sum(duration_ns) {held}") >= 39 * MS
    assert rows(recording, f"SELECT DISTINCT policy, priority, cpu {held}") == [
        {"policy": "SCHED_FIFO", "priority": 10, "cpu": 0} if backend == "bpf"
        else {"policy": None, "priority": 0, "cpu": 0}]


def assert_faults(recording):
    """One fault for each of 3,000 pages."""
    assert 3000 <= number(recording, f"""SELECT sum(count) FROM interruptions s
        WHERE kind = 'minor-fault' AND {through('touch_pages')}""") <= 3003
