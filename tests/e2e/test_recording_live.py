"""The store under the real recorder."""

import os
import sys

import pytest
from support import SONDE, Recording, record, run, sonde, started, total, wait_until

pytestmark = pytest.mark.needs_root
SPIN = "import time\nwhile time.process_time() < {}: sum(range(9999))"


def test_every_reader_counts_the_same_samples():
    recording = record(sys.executable, "-c", SPIN.format(0.3))
    report = recording.report()
    samples = report["capture"]["samples"]
    assert samples > 100
    assert total(recording.stacks()) == samples
    assert sum(thread["value"] for thread in report["threads"]) == samples
    rows = sonde("sql", recording, "--csv", "SELECT sum(count) AS n FROM samples").stdout
    assert rows == f"n\n{samples}\n"
    sonde("export", recording, "-o", "cpu.pprof")
    top = run("go", "tool", "pprof", "-top", "-sample_index=samples", "cpu.pprof").stdout
    assert f"of {samples} total" in top and "File: python3" in top
    lines = sonde("report", recording).stdout.splitlines()
    assert lines[0].startswith(sys.executable) and max(map(len, lines)) <= 100


def test_a_killed_recorder_leaves_its_commits_to_the_invoking_user():
    def samples_so_far():
        result = sonde("sql", "--csv", "SELECT count(*) FROM samples", status=None)
        return int(result.stdout.split()[-1]) if result.returncode == 0 else 0

    environment = {**os.environ, "SUDO_UID": "4321", "SUDO_GID": "4321"}
    with (started(sys.executable, "-c", SPIN.format(60)) as target,
          started(SONDE, "record", "-p", target.pid, env=environment)):
        committed = wait_until(samples_so_far)
        assert Recording("recording.sonde").report()["recording"]["state"] == "in-progress"
    owners = {name: (os.stat(name).st_uid, os.stat(name).st_mode & 0o777) for name in os.listdir()}
    assert owners == {f"recording.sonde{suffix}": (4321, 0o600) for suffix in ("", "-wal", "-shm")}
    report = Recording("recording.sonde").report()
    assert report["recording"]["state"] == "cut-short"
    assert report["capture"]["samples"] >= committed


def test_a_full_disk_is_an_error_that_keeps_earlier_commits():
    os.mkdir("small")
    script = """
        mount -t tmpfs -o size=2m none small && cd small || exit
        "$0" record -p "$1" &
        until "$0" export --format folded 2>/dev/null | grep -q .; do sleep 0.05; done
        cat /dev/zero >filler 2>/dev/null
        wait $!
        echo "status $?"
        "$0" report
    """
    with started(sys.executable, "-c", SPIN.format(60)) as target:
        result = run("unshare", "--mount", "sh", "-c", script, SONDE, target.pid)
    assert "the disk is full" in result.stderr
    assert result.stdout.startswith("status 125\n")
    assert "cut short" in result.stdout and "Hottest functions" in result.stdout


def test_a_recording_that_cannot_be_created_leaves_the_earlier_one_in_place():
    os.mkdir("small")
    script = """
        mount -t tmpfs -o size=1m none small && cd small || exit
        echo earlier >recording.sonde
        cat /dev/zero >filler 2>/dev/null
        "$0" record true
        echo "status $?" && ls && cat recording.sonde
    """
    result = run("unshare", "--mount", "sh", "-c", script, SONDE)
    assert result.stdout.split() == ["status", "125", "filler", "recording.sonde", "earlier"]
