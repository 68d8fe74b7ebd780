"""report, export and sql on tests/fixtures/format-1.sonde, which must stay readable for good.

It was planted through the writer: one sample a millisecond for a second, in the order of PLANTED.
Thread `main` ran on CPU 0, `worker` on CPU 1 and the odd one on CPU 2."""

import csv
import datetime
import io
import json
import os
import pty
import re
import shutil
import xml.etree.ElementTree as ElementTree

import pytest
from support import ROOT, run, sonde

FIXTURE = ROOT / "tests" / "fixtures" / "format-1.sonde"
ODD_PROCESS = r"=1+1;\x1b[2J\xff"
ODD_FUNCTION = r'<script/x="&;\x1b\x0a\xff]]'
PLANTED = {
    "app;main;decode;unpack": 400,  # unpack is inlined
    "app;main;walk;walk;walk": 200,
    "app;start;read;vfs_read_[k]": 200,
    "app;[truncated];app+0x1006;decode": 100,
    "app;do_exit_[k]": 49,
    f"{ODD_PROCESS.replace(';', ':')};main;</script;{ODD_FUNCTION.replace(';', ':')}": 50,
    "app;main;rare": 1,
}


def report(*flags):
    return json.loads(sonde("report", FIXTURE, "--json", *flags).stdout)


def query(text, *flags):
    rows = json.loads(sonde("sql", FIXTURE, "--json", text, *flags).stdout)
    return [tuple(row.values()) for row in rows]


def on_a_terminal(*arguments, **options):
    master, slave = pty.openpty()
    result = sonde(*arguments, stdout=slave, **options)
    os.write(slave, b"\n")
    result.stdout = os.read(master, 65536).decode(errors="replace")
    os.close(master)
    os.close(slave)
    return result


def test_folded_output_is_what_was_planted():
    lines = sonde("export", FIXTURE, "--format", "folded").stdout.splitlines()
    assert sorted(lines) == sorted(f"{stack} {count}" for stack, count in PLANTED.items())


def test_json_report_states_capture_quality():
    result = report()
    expected = {"backend": "bpf", "samples": 1000, "complete_stacks": 851, "kernel_only": 49,
                "lost": 7, "warnings": ["a planted warning"], "in_kernel": 249,
                "truncated_by_reason": {"no-unwind-info": 100}}
    assert {key: result["capture"][key] for key in expected} == expected
    assert [finding["kind"] for finding in result["findings"]] == [
        "lost-records", "truncated-stacks"]
    assert "spans" not in result


def test_totals_count_recursion_once_and_inlined_functions_apart():
    result = report()
    functions = {row["name"]: row for row in result["functions"]}
    figures = {name: (row["self"], row["total"]) for name, row in functions.items()}
    assert figures["walk"] == (200, 200)
    assert figures["decode"] == (100, 500)
    assert figures["unpack"] == (400, 400)
    assert figures["main"] == (0, 651)
    assert [functions["unpack"][key] for key in ("file", "line", "inlined")] == [
        "/src/app.c", 11, True]
    assert result["paths"][0]["stack"] == ["main", "decode", "unpack"]
    assert [(row["tid"], row["value"]) for row in result["threads"]] == [
        (100, 601), (101, 349), (200, 50)]


def test_text_report_is_inert_and_fits_100_columns():
    text = sonde("report", "-i", FIXTURE, "--stdio", "-n", "-g", "graph,0.5,caller").stdout
    assert re.search(r"40\.0% +400 +40\.0% +unpack +app app\.c:11", text)
    assert ODD_FUNCTION in text and "\x1b" not in text
    assert max(map(len, text.splitlines())) <= 100


def test_colour_appears_only_on_a_terminal_that_wants_it():
    arguments = ("report", FIXTURE, "--limit", 1)
    assert "\x1b[1m" in on_a_terminal(*arguments).stdout
    assert "\x1b" not in on_a_terminal(*arguments, env={"NO_COLOR": "1"}).stdout


@pytest.mark.parametrize("flags, samples", [
    ("--process app", 950), ("--pid 200", 50), ("--pid 100,200", 1000), ("--thread worker", 349),
    ("--thread 100 --thread 200", 651), ("--cpu 1-2", 399), ("--host robot", 1000),
    ("--from 100ms --to 0.25s", 150), ("--from -10ms", 10), ("--to -0.9s --type cpu", 100),
    ("--thread main --from 0.5s", 101),
])
def test_filters_choose_the_same_samples_in_every_reader(flags, samples):
    assert report(*flags.split())["capture"]["samples"] == samples
    assert query("SELECT sum(count) FROM samples", *flags.split()) == [(samples,)]
    folded = sonde("export", FIXTURE, "--format", "folded", *flags.split()).stdout
    assert sum(int(line.split()[-1]) for line in folded.splitlines()) == samples


