"""How the tracer is started, what it keeps out, and applications that are hard on it."""

import os
import re
import shutil
import signal
import subprocess
import tempfile
import xml.etree.ElementTree as ElementTree
from pathlib import Path

import pytest

from pipeline_support import (TRACER, application, close_to, elements_library, environment,
                              findings, frames, launch, launch_words, named, trace, truths)
from probe_support import query
from support import AS_NOBODY, SONDE, Recording, run, sonde, started, wait_until

SIMPLE = f"{frames(10)} ! planted name=slow sleep-us=15000 ! queue name=q ! fakesink name=out"
ENDLESS = f"{frames(-1)} ! planted name=slow sleep-us=15000 ! fakesink name=out"


def with_tracer(parameters="", **settings):
    return environment(GST_TRACERS=f"sonde{parameters}", **settings,
                       GST_PLUGIN_PATH=f"{TRACER.parent}:{elements_library().parent}")


def finished_report(path):
    wait_until(lambda: not Path(f"{path}-wal").exists())
    return Recording(path).report()


@pytest.mark.parametrize("variable, value, path", [
    ("SONDE_OUTPUT", "mine.sonde", "mine.sonde"),
    ("GST_SHARK_LOCATION", "new/folder", "new/folder/recording.sonde")])
def test_the_tracer_alone_leaves_a_whole_recording_at_exit(variable, value, path):
    with open("log", "w") as log:  # a pipe would make us wait for the recorder
        run(*launch_words(SIMPLE), env=with_tracer(**{variable: value}), stdout=log, stderr=log)
    report = Recording(path).report()
    assert not any("still being written" in text for text in report["capture"]["warnings"])
    assert report["pipeline"]["bottleneck"] == "slow"
    assert named(report["pipeline"]["elements"])["out"]["buffers"] == 10


def test_the_tracer_alone_survives_a_crash():
    run(application(), "crash", ENDLESS, env=with_tracer(), status=-signal.SIGKILL)
    elements = named(finished_report("recording.sonde")["pipeline"]["elements"])
    assert elements["out"]["buffers"] >= 19


def test_parameters_choose_measures_and_elements_and_a_misspelt_one_is_told():
    result = run(*launch_words(SIMPLE),
                 env=with_tracer("(proctime,queuelevl,filter=^(slo{1,2}w|q)$)"))
    assert "no measure 'queuelevl'" in result.stderr and "queuelevel" in result.stderr
    pipeline = Recording("recording.sonde").report()["pipeline"]
    assert list(named(pipeline["elements"])) == ["slow", "q"]
    assert pipeline["elements"][0]["mean_ns"] == close_to(truths(result.stdout, "own")["slow"][1])
    assert pipeline["queues"][0]["full_share"] is None
    assert query("recording.sonde", "SELECT count(*) FROM thread_loads") == [(0,)]
    assert "filter is ignored" in launch(SIMPLE, flags=("--gst=filter=*",)).stderr


@pytest.mark.needs_root
def test_it_needs_no_root_and_still_tells_cpu_from_waiting():
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o777)
        os.makedirs(f"{folder}/inject/gst")
        shutil.copy(SONDE, folder)
        for library in (TRACER, elements_library()):
            shutil.copy(library, f"{folder}/inject/gst")
        run(*AS_NOBODY, "./sonde", "record", "--gst", "--no-cpu", "--", *launch_words(
            f"{frames(60)} ! planted name=busy spin-us=10000 ! planted name=nap sleep-us=15000 ! "
            "fakesink"), cwd=folder, env={"PATH": os.environ["PATH"], "HOME": folder})
        elements = named(Recording(f"{folder}/recording.sonde").report()["pipeline"]["elements"])
    assert elements["busy"]["mean_cpu_ns"] == pytest.approx(10e6, rel=0.4)
    assert elements["nap"]["mean_cpu_ns"] < 4e6


def test_passwords_are_not_stored():
    recording = launch("filesrc name=file location=rtsp://admin:hunter2@camera/a?token=hunter3 ! "
                       "planted name=camera 'user-pw=hunter4 hunter5' every=50 ! fakesink",
                       status=255)
    properties = dict(query(recording, "SELECT name, properties FROM elements"))
    assert "location=rtsp://admin:***@camera/a?token=***" in properties["file"]
    assert "user-pw=***" in properties["camera"] and "every=50" in properties["camera"]
    assert b"hunter" not in recording.path.read_bytes()
    assert "no buffer passed" in recording.stderr


def test_a_run_without_a_pipeline_says_why():
    recording = trace("true")
    assert "no process loaded the tracer" in recording.stderr
    report = recording.report()
    assert "pipeline" not in report and "no pipeline was seen" in report["capture"]["warnings"][-1]
    assert "only at start" in sonde("record", "--gst", "-p", os.getpid(), status=2).stderr


def test_several_pipelines_with_equal_names_stay_apart():
    recording = trace(application(), "together", *(
        f"{frames(count)} ! ( name=left identity name=same sleep-time={left_us} ) ! "
        f"( name=right identity name=same sleep-time={right_us} ) ! fakesink"
        for count, left_us, right_us in ((10, 40000, 100), (15, 100, 20000))))
    pipeline = recording.report()["pipeline"]
    assert {row["path"]: row["buffers"] for row in pipeline["elements"]
            if row["name"] == "same"} == {
        "/pipeline0/left/same": 10, "/pipeline0/right/same": 10,
        "/pipeline1/left/same": 15, "/pipeline1/right/same": 15}
    assert [verdict["bottleneck_path"] for verdict in pipeline["verdicts"]] == [
        "/pipeline0/left/same", "/pipeline1/right/same"]
    assert "bottleneck is /pipeline0/left/same" in findings(recording.report())["bottleneck"]


