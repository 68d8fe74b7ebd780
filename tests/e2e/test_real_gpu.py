"""--gpu on an NVIDIA GPU. SONDE_TORCH_PYTHON names a Python that has PyTorch for CUDA."""

import ctypes
import os
import shutil

import pytest
from heap_support import MB, bytes_by_function, figures, findings, pools
from probe_support import span_counts
from support import compile_program, record, run

pytestmark = [pytest.mark.needs_root, pytest.mark.needs_gpu]

FLAGS = ("--no-cpu", "--gpu")


@pytest.fixture(autouse=True)
def gpu(monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "0")
    try:
        error = ctypes.CDLL("libcuda.so.1").cuInit(0)
    except OSError:
        pytest.skip("there is no NVIDIA driver")
    if error:
        pytest.skip(f"there is no NVIDIA GPU: cuInit gave {error}")


def test_known_sizes_through_the_static_runtime():
    if not shutil.which("nvcc"):
        pytest.skip("nvcc is not on the PATH")
    recording = record(compile_program("real_gpu.cu", "-O2", "-arch=native"), flags=FLAGS)
    sizes = {"by_malloc": 16 * MB, "by_managed": 24 * MB, "by_async": 40 * MB,
             "by_pitch": int(recording.stdout) * 4096}
    assert figures(recording, sizes, "hbm") == {
        name: (3 * size, size) for name, size in sizes.items()}
    found = pools(recording)
    assert set(found) == {("gpu", 0), ("pinned", None)}
    assert found["pinned", None]["in_use_bytes"] == 8 * MB
    assert bytes_by_function(recording, "gpu-launch")["launch_kernels"] == 25
    assert any(name.startswith("cuCtxSynchronize") for name in span_counts(recording))
    [failure] = findings(recording, "allocation-failed")
    assert "too_much" in failure


TENSORS = """
import os, torch
def make_tensors():
    return [torch.empty(size << 20, dtype=torch.uint8, device="cuda") for size in (1, 30, 200, 500)]
tensors = make_tensors()
del tensors[2]
torch.cuda.synchronize()
torch.cuda.empty_cache()
print(torch.cuda.memory_reserved(), torch.cuda.memory_allocated(), flush=True)
os._exit(0)
"""


@pytest.mark.parametrize("settings", [
    "backend:native", "expandable_segments:True", "backend:cudaMallocAsync"])
def test_pytorch_agrees_on_what_it_holds(settings):
    python = os.environ.get("SONDE_TORCH_PYTHON", "python3")
    if run(python, "-c", "import torch; assert torch.cuda.is_available()", status=None).returncode:
        pytest.skip(f"{python} has no PyTorch for CUDA; set SONDE_TORCH_PYTHON")
    recording = record(python, "-c", TENSORS, flags=FLAGS,
                       env={**os.environ, "PYTORCH_CUDA_ALLOC_CONF": settings})
    reserved, allocated = map(int, recording.stdout.split())
    in_use = bytes_by_function(recording, "hbm-inuse")["make_tensors (<string>)"]
    # The driver's own pool reserves more than it is asked for, by no call that can be seen.
    assert in_use == (allocated if "Async" in settings else reserved)
    assert allocated <= in_use <= reserved
