"""The bottleneck and the elements' times, in pipelines of many shapes with planted answers."""

import os
import shutil

import pytest

from pipeline_support import (close_to, environment, findings, frames, launch, launch_words, named,
                              trace, truths)
from probe_support import query
from support import run

SLOW = "planted name=slow sleep-us=30000"
FAST = "planted name=fast sleep-us=2000"
OTHER = "planted name=other sleep-us=4000"
SHORT_QUEUE = "queue max-size-buffers=2"
LIVE = "is-live=true"
SOURCE = frames(24)

TOPOLOGIES = {
    "one-thread": f"{SOURCE} ! {FAST} ! {SLOW} ! {OTHER} ! fakesink",
    "slow-first": f"{SOURCE} ! {SLOW} ! queue ! {FAST} ! queue ! {OTHER} ! fakesink",
    "slow-behind-a-long-queue": f"{SOURCE} ! planted name=fast sleep-us=12000 ! queue ! {SLOW} ! "
                                "fakesink",
    "tee": f"{SOURCE} ! tee name=t t. ! {SHORT_QUEUE} ! {FAST} ! fakesink "
           f"t. ! {SHORT_QUEUE} ! {SLOW} ! fakesink",
    "tee-on-one-thread": f"{SOURCE} ! tee name=t t. ! {SLOW} ! fakesink async=false "
                         f"t. ! {FAST} ! fakesink async=false",
    "funnel": f"funnel name=f ! {SLOW} ! fakesink " + " ".join(
        f"{frames(8)} ! planted name=in{i} sleep-us=1000 ! f." for i in range(3)),
    "compositor": f"compositor name=c ! {OTHER} ! fakesink {SOURCE} ! {FAST} ! queue ! c. "
                  f"{SOURCE} ! {SLOW} ! queue ! c.",
    "behind-a-compositor": f"compositor name=c ! {SLOW} ! fakesink {SOURCE} ! {FAST} ! c. "
                           f"{SOURCE} ! c.",
    "bins-and-ghost-pads": f"{SOURCE} ! {FAST} ! ( name=outer ( name=inner {SLOW} ) ! {OTHER} ) ! "
                           "fakesink",
    "multiqueue": f"multiqueue name=m {SOURCE} ! m.sink_0 m.src_0 ! {FAST} ! fakesink "
                  f"{SOURCE} ! m.sink_1 m.src_1 ! {SLOW} ! fakesink",
    "decodebin": f"filesrc location=clip.mkv ! decodebin ! {FAST} ! queue ! {SLOW} ! fakesink",
    "demuxer-that-pulls": "filesrc location=clip.mkv ! matroskademux name=d "
                          f"d.video_0 ! {SHORT_QUEUE} ! {SLOW} ! fakesink "
                          f"d.audio_0 ! queue ! {FAST} ! fakesink",
    "muxer": f"matroskamux name=m ! fakesink {SOURCE} ! {SLOW} ! queue ! m.video_0 "
             f"audiotestsrc num-buffers=10 ! audio/x-raw,format=S16LE ! {FAST} ! queue ! m.audio_0",
    "buffer-lists": f"{SOURCE} ! planted name=fast sleep-us=2000 list=4 ! queue ! {SLOW} ! "
                    "fakesink",
    "reordering": f"{SOURCE} ! {SLOW} reorder=4 ! {FAST} ! fakesink",
    "behind-an-asynchronous-element": f"{SOURCE} ! plantedjob name=job sleep-us=3000 ! {SLOW} ! "
                                      "fakesink",
    "live-and-leaky": f"{frames(70, extra=LIVE)} ! {FAST} ! {SHORT_QUEUE} leaky=downstream ! "
                      f"{SLOW} ! fakesink",
    "no-timestamps": f"fakesrc num-buffers=24 sizetype=fixed ! {FAST} ! {SHORT_QUEUE} ! {SLOW} ! "
                     "fakesink",
}


@pytest.fixture(scope="module")
def clip(tmp_path_factory):
    path = tmp_path_factory.mktemp("clip") / "clip.mkv"
    run(*launch_words(f"matroskamux name=m ! filesink location={path} {SOURCE} ! jpegenc ! m. "
                      "audiotestsrc num-buffers=10 ! m."), env=environment())
    return path


