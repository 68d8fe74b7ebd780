"""`sonde record --last`: snapshots of the moments around a missed deadline."""

import contextlib
import os
import signal
import subprocess
from pathlib import Path

import pytest

from probe_support import build, query
from support import SONDE, Recording, sonde, started, total, wait_until

pytestmark = pytest.mark.needs_root


@contextlib.contextmanager
def flying(*flags):
    """Gives a function that runs turns of rare_miss.c, and the recorder."""
    with open("log", "w") as log, started(
            SONDE, "record", "-F999", *flags, build("rare_miss.c"), stdin=subprocess.PIPE,
            stdout=subprocess.PIPE, stderr=log, text=True) as recorder:
        def turns(line):
            print(line, file=recorder.stdin, flush=True)
            return int(recorder.stdout.readline())

        yield turns, recorder
        recorder.stdin.close()
        assert recorder.wait() == 0


def recordings():
    return sorted(name for name in os.listdir() if ".sonde" in name)


def turns_in(path):
    rows = query(path, "SELECT argument FROM spans WHERE name = 'turn' ORDER BY 1")
    return [number for number, in rows]


def test_a_miss_saves_the_window_before_it_and_a_short_tail():
    with flying("--last", "1s") as (turns, _):
        turns("150!")
        turns("60")
    assert recordings() == ["recording.1.sonde", "recording.sonde"]
    assert "saved recording.1.sonde: control took" in Path("log").read_text()

    # Turns take at least 10 ms, and the late one, number 149, 210 ms.
    saved = turns_in("recording.1.sonde")
    assert saved == list(range(saved[0], saved[-1] + 1))
    assert 149 - 80 <= saved[0] < 149 < saved[-1] <= 149 + 25
    stacks = Recording(Path("recording.1.sonde")).stacks()
    assert total(stacks, "overrun") == pytest.approx(200, rel=0.4)
    assert turns_in("recording.sonde")[-1] == 209


def test_a_span_longer_than_the_window_is_saved_whole():
    with flying("--last", "50ms") as (turns, _):
        turns("5!")
    late = "SELECT count(*) FROM spans WHERE name = 'control' AND duration_ns >= 2e8"
    assert query("recording.1.sonde", late) == [(1,)]


def test_sigusr1_saves_a_snapshot_while_it_runs():
    with flying("--last", "1m") as (turns, recorder):
        turns("7")
        recorder.send_signal(signal.SIGUSR1)
        wait_until(lambda: "saved recording.1.sonde" in Path("log").read_text())
        assert turns_in("recording.1.sonde") == list(range(7))


def test_misses_within_the_cooldown_are_only_counted():
    with flying("--last", "1m") as (turns, _):
        for _ in range(3):
            turns("1!")
    assert recordings() == ["recording.1.sonde", "recording.sonde"]
    assert "2 more missed deadlines" in Path("log").read_text()


def test_keep_deletes_only_this_runs_oldest_snapshots():
    Path("recording.1.sonde").write_text("yesterday's")
    with flying("--last", "1m", "--cooldown", "0", "--keep", "2") as (turns, _):
        for _ in range(3):
            turns("10!")
    assert recordings() == [f"recording{n}.sonde" for n in (".1", ".3", ".4", "")]
    assert Path("recording.1.sonde").read_text() == "yesterday's"
    assert turns_in("recording.4.sonde") == list(range(30))


def test_deadline_applies_to_spans_without_their_own():
    with flying("--last", "1m", "--deadline", "5ms") as (turns, _):
        turns("1")
    assert "saved recording.1.sonde: turn took" in Path("log").read_text()


def test_an_unwritable_folder_is_refused_at_the_start():
    result = sonde("record", "--last", "1s", "-o", "missing/x.sonde", "touch", "ran", status=125)
    assert "missing/x.sonde" in result.stderr and os.listdir() == []
