"""--trace and --waits on programs that know nothing of Sonde."""

import shutil
import subprocess
from pathlib import Path

import pytest
from probe_support import Puppet, attached, query, span_counts
from support import SONDE, compile_program, record, run, sonde, started, total, wait_until
from trace_support import AT_ONCE, COUNTED, assert_counts, assert_waits

pytestmark = pytest.mark.needs_root
PIPES = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
UNGOVERNED = ("--budget", "100")


def traced(*flags, **options):
    return compile_program("traced.c", "-O2", "-pthread", *flags, **options)


def trace(patterns, *command, flags=("--no-cpu", *UNGOVERNED), **options):
    words = [word for pattern in patterns.split() for word in ("--trace", pattern)]
    return record(*command, flags=(*words, *flags), **options)


@pytest.mark.parametrize("compiler, flags", [("gcc", ()), ("clang", ("-no-pie",))])
def test_counts_and_durations_are_the_planted_ones(compiler, flags):
    recording = trace("t_tiny* t_nap t_outer t_tail_* t_recurse t_loop t_split main",
                      traced(*flags, compiler=compiler), "counts")
    assert_counts(recording)
    assert set(span_counts(recording)) == {"main", *COUNTED}
    assert "t_tail_to_library made tail calls" in recording.stderr
    assert "may be missing" not in recording.stderr
    assert query(recording, "SELECT max(depth) FROM spans WHERE name = 't_recurse'") == [(5,)]
    assert query(recording, "SELECT sum(self_ns) FROM spans WHERE name != 't_tiny'") == query(
        recording, "SELECT duration_ns FROM spans WHERE name = 'main'")


def test_a_traced_callee_in_another_file_nests_in_its_tail_caller():
    recording = trace("t_tail_to_library libc:usleep", traced(), "counts")
    assert span_counts(recording, "NOT is_open AND depth = 0")["t_tail_to_library"] == 4
    assert span_counts(recording, "depth = 1") == {"usleep": 4}


def test_jumps_coroutines_and_ending_threads_survive():
    recording = trace("t_jump_out t_catch_jump t_yield t_resume t_thread_exit t_cancelled "
                      "traced:_start libc:vfork", traced(), "escapes")
    assert span_counts(recording) == {"t_catch_jump": 5, "t_resume": 5, "t_yield": 4, "vfork": 1}
    assert span_counts(recording, "is_open") == {
        "t_jump_out": 5, "t_yield": 1, "t_thread_exit": 1, "t_cancelled": 1, "_start": 1}


def test_exceptions_pass_through_traced_functions():
    recording = trace("work::guard _ZN4work5checkEi", compile_program("traced.cpp", "-O2"))
    assert span_counts(recording) == {"work::guard": 9, "work::check": 6}
    assert span_counts(recording, "is_open") == {"work::check": 3}


def test_rust_panics_pass_through_traced_functions():
    recording = trace("traced::check", compile_program("traced.rs", "-O"))
    assert span_counts(recording) == {"traced::check": 4}
    assert span_counts(recording, "is_open") == {"traced::check": 2}


def test_a_strict_seccomp_filter_is_not_tripped():
    assert span_counts(trace("t_tiny", traced("-static"), "confined")) == {"t_tiny": 10}


def test_a_crash_leaves_its_spans_open():
    recording = trace("t_crash main", traced(), "crash", status=137)
    assert span_counts(recording, "is_open") == {"main": 1, "t_crash": 1}


def test_no_call_is_missed_after_a_fork_an_exec_or_a_dlopen():
    recording = trace("t_tiny libm:fegetround", "sh", "-c", f"env {traced()} at-once; exit 3",
                      status=3)
    assert span_counts(recording) == AT_ONCE
    assert "missing" not in recording.stderr


def test_a_library_loaded_by_another_thread_is_probed_and_the_gap_is_admitted():
    recording = trace("libm:fegetround", traced(), "thread-load")
    assert span_counts(recording)["fegetround"] >= 10
    assert "may be missing" in recording.stderr


def test_a_followed_command_gets_its_signals():
    script = "trap 'echo caught' USR1; kill -USR1 $$; sh -c 'kill -TERM $$'; echo $?"
    assert trace("t_tiny", "sh", "-c", script).stdout == "caught\n143\n"