def assert_planted_times(recording, pipeline):
    elements = named(pipeline["elements"])
    for name, (count, mean_ns) in truths(recording.stdout, "own").items():
        element = elements[name]
        assert element["buffers"] == count, name
        if element["asynchronous"]:  # its thread must also wake, which it cannot time itself
            assert mean_ns <= element["service"]["mean_ns"] < mean_ns + 15_000_000
        else:
            assert element["mean_ns"] == close_to(mean_ns), name
        assert element["min_ns"] <= element["p95_ns"] <= element["p99_ns"] <= element["max_ns"]


@pytest.mark.parametrize("topology", TOPOLOGIES)
def test_the_slow_element_is_the_bottleneck_and_planted_times_are_found(topology, clip):
    shutil.copy(clip, ".")
    recording = launch(TOPOLOGIES[topology])
    report = recording.report()
    assert report["pipeline"]["bottleneck"] == "slow", findings(report)
    assert len(report["pipeline"]["verdicts"]) == 1
    assert_planted_times(recording, report["pipeline"])
    assert "bigger" not in findings(report)["bottleneck"]
    assert "queue on each side" not in findings(report)["bottleneck"]


def test_queues_give_their_wait_their_levels_and_the_evidence():
    recording = launch(f"{frames(40)} ! queue name=ahead max-size-buffers=4 ! {SLOW} ! "
                       "queue name=behind ! fakesink")
    report = recording.report()
    pipeline, (_, slow_ns) = report["pipeline"], truths(recording.stdout, "own")["slow"]
    ahead, behind = (named(pipeline["queues"])[name] for name in ("ahead", "behind"))
    # Four buffers lie ahead of each one that is offered, and one is being worked on.
    assert ahead["wait"]["p50_ns"] == pytest.approx(5 * slow_ns, rel=0.15)
    assert ahead["full_share"] > 0.75 and (ahead["max_buffers"], ahead["dropped"]) == (4, 0)
    assert behind["empty_share"] > 0.6 and behind["full_share"] == 0
    assert pipeline["fps"] == pytest.approx(1e9 / slow_ns, rel=0.1) and pipeline["behind"]
    message = findings(report)["bottleneck"]
    assert "instead of 100" in message and "ahead is full" in message
    assert "behind is empty" in message


@pytest.mark.parametrize("limit", ["max-size-time=50000000", "max-size-bytes=6000"])
def test_a_queue_is_full_by_any_of_its_limits(limit):
    [queue] = launch(f"{frames(50)} ! queue {limit} ! planted sleep-us=10000 ! fakesink"
                     ).report()["pipeline"]["queues"]
    assert queue["full_share"] > 0.6 and queue["max_buffers"] in (4, 5, 6)


@pytest.mark.parametrize("leak", ["upstream", "downstream"])
def test_a_leaky_queue_counts_each_drop(leak):
    recording = launch(f"{frames(60, 200, LIVE)} ! {SHORT_QUEUE} leaky={leak} ! {SLOW} ! fakesink")
    report, (passed, slow_ns) = recording.report(), truths(recording.stdout, "own")["slow"]
    [queue] = report["pipeline"]["queues"]
    assert queue["dropped"] == 60 - passed > 0 and "dropped-buffers" in findings(report)
    assert queue["mean_wait_ns"] < 2.5 * slow_ns


def test_an_asynchronous_element_has_its_submit_time_and_its_latency_apart():
    recording = launch(f"{frames(20, 25, LIVE)} ! plantedjob name=job sleep-us=10000 depth=20 ! "
                       "fakesink")
    job = named(recording.report()["pipeline"]["elements"])["job"]
    assert job["asynchronous"] and job["p50_ns"] < 2_000_000
    assert job["in_to_out"]["mean_ns"] == close_to(truths(recording.stdout, "transit")["job"][1])


def test_an_asynchronous_element_can_be_the_bottleneck():
    report = launch(f"{SOURCE} ! {FAST} ! plantedjob name=job sleep-us=30000 depth=3 ! queue ! "
                    f"{OTHER} ! fakesink").report()
    assert report["pipeline"]["bottleneck"] == "job"
    assert "asynchronous" in findings(report)["bottleneck"]


def test_a_frame_is_followed_through_an_element_that_reorders():
    recording = launch(f"{SOURCE} ! planted name=turn sleep-us=5000 reorder=4 ! fakesink")
    pipeline = recording.report()["pipeline"]
    transit, (_, truth_ns) = named(pipeline["elements"])["turn"]["in_to_out"], truths(
        recording.stdout, "transit")["turn"]
    assert transit["mean_ns"] == close_to(truth_ns) and transit["min_ns"] < truth_ns / 2
    assert pipeline["streams"][0]["latency"]["mean_ns"] == close_to(truth_ns)


