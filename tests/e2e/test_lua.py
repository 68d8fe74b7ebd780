"""Lua and LuaJIT frames, with the distribution's builds. tests/matrix/ repeats some with others."""

import re
import shutil
from pathlib import Path

import pytest
from checks import describe
from script_support import (assert_in_order, assert_planted_split, hottest_lines, script_path,
                            steady_state, unknown_frames)
from support import PROGRAMS, compile_program, record, run, total

pytestmark = pytest.mark.needs_root
SCRIPT = PROGRAMS / "planted.lua"
FAULTS = PROGRAMS / "lua_faults.lua"
CALLBACK = "light;<function:21>;Work:spin"
PLANTED = {"<main>;steady;heavy;Work:spin": 0.75, f"<main>;steady;{CALLBACK}": 0.25}
IN_COROUTINES = {"<main>;steady;producer;heavy;Work:spin": 0.75,
                 f"<main>;steady;producer;{CALLBACK}": 0.25}
NATIVE = r"[^ ]*"
LIBRARIES = {"lua5.1": "lua5.1", "lua5.3": "lua5.3", "lua5.4": "lua5.4", "luajit": "luajit-5.1"}


@pytest.fixture(params=["lua5.1", "lua5.3", "lua5.4", "luajit", "luajit -joff"])
def lua(request):
    return request.param.split()


def hottest_through(stacks, function):
    return max((stack for stack in stacks if f"{function} (planted.lua)" in stack.user),
               key=lambda stack: stack.value)


def test_a_planted_split_is_found_with_its_lines_and_in_call_order(lua):
    recording = record(*lua, SCRIPT, 0.25, backend="bpf", frequency_hz=1999)
    stacks = steady_state(recording, "steady")
    assert_planted_split(stacks, "planted.lua", PLANTED, due=500)
    assert hottest_lines(recording, "heavy")[0] == 16
    assert hottest_lines(recording, "steady")[:2] == [40, 41]
    assert hottest_lines(recording, "Work:spin")[0] in (9, 10)  # a trace has the loop's
    assert_in_order(hottest_through(stacks, "light"), "lua_pcallk?", "<main> .*",
                    "light .*", NATIVE, NATIVE, "<function:21> .*", "Work:spin .*")
    assert recording.report()["functions"][0]["name"] == "Work:spin (planted.lua)"


def test_a_coroutine_is_shown_under_what_resumed_it(lua):
    recording = record(*lua, SCRIPT, 0.25, "coroutines", backend="bpf", frequency_hz=1999)
    stacks = steady_state(recording, "steady")
    assert_planted_split(stacks, "planted.lua", IN_COROUTINES, due=500)
    resume = NATIVE if "luajit" in str(lua[0]) else "lua_resume"
    assert_in_order(hottest_through(stacks, "light"),
                    "steady .*", resume, "producer .*", resume, "light .*")


def test_calls_and_returns_that_are_half_done_give_no_false_caller(lua):
    recording = record(*lua, FAULTS, "churn", 0.4, backend="bpf", frequency_hz=4999)
    stacks = steady_state(recording, "kinds.churn")
    paths = {f"<main>;kinds.churn;{path}" for path in (
        "sorter;less", "pump;counter", "catcher;thrower", "indexer;index", "varargs;count",
        "waves;wave")}
    assert_planted_split(stacks, "lua_faults.lua", dict.fromkeys(paths, 0), margin=1)
    if lua[1:] or "luajit" not in str(lua[0]):  # or else some are inlined
        assert paths <= {script_path(stack, ".lua") for stack in stacks}


@pytest.mark.parametrize("package, linkage, kind", [
    ("lua5.1", "static", "unprotected"), ("lua5.3", "shared", "text"),
    ("lua5.4", "static", "resume"), ("luajit", "static", "pcall")])
