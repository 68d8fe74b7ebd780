"""--gpu against a stand-in for the driver's library. test_real_gpu.py is for hardware."""

import json
import os

import pytest
from heap_support import MB, assert_gpu_forms, bytes_by_function, figures, findings, pools
from probe_support import query, span_counts
from support import compile_program, record, sonde, started
from test_heap import PIPES, PYTHON, recording_of, say

pytestmark = pytest.mark.needs_root

GPU = ("--no-cpu", "--gpu")


@pytest.fixture(autouse=True)
def stand_in_driver(monkeypatch):
    library = compile_program("stand_in_libcuda.c", "-O2", "-shared", "-fPIC",
                              "-Wl,-soname,libcuda.so.1", name="libcuda.so.1")
    monkeypatch.setenv("LD_LIBRARY_PATH", str(library.parent))
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)


def program():
    return compile_program("gpu.c", "-O2", "-g")


def test_every_form_counts_once_on_its_device():
    recording = record(program(), "forms", flags=GPU)
    assert "warning" not in recording.stderr
    assert_gpu_forms(recording)
    stacks = recording.stacks("--type", "hbm-alloc")
    assert not any(stack.truncated for stack in stacks)
    assert {stack.user[-2:] for stack in stacks} >= {
        ("cudaMalloc", "cuMemAlloc_v2"), ("by_tail_call", "cuMemAllocAsync_ptsz")}
    assert query(recording, "SELECT sum(change_bytes) FROM memory") == [(0,)]

    [failure] = findings(recording, "allocation-failed")
    assert "GPU 0" in failure and "too_much" in failure
    [(size, folded)] = query(recording, "SELECT bytes, folded FROM memory JOIN stacks "
                                        "ON id = stack_id WHERE action = 'failed'")
    assert size == 9000 * MB and folded.endswith("forms;too_much;cuMemAlloc_v2")
    assert "segments here and not its tensors" in " ".join(sonde("report").stdout.split())

    counts = span_counts(recording)
    assert "cudaMalloc" not in counts and counts["cuMemAlloc_v2"] == 14
    assert counts["cuCtxSynchronize"] == 1 and counts["cuMemFreeAsync"] == 6
    spans = {name: rest for name, *rest in query(
        recording, "SELECT name, duration_ns, argument FROM spans")}
    assert spans["cuStreamSynchronize"][0] >= 3e6 and spans["cuEventSynchronize"][0] >= 4e6
    assert spans["cuMemcpyDtoH_v2"][1] == 4321
    assert bytes_by_function(recording, "gpu-launch")["launch_kernels"] == 25
    assert recording.report()["gpu_launches"]["count"] == 25


def test_workers_are_probed_in_time_and_their_exit_frees_their_memory():
    recording = record(program(), "workers", flags=GPU)
    assert figures(recording, ["in_worker", "in_parent"], "hbm") == {
        "in_worker": (300 * MB, 0), "in_parent": (20 * MB, 20 * MB)}
    assert pools(recording)["gpu", 0]["peak_bytes"] == 120 * MB


TRAINER = """
import ctypes, time
def make_tensor():
    cuda.cuMemAlloc_v2(ctypes.byref(ctypes.c_uint64()), ctypes.c_size_t(1 << 30))
cuda = ctypes.CDLL("libcuda.so.1")
time.sleep(0.5)
make_tensor()
time.sleep(0.2)
"""


def test_python_frames_and_the_machines_number_for_the_device():
    recording = record(PYTHON, "-S", "-c", TRAINER, flags=(*GPU, "--heap"),
                       env={**os.environ, "CUDA_VISIBLE_DEVICES": "3,1"})
    found = pools(recording)
    assert set(found) == {("host", None), ("gpu", 3)}
    [place] = found["gpu", 3]["places"]
    assert (place["functions"][0], place["in_use_bytes"]) == ("make_tensor (<string>)", 1 << 30)


def test_what_a_worker_that_outlives_its_parent_holds_at_its_exit_is_in_use():
    script = f"""{TRAINER}
import subprocess, sys
subprocess.Popen([sys.executable, "-S", "-c", {TRAINER!r}])"""
    recording = record("sh", "-c", '"$0" -S -c "$1" | cat', PYTHON, script, flags=GPU)
    assert pools(recording)["gpu", 0]["in_use_bytes"] == 2 << 30


def test_a_process_that_has_overwritten_its_environment_has_no_known_device():
    wipe = """import ctypes
start, end = map(int, open("/proc/self/stat").read().split()[49:51])
ctypes.memset(start, 0, end - start)
"""
    recording = record(PYTHON, "-S", "-c", wipe + TRAINER, flags=GPU,
                       env={**os.environ, "CUDA_VISIBLE_DEVICES": "3"})
    assert set(pools(recording)) == {("gpu", None)}


def test_a_running_process_has_no_known_device_and_frees_what_we_never_saw():
    with started(program(), "later", **PIPES) as target:
        assert target.stdout.readline() == "ready\n"
        with recording_of(target, *GPU) as recording:
            say(target)
            assert target.wait() == 0
    [(key, pool)] = pools(recording).items()
    assert (key, pool["allocated_bytes"], pool["in_use_bytes"]) == (("gpu", None), 6 * MB, 2 * MB)


@pytest.mark.parametrize("flags", [(), ("--sched",)])
def test_why_blames_the_gpu_for_a_wait_that_spins(flags):
    record(program(), "frames", flags=("--gpu", "--trace", "frame", *flags))
    why = json.loads(sonde("why", "--span", "frame", "--deadline", "140ms", "--json").stdout)
    assert why["total"] == 30
    blamed = [miss for miss in why["late"] if miss["cause"] == "gpu"]
    assert [miss["culprit"] for miss in blamed] == ["cuStreamSynchronize under fetch_result()"] * 3
    assert all(sum(part["ns"] for part in miss["parts"]) == miss["duration_ns"] for miss in blamed)


def test_the_governor_drops_launches_and_keeps_memory():
    recording = record(program(), "storm", flags=GPU)
    assert "stopped recording cuLaunchKernel" in recording.stderr
    assert 0 < recording.report()["gpu_launches"]["count"] < 1_000_000
    assert figures(recording, ["in_worker"], "hbm") == {"in_worker": (100 * MB, 100 * MB)}


def test_a_program_without_cuda_is_said_to_be_so():
    recording = record("true", flags=GPU)
    assert "no process loaded CUDA" in recording.stderr
    assert "no process loaded CUDA" in " ".join(recording.report()["capture"]["warnings"])


def test_it_needs_the_bpf_back_end():
    result = sonde("record", "--gpu", "--backend", "perf", "true", status=125)
    assert "--gpu needs root and the bpf back end" in result.stderr
