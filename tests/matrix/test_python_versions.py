"""Every version of CPython. A "t" marks a free-threaded build."""

import os

import pytest
import test_python
from environments import environment
from script_support import assert_in_order, assert_planted_split, steady_state
from support import PROGRAMS, record
from test_python import (  # noqa: F401
    PLANTED, test_a_planted_split_is_found_with_its_lines_and_in_call_order,
    test_every_kind_of_frame_has_its_true_callers, without_symbols)

pytestmark = pytest.mark.needs_root
VERSIONS = {
    **{f"3.{minor}": (f"python=3.{minor}",) for minor in range(8, 16)},
    "3.13t": ("python=3.13", "python-freethreading"),
    "3.14t": ("python=3.14", "python-freethreading"),
}


def installed(version):
    return environment(f"python-{version}", *VERSIONS[version]) / "bin" / f"python{version}"


@pytest.fixture(params=VERSIONS)
def python(request):
    return installed(request.param)


@pytest.mark.parametrize("version", ["3.8", "3.10", "3.12", "3.14t"])
def test_a_shared_build_is_found_in_its_host(version):
    test_python.test_an_embedded_shared_interpreter_is_found(installed(version))


def test_from_3_13_python_needs_no_symbols():
    python = installed("3.13")
    recording = record(without_symbols(python), PROGRAMS / "planted.py", 0.2, backend="bpf",
                       env={**os.environ, "PYTHONHOME": str(python.parents[1])})
    assert_planted_split(steady_state(recording, "steady"), "planted.py", PLANTED,
                         due=200, least_samples=100, margin=0.1)


def test_a_subinterpreter_is_shown_inside_the_one_that_entered_it():
    script = """from concurrent import interpreters
def outer(): interpreters.create().exec("def inner(): sum(range(10_000_000))\\ninner()")
outer()"""
    stacks = record(installed("3.14"), "-c", script, backend="bpf").stacks()
    inside = max((stack for stack in stacks if "inner (<script>)" in stack.user),
                 key=lambda stack: stack.value)
    assert_in_order(inside, "_start", "outer .*", "interp_exec", "inner .*")


def test_the_perf_back_end_names_python_from_its_perf_map():
    recording = record(installed("3.13"), "-X", "perf", PROGRAMS / "planted.py", 0.2,
                       backend="perf")
    [pid] = {process["pid"] for process in recording.report()["processes"]}
    os.unlink(f"/tmp/perf-{pid}.map")
    assert_in_order(max(recording.stacks(), key=lambda stack: stack.value),
                    "py::steady:.*", "py::(heavy|light):.*", "py::spin:.*")
