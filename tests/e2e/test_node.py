"""JavaScript frames, with the Node.js that is installed."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest
from checks import describe
from node_support import PLANTED, assert_split, steady_threads
from script_support import (
    assert_in_order, assert_planted_split, hottest_lines, query, script_path)
from support import PROGRAMS, record, run, started, total

pytestmark = pytest.mark.needs_root
SCENES = ("names", "native", "resumed", "worker", "collected", "deep")
TIERS = {
    "interpreted": "--no-opt --no-maglev --no-sparkplug",
    "baseline": "--no-opt --no-maglev --always-sparkplug",
    "maglev": "--no-opt --maglev",
    "turbofan": "--no-maglev --trace-turbo-inlining",
}


@pytest.fixture(scope="module")
def node():
    return shutil.which("node")


@pytest.fixture(scope="module")
def scenes(node, tmp_path_factory):
    """Every collection moves all the code that it can."""
    return record(node, "--expose-gc", "--compact-on-every-full-gc", PROGRAMS / "scenes.js",
                  *SCENES, backend="bpf", output=tmp_path_factory.mktemp("node") / "scenes.sonde")


def line_of(program, text):
    lines = (PROGRAMS / program).read_text().split("\n")
    [number] = (number for number, line in enumerate(lines, 1) if text in line)
    return number


def hottest(recording, frame):
    stacks = [stack for stack in recording.stacks() if frame in stack.user]
    assert stacks, f"no {frame}:{describe(recording.stacks())}"
    return max(stacks, key=lambda stack: stack.value)


def test_a_planted_split_is_found_with_no_flag_in_the_target(node):
    recording = record(node, PROGRAMS / "planted.js", 0.6, backend="bpf")
    assert_split(recording, due=600)
    assert not recording.report()["capture"]["warnings"]
    assert_in_order(hottest(recording, "light (planted.js)"), "node::Start",
                    "v8::internal::Execution::Call", r"Module\._compile .*", r"spin .*")


def test_every_tier_gives_callers_and_lines_also_when_inlined(node):
    """Where Node.js is built without Maglev, that turn is one more of baseline code."""
    program = PROGRAMS / "planted.js"
    script = "".join(f"{node} {flags} {program} 0.4 & " for flags in TIERS.values())
    if run(node, "-p", "process.versions.v8").stdout.startswith("10."):
        script = re.sub("--(no-)?maglev", "", script)
    recording = record("sh", "-c", f"{script} wait", backend="bpf")
    assert re.search(r"Inlining .*SharedFunctionInfo spin>.* into .*repeat", recording.stdout)
    calls = {"spin": "number++", "heavy": "// heavy", "light": "// light"}
    for tier, tid in zip(TIERS, steady_threads(recording), strict=True):
        stacks = recording.stacks("--thread", tid)
        stacks = [stack for stack in stacks if "repeat (planted.js)" in stack.user
                  and "warmUp (planted.js)" not in stack.user]
        assert_planted_split(stacks, "planted.js", PLANTED, due=400, least_samples=80, margin=0.1)
        for function, text in calls.items():
            [lines] = query(recording, f"""
                SELECT avg(line IS {line_of("planted.js", text)}) AS right_share
                FROM samples JOIN stack_frames USING (stack_id)
                WHERE tid = {tid} AND stack_frames.function = '{function} (planted.js)'""")
            assert lines["right_share"] >= 0.9, f"{function} in {tier} code"


def test_names_are_javascripts_own_in_any_alphabet(scenes):
    stack = hottest(scenes, "get 面積 (scenes.js)")
    assert_in_order(stack, r"names .*", r"many𝒱 \(crowded é.js\)", r"named\.assigned .*",
                    r"get 面積 .*", r"burn .*")
    assert hottest_lines(scenes, "many𝒱")[0] == 103
    assert hottest_lines(scenes, "burn")[0] == line_of("scenes.js", "// burn")


def test_frames_lie_between_native_ones_in_call_order(scenes):
    stack = hottest(scenes, "reviver (scenes.js)")
    assert_in_order(stack, "node::Start", r"native .*", r"v8::internal::Execution::Call",
                    r"reviver .*", r"burn .*")
    # zlib keeps no frame pointers, so its first samples, before its tables are in, are all native.
    [middle] = query(scenes, """SELECT (min(time_ns) + max(time_ns)) / 2 AS time_ns FROM samples
        WHERE stack_id IN (SELECT id FROM stacks WHERE instr(folded, ';deflate;'))""")
    later = scenes.stacks("--from", f"{middle['time_ns']}ns")
    deflating = [stack for stack in later if "deflate" in stack.user]
    assert total(deflating, "native (scenes.js)") >= 0.9 * total(deflating) >= 30


def test_a_resumed_function_and_a_worker_thread_have_their_own_stacks(scenes):
    assert script_path(hottest(scenes, "resumed (scenes.js)"), "scenes.js") == "resumed;busy;burn"
    assert hottest_lines(scenes, "resumed")[0] == line_of("scenes.js", "// resumed")
    stack = hottest(scenes, "inWorker (scenes.js)")
    assert script_path(stack, "scenes.js") == "<anonymous>;inWorker;busy;burn"
    assert "node::worker::Worker::Run" in stack.user and not stack.truncated


def test_code_that_the_collector_moves_and_frees_keeps_its_names(scenes):
    rows = query(scenes, """
        SELECT stack_frames.function, line, sum(count) AS samples
        FROM samples JOIN stack_frames USING (stack_id)
        WHERE stack_frames.function GLOB 'inner[0-9]*' GROUP BY 1, 2""")
    assert len({row["function"] for row in rows}) >= 18
    for row in rows:
        number = int(re.fullmatch(r"inner(\d+) \(pair\1\.js\)", row["function"])[1])
        assert row["line"] in (number + 1, None)
    assert sum(row["samples"] for row in rows if not row["line"]) <= 0.1 * sum(
        row["samples"] for row in rows)
    unnamed = []  # a caller that moved before the host read it has no name, and never a wrong one
    for stack in scenes.stacks():
        inner = re.search(r"([^;]*);inner(\d+) ", ";".join(stack.user))
        if inner and inner[1] != f"outer{inner[2]} (pair{inner[2]}.js)":
            assert inner[1] == "[javascript]", describe([stack])
            unnamed.append(stack)
    assert total(unnamed) <= 0.1 * sum(row["samples"] for row in rows), describe(unnamed)


def test_a_deep_stack_is_whole_until_it_passes_the_limit(scenes):
    stacks = [stack for stack in scenes.stacks()
              if {"descend (scenes.js)", "burn (scenes.js)"} <= set(stack.user)]
    whole = [stack for stack in stacks if not stack.truncated]
    assert {stack.user.count("descend (scenes.js)") for stack in whole} == {301}
    assert total(whole) >= 10 and total(stacks) - total(whole) >= 10


def test_a_running_process_is_joined_and_its_waits_have_script_frames(node):
    script = """const cell = new Int32Array(new SharedArrayBuffer(4));
        function nap() { Atomics.wait(cell, 0, 0, 2) }
        console.log("ready");
        for (;;) nap();"""
    with started(node, "-e", script, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        recording = record(backend="bpf", flags=("-p", process.pid, "-d", "1s", "--off-cpu"))
    stacks = recording.stacks("--type", "off-cpu", "--thread", process.pid)
    # The first waits come before the runtime is recognised.
    scripted = [stack for stack in stacks if script_path(stack, "[eval]")]
    assert total(scripted, "nap ([eval])") >= 0.9 * total(scripted) > 0


def test_an_unknown_version_gives_native_frames_and_one_warning(node):
    """A copy of V8's binary says that it is of version 99, but not in its snapshot."""
    libraries = "process.report.getReport().sharedObjects.filter(path => /libnode/.test(path))"
    version, files = (run(node, "-p", expression).stdout.strip()
                      for expression in ("process.versions.v8", f"{libraries}.join()"))
    binary = Path(files or node)
    copy = Path(binary.name).resolve()
    copy.write_bytes(binary.read_bytes().replace(version.encode(), b"99" + version[2:].encode(), 1))
    copy.chmod(0o755)
    command = f"{node if files else copy} {PROGRAMS / 'planted.js'} 0.1"
    recording = record("env", f"LD_PRELOAD={copy if files else ''}", "sh", "-c",
                       f"{command}; {command}", backend="bpf")
    copy.unlink()
    [warning] = recording.report()["capture"]["warnings"]
    assert "Node.js with V8 99." in warning and "knows only Node.js 18" in warning
    stacks = recording.stacks()
    assert total(stacks, "v8::Function::Call") >= 100
    assert not any(script_path(stack, ".js") for stack in stacks)
