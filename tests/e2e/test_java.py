"""Java frames: from the agent of --java, and from the JVM's own structures without it."""

import re
import shutil
import signal

import pytest
from checks import describe
from java_support import (FREQUENCY_HZ, OUTLINED_LOOP, assert_planted, assert_varied,
                          contained_jvm, line_of, path_in, program, steady_stacks)
from script_support import assert_in_order, query
from support import SONDE, Recording, record, run, sonde, total

pytestmark = pytest.mark.needs_root
VARIED = "shop.till.Varied"


@pytest.fixture
def java():
    return shutil.which("java")


def hottest(stacks, through):
    return max((stack for stack in stacks if through in stack.frames), key=lambda one: one.value)


def lines_of(recording, function):
    return {row["line"] for row in query(
        recording, f"SELECT DISTINCT line FROM stack_frames WHERE function = '{function}'")}


def assert_library_and_sleep_have_java_frames(recording):
    assert_in_order(hottest(recording.stacks(), "Java_java_util_zip_Deflater_deflateBytesBytes"),
                    f"{VARIED}.main", f"{VARIED}.compress", "java.util.zip.Deflater.deflate",
                    "Java_java_util_zip_Deflater_deflateBytesBytes", "deflate")
    sleep = hottest(recording.stacks("--type", "off-cpu"), f"{VARIED}.nap")
    assert_in_order(sleep, f"{VARIED}.main", f"{VARIED}.nap", "java.lang.Thread.sleep",
                    "JVM_Sleep.*")
    assert not sleep.truncated and sleep.value > 250_000
    assert line_of("Varied.java", "THE SLEEP") in lines_of(recording, f"{VARIED}.nap")


def test_the_agent_finds_a_planted_split_in_inlined_methods_and_counts_time_once(java, backend):
    recording = record(*program(java, "Planted", 1.2, options=OUTLINED_LOOP),
                       backend=backend, flags=["--java"])
    assert_planted(recording, int(recording.stdout.split()[-1]))
    assert line_of("Planted.java", "HEAVY CALL") in lines_of(recording, "Planted.heavy")
    assert recording.report()["java"]["walks"] > 50


def test_the_agent_can_be_started_again_in_a_container_under_another_user(java):
    with contained_jvm(java, 1) as jvm:
        with jvm.sampled_by_agent("max_depth=2,frequency=100"):
            jvm.burst_ns()
        first = Recording("recording.sonde")
        report = first.report()["java"]
        assert report["attached"] and report["frequency_hz"] == 100
        assert 30 < report["walks"] < 130
        stack = hottest(first.stacks(), "Planted.mix")
        assert stack.truncated and stack.user == ("Planted.heavy", "Planted.mix")

        with jvm.sampled_by_agent():
            cpu_ns = jvm.burst_ns()
        assert_planted(Recording("recording.sonde"), cpu_ns)


def test_a_full_ring_loses_samples_and_says_so(java):
    with contained_jvm(java, 0.8) as jvm:
        lost = {}
        for size in (64, 8192):
            with jvm.sampled_by_agent(f"sample_ring_size={size}") as recorder:
                recorder.send_signal(signal.SIGSTOP)
                jvm.burst_ns()
                recorder.send_signal(signal.SIGCONT)
            [row] = query("recording.sonde",
                          "SELECT total(count) AS lost FROM losses WHERE source = 'java'")
            lost[size] = row["lost"]
    assert lost[64] > 0 and lost[8192] == 0


def test_with_the_agent_failed_walks_are_counted_and_all_stacks_have_java_frames(java):
    recording = record(*program(java, VARIED, 0.3),
                       flags=["--java=method_cache_size=64", "--off-cpu"])
    assert_varied(recording.stacks())
    assert_library_and_sleep_have_java_frames(recording)
    stacks = recording.stacks()
    assert total(stacks, "[unknown]") + total(stacks, "[java]") <= 0.01 * total(stacks)
    # AsyncGetCallTrace cannot leave a prologue or a dispatch stub, where Varied often is.
    report = recording.report()["java"]
    assert report["failed_by_reason"]["unknown-frame"] > 10
    assert report["failed"] == sum(report["failed_by_reason"].values())
    assert report["mended"] >= 0.9 * report["failed"]
    assert "unknown-frame" in sonde("report", recording).stdout


