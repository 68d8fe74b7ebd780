"""--heap, by the preloaded shim and by uprobes."""

import contextlib
import math
import os
import signal
import subprocess
from pathlib import Path

import pytest
from heap_support import (FORMS, KB, MB, NEW, THREADS, UNIT, assert_exact, bytes_by_function,
                          figures, findings, pools, ten_of)
from probe_support import query
from support import (SONDE, Recording, compile_program, record, run, sonde, started, stopped,
                     total, wait_until)

pytestmark = pytest.mark.needs_root

EXACT = ("--no-cpu", "--heap=1")
UNGOVERNED = ("--budget", "100")
PIPES = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
PYTHON = "/usr/bin/python3"


def program(*flags):
    return compile_program("heap.c", "-O2", "-g", "-pthread", *flags)


def cpp_program(*flags, **options):
    return compile_program("heap.cpp", "-O2", "-g", "-std=c++17", *flags, **options)


@contextlib.contextmanager
def recording_of(target, *flags, is_stalled=False):
    """Records a running process from when its probes are set until the block ends."""
    command = SONDE, "record", *flags, "-p", target.pid
    with started(*command, stderr=subprocess.PIPE, text=True) as recorder:
        recording = Recording(Path("recording.sonde").resolve())
        while "Ctrl-C" not in recording.stderr:
            line = recorder.stderr.readline()
            assert line, recording.stderr
            recording.stderr += line
        wait_until(lambda: query(recording, "SELECT 1 FROM properties WHERE key LIKE '%pending'"))
        with stopped(recorder) if is_stalled else contextlib.nullcontext():
            yield recording
        recorder.send_signal(signal.SIGINT)
        recording.stderr += recorder.stderr.read()
        assert recorder.wait() == 0


def say(target):
    target.stdin.write("x")
    target.stdin.flush()


def test_every_form_is_exact_across_threads(backend):
    recording = record(program(), "forms", "threads", backend=backend, flags=EXACT)
    assert_exact(recording, {**FORMS, **THREADS, "keep_at_start": (5555, 5555)})
    stacks = recording.stacks("--type", "mem-alloc")
    assert [stack.user[-3:] for stack in stacks if "by_calloc" in stack.user] == [
        ("main", "forms", "by_calloc")]
    assert not any(stack.truncated for stack in stacks if "main" in stack.user)


@pytest.mark.parametrize("method", ["preload", "uprobes"])
@pytest.mark.parametrize("library", ["", "libjemalloc.so.2", "libtcmalloc_minimal.so.4"])
def test_no_allocator_has_a_block_counted_twice(library, method):
    linked = ("-Wl,--no-as-needed", f"-l:{library}") if library else ()
    recording = record("sh", "-c", f"{program(*linked)} forms && {cpp_program(*linked)}",
                       flags=(*EXACT, *UNGOVERNED, "--heap-method", method))
    assert recording.stdout == "refused\n"
    assert_exact(recording, {**FORMS, **NEW})


@pytest.mark.parametrize("flags", [
    ("-l:libjemalloc.so.2", "-Wl,-z,lazy"), ("-l:libjemalloc.so.2", "-fno-plt", "-Wl,-z,now"),
    ("-l:libtcmalloc_minimal.so.4", "-DTCMALLOC", "-no-pie")])
def test_an_allocators_own_functions_are_seen(flags):
    recording = record(compile_program("heap_extensions.c", "-O0", *flags), flags=EXACT)
    assert_exact(recording, {
        "both_own": ten_of(1000), "own_allocation": ten_of(2000), "own_release": ten_of(3000),
        "resized": (41000, 12000), "aligned": ten_of(5000)})


def test_new_works_in_a_plugin_that_brings_the_first_cpp_library():
    plugin = cpp_program("-shared", "-fPIC", name="plugin.so")
    recording = record(PYTHON, "-c", f"import ctypes; exit(ctypes.CDLL('{plugin}').run_forms())",
                       backend="perf", flags=EXACT)
    assert recording.stdout == "refused\n"
    assert_exact(recording, NEW)


@pytest.mark.parametrize("preloaded", ["", "libstdc++.so.6"])
def test_a_plugins_constructor_may_wait_for_a_thread_that_uses_new(preloaded):
    plugin = compile_program("heap_plugin.cpp", "-std=c++17", "-shared", "-fPIC", "-pthread")
    script = f"import ctypes, signal; signal.alarm(20); ctypes.CDLL('{plugin}')"
    recording = record(PYTHON, "-c", script, backend="perf", flags=("--no-cpu", "--heap"),
                       env={**os.environ, "LD_PRELOAD": preloaded})
    assert recording.stdout == "joined\n"


def test_rusts_default_allocator_is_seen():
    recording = record(compile_program("heap.rs", "-O", "-g"), flags=EXACT)
    assert_exact(recording, {"by_vector": ten_of(5000)})


def assert_within_sampling_error(estimate, count, size, interval=512 * KB):
    chance = -math.expm1(-size / interval)
    deviation = size * math.sqrt(count * (1 - chance) / chance)
    assert abs(estimate - count * size) < 5 * deviation


