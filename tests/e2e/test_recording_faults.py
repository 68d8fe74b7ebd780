"""Recordings that are missing, foreign, damaged, hostile or cut short."""

import contextlib
import json
import os
import random
import shutil
import sqlite3
from pathlib import Path

import pytest
from support import ROOT, SONDE, run, sonde

FIXTURE = ROOT / "tests" / "fixtures" / "format-1.sonde"
PATH = Path("recording.sonde")


def altered(script):
    shutil.copyfile(FIXTURE, PATH)
    with contextlib.closing(sqlite3.connect(PATH)) as database:
        database.executescript(script)


def folder_content():
    return {path.name: path.read_bytes() for path in Path().iterdir() if path.is_file()}


def refusal():
    before = folder_content()
    result = sonde("report", status=2)
    assert result.stdout == "" and result.stderr.count("\n") == 1
    assert folder_content() == before
    return result.stderr


def zstd_stored(content, stated_size=None):
    """A zstd frame of one uncompressed block."""
    return (b"\x28\xb5\x2f\xfd\xe0" + (stated_size or len(content)).to_bytes(8, "little")
            + (len(content) << 3 | 1).to_bytes(3, "little") + content)


def chunk_of(timeline, *row):
    """SQL that adds one row of values from 0 to 63."""
    content = bytes([1, len(row), *(byte for value in row for byte in (0, 2 * value))])
    return (f"INSERT INTO chunks VALUES(NULL, '{timeline}', {row[0]}, {row[0]}, "
            f"x'{zstd_stored(content).hex()}');")


@pytest.mark.parametrize("make, says", [
    (lambda: None, "no such file"),
    (PATH.touch, "empty"),
    (PATH.mkdir, "not a regular file"),
    (lambda: os.mkfifo(PATH), "not a regular file"),
    (lambda: PATH.write_bytes(FIXTURE.read_bytes()[:50]), "truncated"),
    (lambda: PATH.write_bytes(FIXTURE.read_bytes()[:-1]), "truncated"),
    (lambda: PATH.write_bytes(b"PERFILE2" + bytes(500)), "perf report"),
    (lambda: PATH.write_text("main;work 3\n"), "not a Sonde recording"),
    (lambda: altered("PRAGMA application_id = 0"), "an SQLite database, but not"),
    (lambda: altered("PRAGMA user_version = 2"), "Upgrade Sonde"),
])
def test_what_is_not_a_readable_recording_gets_one_message(make, says):
    make()
    assert says in refusal()


NO_STACKS = "DELETE FROM chunks;"


@pytest.mark.parametrize("script", [
    "DROP TABLE warnings; CREATE VIEW warnings AS WITH RECURSIVE n(message) AS "
    "(SELECT 1 UNION ALL SELECT 1 FROM n) SELECT * FROM n",
    "CREATE TRIGGER t AFTER UPDATE ON frames BEGIN DELETE FROM chunks; END",
    "ALTER TABLE frames ADD COLUMN big AS (zeroblob(1000000000))",
    "DELETE FROM anchors",
    "UPDATE recording SET end_ns = 9223372036854775807",
    "UPDATE frames SET function_id = 1 << 40",
    "UPDATE frames SET id = 4000000000 WHERE id = 2",
    "UPDATE frames SET binary_id = 77",
    "DELETE FROM threads",
    "DELETE FROM processes",
    f"UPDATE chunks SET data = x'{zstd_stored(b'x', 1 << 40).hex()}'",
    "UPDATE name_blocks SET data = NULL",
    NO_STACKS + chunk_of("stacks", 1, 1, 1, 0),
    NO_STACKS + chunk_of("stacks", 1, 2, 1, 0) + chunk_of("stacks", 2, 1, 1, 0),
    NO_STACKS + chunk_of("samples", 1, 0, 0, 1, 0, 9, 1, 1),
], ids=lambda script: script[:40])
def test_a_hostile_recording_is_refused(script):
    altered(script)
    assert "damaged" in refusal()


def test_what_a_later_version_may_add_is_skipped():
    altered("CREATE TABLE novelties(a);" + chunk_of("novelties", 1, 2)
            + chunk_of("samples", 1, 0, 0, 1, 0, 1, 5, 1, 42))
    assert json.loads(sonde("report", "--json").stdout)["capture"]["samples"] == 1005


def test_random_damage_never_crashes_a_reader():
    generator = random.Random(1)
    original = FIXTURE.read_bytes()
    used = [position for position, byte in enumerate(original) if byte]
    statuses = set()
    for _ in range(60):
        damaged = bytearray(original)
        damaged[generator.choice(used)] = generator.randrange(256)
        PATH.write_bytes(damaged)
        statuses.add(sonde("report", status=None).returncode)
    assert statuses == {0, 2}


def leave_cut_short(suffixes):
    """Copies a database whose last commit is only in its log, as a kill would leave it."""
    os.mkdir("live")
    shutil.copyfile(FIXTURE, "live/file")
    with contextlib.closing(sqlite3.connect("live/file")) as database:
        database.executescript("UPDATE recording SET finished = 0; PRAGMA journal_mode = WAL;"
                               "INSERT INTO warnings(message) VALUES('in the log')")
        for suffix in suffixes:
            shutil.copyfile(f"live/file{suffix}", f"{PATH}{suffix}")


@pytest.mark.parametrize("suffixes", [("", "-wal", "-shm"), ("", "-wal"), ("",)])
def test_a_recording_cut_short_opens_and_is_left_as_it_was(suffixes):
    leave_cut_short(suffixes)
    before = folder_content()
    warnings = json.loads(sonde("report", "--json").stdout)["capture"]["warnings"]
    assert "cut short" in warnings[0]
    assert ("in the log" in warnings) == ("-wal" in suffixes)
    assert "cut short" in sonde("export", "--format", "folded").stderr
    assert sonde("sql", "--csv", "SELECT count(*) AS n FROM samples").stdout == "n\n1000\n"
    assert folder_content() == before


@pytest.mark.needs_root
@pytest.mark.parametrize("suffixes", [("", "-wal", "-shm"), ("", "-wal")])
def test_a_recording_cut_short_opens_on_a_read_only_disk(suffixes):
    leave_cut_short(suffixes)
    script = 'mount --bind -o ro "$PWD" "$PWD" && cd "$PWD" && ! touch x && "$0" report'
    assert "in the log" in run("unshare", "--mount", "sh", "-c", script, SONDE).stdout
