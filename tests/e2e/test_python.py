"""Python frames, with the distribution's interpreter. tests/matrix/ repeats some with others."""

import json
import os
import re
import shutil
import struct
import subprocess
from pathlib import Path

import pytest
from checks import describe
from script_support import (UNKNOWN, assert_in_order, assert_planted_split, hottest_lines, query,
                            script_path, steady_state, unknown_frames)
from support import (PROGRAMS, SONDE, compile_program, parse_folded, record, run, sonde, started,
                     stopped, total, wait_until)

pytestmark = pytest.mark.needs_root
DEBIAN = Path("/usr/bin/python3.11")
FAULTS = PROGRAMS / "python_faults.py"
LOOP = "_PyEval_EvalFrameDefault"
SHT_PROGBITS, SHT_SYMTAB, SHT_DYNSYM = 1, 2, 11
PLANTED = {"<module>;steady;heavy;spin": 0.75, "<module>;steady;light;spin": 0.25}


@pytest.fixture
def python():
    return DEBIAN


def ask(python, expression):
    return run(python, "-c", f"import sys, sysconfig; print({expression})").stdout.strip()


def script_samples(recording):
    return query(recording, """
        SELECT count(*) AS n FROM samples WHERE type = 'cpu'
        AND stack_id IN (SELECT stack_id FROM stack_frames WHERE language = 'python')""")[0]["n"]


def test_a_planted_split_is_found_with_its_lines_and_in_call_order(python):
    recording = record(python, PROGRAMS / "planted.py", 0.8, backend="bpf")
    stacks = steady_state(recording, "steady")
    assert_planted_split(stacks, "planted.py", PLANTED, due=800)
    assert hottest_lines(recording, "light") == [20]
    assert hottest_lines(recording, "spin")[0] == 12
    called_back = [stack for stack in stacks if script_path(stack, ".py").endswith("light;spin")]
    assert_in_order(max(called_back, key=lambda stack: stack.value),
                    "_start", "<module> .*", "light .*", LOOP, f"(?!{LOOP}).*", "spin .*", LOOP)


def test_every_kind_of_frame_has_its_true_callers(python):
    shutil.copy(PROGRAMS / "shapes.py", "Größe 形.py")
    recording = record(python, "Größe 形.py", backend="bpf")
    stacks = recording.stacks()
    qualifier = "Thing." * (ask(python, "sys.version_info >= (3, 11)") == "True")
    expected = {"<module>;in_generators;outer_generator;inner_generator;spin",
                "<module>;outer_coroutine;inner_coroutine;spin",
                f"<module>;in_constructors;{qualifier}__init__;spin",
                "<module>;größe;расчёт;𠮷;spin",
                "<module>;forking;in_child;spin",
                "with_gil;spin",
                "without_gil",
                "<module>;" + "recurse;" * 901 + "spin",
                "<module>;far_lines;far;spin",
                "<module>;short_lived;a;b;spin"}
    # The two short-lived functions of one turn have the same number.
    paths = {stack: re.sub(r"a(\d+);b\1", "a;b", script_path(stack, "Größe 形.py"))
             for stack in stacks if not stack.truncated}
    for path in expected:
        assert total(stack for stack in paths if paths[stack] == path) >= 40, path[:200]
    false = [stack for stack, path in paths.items() if "spin" in path and path not in expected]
    assert not false, describe(false)
    frames = {frame for stack in stacks for frame in stack.user}
    assert sum(bool(re.match(r"b\d+ ", frame)) for frame in frames) > 70
    assert total(stack for stack in stacks if stack.truncated) <= total(stacks) / 50
    assert not frames & {*UNKNOWN, "__init__ (__init__)"}
    assert hottest_lines(recording, "far")[0] == 5000
    assert hottest_lines(recording, "with_gil") == [64]


def test_an_embedded_shared_interpreter_is_found(python):
    library = ask(python, "sysconfig.get_config_var('LIBDIR') + '/libpython' + "
                          "sysconfig.get_config_var('LDVERSION') + '.so.1.0'")
    host = compile_program("python_host.c", "-O0", "-pthread")
    recording = record(host, library, PROGRAMS / "planted.py", 0.2, backend="bpf",
                       env={**os.environ, "PYTHONHOME": ask(python, "sys.prefix")})
    stacks = steady_state(recording, "steady")
    assert_planted_split(stacks, "planted.py", PLANTED, due=200, least_samples=100, margin=0.1)
    assert_in_order(max(stacks, key=lambda stack: stack.value),
                    "run_python", "Py_BytesMain", "<module> .*", "spin .*", LOOP)