def test_estimates_are_within_sampling_error(backend):
    recording = record(program(), "sampled", backend=backend, flags=("--heap",))
    found = figures(recording, ("churn_small", "churn_middling", "keep_many"))
    assert_within_sampling_error(found["churn_small"][0], 10_000_000, 100)
    assert_within_sampling_error(found["churn_middling"][0], 3000, 300 * KB)
    assert_within_sampling_error(found["keep_many"][0], 20000, 20 * KB)
    assert [in_use for _, in_use in found.values()] == [0, 0, found["keep_many"][0]]
    assert pools(recording)["host", None]["allocations"] == pytest.approx(10_023_000, rel=0.12)
    assert len(query(recording, "SELECT 1 FROM memory WHERE action = 'allocated'")) < 5000


def test_uprobes_sample_without_bias():
    recording = record(program(), "threads", flags=("--no-cpu", "--heap=2K", *UNGOVERNED,
                                                    "--heap-method", "uprobes"))
    assert_within_sampling_error(figures(recording, THREADS)["hand_over"][0], 8000, 200, 2 * KB)
    [(recorded,)] = query(recording, "SELECT count(*) FROM memory WHERE action = 'allocated'")
    assert recorded < 1000


def test_the_peak_the_window_and_the_leak():
    recording = record(program(), "growth", flags=EXACT)
    pool = pools(recording)["host", None]
    at_peak = {place["functions"][0]: place["at_peak_bytes"] for place in pool["places"]
               if place["at_peak_bytes"] > 100 * KB}
    planted = {"spike": 100 * MB, "set_up_once": 30 * MB, "leak_steadily": 50 * 100 * KB}
    assert at_peak == planted
    assert pool["peak_bytes"] == max(pool["timeline_bytes"]) == sum(planted.values()) + 5555

    until_peak = "--to", f"{pool['peak_ns'] + 1}ns"
    assert total(recording.stacks("--type", "mem-inuse", *until_peak)) == pool["peak_bytes"]
    after_peak = "--from", until_peak[1]
    assert bytes_by_function(recording, "mem-alloc", *after_peak)["main"] == 5000 * KB + 150 * MB
    assert bytes_by_function(recording, "mem-inuse", *after_peak)["main"] == 30 * MB + 10000 * KB

    [growth] = findings(recording, "memory-growth")
    assert "leak_steadily" in growth
    assert "leak_steadily" in sonde("report", "--type", "mem-inuse").stdout
    assert query(recording, "SELECT sum(change_bytes) FROM memory") == [(0,)]
    assert "spike" in sonde("export", "--format", "csv", "--type", "mem-alloc").stdout
    assert "100 MB" in sonde("export", "--format", "svg", "--type", "mem-alloc").stdout
    sonde("export", "-o", "memory.pftrace")
    assert b"Host memory (bytes)" in Path("memory.pftrace").read_bytes()


def test_a_snapshot_knows_what_was_allocated_before_its_window():
    recording = record(program(), "threads", "growth", flags=(*EXACT, "--last", "300ms"))
    assert figures(recording, ["set_up_once", "hand_over"]) == {
        "set_up_once": (0, 30 * MB), "hand_over": (0, 1600)}
    assert figures(recording, ["leak_steadily"])["leak_steadily"][1] == 10000 * KB


def test_forks_handlers_coroutines_and_the_loader():
    recording = record(program(), "forks", "odd-stacks", "interruptions", flags=EXACT)
    assert_exact(recording, {
        "churn_in_child": (33330, 0), "keep_in_child": (66660, 66660),
        "keep_in_handler": (77, 77), "keep_on_coroutine": (3333, 3333), "keep_deep": (4444, 4444),
        "map_in_handler": (int(recording.stdout) * UNIT, 0)})
    assert figures(recording, ["forks"])["forks"][1] == 66660 + 9999
    [deep] = [each for each in recording.stacks("--type", "mem-inuse") if "keep_deep" in each.user]
    assert not deep.truncated and deep.user.count("descend") == 301


@pytest.mark.parametrize("before", [(), ("sandbox",)])
def test_memory_above_a_coroutines_stack_may_vanish(before):
    recording = record(program(), *before, "fickle-neighbour", backend="perf", flags=EXACT)
    assert_exact(recording, {"churn_on_coroutine": (20000 * 50, 0)})


def test_in_a_sandbox_only_the_kernel_takes_a_foreign_stack_whole(backend):
    recording = record(program(), "sandbox", "odd-stacks", backend=backend, flags=EXACT)
    assert_exact(recording, {"keep_in_handler": (77, 77), "keep_on_coroutine": (3333, 3333)})
    stacks = {name: stack for stack in recording.stacks("--type", "mem-inuse")
              for name in stack.user}
    assert not stacks["keep_deep"].truncated
    assert stacks["keep_in_handler"].truncated == (backend == "perf")


