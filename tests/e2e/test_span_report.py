"""The report and the exports of spans, against the stored rows and what the programs did."""

import collections
import re
import statistics

import pytest
from export_support import decode_trace, fields, read_csv, slices_of
from probe_support import build, query, record_probes
from support import ROOT, compile_program, record, sonde

CONTROL = r"=control\x1b"
SAMPLED = "a::name::that::is::too::long::for::its::column"


@pytest.fixture
def crashed():
    return record_probes(build("probe_report.c"), status=134)


def by_name(rows):
    return {row["name"]: row for row in rows}


def test_figures_equal_those_computed_from_the_stored_spans(crashed):
    spans = by_name(crashed.report()["spans"])
    durations = collections.defaultdict(list)
    for name, duration, weight in query(
            crashed, "SELECT name, duration_ns, weight FROM spans WHERE NOT is_open ORDER BY 2"):
        durations[name] += [duration] * weight
    assert {name: len(each) for name, each in durations.items()} == {
        CONTROL: 30, SAMPLED: 3000, "copy": 30}
    for name, each in durations.items():
        span = spans[name]
        assert (span["count"], span["total_ns"], span["min_ns"], span["max_ns"]) == (
            len(each), sum(each), each[0], each[-1])
        assert span["mean_ns"] == pytest.approx(statistics.mean(each), abs=1)
        assert span["stddev_ns"] == pytest.approx(statistics.pstdev(each), abs=1)
        for percent in (50, 95, 99):
            truth = each[-(-len(each) * percent // 100) - 1]
            assert truth <= span[f"p{percent}_ns"] <= truth * 1.004
        assert sum(row["count"] for row in span["histogram"]) == len(each)
        assert span["estimated"] == (name == SAMPLED)
    assert spans[CONTROL]["late"] == sum(each > 3000000 for each in durations[CONTROL]) >= 3
    assert [(row["min"], row["count"]) for row in spans["copy"]["argument"]["ranges"]] == [
        (0, 10), (1, 10), (2, 10)]


def test_a_span_open_at_a_crash_is_shown_and_in_no_statistic(crashed):
    span = by_name(crashed.report()["spans"])["whole-run"]
    assert [span[key] for key in ("open", "count", "total_ns", "max_ns")] == [1, 0, 0, None]
    assert span["longest_open"]["duration_ns"] >= 12000000


def test_counters_branches_and_cases_are_exact(crashed):
    report = crashed.report()
    assert report["counters"] == [
        {"name": "depth", "count": 30, "min": -19, "mean": -4.5, "max": 10, "last": -19}]
    assert report["branches"] == [
        {"name": "fourth", "count": 3000, "taken": 750, "not_taken": 2250}]
    assert report["cases"][0]["values"] == [{"value": i, "count": 300} for i in range(10)]


def test_text_without_samples_speaks_of_spans_is_inert_and_fits(crashed):
    assert re.search(r"\(\d+ spans; ", crashed.stderr)
    text = sonde("report", crashed).stdout
    for expected in ("~3,000", "of 30 past 3.00 ms", "whole-run  1 open", CONTROL, "25.0%", "█"):
        assert expected in text
    assert "samples" not in text and "\x1b" not in text
    assert max(map(len, text.splitlines())) <= 100


def test_filters_narrow_spans_and_say_when_nothing_is_left(crashed):
    [(start,)] = query(crashed, "SELECT start_ns FROM spans WHERE name = 'copy' "
                                "ORDER BY 1 LIMIT 1 OFFSET 10")
    assert by_name(crashed.report("--from", f"{start}ns")["spans"])["copy"]["count"] == 20
    assert by_name(crashed.report("--to", f"{start}ns")["spans"])["copy"]["count"] == 10
    assert list(by_name(crashed.report("--span", "co*", "--thread", "probe_report")["spans"])) == [
        "copy"]
    assert "whole-run" in sonde("report", crashed, "--span", "none", status=2).stderr
    sonde("report", crashed, "--to", "1ns", status=2)


def test_why_does_not_pass_a_span_of_which_only_a_sample_was_timed(crashed):
    flags = ("--deadline", "1m", "--fail")
    assert "Only some calls" in sonde("why", crashed, "--span", SAMPLED, *flags, status=1).stdout
    sonde("why", crashed, "--span", "copy", *flags)


def test_thousands_of_probes_do_not_flood_the_text():
    recording = record_probes(build("probe_spans.c"), "names")
    assert len(sonde("report", recording).stdout.splitlines()) < 90
    assert len(recording.report()["spans"]) > 4000


def test_what_the_governor_did_is_told_and_its_counts_are_estimates():
    recording = record_probes(build("probe_spans.c"), "storm", flags=("--budget", 0.2))
    report = recording.report()
    storm = by_name(report["spans"])["storm"]
    assert storm["governor"]["action"] == "sampled" and storm["estimated"]
    assert "governed-probes" in [finding["kind"] for finding in report["findings"]]
    assert re.search(r"storm +~[\d,]+ .*storm +sampled from", sonde("report", recording).stdout,
                     re.DOTALL)


def test_csv_holds_each_table_and_no_formula(crashed):
    names = collections.Counter(row["name"] for row in read_csv(crashed))
    assert names == {"'" + CONTROL: 30, SAMPLED: 300, "copy": 30, "whole-run": 1}
    summary = by_name(read_csv(crashed, "--table", "span-summary"))
    assert (summary[SAMPLED]["count"], summary[SAMPLED]["estimated"]) == ("3000", "1")
    assert summary["whole-run"]["p50_ns"] == "" and "'" + CONTROL in summary
    assert [int(row["value"]) for row in read_csv(crashed, "--table", "counters")] == [
        10 - turn for turn in range(30)]
    assert len(read_csv(crashed, "--table", "tallies")) == 12
    assert "span-summary" in sonde("export", "-o", "a.csv", "--table", "x", status=2).stderr
    samples = read_csv(ROOT / "tests" / "fixtures" / "format-1.sonde")
    assert sum(row["stack"] == "main;decode;unpack" for row in samples) == 400


@pytest.mark.parametrize("scenario", ["durations", "handed-over"])
def test_perfetto_slices_are_the_stored_spans(scenario):
    recording = record_probes(build("probe_spans.c"), scenario)
    packets = decode_trace(recording)
    assert slices_of(packets) == sorted(
        query(recording, "SELECT name, start_ns, duration_ns FROM spans"))
    arguments = [note[4][0] for note in fields(packets, 11, 4) if note[10] == ["argument"]]
    assert sorted(arguments) == list(range(40 if scenario == "durations" else 100))
    assert set(fields(packets, 60, 4, 2)) == {
        tid for tid, in query(recording, "SELECT tid FROM threads")}


def test_perfetto_counters_keep_their_sign(crashed):
    assert fields(decode_trace(crashed), 11, 30) == [(10 - turn) % 2**64 for turn in range(30)]


def test_perfetto_samples_have_their_stacks():
    packets = decode_trace(ROOT / "tests" / "fixtures" / "format-1.sonde", "--thread", "worker")
    names = {text[1][0]: text[2][0] for text in fields(packets, 12, 5)}
    frames = {frame[1][0]: names[frame[2][0]] for frame in fields(packets, 12, 6)}
    stacks = {stack[1][0]: ";".join(frames[i] for i in stack[2])
              for stack in fields(packets, 12, 7)}
    assert collections.Counter(stacks[i] for i in fields(packets, 66, 4)) == {
        "start;read;vfs_read_[k]": 200, "[truncated];app+0x1006;decode": 100, "do_exit_[k]": 49}


@pytest.mark.needs_root
def test_perfetto_shows_states_and_an_arrow_for_each_wake_up_by_a_thread():
    recording = record(build("probe_spans.c"), "handed-over", backend="bpf",
                       flags=("--no-cpu", "--sched"))
    packets = decode_trace(recording)
    assert {"running", "sleeping", "request"} <= {name for name, _, _ in slices_of(packets)}
    recording = record("sh", "-c", "(sleep 0.2; echo) | cat", backend="bpf", flags=("--sched",))
    packets = decode_trace(recording)
    starts, ends = ({packet[11][0][field][0]: packet[8][0] for packet in packets
                     if packet[11] and packet[11][0][field]} for field in (47, 48))
    assert starts == ends and "wake cat" in fields(packets, 12, 2, 2)


@pytest.mark.needs_root
@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_static_functions_of_one_name_stay_apart_and_each_stays_whole(compiler):
    second = compile_program("namesakes.c", "-g", "-c", "-DSECOND", compiler=compiler, name="b.o")
    report = record(compile_program("namesakes.c", "-g", second, compiler=compiler)).report()
    rows = [row for row in report["functions"] if row["name"] == "work"]
    assert [row["file"].rsplit("/", 1)[-1] for row in rows] == ["first.c", "second.c"]
    assert [row["total_share"] for row in rows] == pytest.approx([0.75, 0.25], abs=0.1)