def test_a_stripped_interpreter_in_a_file_of_another_name_is_found():
    shutil.copy(DEBIAN, "service")
    recording = record("./service", PROGRAMS / "planted.py", 0.2, backend="bpf")
    assert_planted_split(steady_state(recording, "steady"), "planted.py", PLANTED,
                         due=200, least_samples=100, margin=0.1)


def test_a_script_that_is_gone_before_the_host_looks_has_named_frames():
    script = "import os\ndef brief():\n    sum(range(2_000_000))\n    os._exit(0)\nbrief()"
    recording = record("sh", "-c", f"for i in 1 2 3 4 5; do {DEBIAN} -S -c '{script}'; done",
                       backend="bpf")
    stacks = recording.stacks("--process", DEBIAN.name)
    early = recording.report()["capture"]["samples_before_runtime"]
    assert total(stacks, "brief (<string>)") >= 20 and not unknown_frames(stacks)
    assert early <= total(stacks) - script_samples(recording)


def test_samples_before_the_runtime_is_recognised_are_counted():
    shutil.copy(DEBIAN, "service")  # which only a sample in it gives away
    recording = record("./service", "-c", "sum(range(5_000_000))", backend="bpf")
    early = recording.report()["capture"]["samples_before_runtime"]
    assert 1 <= early <= total(recording.stacks()) - script_samples(recording)
    assert re.search(rf"{early} samples? taken before", sonde("report", recording).stdout)


def is_asleep(pid):
    return ") S " in Path(f"/proc/{pid}/stat").read_text()


def test_a_wait_has_script_frames_also_if_it_began_before_the_runtime_was_recognised():
    command = f"echo $$; read word; exec {DEBIAN} {FAULTS} waiting napping"

    def longest_wait(call):
        waits = sonde("export", "--format", "folded", "--type", "off-cpu", status=None).stdout
        return max((stack for stack in parse_folded(waits)
                    if "Py_RunMain" in stack.user and call in stack.user[-1]),
                   key=lambda stack: stack.value, default=None)

    with started(SONDE, "record", "--backend", "bpf", "--off-cpu", "--", "sh", "-c", command,
                 stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0) as recorder:
        pid = int(recorder.stdout.readline())
        with stopped(recorder):
            recorder.stdin.write(b"go\n")
            assert recorder.stdout.readline() == b"ready\n"
            wait_until(lambda: is_asleep(pid))
        wait_until(lambda: (wait := longest_wait("read")) and wait.value > 500_000)
        recorder.stdin.close()
        assert recorder.wait() == 0
    assert_in_order(longest_wait("read"), "<module> .*", "waiting .*", ".*read")
    assert_in_order(longest_wait("nanosleep"), "<module> .*", "napping .*", ".*nanosleep",
                    r".*schedule_\[k\]")


def test_a_thread_that_was_already_waiting_has_script_frames():
    with started(DEBIAN, FAULTS, "waiting", stdin=subprocess.PIPE,
                 stdout=subprocess.PIPE) as target:
        target.stdout.readline()
        wait_until(lambda: is_asleep(target.pid))
        recording = record(backend="bpf", flags=["--off-cpu", "-d", "100ms", "-p", target.pid])
    [stack] = recording.stacks("--type", "off-cpu")
    assert_in_order(stack, "_start", "<module> .*", "waiting .*", ".*read")


def test_an_allocation_has_script_frames():
    recording = record(DEBIAN, FAULTS, "napping", "growing", backend="bpf", flags=["--heap"])
    assert total(recording.stacks("--type", "mem-alloc"), "growing (python_faults.py)") >= 100 << 20


def test_why_blames_a_script_function():
    recording = record(DEBIAN, FAULTS, "napping", "turning", backend="bpf",
                       flags=["--sched", "--trace", "PySequence_Count"])
    late = json.loads(sonde("why", recording, "--deadline", "150ms", "--json").stdout)["late"]
    assert (late[-1]["cause"], late[-1]["duration_ns"] >= 2e8) == ("sleep", True)
    assert "napping (python_faults.py)" in late[-1]["culprit"]


def test_a_chain_that_is_corrupt_cyclic_or_too_deep_ends_as_truncated():
    recording = record(DEBIAN, FAULTS, "cyclic", "unmapped", "garbage", "deep", backend="bpf")
    stacks = [stack for stack in recording.stacks() if "spin (python_faults.py)" in stack.user]
    assert all(stack.truncated for stack in stacks), describe(stacks)
    assert {script_path(stack, ".py").replace("recurse;", "") for stack in stacks} == {
        "relinked;spin", "spin"}
    reasons = recording.report()["capture"]["truncated_by_reason"]
    assert reasons["script-broken"] >= 300 and reasons["script-too-deep"] >= 100


