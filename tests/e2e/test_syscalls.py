"""`record --syscalls` counts planted calls exactly, and agrees with strace on a real program."""

import os
import signal
from pathlib import Path

import pytest

from probe_support import query
from scenario import HOST
from support import SONDE, Recording, record, run, sonde, started, wait_until
from syscall_support import SYSCALLS, assert_planted_calls, file_row

pytestmark = pytest.mark.needs_root
FLAGS = ("--syscalls", "--no-cpu")


def test_planted_calls_are_counted_by_name_file_and_device():
    recording = record(SYSCALLS.program.build(HOST), flags=FLAGS)
    syscalls = recording.report()["syscalls"]
    assert_planted_calls(syscalls)
    assert file_row(syscalls, "/first")["file"] == os.path.abspath("first")
    assert query(recording, "SELECT sum(count), count(DISTINCT pid) FROM syscalls "
                            "WHERE error = 'ENOENT' AND file = 'no/such file'") == [(5, 1)]
    assert query(recording, """SELECT count(*) FROM slow_syscalls JOIN stacks ON id = stack_id
                               WHERE folded LIKE '%main;nap;%'""") == [(3,)]
    text = sonde("report").stdout
    assert "nap < main" in text and "/dev/zero  ENOTTY" in text

    [(child,)] = query(recording, "SELECT DISTINCT pid FROM syscalls WHERE file = 'no/such file'")
    calls = recording.report("--pid", child)["syscalls"]["calls"]
    assert "write" not in [row["name"] for row in calls]


def test_counts_and_errors_are_straces():
    command = ["tar", "-cf", "headers.tar", "-C", "/usr/include", "linux"]
    run("strace", "-f", "-c", "-U", "name,calls,errors", "-o", "counts", *command)
    rows = [line.split() for line in Path("counts").read_text().splitlines()[2:-2]]
    expected = {name: (int(count), int(errors[0]) if errors else 0)
                for name, count, *errors in rows}
    os.unlink("headers.tar")
    report = record(*command, flags=FLAGS).report()
    found = {row["name"]: (row["count"], row["failed"]) for row in report["syscalls"]["calls"]}
    # strace counts the exec that starts the command, and not the call that never returns.
    assert expected.pop("execve") == (1, 0) and found.pop("exit_group") == (1, 0)
    assert found == expected and report["capture"]["lost"] == 0
    assert file_row(report["syscalls"], "/headers.tar")["bytes"] == os.path.getsize("headers.tar")


def test_long_and_odd_paths_stay_readable():
    deep = Path(*["d" * 60] * 12)
    deep.mkdir(parents=True)
    (deep / "end").write_text("four")
    Path("\x1b[2J\n").write_text("seven..")
    recording = record("cat", deep / "end", "\x1b[2J\n", flags=FLAGS)
    syscalls = recording.report()["syscalls"]
    assert file_row(syscalls, "d/end")["file"].startswith("…/")
    assert file_row(syscalls, "\\x1b[2J\\x0a")["bytes"] == 7
    assert "\x1b" not in sonde("report").stdout


def test_the_threshold_chooses_which_calls_get_stacks():
    recording = record("sleep", "0.02", flags=(*FLAGS, "--slow-syscall", "10s"))
    assert recording.report()["syscalls"]["slow"] == []


def test_the_flight_recorder_keeps_them():
    script = f"{SYSCALLS.program.build(HOST)}; touch done; exec sleep 100"
    with started(SONDE, "record", *FLAGS, "--last", "60s", "sh", "-c", script) as recorder:
        wait_until(Path("done").exists)
        recorder.send_signal(signal.SIGINT)
        recorder.wait()
    syscalls = Recording(Path("recording.sonde")).report("--process", "syscalls")["syscalls"]
    assert_planted_calls(syscalls)


@pytest.mark.parametrize("flags, status, words", [
    ("--syscalls --backend perf", 125, "needs root and the bpf back end"),
    ("--slow-syscall 1ms", 2, "goes with --syscalls"),
])
def test_what_cannot_work_is_refused(flags, status, words):
    assert words in sonde("record", *flags.split(), "true", status=status).stderr


def test_a_file_goes_by_its_folders_new_name():
    script = "mkdir a; printf 1234 >a/f; mv a b; printf 123456 >>b/f"
    syscalls = record("sh", "-c", script, flags=FLAGS).report()["syscalls"]
    assert [file_row(syscalls, name)["bytes"] for name in ("/a/f", "/b/f")] == [4, 6]
