"""`sonde import`, against planted inputs, perf and Go's pprof."""

import collections
import gzip
import random
import re
import xml.etree.ElementTree
from pathlib import Path

import pytest
from import_support import (
    FOLDED,
    GSTSHARK,
    LATENCY,
    PERF,
    TEGRASTATS,
    VMSTAT,
    folded,
    imported,
    readings,
    tracer_log,
)
from support import compile_program, run, sonde, total

TEXTS = {"folded": FOLDED, "perf": PERF, "vmstat": VMSTAT, "gstreamer": GSTSHARK,
         "tegrastats": 3 * (TEGRASTATS["nano"][0] + "\n")}
CUT_LINES = {"folded": "app;main;dec", "vmstat": " 3  0    100   20",
             "perf": "Web Content 41/42 [000]  100.250000: 1 cpu-clock:ppp:\n"
                     "\t    1167 outer+0x2e (/opt/app)\n\t    1173 mai",
             "gstreamer": GSTSHARK[:110], "tegrastats": TEGRASTATS["nano"][0][:60]}


def test_folded_stacks_come_back_unchanged_and_claim_nothing_unknown():
    recording = imported(FOLDED)
    assert folded(recording) == sorted(FOLDED.splitlines())
    report = recording.report()
    capture = report["capture"]
    assert (capture["samples"], capture["in_kernel"], capture["truncated"]) == (149, 12, 7)
    assert capture["lost"] is capture["complete_stacks"] is None
    assert report["recording"]["duration_ns"] is None
    assert report["processes"][0]["pid"] is None
    assert not re.search(r"\b0 ns|pid 0|records lost", sonde("report", recording).stdout)


def test_flags_say_what_folded_stacks_do_not():
    recording = imported("main;work 50\n", "--process", "job", "-F", 100)
    assert folded(recording) == ["job;main;work 50"]
    assert "500 ms of CPU" in sonde("report", recording).stdout
    waits = imported("job;wait 1500\n", "--type", "off-cpu").report()
    assert (waits["profile"]["type"], waits["profile"]["total"]) == ("off-cpu", 1_500_000)
    assert waits["capture"]["samples"] is None


def test_a_comment_is_no_stack_and_hides_no_second_column():
    assert folded(imported("#Total samples: 100\n#1;main 6\na;b 4\n")) == ["#1;main 6", "a;b 4"]
    assert "two numbers" in imported("# a\napp;a 60 10\napp;b 40 90\n", status=2).stderr


def test_standard_input_is_read():
    sonde("import", "-", input=FOLDED)
    assert folded("recording.sonde") == sorted(FOLDED.splitlines())


def test_perf_script_keeps_names_inlines_ids_and_times():
    recording = imported(PERF)
    assert folded(recording) == [
        "Web Content;main 1", "Web Content;main;[libz.so.1];outer(int, char);inner;vfs_read_[k] 1"]
    for flags in (("--cpu", 0), ("--from", "0.2s")):
        assert folded(recording, *flags) == ["Web Content;main 1"]
    thread, = recording.report()["threads"]
    assert (thread["pid"], thread["tid"]) == (41, 42)
    text = sonde("report", recording).stdout
    assert "different rates" in recording.stderr
    assert "4.00 ms of CPU" in text and re.search(r"inner +app", text)


@pytest.mark.needs_root
@pytest.mark.parametrize("record_flags, script_flags", [
    ((), ()), (("-g",), ("--header", "-F", "+pid,+srcline")),
    (("--call-graph", "dwarf"), ("--no-inline",)),
    (("-g", "-e", "page-faults", "-c", 1), ()), (("-g", "-e", "syscalls:sys_enter_mmap"), ())])
def test_perf_script_agrees_with_perf_report(record_flags, script_flags):
    program = compile_program("chain.c", "-O1", "-g", "-fno-omit-frame-pointer")
    rate = () if "-e" in record_flags else ("-e", "cpu-clock", "-F", 99)
    run("perf", "record", "-N", "--no-bpf-event", "-o", "perf.data", *rate, *record_flags,
        "--", program)
    recording = imported(run("perf", "script", "-i", "perf.data", *script_flags).stdout)
    table = run("perf", "report", "-i", "perf.data", "--stdio", "--no-children", "--no-inline",
                "-g", "none", "-F", "sample,sym").stdout
    expected, found = collections.Counter(), collections.Counter()
    for count, name in re.findall(r"^ +(\d+) +\[.\] (\S+)", table, re.M):
        expected[name] += int(count)
    for stack in recording.stacks():
        found[stack.frames[-1].removesuffix("_[k]")] += stack.value
    assert found.total() == expected.total() > 0
    named = {name: count for name, count in expected.items() if not name.startswith("0x")}
    assert {name: found[name] for name in named} == named


