"""--java: the agent, loaded at launch and attached to a running JVM."""

import subprocess

import pytest
from support import PROGRAMS, SONDE, Recording, record, run, sonde, started, total, wait_until

pytestmark = pytest.mark.needs_root
CALLERS = ("Planted.main", "Planted.steady", "Planted.spin", "Planted.both")
FREQUENCY_HZ = 999


@pytest.fixture(scope="module")
def java(tmp_path_factory):
    """The command that runs Planted.java, without its arguments."""
    classes = tmp_path_factory.mktemp("classes")
    run("javac", "-d", classes, PROGRAMS / "Planted.java")
    return ("java", "-XX:+UnlockDiagnosticVMOptions", "-XX:+DebugNonSafepoints", "-cp", classes,
            "Planted")


def assert_planted(recording, cpu_ns):
    stacks = [stack for stack in recording.stacks() if "Planted.steady" in stack.frames]
    heavy, light = total(stacks, "Planted.heavy"), total(stacks, "Planted.light")
    assert heavy / (heavy + light) == pytest.approx(0.75, abs=0.08)
    assert all(stack.frames[:4] == CALLERS for stack in stacks if "Planted.both" in stack.frames)
    # Counting the agent's samples as well as the kernel's would double it.
    assert total(stacks) == pytest.approx(cpu_ns * FREQUENCY_HZ / 1e9, rel=0.25)


def test_a_launched_jvm_shows_its_inlined_methods_and_its_cpu_time_once(java, backend):
    recording = record(*java, 3, backend=backend, flags=["--java"], frequency_hz=FREQUENCY_HZ)
    assert_planted(recording, int(recording.stdout.split()[-1]))


def test_a_running_jvm_can_be_recorded_twice(java):
    with started(*java, 3, "wait", stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as jvm:
        def burst_ns():
            print(end="x", file=jvm.stdin, flush=True)
            return int(jvm.stdout.readline())

        def has_timers():
            with open(f"/proc/{jvm.pid}/timers") as timers:
                return bool(timers.read())

        assert jvm.stdout.readline() == "ready\n"
        for name in ("first.sonde", "second.sonde"):
            with started(SONDE, "record", "--java", "-F", FREQUENCY_HZ, "-o", name, "-p",
                         jvm.pid) as recorder:
                wait_until(has_timers)
                cpu_ns = burst_ns()
                recorder.terminate()
                assert recorder.wait() == 0
            assert_planted(Recording(name), cpu_ns)
            wait_until(lambda: not has_timers())


def test_a_program_that_is_no_jvm_gets_a_warning():
    assert "found no JVM" in record("true", flags=["--java"]).stderr


@pytest.mark.parametrize("setting, cause", [("frequency=0", "1 to 1000"), ("fast=1", "no key")])
def test_a_wrong_setting_is_refused(setting, cause):
    assert cause in sonde("record", f"--java={setting}", "--", "true", status=2).stderr
