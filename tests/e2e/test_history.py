"""What readers make of an agent's data folder. Every expected value is planted."""

import json
import os
import random
import subprocess
from pathlib import Path

import pytest

from history_support import (DAY, HOUR, MINUTE, NOON, flush, generate, note, ns, plant, reading,
                             rfc3339, sample, spans, tidy)
from support import ROOT, Recording, sonde, total

MB = 1 << 20
MS = 10**6


def folded(data, *flags, **options):
    lines = sonde("export", data, "--format", "folded", *flags, **options).stdout.splitlines()
    return {path: int(value) for path, value in (line.rsplit(" ", 1) for line in lines)}


def query(data, text, *flags):
    return json.loads(sonde("sql", "--json", *flags, data, text).stdout)


def refusal(*arguments):
    return sonde(*arguments, status=2).stderr


def minutes(count, start=NOON):
    """Each minute has a function of its own, with ten samples in each of its flushes."""
    return [flush(start + 10 * i, sample(f"main;minute_{i // 6}", 10)) for i in range(6 * count)]


def kinds(report):
    return {finding["kind"] for finding in report["findings"]}


@pytest.mark.parametrize("step", [0, MINUTE])
def test_frames_read_as_in_a_recording(step):
    script = "main;_PyEval_EvalFrameDefault@/usr/bin/python3.11;Model.run (/srv/model.py);memcpy"
    data = plant(flush(NOON, sample("main;outer;inner_[i];read;vfs_read_[k]", 5), sample(script, 3),
                       sample("[truncated];liblzma.so.5+0x1a2b0", 2),
                       sample("main;wait", 4, 7500 * 1000, "off-cpu")), tidy(step))
    assert folded(data) == {
        "service;main;outer;inner;read;vfs_read_[k]": 5,
        "service;main;_PyEval_EvalFrameDefault;Model.run (model.py);memcpy": 3,
        "service;[truncated];liblzma.so.5+0x1a2b0": 2}
    assert "service;main;Model.run (model.py);memcpy" in folded(data, "--interpreter-frames=hide")
    assert folded(data, "--type", "off-cpu") == {"service;main;wait": 7500}
    assert query(data, "SELECT function FROM stack_frames WHERE inlined GROUP BY 1") == [
        {"function": "inner"}]
    capture = data.report()["capture"]
    assert (capture["samples"], capture["complete_stacks"], capture["in_kernel"]) == (10, 8, 5)


def test_filters_choose_by_every_label():
    data = plant(
        flush(NOON, sample("a", 1, process="api", pid=7, container="c1", pod="p1", unit=0),
              sample("b", 2, process="api", pid=8, tid=9, thread="io", container="c2", pod="p1"),
              sample("c", 4, process="it's, odd", pid=10, unit=3)),
        flush(NOON, sample("d", 8, process="api", pid=7), host="rover"))
    for flags, count in {("--process", "api"): 11, ("--process", "it's, odd"): 4,
                         ("--host", "rover"): 8, ("--host", "rover,robot"): 15, ("--pid", 7): 9,
                         ("--container", "c2"): 2, ("--pod", "p1"): 3, ("--thread", "io"): 2,
                         ("--thread", 9): 2, ("--cpu", "1-3"): 4,
                         ("--pid", 7, "--host", "robot"): 1}.items():
        assert total(data.stacks(*flags)) == count, flags
    assert [(row["host"], row["pid"], row["container"], row["pod"], row["value"])
            for row in data.report("--process", "api")["processes"]] == [
        ("rover", 7, None, None, 8), ("robot", 8, "c2", "p1", 2), ("robot", 7, "c1", "p1", 1)]
    assert "pid 8 on robot, pod p1, container c2" in sonde("report", data).stdout
    assert query(data, "SELECT host, container, pod FROM processes WHERE pid = 8") == [
        {"host": "robot", "container": "c2", "pod": "p1"}]
    assert "there were: api, it's, odd" in refusal("report", data, "--process", "web")
    assert "nothing matches --host moon" in refusal("report", data, "--host", "moon")
    assert "leave: none" in refusal("report", data, "--host", "rover", "--pod", "p1")