def test_each_event_of_perf_is_a_profile_and_losses_count():
    recording = imported("   job 7  1.0:  900 cpu_core/cycles/P:  10 add+0x1 (/bin/job)\n"
                         "   job 7  1.1:  800 cpu_atom/cycles/P:  10 add+0x1 (/bin/job)\n"
                         "   job 7  1.2: PERF_RECORD_LOST lost 5\n"
                         "   job 7  1.3:   40 page-faults:  20 fill+0x1 (/bin/job)\n"
                         "   job 7  1.")
    assert folded(recording) == ["job;[truncated];add 1700"]
    assert folded(recording, "--type", "page-faults") == ["job;[truncated];fill 40"]
    assert recording.report()["capture"]["lost"] == 5


@pytest.fixture(scope="module")
def go_profiles(tmp_path_factory):
    folder = tmp_path_factory.mktemp("go")
    run(compile_program("profiled.go"), cwd=folder)
    return folder


@pytest.mark.parametrize("name, kind, flags", [
    ("cpu", "cpu", ("-sample_index=samples",)), ("heap", "mem-inuse", ("-unit=B",)),
    ("allocs", "mem-alloc", ("-unit=B",)), ("block", "off-cpu", ("-unit=ns",))])
def test_go_profiles_agree_with_pprof(go_profiles, name, kind, flags):
    path = go_profiles / f"{name}.pprof"
    table = run("go", "tool", "pprof", "-top", "-nodefraction=0", *flags, path).stdout
    rows = re.findall(r"^ *(\d+)\w* +\S+% +\S+% +(\d+)\w* +\S+% +(\S+)", table, re.M)
    recording = imported(path)
    profile = recording.report()["profile"]
    assert (profile["type"], profile["total"]) == (kind, sum(int(row[0]) for row in rows))
    stacks = recording.stacks()
    for _, through, function in rows:
        expected = pytest.approx(int(through) / 1000, abs=5) if kind == "off-cpu" else int(through)
        assert total(stacks, function) == expected


@pytest.mark.parametrize("unpack", [bytes, gzip.decompress])
def test_our_pprof_comes_back_gzipped_or_not(unpack):
    sonde("export", imported(FOLDED, "-F", 100), "-o", "ours.pprof")
    assert folded(imported(unpack(Path("ours.pprof").read_bytes()))) == sorted(FOLDED.splitlines())


def test_unreadable_profiles_are_refused(go_profiles):
    assert "measures 'goroutine'" in imported(go_profiles / "goroutine.pprof", status=2).stderr
    packed = (go_profiles / "heap.pprof").read_bytes()
    assert "cut off" in imported(packed[:-20], status=2).stderr
    assert "whole pprof" in imported(gzip.decompress(packed)[:-3], status=2).stderr


def test_gstshark_gives_times_rates_and_levels_but_no_verdict():
    recording = imported(GSTSHARK)
    report = recording.report()
    pipeline = report["pipeline"]
    encoder, = (row for row in pipeline["elements"] if row["name"] == "encoder")
    assert (encoder["buffers"], encoder["mean_ns"]) == (2, 20_000_000)
    link, = (row for row in pipeline["links"] if row["from"] == "encoder")
    assert (link["fps"], link["bits_per_s"]) == (25, 800_000)
    assert link["latency"]["mean_ns"] == 40_000_000
    queue, = pipeline["queues"]
    assert (queue["max_buffers"], queue["full_share"], queue["dropped"]) == (3, 1, None)
    assert pipeline["bottleneck"] is None
    finding, = report["findings"]
    assert finding["kind"] == "slowest-element" and "encoder" in finding["message"]
    assert readings(recording)["cpu.busy", "1"] == [37.5]


