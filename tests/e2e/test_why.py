"""`sonde why` on programs with faults planted at known turns."""

import contextlib
import functools
import os
import re
import statistics
from pathlib import Path

import pytest

from probe_support import build
from support import record, sonde
from why_support import (FAULTS, FAULTS_ON_PERF, assert_explained, planted_misses, right_ones,
                         why)

pytestmark = pytest.mark.needs_root

MS = 1_000_000
ROUNDS = 8
MIXED = ("running", "preempted", "lock", "sleep", "io", "page-fault")
TRUTHS = {"bpf": FAULTS, "perf": FAULTS_ON_PERF}


def record_turns(rounds, *faults, path="log", flags=("--sched",), **options):
    return record(build("late_turns.c", "-g"), rounds, path, *faults, flags=flags, **options)


@pytest.fixture(scope="module")
def mixed(tmp_path_factory):
    """Gives a back end's one recording of all those faults, its answer, and the planted misses."""
    @functools.cache
    def of(backend):
        folder = tmp_path_factory.mktemp(backend)
        recording = record_turns(ROUNDS, *MIXED, path=folder / "log", backend=backend,
                                 output=folder / "mixed.sonde")
        answer = why(recording)
        return recording, answer, planted_misses(recording.stdout, answer)
    return of


def test_planted_faults_get_their_cause_and_culprit(mixed, backend):
    _, answer, found = mixed(backend)
    assert answer["total"] == ROUNDS * len(MIXED) * 6
    assert [len(found[fault]) for fault in MIXED] == [ROUNDS] * len(MIXED)
    assert_explained(found, TRUTHS[backend])


@pytest.mark.parametrize("fault", ["running", "preempted", "lock", "sleep"])
def test_the_blamed_part_is_as_long_as_the_fault(mixed, backend, fault):
    misses = right_ones(mixed(backend)[2], TRUTHS[backend], fault)
    assert 19 * MS < statistics.median(miss["parts"][0]["ns"] for miss in misses) < 25 * MS


@pytest.mark.parametrize("fault, function", [
    ("running", "plan_path"), ("lock", "publish_map"), ("sleep", "wait_for_sensor"),
    ("io", "save_log"), ("page-fault", "grow_buffer")])
def test_the_blamed_part_has_its_stack(mixed, fault, function):
    for miss in right_ones(mixed("bpf")[2], FAULTS, fault):
        assert f";control_step;{function}" in ";".join(miss["parts"][0]["stack"])


def test_a_wait_is_followed_to_the_thread_that_ended_it(mixed):
    for miss in right_ones(mixed("bpf")[2], FAULTS, "lock"):
        meanwhile = miss["parts"][0]["meanwhile"]
        assert re.fullmatch(r"map-writer ran for \S+ ms in rebuild_map\(\).*", meanwhile["summary"])
        assert "rebuild_map" in meanwhile["stack"]


def test_the_text_groups_by_cause_and_gives_each_a_next_step(mixed):
    text = sonde("why", mixed("bpf")[0]).stdout
    assert re.match(r"control: \d+ of 288 late \(deadline 8 ms, worst ", text)
    for row in (r"preempted +by camera-hog \(tid \d+, SCHED_FIFO 60\) on CPU \d+",
                r"lock +in publish_map\(\), released by map-writer",
                r"page-fault +[\d,]+ minor faults in grow_buffer\(\)",
                r"io +in save_log\(\)"):
        assert re.search(rf"^ +\d+  {row}", text, re.MULTILINE), text
    assert text.count("Next step") >= len(MIXED)
    assert "█" in text.split("The worst")[1]
    assert max(map(len, text.split("\n"))) <= 100


def test_the_perf_back_end_says_what_it_cannot_see(mixed):
    assert any("who woke" in note for note in mixed("perf")[1]["notes"])


def test_fail_exits_with_1_only_if_a_span_is_late(mixed):
    recording = mixed("bpf")[0]
    assert why(recording, "--fail", status=1)["late"]
    assert why(recording, "--fail", "--deadline", "1m")["late"] == []