def test_a_wall_clock_time_is_placed_by_the_anchors():
    [(start_ns,)] = query("SELECT min(realtime_ns) FROM anchors")
    zone = datetime.timezone(datetime.timedelta(hours=2))
    moment = datetime.datetime.fromtimestamp(start_ns / 1e9 + 0.2505, zone)
    assert report("--to", moment.isoformat())["capture"]["samples"] == 251


@pytest.mark.parametrize("flags, says", [
    ("--process xz", "has: app, "), ("--pid 7", "100 (app)"), ("--thread x", "101 (worker)"),
    ("--host moon", "robot"), ("--cpu 9", "CPUs 0-2"), ("--from 2s", "lasts 1.00 s"),
    ("--type off-cpu", "--type cpu"), ("--type wall", "cpu|off-cpu"), ("--cpu 3-1", "0,2-3"),
    ("--from noon", "is not a time"), ("--from 1s --to 0.5s", "earlier"),
])
def test_a_filter_that_matches_nothing_says_what_there_is(flags, says):
    result = sonde("report", FIXTURE, *flags.split(), status=2)
    assert says in result.stderr and result.stdout == ""


def test_sql_views_join_samples_to_their_frames():
    assert query("SELECT thread, sum(count) FROM samples JOIN stack_frames f USING (stack_id) "
                 "WHERE f.function = 'decode' GROUP BY 1") == [("main", 400), ("worker", 100)]
    assert query("SELECT depth, f.function, line, inlined FROM samples JOIN stack_frames f "
                 "USING (stack_id) WHERE time_ns = 0") == [
        (0, "unpack", 11, 1), (1, "decode", 10, 0), (2, "main", 10, 0)]
    assert query("SELECT DISTINCT folded FROM samples JOIN stacks ON id = stack_id "
                 "WHERE stack_end = 'no-unwind-info'") == [("[truncated];app+0x1006;decode",)]
    assert query("SELECT address - offset, naming, build_id FROM frames JOIN binaries b "
                 "ON b.id = binary_id WHERE symbol = 'rare'") == [(0x400000, "source", "00c0ffee")]
    assert query("SELECT count(*) FROM stored_samples WHERE monotonic_ns < 1000100000000 "
                 "OR monotonic_ns >= 1000900000000") == [(200,)]


@pytest.mark.parametrize("tables", [
    "probes", "losses warnings properties", "inlines",
    "probes losses warnings properties inlines frames binaries name_blocks threads processes",
])
def test_a_table_that_an_older_recording_lacks_reads_as_empty(tables):
    shutil.copy(FIXTURE, "recording.sonde")
    script = "".join(f"DROP TABLE {table};" for table in tables.split())
    has_samples = "frames" not in tables
    run("sqlite3", "recording.sonde", script + ("" if has_samples else "DELETE FROM chunks"))
    shutil.copy("recording.sonde", "before")
    capture = json.loads(sonde("report", "--json").stdout)["capture"]
    assert capture["samples"] == (1000 if has_samples else 0)
    for view in ["spans", "counters", *set(tables.split()) - {"inlines", "name_blocks"}]:
        assert sonde("sql", "--csv", f"SELECT count(*) AS n FROM {view}").stdout == "n\n0\n"
    run("cmp", "before", "recording.sonde")


def test_sql_help_lists_the_columns_that_the_views_have():
    listing = sonde("sql", "--help").stdout.split("events):\n")[1]
    views = [entry.split() for entry in re.split(r"\n(?=  \w)", listing)]
    assert len(views) >= 14
    for view, *columns in views:
        header = sonde("sql", FIXTURE, "--csv", f"SELECT * FROM {view} LIMIT 0").stdout
        assert header.strip().split(",") == columns


def test_stack_hash_follows_the_documented_formula():
    content = b"\0" + b"".join(b"00c0ffee\0" + offset.to_bytes(8, "little")
                               for offset in (0x1001, 0x1000))
    expected = 0xcbf29ce484222325
    for byte in content:
        expected = (expected ^ byte) * 0x100000001b3 % 2**64
    assert query("SELECT hash FROM stacks WHERE folded = 'main;decode;unpack'") == [
        (f"{expected:016x}",)]


def test_sql_text_stays_text_in_a_table_and_a_spreadsheet():
    text = "SELECT name, -pid AS minus, 'a,\"b' AS quoted FROM processes WHERE pid = 200"
    rows = list(csv.reader(io.StringIO(sonde("sql", FIXTURE, "--csv", text).stdout)))
    assert rows == [["name", "minus", "quoted"], ["'" + ODD_PROCESS, "-200", 'a,"b']]
    assert sonde("sql", FIXTURE, text).stdout.split() == [*rows[0], ODD_PROCESS, "-200", 'a,"b']