def test_a_crash_keeps_what_came_before():
    recording = trace(application(), "crash", ENDLESS, status=128 + signal.SIGKILL)
    pipeline = recording.report()["pipeline"]
    assert pipeline["bottleneck"] == "slow"
    assert named(pipeline["elements"])["slow"]["min_ns"] >= 15_000_000


def test_pads_without_a_parent_and_buffers_without_timestamps_are_measured():
    recording = trace(application(), "bare-pads", "planted name=alone sleep-us=1000")
    pipeline = recording.report()["pipeline"]
    assert [(row["name"], row["buffers"]) for row in pipeline["elements"]] == [
        ("feeder", 30), ("alone", 30), ("drain", 30)]
    assert pipeline["streams"][0]["latency"]["mean_ns"] == close_to(
        truths(recording.stdout, "own")["alone"][1])


def test_seeks_and_a_pause_are_neither_drops_nor_slowness():
    recording = trace(application(), "seek",
                      f"{frames(-1, 20)} ! planted name=changed sleep-us=500 ! "
                      "queue max-size-buffers=3 ! fakesink name=out sync=true")
    pipeline = recording.report()["pipeline"]
    elements = named(pipeline["elements"])
    assert pipeline["bottleneck"] is None and not pipeline["behind"]
    assert pipeline["queues"][0]["dropped"] == 0 and pipeline["queues"][0]["max_buffers"] == 3
    assert elements["out"]["max_ns"] < 300_000_000
    assert elements["changed"]["properties"] == {"sleep-us": "1500"}
    states = query(recording, "SELECT to_state FROM state_changes WHERE element = 'pipeline0' "
                              "ORDER BY time_ns")
    assert [state for state, in states[-5:]] == ["paused", "playing", "paused", "ready", "null"]


def anonymous_kb(pid):
    return int(re.search(r"RssAnon:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[1])


def test_elements_that_come_and_go_take_bounded_memory():
    with started(SONDE, "record", "--gst", "--no-cpu", "--", application(), "churn",
                 env=environment(), stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                 text=True) as recorder:
        sizes = []
        for done in range(500, 4500, 500):
            print(500, file=recorder.stdin, flush=True)
            recorder.stdout.readline()
            wait_until(lambda: query("recording.sonde", "SELECT count(end_ns) FROM main.elements "
                                     "WHERE end_ns") == [(3 * done,)])
            [(pid,)] = query("recording.sonde", "SELECT pid FROM elements LIMIT 1")
            sizes.append((anonymous_kb(recorder.pid), anonymous_kb(pid)))
        recorder.stdin.close()
        assert recorder.wait() == 0
    # Keeping what the last 6,000 elements and pads took would need over 5 MB.
    assert sizes[-1][0] - sizes[3][0] < 3000 and sizes[-1][1] - sizes[3][1] < 200
    assert len(Recording("recording.sonde").report()["pipeline"]["elements"]) == 12000


def test_a_killed_recorder_leaves_a_recording_and_the_pipeline_goes_on():
    with started(SONDE, "record", "--gst", "--no-cpu", "--", *launch_words(
            f"{frames(150)} ! planted name=slow sleep-us=10000 ! fakesink"), env=environment(),
            stdout=subprocess.PIPE, text=True) as recorder:
        wait_until(lambda: "slow" in sonde("report", status=None).stdout.partition("Elements")[2])
        recorder.kill()
        assert truths(recorder.stdout.read(), "own")["slow"][0] == 150
    assert named(Recording("recording.sonde").report()["pipeline"]["elements"])["slow"]["buffers"]


def test_the_flight_recorder_saves_the_pipeline_around_a_late_frame():
    launch(f"{frames(60, 50, 'is-live=true')} ! queue ! "
           "planted name=rare sleep-us=300000 every=40 ! fakesink",
           flags=("--gst", "--no-cpu", "--last=600ms", "--deadline=250ms", "--cooldown=1ms"))
    snapshot = Recording(Path("recording.1.sonde"))
    rare = named(snapshot.report()["pipeline"]["elements"])["rare"]
    assert rare["max_ns"] >= 300_000_000 and rare["buffers"] < 60
    assert "element rare" in sonde("why", snapshot).stdout


def test_the_tracer_needs_nothing_newer_than_gstreamer_1_14():
    folder = run("pkg-config", "--variable=girdir", "gstreamer-1.0").stdout.strip()
    versions = {node.get("{http://www.gtk.org/introspection/c/1.0}identifier"): node.get("version")
                for node in ElementTree.parse(f"{folder}/Gst-1.0.gir").iter()}
    used = re.findall(r" U (gst_\w+)", run("nm", "-D", TRACER).stdout)
    minors = {name: int(versions[name].split(".")[1]) for name in used if versions.get(name)}
    assert minors["gst_buffer_list_calculate_size"] == max(minors.values()) == 14, minors