def test_filters_choose_the_spans_but_not_the_evidence(mixed):
    recording, answer, _ = mixed("bpf")
    middle = answer["late"][len(answer["late"]) // 2]["start_ns"]
    later = why(recording, "--thread", "control", "--from", f"{middle}ns")["late"]
    assert [(miss["start_ns"], miss["cause"]) for miss in later] == [
        (miss["start_ns"], miss["cause"]) for miss in answer["late"] if miss["start_ns"] >= middle]


@pytest.mark.parametrize("flags, words", [
    (("--span", "contrl"), "There are: control"), (("--deadline", "soon"), "like 50us"),
    (("--period", "0ms"), "--period"), (("--thread", "map-writer"), "filters")])
def test_bad_options_are_refused_with_the_remedy(mixed, flags, words):
    assert words in sonde("why", mixed("bpf")[0], *flags, status=2).stderr


def test_a_recording_without_spans_is_told_how_to_get_some():
    assert "--trace" in sonde("why", record("true"), status=2).stderr


@contextlib.contextmanager
def cgroup_with_quota(quota_us, period_us):
    """Gives its cgroup.procs."""
    root = Path("/sys/fs/cgroup")
    is_unified = (root / "cgroup.controllers").exists()
    folder = (root if is_unified else root / "cpu") / f"sonde-test-{os.getpid()}"
    folder.mkdir()
    try:
        if is_unified:
            (folder / "cpu.max").write_text(f"{quota_us} {period_us}")
        else:
            (folder / "cpu.cfs_period_us").write_text(str(period_us))
            (folder / "cpu.cfs_quota_us").write_text(str(quota_us))
        # The greatest weight keeps other programs out of the figures.
        (folder / ("cpu.weight" if is_unified else "cpu.shares")).write_text(
            "10000" if is_unified else "262144")
        yield folder / "cgroup.procs"
    finally:
        folder.rmdir()


def test_a_cgroups_quota_is_throttling(backend):
    with cgroup_with_quota(10_000, 100_000) as procs:
        recording = record_turns(6, "throttled", path=procs, backend=backend)
    assert_explained(planted_misses(recording.stdout, why(recording)), TRUTHS[backend], 0.8)


def test_with_a_period_a_late_start_is_explained_over_the_gap_and_its_pace_noticed(backend):
    recording = record_turns(12, "late-start", backend=backend)
    assert set(planted_misses(recording.stdout, why(recording))["late-start"]) == {None}
    answer = why(recording, "--period", "4ms", "--fail", status=1)
    found = planted_misses(recording.stdout, answer)
    assert_explained(found, TRUTHS[backend], 0.9)
    assert {miss["kind"] for miss in found["late-start"]} == {"late-start"}
    (group,) = (g for g in answer["spans"][0]["groups"] if "camera-hog" in g["culprit"]
                and g["kind"] == "late-start")
    assert group["recurs_every_ns"] == pytest.approx(60 * MS, rel=0.05)


def test_without_the_scheduler_samples_explain_work_and_the_rest_is_unknown():
    recording = record_turns(5, "running", "sleep", flags=())
    answer = why(recording)
    assert_explained(planted_misses(recording.stdout, answer),
                     {**FAULTS, "sleep": ("unknown", [])}, 0.9)
    assert any("--sched" in note for note in answer["notes"])


def test_off_cpu_samples_explain_waits():
    recording = record_turns(5, "running", "sleep", "lock", flags=("--off-cpu",))
    assert_explained(planted_misses(recording.stdout, why(recording)), FAULTS_ON_PERF, 0.9)


def test_a_flight_recorders_snapshot_explains_the_miss_that_saved_it(backend):
    recording = record_turns(3, "lock", flags=("--sched", "--last", "10s"), backend=backend)
    assert "saved recording.1.sonde" in recording.stderr
    assert_explained(planted_misses(recording.stdout, why("recording.1.sonde")), TRUTHS[backend],
                     0.6)


# For late_frames.cpp, also what the story of the other threads must say, in order.
STALLS = {
    "mutex": ("lock", ["TextureCache::lookup()", "released by loader"],
              r"loader slept .* game::TextureCache::download"),
    "job": ("lock", ["Worker::finish()", "woken by physics"], r"physics ran .*solve_contacts"),
    "chain": ("lock", ["Worker::finish()", "woken by physics"],
              r"physics waited .*TextureCache::lookup.*; loader slept .*TextureCache::download"),
    "retry": ("lock", ["finish_impatiently()", "woken by loader"], r"loader slept for 2\d\.\d ms"),
    "timeout": ("sleep", ["await_gamepad()"], None),
    "future": ("lock", ["compile_shader()"], r"ran .*solve_contacts"),
    "pipe": ("io", ["ask_server(", "woken by loader"], r"loader slept"),
    "sort": ("running", ["sort_sprites(", "paint"], None),
}


@pytest.mark.parametrize("compiler, level", [("g++", "-O2"), ("clang++", "-O0")])
def test_outliers_of_a_cpp_program_are_blamed_on_its_code_and_not_the_librarys(compiler, level):
    program = build("late_frames.cpp", "-g", level, compiler=compiler)
    recording = record("taskset", "-c", max(os.sched_getaffinity(0)), "chrt", "-f", 50, program, 3,
                       flags=("--sched",), backend="bpf")
    answer = why(recording)
    assert [(span["name"], span["deadline_ns"]) for span in answer["spans"]] == [("frame", None)]
    found = planted_misses(recording.stdout, answer)
    truths = {way: stall[:2] for way, stall in STALLS.items()}
    assert_explained(found, truths, 0.9)
    for way, (_, _, story) in STALLS.items():
        told = [miss["parts"][0].get("meanwhile", {}).get("summary", "")
                for miss in right_ones(found, truths, way)]
        assert any(re.search(story, text) for text in told) if story else not any(told), told