def test_a_pad_without_buffers_is_named_and_passes_no_gate():
    recording = imported(tracer_log("framerate, pad=(string)camera_src, fps=(uint)30",
                                    "framerate, pad=(string)encoder_src, fps=(uint)0"))
    assert "No buffer left encoder" in sonde("report", recording).stdout
    sonde("check", recording, "--assert", "fps>=25", status=1)


def test_latency_is_shown_where_the_trip_ends():
    pipeline = imported(LATENCY).report()["pipeline"]
    link, = pipeline["links"]
    assert (link["from"], link["latency"]["mean_ns"]) == ("screen", 9_000_000)
    assert {row["name"]: row["mean_ns"] for row in pipeline["elements"]}["encoder"] == 4_000_000


@pytest.mark.parametrize("board", TEGRASTATS)
def test_tegrastats_of_each_generation(board):
    line, expected = TEGRASTATS[board]
    series = readings(imported(line + "\n"))
    assert series["memory.used", None] == [1000 << 20]
    assert {key: series.get(key, [None])[0] for key in expected} == pytest.approx(expected)


def test_dates_give_the_interval_and_keep_a_gap():
    seconds = (0, 2, 4, 6, 46, 48)
    log = "".join(f"01-04-2025 16:02:{second:02} RAM 1/2MB\n" for second in seconds)
    query = "SELECT time_ns / 1000000000, duration_ns FROM readings WHERE name = 'memory.used'"
    rows = sonde("sql", imported(log), "--csv", query).stdout.split()[-len(seconds):]
    assert rows == [f"{second},2000000000" for second in seconds]


def test_vmstat_leaves_out_the_first_row_only():
    header = "".join(VMSTAT.splitlines(keepends=True)[:2])
    recording = imported(VMSTAT + header + VMSTAT.splitlines()[-1] + "\n", "--interval", "5s")
    series = readings(recording)
    assert series["sched.switches", None] == [1500, 2500, 2500]
    assert series["cpu.busy", None] == [50, 70, 70]
    assert series["disk.read_bytes", "all"] == [30 << 10, 10 << 10, 10 << 10]
    assert recording.report()["recording"]["duration_ns"] == 15_000_000_000


def test_vmstat_leaves_out_the_first_row_of_an_appended_run_but_not_that_after_a_header():
    header, rows = "r b swpd free us UTC\n", "1 0 0 9 {} 2030-01-01 {:02}:00:{:02}\n".format
    text = "".join(header + rows(1, hour, 0) + rows(90, hour, 1) + header + rows(80, hour, 2)
                   for hour in (10, 11))
    assert readings(imported(text))["cpu.busy", None] == [90, 80, 90, 80]


def test_real_vmstat_with_its_flags():
    text = run("vmstat", "-a", "-w", "-t", 1, 2).stdout
    titles, _, row = (line.split() for line in text.splitlines()[1:])
    series = readings(imported(text))
    assert series["memory.free", None] == [int(row[titles.index("free")]) << 10]
    assert series["sched.switches", None] == [int(row[titles.index("cs")])]
    assert ("memory.cached", None) not in series


def content_of(recording):
    report = recording.report()
    del report["recording"]["started"], report["capture"]["warnings"]
    return report


@pytest.mark.parametrize("name", TEXTS)
def test_what_editors_and_terminals_add_changes_nothing(name):
    text = TEXTS[name]
    clean = content_of(imported(text))
    assert clean["recording"]["imported_from"] == name
    coloured = re.sub(r"\w{3,}", "\033[1;32m\\g<0>\033[00m", text)
    for variant in (*(text.replace("\n", end) for end in ("\r\n", "\r", "\n\n")), "\n" + text,
                    "\ufeff" + text, coloured, text.rstrip(), gzip.compress(text.encode())):
        assert content_of(imported(variant)) == clean, variant
    cut = imported(text + CUT_LINES[name])
    assert content_of(cut) == clean and "cut off" in cut.stderr


@pytest.mark.parametrize("name, line", [
    ("folded", "app;main 1.5"), ("folded", "app;main -1"), ("folded", "app;\0 1"),
    ("folded", f"app;main {2 ** 63 - 1}"), ("perf", "Segmentation fault"), ("vmstat", " 1 2 3"),
    ("tegrastats", "RAM 1/2MB CPU [5%@x]"), ("gstreamer", GSTSHARK.splitlines()[0][5:]),
    ("gstreamer", GSTSHARK.split(", time")[0] + ";")])