def test_an_embedded_interpreter_is_found_on_its_own_thread_alone(package, linkage, kind):
    name = LIBRARIES[package]
    library = ("-s", "-no-pie", f"-l:lib{name}.a") if linkage == "static" else (f"-l{name}",)
    headers = run("pkg-config", "--cflags", package).stdout.split()
    host = compile_program("lua_host.c", "-O2", "-pthread", *headers, *library, "-lm", "-ldl")
    recording = record(host, SCRIPT, 0.3, kind, backend="bpf", frequency_hz=1999)
    stacks = steady_state(recording, "steady", "--thread", "scripted")
    file = '"]' if kind == "text" else "planted.lua"
    # The script's clock is the process's, so the other thread blurs the split.
    assert_planted_split(stacks, file, PLANTED, least_samples=100, margin=0.15)
    others = recording.stacks("--thread", "lua_host")
    assert others and not any(script_path(stack, file) for stack in others), describe(others)


@pytest.mark.parametrize("lua", ["lua5.4", "luajit"])
def test_a_wait_has_script_frames(lua):
    recording = record(lua, FAULTS, "nap", 0.1, backend="bpf", flags=["--off-cpu"])
    waits = recording.stacks("--type", "off-cpu", "--process", lua)
    longest = max((stack for stack in waits if "wait4" in stack.user), key=lambda s: s.value)
    assert_in_order(longest, "<main> .*", "kinds.nap .*", ".*system", r".*schedule_\[k\]")


def test_a_chain_that_is_too_deep_ends_as_truncated():
    recording = record("lua5.1", FAULTS, "deep", 0.15, backend="bpf")
    stacks = [stack for stack in recording.stacks() if "burn (lua_faults.lua)" in stack.user]
    assert total(stacks) >= 30 and all(stack.truncated for stack in stacks)


def test_samples_that_outlast_their_period_are_warned_of():
    recording = record("lua5.1", FAULTS, "deep", 0.3, backend="bpf", flags=("-F", 4999))
    assert "their time is undercounted" in recording.stderr


def test_a_script_that_is_gone_before_the_host_looks_has_named_frames():
    shutil.copy(FAULTS, "größe.lua")
    recording = record("sh", "-c", "for i in 1 2 3; do lua5.4 größe.lua brief 0.05; done",
                       backend="bpf")
    stacks = recording.stacks()
    assert total(stacks, "kinds.brief (größe.lua)") >= 20 and not unknown_frames(stacks)


@pytest.mark.parametrize("lua, compiler, path", [
    ("lua5.4", "luac5.4 -s -o code.out gone.lua", "<main>;<function:50>;<function:2>"),
    ("luajit", "luajit -b -t raw gone.lua code.out", "<function>;<function>;<function>")])
def test_a_function_without_its_source_is_named_by_its_line(lua, compiler, path):
    shutil.copy(FAULTS, "gone.lua")
    run(*compiler.split())
    Path("gone.lua").unlink()
    stacks = record(lua, "code.out", "brief", 0.15, backend="bpf").stacks()
    assert total(stack for stack in stacks if script_path(stack, "") == path) >= 30


def claiming(program, truth, lie):
    copy = Path(shutil.copy(shutil.which(program), "."))
    copy.write_bytes(copy.read_bytes().replace(truth, lie))
    return f"./{program}"


@pytest.mark.parametrize("program, truth, lie, cause", [
    ("lua5.2", b"", b"", "Lua 5.2.4 .* knows only 5.1"),
    ("lua5.3", b"Lua 5.3.6", b"Lua 5.4.6", "Lua 5.4.6 .* cannot be read"),
    ("luajit", b"LuaJIT 2.1", b"LuaJIT 2.9", "LuaJIT 2.9.* knows only 2.1")])
def test_an_unknown_or_unreadable_interpreter_gives_native_frames_and_one_warning(
        program, truth, lie, cause):
    recording = record(claiming(program, truth, lie), SCRIPT, 0.1, backend="bpf")
    [warning] = recording.report()["capture"]["warnings"]
    assert re.match(cause, warning)
    stacks = recording.stacks()
    assert total(stacks) >= 150 and not any(script_path(stack, ".lua") for stack in stacks)