@pytest.mark.parametrize("text", [
    "DELETE FROM properties", "VACUUM INTO 'copy'", "ATTACH 'other' AS other", "SELECT 1; SELECT 2",
    "PRAGMA journal_mode = WAL", "CREATE TEMP TABLE t(a)", "SELEC", "",
])
def test_sql_runs_one_query_and_changes_nothing(text):
    shutil.copy(FIXTURE, "recording.sonde")
    assert sonde("sql", text, status=2).stderr.count("\n") == 1
    assert os.listdir() == ["recording.sonde"]
    run("cmp", FIXTURE, "recording.sonde")


def test_go_tool_pprof_agrees_with_what_was_planted():
    sonde("export", FIXTURE, "-o", "cpu.pb.gz")

    def pprof(*flags):
        return run("go", "tool", "pprof", "-nodefraction=0", *flags, "cpu.pb.gz").stdout

    top = pprof("-top", "-unit=ms")
    assert "Build ID: 00c0ffee" in top and "of 1000ms total" in top
    rows = {row[5]: (row[0], row[3]) for row in map(str.split, top.splitlines()) if len(row) > 5}
    assert rows["unpack"] == ("400ms", "400ms") and "unpack (inline)" in top
    assert rows["decode"] == ("100ms", "500ms")
    assert rows["[truncated]"] == ("0", "100ms")
    worker = pprof("-top", "-sample_index=samples", "-tagfocus=thread=worker")
    assert "accounting for 349," in worker
    assert "unpack /src/app.c:11" in pprof("-top", "-lines")


def test_svg_is_well_formed_and_keeps_names_as_text():
    sonde("export", FIXTURE, "-o", "flame.svg")
    root = ElementTree.parse("flame.svg").getroot()
    boxes = {box.find("{*}title").text: box.find("{*}rect") for box in root.findall("{*}g/{*}g")}
    assert f"{ODD_FUNCTION} (50 samples, 5.00%)" in boxes
    assert float(boxes["unpack (400 samples, 40.00%)"].get("width")) == pytest.approx(472, abs=1)
    assert len(root.findall(".//{*}script")) == 1


BROWSER_STEPS = """<script><![CDATA[
const box = (name) => [...document.querySelectorAll("#frames g")].findLast(
  (element) => element.firstChild.textContent.startsWith(name + " ("));
const width = (name) => box(name)?.querySelector("rect").width.baseVal.value;
const share = (name) => box(name) ? Math.round(100 * width(name) / width("all")) : null;
const search = (text) => {
  const input = document.getElementById("search");
  input.value = text;
  input.dispatchEvent(new Event("input"));
  return [document.getElementById("matched").textContent,
          document.querySelectorAll(".match").length];
};
const seen = {before: share("unpack"), rareBefore: share("rare")};
box("main").dispatchEvent(new MouseEvent("click"));
Object.assign(seen, {zoomed: share("unpack"), outside: share("read"), rare: share("rare")});
window.dispatchEvent(new KeyboardEvent("keydown", {key: "Escape"}));
Object.assign(seen, {after: share("unpack"), recursive: search("walk"),
                     pattern: search("^(decode|read)$"), literal: search("_[k]"),
                     bad: search("(")});
document.documentElement.setAttribute("data-seen", JSON.stringify(seen));
]]></script></svg>"""


def test_svg_zooms_and_searches_in_a_browser(tmp_path):
    svg = sonde("export", FIXTURE, "--format", "svg").stdout
    (tmp_path / "flame.svg").write_text(svg.replace("</svg>", BROWSER_STEPS), encoding="utf-8")
    page = run("chromium", "--headless", "--no-sandbox", "--disable-gpu", "--window-size=800,600",
               "--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND",
               f"--user-data-dir={tmp_path}/profile", "--dump-dom", tmp_path / "flame.svg").stdout
    assert json.loads(ElementTree.fromstring(page).get("data-seen")) == {
        "before": 40, "rareBefore": None, "zoomed": 67, "outside": None, "rare": 0, "after": 40,
        "recursive": ["Matched: 20.00%", 3], "pattern": ["Matched: 70.00%", 3],
        "literal": ["Matched: 24.90%", 2], "bad": ["Matched: 0.00%", 0]}


def test_export_never_overwrites_its_recording():
    shutil.copy(FIXTURE, "recording.sonde")
    os.symlink("recording.sonde", "link.svg")
    assert "would overwrite" in sonde("export", "-o", "link.svg", status=2).stderr
    run("cmp", FIXTURE, "recording.sonde")


def test_export_explains_what_it_cannot_write():
    assert "folded|svg|pprof" in sonde("export", FIXTURE, "-o", "out.xyz", status=2).stderr
    assert "-o" in on_a_terminal("export", FIXTURE, "--format", "pprof", status=2).stderr
    for name in ("folded", "svg", "pprof", "perfetto", "csv"):
        result = sonde("export", FIXTURE, "--format", name, "-o", "/dev/full", status=2)
        assert "No space left" in result.stderr
