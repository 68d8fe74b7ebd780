"""--trace and --waits on the oldest kernels, and kprobes, which the host may lack."""

from job import RECORD
from probe_support import query, span_counts
from scenario import Program, Scenario
from test_guests import GUESTS, in_guests
from trace_support import AT_ONCE, COUNTED, MS, assert_counts, assert_waits

OLDEST = tuple(guest for guest in GUESTS if guest.version == "5.10")
PROGRAMS = (Scenario("traced", Program("traced.c", "-O2 -pthread"), {}),
            Scenario("waits", Program("waits.c", "-O2 -pthread"), {}))
TRACE = f"{RECORD} --no-cpu --budget 100"
TRACED = " ".join(f"--trace {name}" for name in COUNTED)


@in_guests("trace", f"{TRACE} {TRACED} --trace kernel:hrtimer_nanosleep -- ./traced counts",
           guests=OLDEST, scenarios=PROGRAMS)
def test_user_and_kernel_functions_are_timed_and_nest(outcome):
    outcome.assert_succeeded()
    assert_counts(outcome.recording)
    [(count, least_ns, least_depth)] = query(outcome.recording, """
        SELECT count(*), min(duration_ns), min(depth) FROM spans
        WHERE name = 'hrtimer_nanosleep'""")
    assert count == 24 and least_ns >= 2 * MS and least_depth == 1


@in_guests("trace-children", f"{TRACE} --trace t_tiny --trace fegetround -- env ./traced at-once",
           guests=(*OLDEST, GUESTS[2]), scenarios=PROGRAMS)
def test_no_call_is_missed_after_a_fork_an_exec_or_a_dlopen(outcome):
    assert span_counts(outcome.recording) == AT_ONCE
    assert "missing" not in outcome.stderr


@in_guests("waits", f"{TRACE} --waits -- ./waits", guests=OLDEST, scenarios=PROGRAMS)
def test_waits_are_named(outcome):
    outcome.assert_succeeded()
    assert_waits(outcome.recording, int(outcome.stdout))
