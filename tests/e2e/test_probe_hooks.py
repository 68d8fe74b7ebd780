"""Functions timed through -finstrument-functions."""

import pytest
from probe_support import INCLUDE, build, lost, query, record_probes, span_counts
from support import BUILD, compile_program

BUILDS = [("g++", "-finstrument-functions", "-O2"), ("g++", "-finstrument-functions", "-O0"),
          ("clang++", "-finstrument-functions", "-O2"),
          ("clang++", "-finstrument-functions-after-inlining", "-O2")]
UNGOVERNED = ("--budget", "100")


def trace(pattern, *arguments, recipe=BUILDS[0], flags=UNGOVERNED):
    program = build("probe_hooks.cpp", *recipe[1:], compiler=recipe[0])
    return record_probes(program, *arguments, flags=("--trace", pattern, *flags))


@pytest.mark.parametrize("recipe", BUILDS, ids=" ".join)
def test_matching_functions_are_timed_and_nest(recipe):
    recording = trace("work::*", "calls", recipe=recipe)
    assert span_counts(recording, "1") == {
        "work::branch": 50, "work::leaf": 100, "work::descend": 10}
    assert span_counts(recording, "depth = 1 AND duration_ns > 19000")["work::leaf"] == 100
    assert query(recording, "SELECT depth FROM spans WHERE name = 'work::descend' AND NOT is_open "
                            "ORDER BY start_ns, 1") == [(depth,) for depth in range(10)]


@pytest.mark.parametrize("recipe", BUILDS, ids=" ".join)
@pytest.mark.parametrize("jump", ["longjmp", "exception"])
def test_functions_that_are_jumped_out_of_are_marked_and_the_rest_stay_right(recipe, jump):
    recording = trace("work::*", "jumps", 1 if jump == "longjmp" else 2, recipe=recipe)
    assert span_counts(recording, "name != 'work::descend' AND NOT is_open") == {
        "work::catcher": 20, "work::leaf": 20}
    assert span_counts(recording, "name = 'work::catcher' AND depth = 0") == {"work::catcher": 20}
    # Only gcc calls the exit hook as an exception passes.
    is_open = jump == "longjmp" or recipe[0] != "g++"
    assert span_counts(recording, f"name = 'work::descend' AND is_open = {is_open}") == {
        "work::descend": 80}


def test_calls_past_the_depth_limit_are_counted_as_lost():
    recording = trace("work::*", "very-deep")
    counts = span_counts(recording)
    assert counts["work::leaf"] == 1
    assert lost(recording) > 0
    assert counts["work::descend"] + lost(recording) == 20001


def test_a_storm_drops_to_sampling_and_keeps_its_count():
    recording = trace("work::*", "storm", flags=())
    calls, rounds = map(int, recording.stdout.split())
    assert dict(query(recording, "SELECT name, governed FROM probes")) == {
        "work::tiny": "sampled", "work::leaf": "no"}
    assert span_counts(recording) == {
        "work::tiny": pytest.approx(calls, rel=0.01), "work::leaf": rounds}


def test_a_program_that_was_not_linked_with_the_library_can_preload_it():
    program = compile_program("probe_hooks.cpp", *BUILDS[0][1:], *INCLUDE)
    recording = record_probes("env", f"LD_PRELOAD={BUILD / 'libsonde.so'}", program, "calls",
                              flags=("--trace", "probe_hooks:work::branch"))
    assert span_counts(recording) == {"work::branch": 50}


def test_nothing_is_timed_unless_asked_for():
    program = build("probe_hooks.cpp", *BUILDS[0][1:])
    assert span_counts(record_probes(program, "calls"), "1") == {}


def test_a_pattern_that_matches_nothing_is_reported():
    assert "--trace 'wrok::*' matched no function" in trace("wrok::*", "calls").stderr


@pytest.mark.needs_root
@pytest.mark.parametrize("is_linked", [True, False], ids=["by hooks", "by uprobes"])
def test_a_program_that_a_shell_starts_has_each_call_counted_once(is_linked):
    recipe = ("probe_hooks.cpp", *BUILDS[0][1:])
    program = build(*recipe, compiler="g++") if is_linked else compile_program(*recipe, *INCLUDE)
    recording = record_probes("sh", "-c", '"$0" calls; "$0" calls', program,
                              flags=("--trace", "work::branch", *UNGOVERNED))
    assert span_counts(recording) == {"work::branch": 100}