def test_a_sink_that_pulls_is_measured():
    pipeline = launch("fakesrc name=in num-buffers=20 sizetype=fixed can-activate-pull=true "
                      "can-activate-push=false ! fakesink name=out can-activate-pull=true"
                      ).report()["pipeline"]
    assert {row["name"]: row["buffers"] for row in pipeline["elements"]} == {"in": 20, "out": 20}


def test_a_sink_that_waits_for_the_clock_is_no_bottleneck():
    report = launch(f"{frames(12, 12)} ! {FAST} ! queue ! fakesink name=out sync=true").report()
    out = named(report["pipeline"]["elements"])["out"]
    assert report["pipeline"]["bottleneck"] is None and not report["pipeline"]["behind"]
    assert out["p50_ns"] < 20_000_000 and out["total_clock_wait_ns"] > 700_000_000
    assert "out waits" in findings(report)["clock-wait"]


def test_a_source_that_is_short_of_the_given_rate_is_starved():
    recording = launch(f"{frames(16, 18, LIVE + ' name=camera')} ! queue ! {FAST} ! fakesink")
    assert recording.report()["pipeline"]["bottleneck"] is None
    report = recording.report("--fps", "30")
    assert report["pipeline"]["bottleneck"] == "camera"
    assert "instead of 30" in findings(report)["starved-source"]


def test_an_element_whose_p95_passes_the_frame_interval_is_named():
    report = launch(f"{frames(30, 25, LIVE)} ! queue ! planted name=spiky sleep-us=70000 every=8 ! "
                    "fakesink").report()
    assert report["pipeline"]["bottleneck"] == "spiky" and "slow-frames" in findings(report)


def test_elements_that_fit_a_frame_one_by_one_are_advised_a_thread_each():
    report = launch(f"{frames(12, 20)} ! planted sleep-us=33000 ! planted sleep-us=31000 ! "
                    "planted sleep-us=31000 ! fakesink").report()
    assert "queue on each side" in findings(report)["bottleneck"]


def test_busy_threads_on_one_core_are_told():
    core = min(os.sched_getaffinity(0))
    report = trace("taskset", "-c", core, *launch_words(
        f"{frames(50)} ! planted spin-us=6000 ! queue ! planted spin-us=6000 ! fakesink"),
        flags=("--gst", "--no-cpu", "--counter-interval", "200ms")).report()
    assert f"2 busy threads stay on CPU {core}" in findings(report)["shared-core"]


@pytest.mark.parametrize("timeout_us", [0, 15000])
def test_one_heavy_camera_among_eight_stands_out_through_a_batch(timeout_us):
    cameras = " ".join(
        f"{frames(16, 100, f'name=cam{i}')} ! planted name=decode{i} "
        f"sleep-us={40000 if i == 5 else 500} ! mux.sink_{i} "
        f"demux.src_{i} ! queue ! planted name=draw{i} sleep-us=100 ! fakesink async=false"
        for i in range(8))
    recording = launch(f"batchmux name=mux timeout-us={timeout_us} ! "
                       f"identity name=infer sleep-time=2000 ! batchdemux name=demux {cameras}")
    pipeline = recording.report()["pipeline"]
    streams, truth_ns = named(pipeline["streams"]), truths(recording.stdout, "own")["decode5"][1]
    assert pipeline["bottleneck"] == "decode5"
    assert [(streams[f"cam{i}"]["number"], streams[f"cam{i}"]["latency"]["count"])
            for i in range(8)] == [(i, 16) for i in range(8)]
    assert (streams["cam5"]["heaviest"], streams["cam5"]["heaviest_mean_ns"]) == (
        "decode5", close_to(truth_ns))
    assert streams["cam5"]["latency"]["min_ns"] > 42_000_000
    for choice in ("cam5", "5"):
        names = set(named(recording.report("--stream", choice)["pipeline"]["elements"]))
        assert {name for name in names if name[:-1] in ("cam", "decode", "draw")} == {
            "cam5", "decode5", "draw5"}
        assert "infer" in names


