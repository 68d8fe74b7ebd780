"""`sonde diff` and `sonde check` on planted differences."""

import json
import sqlite3
import xml.etree.ElementTree as ElementTree

import pytest

from pipeline_support import application, frames, launch, trace
from probe_support import build
from support import compile_program, record, sonde
from view_support import imported

MS = 1e6


def diff(*arguments, status=0):
    answer = json.loads(sonde("diff", *arguments, "--json", status=status).stdout)
    return answer, {change["figure"]: change for change in answer["changes"]}


def runs(side, *totals):
    """Recordings at 1 kHz, in each of which a third of the samples are in `parse`."""
    return [imported(f"{side}{i}.sonde", {"app;parse": count // 3, "app;rest": count - count // 3},
                     "-F", 1000) for i, count in enumerate(totals)]


def change_file(recording, sql):
    with sqlite3.connect(recording.path) as database:
        database.execute(sql)
    database.close()


def test_ranges_of_an_import_are_compared_by_the_second():
    times = [i / 50 for i in range(500)] + [10 + i / 100 for i in range(400)]
    sonde("import", "-", "-o", "a.sonde", input="".join(
        f"app 1 {100 + time:.3f}: 10000000 cpu-clock: 10 work+0x1 (/app)\n" for time in times))
    _, changes = diff("a.sonde", "--before", "0s..10s", "--after", "10s..14s")
    assert changes["cpu"]["change_percent"] == pytest.approx(100, abs=2)


@pytest.mark.parametrize("flags", [("--cpu", 7), ("--type", "off-cpu"), ("--type", "mem-alloc")])
def test_what_was_not_recorded_is_an_error_and_not_a_cost_of_zero(flags):
    [recording] = runs("a", 300)
    assert "no " in sonde("check", recording, "--assert", "cpu<1ms", *flags, status=2).stderr
    sonde("diff", recording, recording, "--fail-above", 5, *flags, status=2)


def test_a_uniform_slowdown_shows_although_no_share_changes():
    answer, changes = diff(*runs("a", 3000), *runs("b", 4500), "--fail-above", 20, status=1)
    assert answer["per"] == "run" and answer["passed"] is False
    parse = changes["function:parse.self"]
    assert (parse["before"], parse["after"], parse["verdict"]) == (1000 * MS, 1500 * MS, "worse")
    assert changes["cpu"]["change_percent"] == 50 and changes["cpu"]["fails"]
    sonde("diff", "a0.sonde", "b0.sonde", "--fail-above", "51%")
    assert diff("b0.sonde", "a0.sonde", "--fail-above", 0)[1]["cpu"]["verdict"] == "better"


def test_rates_are_compared_as_time_and_sampling_noise_is_marked():
    before = imported("a.sonde", {"app;same": 100, "app;gone": 100}, "-F", 100)
    after = imported("b.sonde", {"app;same": 1100, "app;new": 900}, "-F", 1000)
    answer, changes = diff(before, after)
    assert [changes[f"function:{name}.self"]["verdict"] for name in ("same", "gone", "new")] == [
        "noise", "better", "worse"]
    assert answer["environment"] == [{"name": "frequency_hz", "before": "100", "after": "1000"}]
    assert "-F" in sonde("diff", before, imported("c.sonde", {"app;same": 5}), status=2).stderr


def test_the_gate_rides_out_one_wild_run_and_catches_a_regression():
    before = runs("a", 3000, 3060, 2970, 3030, 2940)
    runs("b", 3030, 2970, 5400, 3090, 3000)
    slower = runs("c", 3450, 3510, 3420, 3480, 3390)
    assert diff("a?.sonde", "b?.sonde", "--fail-above", 5)[1]["cpu"]["verdict"] == "noise"
    sonde("diff", ",".join(map(str, before)), "c*.sonde", "--fail-above", 5, status=1)
    text = sonde("diff", *before, "vs", *slower, "--fail-above", 5, status=1).stdout
    assert "FAIL  cpu is worse by more than 5%: +15.0%" in text


def test_a_gate_that_noise_blinds_says_so():
    runs("a", 3000, 4500, 2400)
    runs("b", 3600, 5100, 2700)
    assert "record more runs" in sonde("diff", "a?.sonde", "b?.sonde", "--fail-above", 5).stdout


def test_a_differential_flame_graph_colours_each_change():
    before = imported("a.sonde", {"app;up": 100, "app;down": 400, "app;level<": 100})
    after = imported("b.sonde", {"app;up": 300, "app;down": 100, "app;level<": 100})
    sonde("diff", before, after, "-o", "diff.svg")
    boxes = {group[0].text.split(" (")[0]: bytes.fromhex(group[1].get("fill")[1:])
             for group in ElementTree.parse("diff.svg").find("{*}g")}
    assert boxes["up [+200.0%]"][0] > boxes["up [+200.0%]"][2]
    assert boxes["down [-75.0%]"][0] < boxes["down [-75.0%]"][2]
    assert len(set(boxes["level< [+0.0%]"])) == 1


def test_a_changed_environment_is_a_warning():
    before, after = runs("a", 300) + runs("b", 300)
    change_file(before, "INSERT INTO properties VALUES('governor', 'performance')")
    change_file(after, "INSERT INTO properties VALUES('governor', 'powersave')")
    assert "governor was performance, and is powersave" in sonde("diff", before, after).stdout


@pytest.mark.parametrize("arguments, words", [
    ("a0.sonde", "name two"), ("a0.sonde a0.sonde a0.sonde", "'vs'"),
    ("a0.sonde absent*", "no such file"), ("a0.sonde a0.sonde --fail-above five", "percentage"),
    ("a0.sonde a0.sonde -o out.png", ".html or .svg"), ("a0.sonde a0.sonde --per turn", "lack"),
    ("a0.sonde --before 1s --after 2s..", "not a range")])
def test_bad_usage_is_refused(arguments, words):
    runs("a", 300)
    assert words in sonde("diff", *arguments.split(), status=2).stderr


@pytest.mark.needs_root
def test_cost_is_per_span_so_a_longer_run_is_no_regression():
    program = build("two_phases.c", "-g")
    before = record(program, 10, 2, output="a.sonde")
    longer = record(program, 10, 5, output="b.sonde")
    slower = record(program, 20, 5, output="c.sonde")
    answer, changes = diff(before, longer)
    assert answer["per"] == "turn" and "duration" not in changes
    assert changes["cpu"]["after"] == pytest.approx(10 * MS, rel=0.2)
    assert changes["span:turn.count"]["after"] == 10
    _, changes = diff(before, slower)
    assert changes["function:late.total"]["after"] == pytest.approx(10 * MS, rel=0.3)
    _, changes = diff(longer, "--before", "..1ns", "--after", "1ns..")
    assert changes["span:turn.mean"]["verdict"] == "added"


@pytest.mark.needs_root
def test_pipelines_compare_by_element_with_their_changed_properties():
    before, after = (launch(f"{frames(15, 1000)} ! identity name=slow sleep-time={us} ! fakesink",
                            output=f"{us}.sonde") for us in (10000, 40000))
    answer, changes = diff(before, after, "--fail-above", 20, status=1)
    assert answer["properties"] == [
        {"element": "slow", "name": "sleep-time", "before": "10000", "after": "40000"}]
    assert changes["fps"]["fails"] and changes["fps"]["after"] < 25.1
    assert changes["element:slow.mean"]["verdict"] == "worse"
    sonde("check", after, "--assert", "fps>=10", "--assert", "element:slow.mean>=40ms")
    sonde("check", after, "--assert", "fps>=26", status=1)


@pytest.mark.needs_root
def test_memory_has_limits():
    recording = record(compile_program("heap.c", "-O2", "-g", "-pthread"), "forms",
                       flags=("--heap=1",))
    sonde("check", recording, "--assert", "memory.allocated>400M", "--assert", "memory.inuse<130MB")
    sonde("check", recording, "--assert", "memory.inuse<120M", status=1)


def check(*assertions, status):
    flags = [word for assertion in assertions for word in ("--assert", assertion)]
    return json.loads(sonde("check", "--json", *flags, status=status).stdout)["results"]


@pytest.mark.parametrize("assertion, holds", [
    ("cpu<4s", False), ("cpu<=4s", True), ("cpu == 4000ms", True), ("cpu!=4s", False),
    ("CPU > 3.9s", True), ("function:Box<int>::get.self<26%", True),
    ("function:Box<int>::get.self>1s", False), ("function:*.self>=1s", True),
    ("function:*.self<2s", False), ("fps>=25", False), ("span:control.p99<2ms", False)])
def test_an_assertion_holds_or_fails(assertion, holds):
    imported("recording.sonde", {"app;Box<int>::get": 1000, "app;rest": 3000}, "-F", 1000)
    assert all(result["passed"] for result in check(assertion, status=int(not holds))) == holds


@pytest.mark.parametrize("damage, words", [
    ("INSERT INTO losses SELECT 1, 'cpu', start_ns, end_ns, 3 FROM recording", "3 records"),
    ("UPDATE recording SET finished = 0", "not finished")])
def test_lossy_data_fails(damage, words):
    recording = imported("recording.sonde", {"app;main": 1000}, "-F", 1000)
    check("cpu<2s", status=0)
    change_file(recording, damage)
    assert words in check("cpu<2s", status=1)[0]["problem"]


@pytest.mark.parametrize("assertion, words", [
    ("cpu", "cannot read"), ("<2ms", "cannot read"), ("cpu<fast", "cannot read"),
    ("cpu<2", "wrong unit"), ("cpu<2MB", "wrong unit")])
def test_a_malformed_assertion_is_refused(assertion, words):
    imported("recording.sonde", {"app;main": 1000}, "-F", 1000)
    assert words in sonde("check", "--assert", assertion, status=2).stderr


@pytest.mark.needs_root
def test_spans_have_limits_and_a_misspelt_one_gets_the_right_names():
    record(build("two_phases.c", "-g"), 1)
    check("span:turn.count==20", "span:turn.max>400ms", "span:turn.p50<300ms", status=0)
    check("span:turn.late==0", status=1)
    assert "span:turn.mean" in check("span:trun.mean<1s", status=1)[0]["problem"]


def test_two_runs_a_side_do_not_excuse_a_regression():
    runs("a", 100, 160)
    runs("b", 1000, 1600)
    assert diff("a?.sonde", "b?.sonde", "--fail-above", 5, status=1)[1]["cpu"]["fails"]


@pytest.mark.parametrize("damage", [
    "INSERT INTO losses SELECT 1, 'cpu', start_ns, end_ns, 3 FROM recording",
    "INSERT INTO properties VALUES('exit_status', '134')"])
def test_a_crash_or_lost_records_are_no_improvement(damage):
    before, after = runs("a", 3000) + runs("b", 30)
    change_file(after, damage)
    sonde("diff", before, after)
    assert "b0.sonde" in diff(before, after, "--fail-above", 5, status=1)[0]["warnings"][0]


@pytest.mark.needs_root
def test_a_program_without_samples_still_has_a_cpu_time():
    idle = record("true", frequency_hz=1, output="a.sonde")
    assert "cpu" in sonde("check", idle, "--list").stdout.split()


@pytest.mark.needs_root
@pytest.mark.parametrize("elements, flags, words", [
    ("identity drop-probability=1", (), "no buffer reached"),
    ("tee name=t ! queue ! fakesink async=false t. ! queue ! identity sleep-time=3000000",
     ("-d", "2500ms"), "stuck")])
def test_a_pipeline_that_delivers_nothing_or_hangs_has_no_frame_rate(elements, flags, words):
    source = frames(100, 50, "is-live=true")
    launch(f"{source} ! {elements} ! fakesink async=false", flags=("--gst", "--no-cpu", *flags),
           status=None)
    assert words in check("fps>=1", status=1)[0]["problem"]


@pytest.mark.needs_root
@pytest.mark.parametrize("scenario, then, is_stalled", [
    ("linger", "appsrc ! parts.", True), ("linger", "", False),
    ("linger-paused", "appsrc ! parts.", False)])
def test_a_stall_at_the_end_lowers_the_frame_rate_unlike_an_end_or_a_pause(scenario, then,
                                                                           is_stalled):
    """Twenty frames pass at once. An appsrc that nobody feeds keeps the stream from ending."""
    trace(application(), scenario, f"{frames(20)} ! concat name=parts ! fakesink {then}")
    [result] = check("fps>=25", status=int(is_stalled))
    assert (0 < result["value"] <= 20) == is_stalled