@pytest.mark.parametrize("start, end", [
    ("2m", "3m"), ("-3m", "-2m"), ("2030-03-17T12:02:00Z", "2030-03-17T14:03:00+02:00"),
    ("2030-03-17 07:02", "2030-03-17t07:03"), ("7:02", "07:03:00"), ("12:02Z", "12:03z")])
def test_times_are_offsets_or_the_wall_clock(start, end):
    data = plant(minutes(5))
    assert folded(data, "--from", start, "--to", end, env={**os.environ, "TZ": "EST5"}) == {
        "service;main;minute_2": 60}


def test_a_time_without_data_is_explained():
    data = plant(minutes(1), minutes(1, NOON + HOUR))
    assert "gaps where no agent ran" in refusal("report", data, "--from", "5m", "--to", "6m")
    assert "reaches from 2030-03-1" in refusal("report", data, "--from", "2031-01-01")
    assert "is not a time" in refusal("report", data, "--from", "25:00")
    assert "earlier than" in refusal("report", data, "--from", "2m", "--to", "1m")


def test_a_moment_inside_a_merged_step_gives_that_step():
    data = plant(minutes(3), tidy(MINUTE))
    report = data.report("--from", "61s", "--to", "65s")
    assert (report["history"]["from"], report["history"]["to"], report["history"]["step_ns"]) == (
        rfc3339(NOON + 60), rfc3339(NOON + 120), ns(MINUTE))
    assert report["capture"]["samples"] == 60


@pytest.mark.parametrize("start, end", [("0s", "1m"), ("2m", "3m"), ("1m", "6m"), ("4m", "10m")])
def test_a_merged_step_is_taken_with_all_its_rows(start, end):
    """Its extremes, late spans, last memory and stretches of coverage have times of their own."""
    data = plant([flush(NOON + 10 * i, sample("work", 1), reading("memory.used", (i + 1) * MB),
                        holding("keep", i + 1),
                        *[spans("loop", 3 * MS, 1, MS, at=NOON + 10 * i + 1)] * (i % 15 == 0))
                  for i in range(60) if i != 20], tidy(10 * MINUTE))
    flags = ("--from", start, "--to", end)
    report = data.report(*flags)
    assert (report["capture"]["samples"], report["history"]["covered_ns"]) == (59, ns(590))
    assert report["spans"][0]["late"] == 4
    assert query(data, "SELECT min(value) AS least, max(value) AS most FROM readings", *flags) == [
        {"least": MB, "most": 60 * MB}]
    assert folded(data, "--type", "mem-inuse", *flags) == {"service;keep": 60 * MB}


def test_a_moment_with_a_late_span_gives_its_whole_flush():
    data = plant(flush(NOON, sample("work", 7), spans("loop", 2000 * MS, 1, MS, at=NOON + 1)))
    assert folded(data, "--from", "500ms", "--to", "2s") == {"service;work": 7}


@pytest.mark.parametrize("step", [0, MINUTE])
def test_what_reaches_back_from_a_flush_stays_in_its_minute(step):
    """A long span past the twenty that stay single, and readings that end two seconds in."""
    late = {12: [spans("tick", 2 * MS, 1, MS, at=NOON + 120 + i / 10) for i in range(20)],
            13: [spans("job", 100000 * MS, 1, MS, at=NOON + 35)]}
    data = plant([flush(NOON + 10 * i, sample(f"minute{i // 6}", 10), *late.get(i, ()),
                        {**reading("memory.used", (900 if i == 12 else 100) * MB),
                         "time_ns": ns(NOON + 10 * i - 8)}) for i in range(24)], tidy(step))
    for minute, most in (1, 100), (2, 900):
        flags = ("--from", rfc3339(NOON + 60 * minute), "--to", rfc3339(NOON + 60 * minute + 60))
        assert folded(data, *flags) == {f"service;minute{minute}": 60}
        assert query(data, "SELECT max(value) AS most FROM readings", *flags) == [
            {"most": most * MB}]


@pytest.mark.parametrize("step", [0, MINUTE])
def test_a_small_level_keeps_its_mean(step):
    data = plant([flush(NOON + 10 * i, reading("sched.blocked", count))
                  for i, count in enumerate([0, 1, 1, 2, 2, 3])], tidy(step))
    series, = data.report("--step", "1m")["system"]["series"]
    assert (series["min"], series["mean"], series["max"]) == (0, pytest.approx(1.5), 3)