@pytest.mark.parametrize("method", ["preload", "uprobes"])
def test_the_target_outlives_a_killed_recorder(method):
    command = SONDE, "record", *EXACT, "--heap-method", method, program(), "later", "forks", "later"
    with started(*command, **PIPES) as recorder:
        assert recorder.stdout.readline() == "ready\n"
        wait_until(lambda: "later" in sonde("export", "--format", "folded", "--type", "mem-inuse",
                                            status=None).stdout)
        recorder.kill()
        recorder.wait()
        say(recorder)
        assert recorder.stdout.readline() == "ready\n"
    assert figures(Recording(Path("recording.sonde")), ["later"])["later"][1] >= 123456


def test_a_static_program_gets_uprobes():
    recording = record(program("-static"), "forms", flags=EXACT)
    assert "uses uprobes, which add about" in recording.stderr
    assert_exact(recording, FORMS)


def test_a_program_that_the_shim_cannot_reach_is_named():
    static = program("-static")
    recording = record("sh", "-c", f"{static}; true", flags=EXACT)
    assert f"the heap of {static} is not recorded" in recording.stderr
    assert recording.stderr.count("is not recorded") == 1


@pytest.mark.parametrize("is_stalled", [False, True])
def test_a_running_process_is_exact_from_then_on(is_stalled):
    with started(program(), "later", **PIPES) as target:
        assert target.stdout.readline() == "ready\n"
        with recording_of(target, *EXACT, *UNGOVERNED, is_stalled=is_stalled) as recording:
            say(target)
            assert target.wait() == 0
    assert_exact(recording, {**FORMS, **THREADS})
    counts = dict(query(recording, "SELECT key, value FROM properties WHERE key LIKE 'heap%'"))
    assert int(counts["heap_dequeued_by_length"]) + int(counts["heap_dequeued_by_interval"]) > 16000
    assert counts["heap_overwritten"] == counts["heap_pending"] == "0"


def test_the_governor_lets_a_busy_process_go():
    with started(program(), "storm", **PIPES) as target:
        assert target.stdout.readline() == "ready\n"
        with recording_of(target, "--no-cpu", "--heap=10K") as recording:
            say(target)
            assert target.stdout.readline() == "ready\n"
    assert f"stopped following process {target.pid}" in recording.stderr
    assert 0 < figures(recording, ["storm"])["storm"][0] < 500_000 * 100 * 0.9
    assert "could not be followed" in sonde("check", recording, "--assert", "memory.peak<1GB",
                                            status=1).stdout


WORKER = """
import os, time
def load_batch():
    return bytearray(3_000_000)
def work():
    return [load_batch() for _ in range(5)]
time.sleep(0.5)
if os.fork() == 0:
    time.sleep(0.5)
    kept = work()
    os._exit(0)
os.wait()
"""


@pytest.mark.parametrize("method", ["preload", "uprobes"])
def test_a_python_workers_blocks_have_its_frames(method):
    recording = record(PYTHON, "-S", "-c", WORKER,
                       flags=("--no-cpu", "--heap=64K", *UNGOVERNED, "--heap-method", method))
    in_use = bytes_by_function(recording, "mem-inuse")
    assert in_use["load_batch (<string>)"] == in_use["work (<string>)"] == 5 * 3_000_001
    assert pools(recording)["host", None]["places"][0]["functions"][0] == "load_batch (<string>)"


CACHE = """
import time
cache = []
def remember():
    cache.append(bytes(100_000))
start = time.monotonic()
while (elapsed := time.monotonic() - start) < 1.5:
    remember() if len(cache) < 200 * elapsed else time.sleep(0.001)
"""


def test_a_scripts_leak_is_found_though_the_interpreter_frees_it_at_exit():
    recording = record(PYTHON, "-S", "-c", CACHE, flags=("--no-cpu", "--heap=128K"))
    [growth] = findings(recording, "memory-growth")
    assert "remember (<string>)" in growth


def test_other_preloaded_libraries_and_sanitizers_stay():
    environment = {**os.environ, "LD_PRELOAD": "libjemalloc.so.2"}
    recording = record("grep", "-c", "jemalloc", "/proc/self/maps", flags=EXACT, env=environment)
    assert int(recording.stdout) > 0
    sanitized = compile_program("empty.c", "-fsanitize=address")
    record(sanitized, flags=EXACT, status=run(sanitized, status=None).returncode)


@pytest.mark.parametrize("flags, complaint", [
    (("--heap=0",), "1 to 1G"), (("--heap=lots",), "lots"), (("--heap=2G",), "1 to 1G"),
    (("--heap-method", "uprobes"), "goes with --heap"),
    (("--heap", "--heap-method", "magic"), "not a method"),
])
def test_bad_options_are_refused(flags, complaint):
    assert complaint in sonde("record", *flags, "true", status=2).stderr


def test_a_running_process_needs_the_bpf_back_end():
    with started("sleep", "60") as target:
        result = sonde("record", "--heap", "--backend", "perf", "-p", target.pid, status=125)
    assert "needs root and the bpf back end" in result.stderr