def test_an_unreadable_line_is_named_and_the_output_is_spared(name, line):
    Path("imported.sonde").write_text("earlier")
    number = TEXTS[name].count("\n") + 1
    refusal = imported(f"{TEXTS[name]}{line}\n{TEXTS[name]}", status=2).stderr
    assert f"input, line {number}:" in refusal
    assert Path("imported.sonde").read_text() == "earlier"
    assert sorted(path.name for path in Path().iterdir()) == ["imported.sonde", "input"]


@pytest.mark.parametrize("content, flags, message", [
    ("", (), "is empty"), ("Dear reader\n", (), "none of the formats"),
    (FOLDED.encode("utf-16"), (), "UTF-16"), (b"PERFILE2\0", (), "perf script"),
    ("a;b 1 2\na;c 3 4\n", (), "two numbers"), (VMSTAT, ("-F", 99), "folded stacks"),
    ("".join(VMSTAT.splitlines(keepends=True)[:3]), (), "since boot")])
def test_other_input_gets_its_reason(content, flags, message):
    assert message in imported(content, *flags, status=2).stderr


def test_the_input_is_not_replaced():
    Path("input").write_text(FOLDED)
    sonde("import", "input", "-o", "input", status=2)
    assert Path("input").read_text() == FOLDED


def test_depth_and_line_length_are_limited():
    assert len(imported("app" + ";f" * 16384 + " 1\n").stacks()[0].frames) == 16384
    assert "line 1: it has over 16,384" in imported("app" + ";f" * 16385 + " 1\n", status=2).stderr
    deep = "app 1 1.0: cycles:\n" + "\t1 f (/app)\n" * 16385
    assert "line 16386: its stack has over" in imported(deep, status=2).stderr
    assert "line 2: it is over 4 MB" in imported("a;b 1\n" + "x" * (5 << 20), status=2).stderr


@pytest.mark.parametrize("start", [b"\x0a\x00", b"a;b 1\n"], ids=["pprof", "text"])
def test_a_bomb_is_refused_early(start):
    bomb = gzip.compress(start) + gzip.compress((b"# " + b"x" * 100_000 + b"\n") * 40) * 1000
    Path("bomb").write_bytes(bomb)
    with Path("bomb").open("rb") as file:
        assert re.search("times its size|128 MB", sonde("import", "-", stdin=file, status=2).stderr)
        assert file.tell() < len(bomb) / 5


def test_a_huge_profile_is_refused():
    with Path("huge").open("wb") as file:
        file.truncate(1 << 40)
    assert "128 MB" in imported(Path("huge"), status=2).stderr


def test_a_flame_graph_of_millions_of_frames_has_true_totals():
    """There are more than the writer remembers, and than a flame graph's tree is built from."""
    choose = random.Random(1)
    stems = ["".join(f";{name}" for name in choose.choices("abcd", k=60)) for _ in range(500)]
    lines = [(f"p{choose.randrange(2)}" + choose.choice(stems)[:2 * choose.randrange(30)]
              + f";{number % 9000}" + choose.choice(stems), choose.choice((1, 1, 1, 40)))
             for number in range(45000)]
    recording = imported("".join(f"{stack} {value}\n" for stack, value in lines))
    graph = xml.etree.ElementTree.fromstring(sonde("export", recording, "--format", "svg").stdout)
    data = {element.get("id"): element.text for element in graph}
    names = [line[len("#rrggbb"):] for line in data["names"].splitlines()]
    found, path = {}, []
    for depth, name, weight in (map(int, line.split()) for line in data["tree"].splitlines()):
        path[depth:] = [names[name]]
        if name >= 0 and 0 < depth <= 12:
            found[tuple(path[1:])] = weight
    expected = collections.Counter()
    for stack, value in lines:
        frames = tuple(stack.split(";", 12))
        for depth in range(1, 13):
            expected[frames[:depth]] += value
    lightest = min(found.values())
    assert len(found) > 1000
    assert found == {frames: weight for frames, weight in expected.items() if weight >= lightest}
