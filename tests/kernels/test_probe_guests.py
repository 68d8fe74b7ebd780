"""The tarball's libsonde on arm64, whose clock and memory ordering are its own."""

from job import RECORD
from probe_support import INCLUDE, span_counts
from scenario import Program, Scenario
from support import BUILD
from test_guests import ARM64, in_guests

FLAGS = f"-O2 -finstrument-functions {' '.join(INCLUDE)} -L{BUILD}/sonde-arm64/lib -lsonde"
HOOKS = (Scenario("hooks", Program("probe_hooks.cpp", FLAGS), {}),)


@in_guests("hooks",
           f"su user -c '{RECORD} --no-cpu --budget 100 --trace work::\\* -- ./hooks calls'",
           guests=(ARM64,), scenarios=HOOKS)
def test_an_ordinary_user_times_instrumented_functions(outcome):
    outcome.assert_succeeded()
    assert span_counts(outcome.recording, "1") == {
        "work::branch": 50, "work::leaf": 100, "work::descend": 10}
    assert span_counts(outcome.recording, "duration_ns > 19000")["work::leaf"] == 100