def without_symbols(python):
    """A copy whose table of symbols only the dynamic loader still finds."""
    image = bytearray(python.read_bytes())
    [table], [count] = struct.unpack_from("<Q", image, 0x28), struct.unpack_from("<H", image, 0x3c)
    for position in range(table + 4, table + 64 * count, 64):
        if image[position] in (SHT_SYMTAB, SHT_DYNSYM):
            image[position] = SHT_PROGBITS
    Path(shutil.copy(python, "python3")).write_bytes(image)
    return "./python3"


def claiming_to_be(minor):
    """A copy of the distribution's interpreter with another Py_Version."""
    symbols = run("readelf", "-W", "--dyn-syms", DEBIAN).stdout
    address = int(re.search(r": (\w+) .* Py_Version$", symbols, re.M)[1], 16)
    offset = max((int(start, 16), address - int(start, 16) + int(offset, 16)) for offset, start
                 in re.findall(r"LOAD +(\w+) (\w+)", run("readelf", "-Wl", DEBIAN).stdout)
                 if int(start, 16) <= address)[1]
    with open(shutil.copy(DEBIAN, "python3"), "r+b") as copy:
        copy.seek(offset + 2)
        copy.write(bytes([minor]))
    return "./python3"


@pytest.mark.parametrize("minor, cause", [(99, "knows only 3.8 to"), (12, "cannot be read"),
                                          (13, "table of offsets")])
def test_an_unknown_or_unreadable_interpreter_gives_native_frames_and_one_warning(minor, cause):
    command = f"{claiming_to_be(minor)} {PROGRAMS / 'planted.py'} 0.1"
    recording = record("sh", "-c", f"{command}; {command}", backend="bpf")
    [warning] = recording.report()["capture"]["warnings"]
    assert f"Python 3.{minor}" in warning and cause in warning
    assert total(recording.stacks(), LOOP) >= 100 and not script_samples(recording)


def test_an_interpreter_without_any_symbols_is_refused_by_name():
    recording = record(without_symbols(DEBIAN), "-c", "pass", backend="bpf")
    assert "no symbols to tell its version by" in recording.stderr


def test_reports_hide_the_interpreter_and_exports_show_it_unless_told_otherwise():
    recording = record(DEBIAN, PROGRAMS / "planted.py", 0.3, backend="bpf")
    hottest = recording.report()["functions"][0]
    assert (hottest["name"], hottest["line"]) == ("spin (planted.py)", 12)
    shown = recording.report("--interpreter-frames", "show")["functions"]
    assert next(function for function in shown if function["name"] == LOOP)["total_share"] > 0.5

    whole, bare = recording.stacks(), recording.stacks("--interpreter-frames", "hide")
    assert total(whole) == total(bare)
    assert total(bare, "light (planted.py)") == total(whole, "light (planted.py)") > 0
    assert not total((stack for stack in bare if script_path(stack, ".py")), LOOP)
    assert "show or hide" in sonde("report", "--interpreter-frames", "no", status=2).stderr


def names_of_maps(*flags):
    """Those of the BPF maps that a recorder holds."""
    with started(SONDE, "record", *flags, "--", "sh", "-c", "echo; cat", stdin=subprocess.PIPE,
                 stdout=subprocess.PIPE) as recorder:
        recorder.stdout.readline()
        notes = run("sh", "-c", f"cat /proc/{recorder.pid}/fdinfo/*", status=None).stdout
        return {run("bpftool", "map", "show", "id", number).stdout.split()[3]
                for number in re.findall(r"^map_id:\s*(\d+)", notes, re.M)}


def test_a_runtime_can_be_switched_off_and_the_last_takes_its_kernel_memory_along():
    recording = record(DEBIAN, PROGRAMS / "planted.py", 0.1, backend="bpf",
                       flags=["--no-runtime", "python"])
    assert total(recording.stacks(), LOOP) >= 50 and not script_samples(recording)
    assert not recording.report()["capture"]["warnings"]
    assert "script_walks" in names_of_maps()
    assert not any(name.startswith("script") for name in names_of_maps("--no-runtime", "all"))
    assert "python" in sonde("record", "--no-runtime", "cobol", "--", "true", status=2).stderr


def test_the_perf_back_end_says_that_script_frames_need_bpf():
    recording = record(DEBIAN, PROGRAMS / "planted.py", 0.1, backend="perf")
    assert "script frames need the bpf back end" in recording.stderr
    assert total(recording.stacks(), LOOP) >= 50