def test_counters_have_their_processes_whole_names():
    names = ["com.example.shop.Billing", "com.example.shop.Catalog"]
    data = plant(flush(NOON, *(
        reading(metric, pid * MB, subject="process", process=name, pid=pid)
        for pid, name in enumerate(names, 1) for metric in ("task.cpu", "task.rss"))))
    table = sonde("report", data).stdout.partition("Process counters")[2]
    assert all(name in table for name in names)
    assert {series["task"] for series in data.report()["system"]["series"]} == set(names)
    sonde("check", data, "--assert", f"counter:task.rss/{names[0]}.max<={MB}",
          f"counter:task.rss/{names[1]}.max>{MB}")


def test_sql_sums_over_the_step_that_is_asked_for():
    rows = query(plant(minutes(4)), "SELECT wall_time(time_ns) AS time, sum(count) AS count"
                 " FROM samples GROUP BY time_ns", "--step", "2m")
    assert rows == [{"time": rfc3339(NOON + offset), "count": 120} for offset in (0, 120)]


@pytest.mark.parametrize("step", [0, 10 * MINUTE])
def test_samples_at_different_rates_weigh_by_their_time(step):
    """Every function has had one second."""
    data = plant(flush(NOON, sample("fast", 100, frequency_hz=100), frequency_hz=100),
                 flush(NOON + 10, sample("slow", 10, frequency_hz=10), frequency_hz=10),
                 flush(NOON + 20, *(sample(f"spread;f{i}", 1, frequency_hz=40) for i in range(40)),
                       frequency_hz=40), tidy(step))
    assert [total(data.stacks(), name) for name in ("fast", "slow", "spread")] == [100] * 3
    report = data.report()
    assert report["capture"]["frequency_hz"] == 100
    assert report["history"]["lowest_frequency_hz"] == 10


def test_a_steady_rate_leaves_counts_alone():
    data = plant(flush(NOON, sample("fast", 100, frequency_hz=100), frequency_hz=100),
                 flush(NOON + 10, sample("slow", 10, frequency_hz=10), frequency_hz=10))
    assert folded(data, "--from", "10s") == {"service;slow": 10}


def holding(stack, megabytes, **task):
    return sample(stack, megabytes, megabytes * MB, "mem-inuse", **task)


@pytest.mark.parametrize("step", [0, MINUTE])
def test_memory_in_use_is_a_level(step):
    data = plant([flush(NOON + 10 * i, holding("main;leak", i + 1), holding("main;cache", 500),
                        *[holding("main;early", 9)] * (i < 30),
                        *[holding("job", 3, process="brief", pid=5)] * (12 <= i < 18),
                        sample("main;leak", 4, 4 * MB, "mem-alloc"),
                        sample("load", 1, 64 * MB, "hbm-inuse", unit=1)) for i in range(120)],
                 tidy(step))
    assert folded(data, "--type", "mem-inuse", "--to", "10m") == {
        "service;main;leak": 60 * MB, "service;main;cache": 500 * MB}
    assert folded(data, "--type", "mem-inuse", "--to", "3m")["brief;job"] == 3 * MB
    assert folded(data, "--type", "mem-inuse") == {
        "service;main;leak": 120 * MB, "service;main;cache": 500 * MB}
    assert folded(data, "--type", "mem-alloc") == {"service;main;leak": 480 * MB}
    assert folded(data, "--type", "hbm-inuse") == {"service;load": 64 * MB}
    growth, = [finding["message"] for finding in data.report()["findings"]
               if finding["kind"] == "memory-growth"]
    assert "in leak" in growth
    sonde("check", data, "--assert", f"memory.peak<={620 * MB}", f"memory.peak>={620 * MB}")


def test_what_was_held_in_the_first_merged_step_does_not_hide_a_leak():
    data = plant([flush(NOON + 10 * i, holding("main;leak", 500 + i)) for i in range(60)],
                 tidy(MINUTE))
    assert "memory-growth" in [finding["kind"] for finding in data.report()["findings"]]


def test_a_host_that_has_gone_holds_no_memory():
    data = plant([flush(NOON + 10 * i, holding("keep", 100), host=f"host{i // 6}")
                  for i in range(18)])
    sonde("check", data, "--assert", f"memory.peak<={100 * MB}", f"memory.inuse>={100 * MB}")


