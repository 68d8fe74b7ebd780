"""What the readers make of a pipeline: rates, CPU time, `why`, --element and the exports."""

import collections
import json
import os
import re
import statistics

import pytest

from export_support import decode_trace, read_csv, slices_of
from pipeline_support import close_to, frames, launch, named, truths
from probe_support import query
from support import ROOT, run, sonde, total
from why_support import why

FRAME_BYTES = 32 * 32 * 3 // 2
FRAME_BITS = 8 * FRAME_BYTES
ODD_NAME = '=a"b\\c&amp;\x1b'


@pytest.fixture(scope="module")
def recording(tmp_path_factory):
    """Forty frames through an element that computes, a queue and one that sleeps."""
    output = tmp_path_factory.mktemp("pipeline") / "recording.sonde"
    sampling = ("--sched",) if os.geteuid() == 0 else ()
    return launch(f"{frames(40, 25, 'is-live=true name=camera')} ! "
                  "planted name=busy spin-us=5000 ! "
                  "queue name=q ! planted name=nap sleep-us=150000 every=20 ! "
                  "( name=box planted name=late sleep-us=3000 ) ! fakesink name=out",
                  flags=("--gst=proctime,queuelevel,cpu,graph,buffer", "--counter-interval=200ms",
                         *sampling), output=output)


def test_statistics_equal_those_computed_from_the_stored_rows(recording):
    pipeline = recording.report()["pipeline"]
    for name in ("busy", "nap", "late"):
        element = named(pipeline["elements"])[name]
        times = sorted(time for time, in query(
            recording, f"SELECT own_ns FROM buffers WHERE receiver = '{name}'"))
        assert [element[f"{key}_ns"] for key in ("min", "mean", "stddev", "p95", "p99", "max")] == [
            pytest.approx(value, rel=0.005) for value in (
                times[0], statistics.mean(times), statistics.pstdev(times), times[37], times[39],
                times[39])]


def test_links_have_rates_and_latencies(recording):
    pipeline = recording.report()["pipeline"]
    links, own = {link["from"]: link for link in pipeline["links"]}, truths(recording.stdout, "own")
    assert list(links) == ["camera", "capsfilter0", "busy", "q", "nap", "late"]
    assert links["camera"]["fps"] == pytest.approx(25, rel=0.1)
    assert links["camera"]["interval"]["mean_ns"] == pytest.approx(40e6, rel=0.1)
    assert links["late"]["bits_per_s"] == pytest.approx(FRAME_BITS * links["late"]["fps"], 1e-3)
    assert links["busy"]["latency"]["mean_ns"] == close_to(own["busy"][1])
    waited_ns = pipeline["queues"][0]["mean_wait_ns"]
    assert pipeline["streams"][0]["latency"]["mean_ns"] == close_to(
        waited_ns + sum(mean_ns for _, mean_ns in own.values()))
    assert "width=(int)32" in links["late"]["caps"]
    assert len(pipeline["cores"]) == os.cpu_count()


@pytest.mark.needs_root
def test_samples_split_an_element_s_time_and_narrow_a_flame_graph(recording):
    elements = named(recording.report()["pipeline"]["elements"])
    assert elements["busy"]["mean_cpu_ns"] == pytest.approx(5e6, rel=0.25)
    assert elements["nap"]["cpu_share"] < 0.1
    inside = recording.stacks("--element", "busy")
    spinning = total(recording.stacks(), "planted_spin")
    assert total(inside, "planted_spin") == spinning > 0.9 * total(inside)
    waits = recording.stacks("--type", "off-cpu", "--element", "box")
    assert total(waits, "g_usleep") * 1000 == pytest.approx(
        40 * truths(recording.stdout, "own")["late"][1], rel=0.1)


@pytest.mark.needs_root
def test_why_names_the_element_and_the_cause(recording):
    answer = why(recording, "--span", "frame", "--deadline", "100ms")
    causes = collections.Counter((miss["cause"], miss["culprit"]) for miss in answer["late"])
    assert answer["total"] == 40 and causes["sleep", "work(), in element nap"] == 2
    assert causes["queue", "q, behind element nap"] >= 2
    parts = [part for miss in why(recording, "--deadline", "1ms")["late"] for part in miss["parts"]]
    assert sum(part["cause"] == "running" and "element busy" in part["culprit"]
               for part in parts) >= 36


@pytest.mark.needs_root
def test_the_faults_of_starting_up_do_not_cut_the_first_waits_short(recording):
    waits = recording.stacks("--type", "off-cpu", "--element", "nap")
    assert waits and not any(stack.truncated for stack in waits if "clock_nanosleep" in stack.user)


