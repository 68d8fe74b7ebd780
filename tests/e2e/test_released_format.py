"""tests/fixtures/format-1-sources.sonde has rows of each source, and must stay readable for good.

It was recorded with --sched, --heap, --syscalls, --gst and -e syscalls:sys_enter_getpriority.
Three programs ran in turn:

- `robot` kept 8 MB in hold(), and made ten turns of the span "control", due in 20 ms. Each set the
  counter "depth" to its number and wrote five bytes to /opt/log. The seventh slept for 30 ms in
  wait_for_sensor(). Then it called fsync() once and getpriority() three times.
- plan.py spun for 200 ms in plan().
- A live source sent ten frames of 1,536 bytes at 25 fps through the queue `q` and the element
  `slow`, which slept for 5 ms on each."""

import pytest

from probe_support import query
from support import ROOT, Recording, sonde, total
from why_support import why

OLD = Recording(ROOT / "tests" / "fixtures" / "format-1-sources.sonde")


@pytest.mark.parametrize("sql, planted", [
    ("SELECT count(*), sum(is_late) FROM spans WHERE name = 'control'", (10, 1)),
    ("SELECT count(*), sum(value) FROM counters WHERE name = 'depth'", (10, 45)),
    ("SELECT min(count), max(count) FROM tallies", (1, 9)),
    ("SELECT bytes, process FROM memory WHERE function = 'hold' LIMIT 1",
     (pytest.approx(8 << 20), "robot")),
    ("SELECT sum(count), sum(bytes) FROM syscalls WHERE name = 'write' AND file = '/opt/log'",
     (10, 50)),
    ("SELECT count(*) FROM slow_syscalls WHERE process = 'robot' AND duration_ns > 29e6", (1,)),
    ("SELECT count(*) FROM events WHERE process = 'robot'", (3,)),
    ("SELECT count(*), sum(size_bytes) FROM buffers WHERE receiver = 'slow'", (10, 15360)),
    ("SELECT max(is_write) FROM block_requests WHERE process = 'robot'", (1,)),
    ("SELECT max(value) > 0 FROM readings WHERE name = 'memory.used'", (1,)),
])
def test_its_rows_are_the_planted_ones(sql, planted):
    assert query(OLD, sql) == [planted]


def test_its_stacks_and_its_late_turn_are_explained():
    assert total(OLD.stacks(), "plan (plan.py)") > total(OLD.stacks()) / 2
    assert total(OLD.stacks("--type", "off-cpu"), "wait_for_sensor") == pytest.approx(30000, 0.05)
    [miss] = why(OLD)["late"]
    assert (miss["cause"], miss["culprit"]) == ("sleep", "wait_for_sensor()")


def test_its_report_fits_the_page():
    assert max(map(len, sonde("report", OLD, "--limit", 100).stdout.splitlines())) <= 100


def test_its_pipeline_is_judged():
    [stream] = OLD.report()["pipeline"]["streams"]
    assert (stream["heaviest"], stream["heaviest_mean_ns"], stream["fps"]) == (
        "slow", pytest.approx(5e6, 0.05), pytest.approx(25, 0.01))


@pytest.mark.parametrize("name", ["a.svg", "a.pprof", "a.pftrace", "a.dot", "a.csv"])
def test_it_exports_without_a_warning(tmp_path, name):
    assert "warning" not in sonde("export", OLD, "-o", tmp_path / name).stderr
    assert (tmp_path / name).stat().st_size > 100