@pytest.mark.parametrize("step", [0, MINUTE])
def test_span_figures_are_exact_and_percentiles_close(step):
    generator = random.Random(1)
    durations = [[round(generator.lognormvariate(13, 0.5)) for _ in range(200)] for _ in range(12)]
    data = plant([flush(NOON + 10 * i, *(spans("step", duration, 1, MS, duration // 3)
                                         for duration in group))
                  for i, group in enumerate(durations)], tidy(step))
    every = sorted(sum(durations, []))
    span, = data.report()["spans"]
    assert (span["count"], span["total_ns"], span["self_ns"], span["max_ns"], span["late"]) == (
        len(every), sum(every), sum(duration // 3 for duration in every), every[-1],
        sum(duration > MS for duration in every))
    assert not span["estimated"]
    for percent in (50, 95, 99):
        assert span[f"p{percent}_ns"] == pytest.approx(every[len(every) * percent // 100 - 1],
                                                       rel=1 / 64)


def test_why_lists_missed_deadlines_without_causes():
    data = plant(flush(NOON, spans("loop", MS, 90, 2 * MS), spans("loop", 5 * MS, 9, 2 * MS),
                       spans("loop", 8 * MS, 1, 2 * MS, at=NOON + 3.5)), tidy(MINUTE))
    why = json.loads(sonde("why", data, "--json", "--fail", status=1).stdout)
    assert why["total"] == 100
    assert [(late["start_ns"], late["duration_ns"], late["count"], late["cause"])
            for late in why["late"]] == [(0, 5 * MS, 9, "unknown"), (ns(3.5), 8 * MS, 1, "unknown")]
    assert "10 of 100 spans missed" in sonde("why", data).stdout


def test_commands_that_need_single_samples_say_so():
    data = plant(minutes(1))
    for command in (("annotate", data, "main"), ("suggest", data), ("symbolize", data),
                    ("why", data, "--deadline", "1ms")):
        assert "n agent keeps" in refusal(*command)


def test_every_export_takes_a_folder():
    data = plant(generate(NOON, MINUTE), flush(NOON + MINUTE, spans("loop", MS, 5)))
    for name in ("a.svg", "a.pprof", "a.pftrace", "a.csv"):
        sonde("export", data, "-o", name)
        assert Path(name).stat().st_size > 50
    top = subprocess.run(["go", "tool", "pprof", "-top", "-sample_index=samples", "a.pprof"],
                         capture_output=True, text=True, check=True).stdout
    assert f"of {6 * 990} total" in top


def test_counters_keep_their_means_and_extremes_and_hosts_stay_apart():
    used = [10, 30, 20, 90, 40, 50]
    data = plant([flush(NOON + 10 * i, reading("memory.used", scale * amount * MB),
                        reading("cpu.busy", 10 * i, 100), host=host)
                  for host, scale in (("robot", 1), ("rover", 100))
                  for i, amount in enumerate(used)], tidy(MINUTE))
    figures = "SELECT min(value), max(value), sum(value * duration_ns) / sum(duration_ns)"
    for name, expected in (("memory.used", [10 * MB, 90 * MB, 40 * MB]), ("cpu.busy", [25] * 3)):
        row, = query(data, f"{figures} FROM readings WHERE name = '{name}'", "--host", "robot")
        assert list(row.values()) == pytest.approx(expected)
    assert not query(data, "SELECT * FROM readings")
    assert "--host NAME adds" in sonde("report", data).stdout


def test_a_gap_is_not_idle_time():
    def busy(start, count, samples):
        return [flush(start + 10 * i, sample("main;work", samples), spans("loop", MS, 10),
                      reading("cpu.busy", 80, 100)) for i in range(count)]

    data = plant(busy(NOON, 6, 495), busy(NOON + HOUR, 12, 990), busy(NOON + 2 * HOUR, 12, 990))
    assert data.report()["history"]["covered_ns"] == ns(300)
    assert "ran for 5 min of it (4.0%)" in sonde("report", data).stdout
    diff = json.loads(sonde("diff", data, "--before", "..1m", "--after", "30m..", "--json").stdout)
    changes = {change["figure"]: (change["before"], change["after"]) for change in diff["changes"]}
    assert diff["per"] == "second" and diff["after_history"]["covered_ns"] == ns(240)
    assert changes["cpu"] == pytest.approx((0.5e9, 1e9))
    assert changes["span:loop.count"] == pytest.approx((1, 1))
    assert changes["counter:cpu.busy.mean"] == pytest.approx((80, 80))


def test_diff_compares_two_hosts_or_two_services():
    data = plant(flush(NOON, sample("work", 100), sample("work", 300, process="other", pid=9)),
                 flush(NOON, sample("work", 200), host="rover"))
    for flags, percent in (("--process service --before-host robot --after-host rover", 100),
                           ("--host robot --before-process service --after-process other", 200)):
        diff = json.loads(sonde("diff", data, *flags.split(), "--json", "--fail-above", 50,
                                status=1).stdout)
        assert diff["changes"][0]["change_percent"] == pytest.approx(percent)
    assert "say what to compare" in refusal("diff", data)


def test_diff_does_not_trust_a_time_in_which_one_of_the_hosts_was_silent():
    data = plant([flush(NOON + 10 * i, sample("work", 990), host=host) for i in range(12)
                  for host in "ab" if host == "a" or not 1 <= i < 6])
    ranges = ("--before", "1m..", "--after", "0s..1m", "--fail-above", 5)
    assert "ran for only 58%" in " ".join(sonde("diff", data, *ranges, status=1).stdout.split())
    sonde("diff", data, *ranges, "--host", "a")


def test_the_memory_queue_s_counts_are_the_highest_reached():
    data = plant([flush(NOON + 10 * i, sample("f", 1), note("property", "heap_overwritten", count))
                  for i, count in enumerate(["0", "9", "12"])])
    assert query(data, "SELECT value FROM properties WHERE key = 'heap_overwritten'") == [
        {"value": "12"}]


def test_losses_and_warnings_belong_to_their_time():
    data = plant(minutes(1), flush(NOON + MINUTE, note("loss", "cpu", number=7), sample("f", 500),
                                   note("warning", text="a runtime is unknown")), tidy(MINUTE))
    late, early = data.report("--from", "1m"), data.report("--to", "1m")
    assert (late["capture"]["lost"], late["capture"]["warnings"]) == (7, ["a runtime is unknown"])
    assert (early["capture"]["lost"], early["capture"]["warnings"]) == (0, [])
    assert kinds(late) == {"lost-records"}


def test_merging_changes_no_sum():
    day = generate(NOON, 10 * MINUTE, stacks=3000)
    fine, coarse = plant(day, data="fine"), plant(day, tidy(MINUTE), tidy(10 * MINUTE))
    assert folded(coarse) == folded(fine)
    assert total(coarse.stacks()) == 60 * 990


def fixture_lines():
    """What tests/fixtures/store-1 was planted from."""
    def rows(i):
        return (sample("main;outer;inner_[i];vfs_read_[k]", 3, pod="web-0", container="abc"),
                sample("main;run (job.py)", i + 1, process="python", pid=7),
                sample("main;wait", 2, 5 * MS, "off-cpu"), holding("main;keep", i + 1),
                spans("loop", MS, 10, 2 * MS), reading("memory.used", (i + 1) * MB))
    return [[flush(NOON + 10 * i, *rows(i)) for i in range(12)], tidy(MINUTE),
            flush(NOON + DAY, *rows(12), spans("loop", 3 * MS, 1, 2 * MS, at=NOON + DAY + 1))]


def test_a_store_of_the_first_format_still_opens():
    data = Recording(ROOT / "tests" / "fixtures" / "store-1")
    assert folded(data) == {"service;main;outer;inner;vfs_read_[k]": 39,
                            "python;main;run (job.py)": 91}
    assert folded(data, "--pod", "web-0", "--from", "1m", "--to", "2m").popitem()[1] == 18
    assert folded(data, "--type", "off-cpu") == {"service;main;wait": 65000}
    assert folded(data, "--type", "mem-inuse", "--to", "2m") == {"service;main;keep": 12 * MB}
    span, = data.report()["spans"]
    assert (span["count"], span["total_ns"], span["late"]) == (131, 133 * MS, 1)
    assert query(data, "SELECT max(value) AS most FROM readings") == [{"most": 13 * MB}]
    assert folded(plant(fixture_lines())) == folded(data)