def test_why_blames_the_element_behind_several_full_queues_without_a_scheduler():
    recording = launch(f"{frames(20)} ! queue name=first max-size-buffers=6 ! identity ! "
                       "queue max-size-buffers=1 ! identity name=slow sleep-time=15000 ! fakesink")
    worst = max(why(recording, "--span", "frame", "--deadline", "10ms")["late"],
                key=lambda miss: miss["duration_ns"])
    assert (worst["cause"], worst["culprit"]) == ("queue", "first, behind element slow")
    assert "somewhere in element slow" in [part["culprit"] for part in worst["parts"]]


def test_the_text_fits_and_has_every_table(recording):
    text = sonde("report", recording).stdout
    assert max(map(len, text.splitlines())) <= 100
    for title in ("Streams", "Elements", "Queues", "Queue levels", "Schedule", "Latency",
                  "Pipeline threads"):
        assert f"\n{title}  " in text
    assert re.search(r"\n  nap( +[\d.]+ [num]?s){6} +\S+ +40\n", text)


def test_filters_narrow_a_pipeline_and_say_what_there_is(recording):
    [inside] = recording.report("--element", "box")["pipeline"]["elements"]
    assert inside["path"] == "/pipeline0/box/late"
    [(middle_ns,)] = query(recording, "SELECT time_ns FROM buffers WHERE receiver = 'late' "
                                      "ORDER BY 1 LIMIT 1 OFFSET 30")
    elements = recording.report("--from", f"{middle_ns}ns")["pipeline"]["elements"]
    assert named(elements)["late"]["buffers"] == 10
    assert "busy" in sonde("report", recording, "--element", "bus", status=2).stderr
    assert "has: camera" in sonde("report", recording, "--stream", "7", status=2).stderr
    assert "not a frame rate" in sonde("report", recording, "--fps", "0", status=2).stderr
    old = ROOT / "tests" / "fixtures" / "format-1.sonde"
    assert "Record with --gst" in sonde("export", old, "-f", "dot", status=2).stderr


def test_csv_has_a_table_for_each_measure(recording):
    def rows(table, element, column="element"):
        return [row for row in read_csv(recording, "--table", table) if row[column] == element]

    assert [len(rows(table, "late")) for table in ("proctime", "interlatency", "scheduletime")] == [
        40, 40, 39]
    assert [(int(row["pts_ns"]), row["duration_ns"], row["size_bytes"])
            for row in rows("buffer", "late")] == [
        (int(row["pts_ns"]), "40000000", str(FRAME_BYTES)) for row in rows("buffer", "camera")]
    assert [int(row["offset"]) for row in rows("buffer", "late")] == list(range(40))
    for rate, bits in zip(rows("framerate", "late"), rows("bitrate", "late"), strict=True):
        assert float(bits["bits_per_s"]) == pytest.approx(FRAME_BITS * float(rate["fps"]), 1e-3)
    assert max(int(row["buffers"]) for row in rows("queuelevel", "q", "queue")) >= 3
    assert rows("cpuusage", "cpu", "subject") and rows("cpuusage", "camera:src", "thread")


def test_perfetto_has_each_call_and_an_arrow_for_each_step(recording):
    packets = decode_trace(recording, "--element", "busy,q,nap,late,out")
    calls = [each for each in slices_of(packets) if each[0] in ("busy", "q", "nap", "late", "out")]
    assert calls == sorted(map(tuple, query(
        recording, "SELECT receiver, time_ns, duration_ns FROM buffers WHERE sender != 'camera'")))
    starts, ends = ({packet[11][0][field][0]: packet[8][0] for packet in packets
                     if packet[11] and packet[11][0][field]} for field in (47, 48))
    steps = sorted(ends[arrow] - starts[arrow] for arrow in starts if arrow >> 63)
    assert steps == sorted(time for time, in query(
        recording, "SELECT transit_ns FROM buffers WHERE sender IN ('busy', 'q', 'nap', 'late')"))


def test_graphviz_reads_the_graph_and_names_stay_text():
    name = ODD_NAME.replace("\\", "\\\\").replace('"', '\\"')
    recording = launch(f"{frames(5)} ! ( name=box identity 'name={name}' sleep-time=20000 ) ! "
                       "queue ! fakesink")
    graph = json.loads(run("dot", "-Tjson", input=sonde("export", recording, "-f", "dot").stdout
                           ).stdout)
    texts = [[step["text"] for step in node["_ldraw_"] if "text" in step]
             for node in graph["objects"]]
    shown = ODD_NAME.replace("\x1b", "\\x1b")
    assert [shown, "(identity)", "bottleneck"] in [text[:3] for text in texts]
    assert ["box"] in texts and len(graph["edges"]) == 4
    assert "\x1b" not in sonde("report", recording).stdout
    assert "'" + shown in {row["element"] for row in read_csv(recording)}