def test_without_the_agent_a_planted_split_is_found_with_no_flag(java, backend):
    recording = record(*program(java, "Planted", 0.8), backend=backend)
    assert_planted(recording, int(recording.stdout.split()[-1]))
    assert_in_order(hottest(steady_stacks(recording), "Planted.heavy"),
                    "start_thread", "JavaMain", "Planted.main")
    assert "java" not in recording.report()


@pytest.mark.parametrize("mode", ["-Xmixed", "-Xint"])
def test_without_the_agent_every_kind_of_frame_is_in_call_order(java, mode):
    recording = record(*program(java, VARIED, 0.3, options=[mode]), flags=["--off-cpu"])
    assert_varied(recording.stacks())
    assert_library_and_sleep_have_java_frames(recording)
    initialiser = hottest(recording.stacks(), f"{VARIED}.größe𝛑")
    between = initialiser.user[initialiser.user.index(f"{VARIED}.main") + 1:
                               initialiser.user.index(f"{VARIED}$Late.<clinit>")]
    assert between, "the JVM's own frames are missing"


def test_native_allocations_have_java_frames(java):
    stacks = record(*program(java, VARIED, 0.05), flags=["--heap"]).stacks("--type", "mem-alloc")
    assert_in_order(hottest(stacks, "Java_java_util_zip_Deflater_init"), f"{VARIED}.main",
                    f"{VARIED}.compress", "java.util.zip.Deflater.init")


def test_without_the_agent_code_that_comes_and_goes_gets_no_false_callers(java):
    recording = record(*program(java, "Churn", 1.5))
    assert int(recording.stdout.split()[-1]) > 0, "no class was unloaded"
    stacks = [stack for stack in recording.stacks() if "Churn$Plugin.count" in stack.user]
    wanted = re.compile(r".*\.reload;\$Plugin.applyAsLong;\$Plugin.count(;\$Plugin.rare)?"
                        r"(;\$Plugin\$\w+.sides)?")
    whole = [stack for stack in stacks if not stack.truncated]
    false = [stack for stack in whole if not wanted.fullmatch(path_in(stack, "Churn"))]
    assert not false, describe(false)
    assert total(whole) > max(20, 0.9 * total(stacks)), describe(stacks)


@pytest.mark.parametrize("defer, is_refreshed", [("1h", False), ("100ms", True)])
def test_a_full_table_of_symbols_takes_no_more_until_it_is_refreshed(java, defer, is_refreshed):
    recording = record(*program(java, "Planted", 0.5), frequency_hz=4999, flags=[
        f"--java-symbols=max_symbol_file_size=16K,refresh_defer_duration={defer}"])
    assert recording.stderr.count("symbols reached 16") == 1
    assert (total(recording.stacks(), "Planted.steady") > 500) == is_refreshed


def test_it_can_be_switched_off(java):
    stacks = record(*program(java, "Planted", 0), flags=["--no-runtime", "java"]).stacks()
    assert total(stacks, "[jit]") > 100 and not any(path_in(stack, "Planted") for stack in stacks)


def test_a_jvm_whose_memory_cannot_be_read_gets_one_warning(java):
    result = run("setpriv", "--bounding-set", "-sys_ptrace", SONDE, "record", "-F", FREQUENCY_HZ,
                 "--user", "nobody", "--", java, "-Xshare:off", "-version")
    assert result.stderr.count("no Java frames, because reading its memory needs") == 1


def test_a_program_that_is_no_jvm_gets_a_warning():
    assert "found no JVM" in record("true", flags=["--java"]).stderr


@pytest.mark.parametrize("setting, cause", [
    ("--java=frequency=0", "1 to 1000"),
    ("--java=fast=1", "no key"),
    ("--java-symbols=max_symbol_file_size=1G", "16K to 100M"),
    ("--java-symbols=refresh_defer_duration=soon", "100ms to 1h"),
])
def test_a_wrong_setting_is_refused(setting, cause):
    assert cause in sonde("record", setting, "--", "true", status=2).stderr
