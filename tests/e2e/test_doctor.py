"""`sonde doctor` says what `record` then finds, and reads stand-ins for what this machine lacks."""

import json
import os
import shutil
import sys
from pathlib import Path

import pytest

from support import SONDE, record, run, sonde


def doctor(*flags, program=(SONDE,), **environment):
    output = run(*program, "doctor", "--json", *flags, env={**os.environ, **environment}).stdout
    return {check["name"]: check for check in json.loads(output)["checks"]}


@pytest.mark.needs_root
def test_it_agrees_with_the_kernel_and_changes_nothing():
    checks = doctor()
    assert os.listdir() == []
    assert (checks["bpf"]["status"] == "ok") == (record("true").report()["capture"]["backend"]
                                                 == "bpf")
    paranoid = Path("/proc/sys/kernel/perf_event_paranoid").read_text().strip()
    assert f"perf_event_paranoid is {paranoid}" in checks["perf-events"]["detail"]
    for name in ("perf-events", "kernel-symbols", "uprobes", "heap", "java", "gstreamer", "build"):
        assert checks[name]["status"] == "ok", checks[name]
    assert all(name in sonde("doctor").stdout for name in checks)


@pytest.mark.needs_root
def test_a_container_is_told_which_capabilities_to_add():
    dropped = "--bounding-set=-sys_admin,-bpf,-sys_ptrace"
    checks = doctor(program=("setpriv", dropped, SONDE))
    assert "--cap-add SYS_ADMIN --cap-add SYS_PTRACE" in checks["capabilities"]["remedy"]
    assert checks["bpf"]["status"] == "broken"


def test_a_lone_executable_misses_its_libraries():
    checks = doctor(program=(Path(shutil.copy(SONDE, ".")).resolve(),))
    assert checks["gstreamer"]["status"] == "broken" and "install" in checks["heap"]["remedy"]


def test_a_jetson_tree_gives_its_release_and_power_mode():
    for path, text in {"etc/nv_tegra_release": "# R36 (release), REVISION: 4.3, GCID: 1\n",
                       "var/lib/nvpmodel/status": "pmode:0002",
                       "etc/nvpmodel.conf": "< POWER_MODEL ID=2 NAME=MODE_15W >\n"}.items():
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        Path(path).write_text(text)
    jetson = doctor(SONDE_SYSTEM_ROOT=".")["jetson"]
    assert "R36.4.3" in jetson["detail"] and "MODE_15W" in jetson["detail"]
    assert jetson["status"] == "limited" and "nvpmodel -m" in jetson["remedy"]


@pytest.mark.parametrize("cuda, status, words", [
    ("'11.8'", "ok", "supports"), ("'12.2'", "ok", "supports"), ("'12.10'", "limited", "PTX"),
    ("'13.0'", "broken", "version 580"), ("None", "limited", "without CUDA")])
def test_pytorch_is_held_against_a_stand_in_driver_without_running_it(cuda, status, words):
    run("gcc", "-shared", "-fPIC", "-xc", "-o", "libcuda.so.1", "-",
        input="int cuDriverGetVersion(int *version) { *version = 12020; return 0; }")
    Path("site/torch").mkdir(parents=True)
    Path("site/torch/__init__.py").write_text("raise SystemExit('it was run')")
    Path("site/torch/version.py").write_text(
        f"__version__ = '2.9.1'\ndebug = False\ncuda: Optional[str] = {cuda}\nhip = '6'\n")
    checks = doctor("--python", sys.executable, LD_LIBRARY_PATH=".", PYTHONPATH="site")
    assert "CUDA 12.2" in checks["cuda"]["detail"] and "2.9.1" in checks["pytorch"]["detail"]
    assert checks["pytorch"]["status"] == status and words in json.dumps(checks["pytorch"])


def test_a_python_that_is_missing_is_named():
    assert "absent-python" in doctor("--python", "./absent-python")["pytorch"]["detail"]
