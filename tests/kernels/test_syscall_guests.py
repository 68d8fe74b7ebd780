"""--syscalls on the oldest and newest kernels of both machines."""

from job import RECORD
from syscall_support import SYSCALLS, assert_planted_calls
from test_guests import GUESTS, in_guests


@in_guests("syscalls", f"{RECORD} --no-cpu --syscalls -- ./syscalls",
           guests=(GUESTS[0], GUESTS[3], GUESTS[5]), scenarios=(SYSCALLS,))
def test_planted_calls_are_counted(outcome):
    outcome.assert_succeeded()
    assert_planted_calls(outcome.recording.report()["syscalls"])