def test_a_real_transcode_blames_its_encoder():
    run(*launch_words("videotestsrc num-buffers=20 pattern=snow ! "
                      "video/x-raw,format=I420,width=320,height=240 ! "
                      "x264enc speed-preset=ultrafast bitrate=4000 ! mp4mux ! "
                      "filesink location=in.mp4"), env=environment())
    pipeline = launch("filesrc location=in.mp4 ! decodebin ! queue ! videoconvert ! queue ! "
                      "x264enc name=encoder speed-preset=slow threads=1 ! queue ! mp4mux ! "
                      "filesink location=out.mp4").report()["pipeline"]
    elements = named(pipeline["elements"])
    assert pipeline["bottleneck"] == "encoder" and elements["encoder"]["buffers"] == 20
    # It looks further ahead than the clip is long, and so does all its work at the stream's end.
    assert elements["encoder"]["mean_ns"] > elements["avdec_h264-0"]["mean_ns"]
    assert elements["avdec_h264-0"]["path"] == "/pipeline0/decodebin0/avdec_h264-0"
    assert elements["encoder"]["properties"] == {"speed-preset": "slow", "threads": "1"}


def test_slow_sound_beside_pictures_that_keep_up_is_the_bottleneck():
    report = launch(f"{frames(20, 25)} ! fakesink sync=true audiotestsrc num-buffers=20 ! "
                    "identity name=slow sleep-time=40000 ! fakesink sync=true").report()
    assert report["pipeline"]["bottleneck"] == "slow"
    assert "a branch without a frame rate" in findings(report)["bottleneck"]


def test_a_muxer_s_wait_for_its_other_input_is_not_its_own_time():
    pipeline = launch(f"matroskamux name=m ! fakesink {frames(8, 10, LIVE)} ! queue ! m. "
                      f"{frames(24, 30, LIVE)} ! queue ! m.").report()["pipeline"]
    assert named(pipeline["elements"])["m"]["mean_ns"] < 5e6


def test_a_muxer_s_further_bytes_have_no_latency_of_zero():
    branch = f"{frames(10, 30, LIVE)} ! identity sleep-time=20000 ! m."
    links = launch(f"matroskamux name=m ! fakesink {branch} {branch}").report()["pipeline"]["links"]
    [out] = (link for link in links if link["from"] == "m")
    assert out["latency"]["min_ns"] >= 20e6


def test_a_frame_that_videorate_holds_until_the_next_is_that_much_later():
    pipeline = launch(f"{frames(8, 10, LIVE)} ! videorate ! fakesink").report()["pipeline"]
    assert pipeline["streams"][0]["latency"]["p50_ns"] == pytest.approx(100e6, rel=0.2)


def test_a_buffer_that_only_gets_new_times_is_no_later():
    pipeline = launch("audiotestsrc is-live=true num-buffers=60 ! "
                      "audio/x-raw,format=S16LE,rate=44100,channels=1 ! identity datarate=90500 ! "
                      "fakesink").report()["pipeline"]
    assert pipeline["streams"][0]["latency"]["p50_ns"] < 5e6


def test_a_repeated_picture_takes_nothing_from_the_fresh_frames_beside_it():
    rate = "video/x-raw,framerate=30/1"
    links = launch(f"compositor name=b ! {rate} ! fakesink compositor name=a ! {rate} ! b. "
                   f"{frames(2, 2)} ! a. {frames(2, 2)} ! a. {frames(30, 30, LIVE)} ! b."
                   ).report()["pipeline"]["links"]
    [out] = (link for link in links if link["from"] == "b")
    assert out["latency"]["count"] >= 20


def test_a_link_whose_rate_changes_is_not_held_to_its_last():
    pipeline = launch(f"concat name=c ! fakesink sync=true {frames(6, 10)} ! c. "
                      f"{frames(20, 50)} ! c.").report()["pipeline"]
    assert {link["nominal_fps"] for link in pipeline["links"] if link["from"] == "c"} == {None}


def test_a_stall_that_the_chosen_time_begins_in_counts_for_the_rate():
    recording = launch(f"{frames(40)} ! planted name=nap sleep-us=1000000 every=20 ! "
                       "fakesink sync=true")
    [(start_ns,)] = query(recording, "SELECT time_ns FROM buffers WHERE receiver = 'nap' "
                                     "ORDER BY 1 LIMIT 1 OFFSET 20")
    links = recording.report("--from", f"{start_ns + 200_000_000}ns")["pipeline"]["links"]
    [out] = (link for link in links if link["from"] == "nap")
    assert out["fps"] == pytest.approx(19 / 0.8, rel=0.15)