def test_a_command_outlives_a_killed_recorder():
    script = f"echo ready; read line; {traced()} at-once; echo $?"
    with started(SONDE, "record", "--trace", "libc:getppid", "--", "sh", "-c", script,
                 **PIPES) as recorder:
        assert recorder.stdout.readline() == "ready\n"
        recorder.kill()
        assert recorder.communicate("\n")[0] == "0\n"


def test_leak_sanitizer_can_still_use_ptrace():
    assert_counts(trace(" ".join(COUNTED), traced("-fsanitize=leak"), "counts"))


def test_only_the_target_and_its_children_get_breakpoints_and_lose_them_after():
    with started(traced(), "on-demand", **PIPES) as one, \
            started(traced(), "on-demand", **PIPES) as other:
        target, bystander = Puppet(one), Puppet(other)
        assert target.send() == 0
        with attached(one.pid, "recording.sonde", "--trace", "t_tiny"):
            wait_until(target.send)
            assert bystander.send() == 0
            target.send("c")
            wait_until(lambda: query("recording.sonde",
                                     "SELECT count(DISTINCT pid) FROM spans") == [(2,)])
        assert span_counts("recording.sonde", f"pid = {one.pid}") == {"t_tiny": 20}
        wait_until(lambda: not target.send())


def test_a_storm_is_detached_and_the_rest_goes_on():
    recording = trace("t_tiny t_nap main", traced(), "storm", flags=("--no-cpu",))
    assert dict(query(recording, "SELECT name, governed FROM probes WHERE cost_ns > 0")) == {
        "t_tiny": "off", "t_nap": "no", "main": "no"}
    assert span_counts(recording)["t_nap"] == 1


def test_stacks_stay_whole_inside_probes():
    stacks = trace("t_recurse t_tiny", traced(), "busy", flags=UNGOVERNED).stacks()
    inside = [stack for stack in stacks if {"t_recurse", "t_tiny"} & set(stack.user)]
    assert total(inside) > total(stacks) / 2
    assert [stack for stack in stacks if stack.truncated] == []
    assert all("busy" in stack.user for stack in inside)


def test_a_separate_debug_file_names_a_stripped_program():
    shutil.copy(traced(), "bare")
    run("objcopy", "--only-keep-debug", "bare", "symbols")
    run("strip", "bare")
    assert "bare is stripped" in trace("t_crash", "./bare").stderr
    run("objcopy", "--add-gnu-debuglink=symbols", "bare")
    assert span_counts(trace("main", "./bare")) == {"main": 1}


def test_what_cannot_be_traced_is_explained():
    stderr = trace("t_recusre t_chosen", traced()).stderr
    assert "'t_recusre' matched no function. The nearest name is 't_recurse'" in stderr
    assert "cannot trace t_chosen" in stderr
    assert "it is Go code" in trace("main.main", compile_program("chain.go"), "0").stderr


def test_too_many_matches_are_refused_before_the_command_runs():
    assert "more than 256 functions" in trace("libc:*", "touch", "ran", status=2).stderr
    assert not Path("ran").exists()


def test_the_perf_back_end_says_what_it_lacks():
    assert "Uprobes need root and the bpf" in trace("main", traced(), backend="perf").stderr
    result = sonde("record", "--backend", "perf", "--waits", "--", "true", status=125)
    assert "--waits needs root and the bpf back end" in result.stderr


@pytest.mark.parametrize("flags", [(), ("-static",)])
def test_each_kind_of_wait_is_named_and_free_locks_are_not_seen(flags):
    recording = record(compile_program("waits.c", "-O2", "-pthread", *flags),
                       flags=("--no-cpu", "--waits"))
    assert_waits(recording, int(recording.stdout))
    assert not any(span["argument"] for span in recording.report()["spans"])


def test_a_storm_of_waits_is_sampled():
    recording = record(compile_program("waits.c", "-O2", "-pthread"), 50_000,
                       flags=("--no-cpu", "--waits", "--budget", "0.1"))
    assert query(recording, "SELECT governed FROM probes WHERE name = 'semaphore wait'") == [
        ("sampled",)]
