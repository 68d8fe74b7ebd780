"""`sonde record`: its command line, the command's life, the terminal and refusals."""

import os
import pty
import pwd
import re
import select
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

import pytest

from support import (SONDE, TIMEOUT_S, Recording, compile_program, record, run, sonde, started,
                     total, wait_until)

pytestmark = pytest.mark.needs_root
NOBODY = pwd.getpwnam("nobody")
RECORDING = Recording(Path("recording.sonde"))


def chain():
    return compile_program("chain.c", "-O2")


def test_every_command_has_help_with_an_example():
    names = re.findall(r"^  (\w+) {2,}\S", sonde("--help").stdout, re.MULTILINE)
    assert {"record", "report", "export", "sql", "symbolize"} <= set(names)
    for name in names:
        assert f"sonde {name}" in sonde(name, "--help").stdout.split("Examples:")[1]
    assert re.fullmatch(r"sonde \d+\.\d+\.\d+\n", sonde("--version").stdout)


@pytest.mark.parametrize("frequency_hz", [99, 999])
def test_samples_add_up_to_the_planted_cpu_time(backend, frequency_hz):
    stacks = record(chain(), 30, backend=backend, frequency_hz=frequency_hz).stacks()
    assert total(stacks) == pytest.approx(0.9 * frequency_hz, rel=0.3)


def test_the_kernel_unwinds_most_samples_itself():
    recording = record(chain(), 30, backend="bpf")
    query = "SELECT value FROM properties WHERE key = 'samples_finished_in_host'"
    assert 0 < int(sonde("sql", recording, "--csv", query).stdout.split()[-1]) < 300


def test_processes_shorter_than_a_period_are_sampled_or_the_gap_is_named(backend):
    brief = compile_program("brief.c", "-O2", "-static")
    recording = record("sh", "-c", 'for i in $(seq 200); do "$0"; done', brief, backend=backend,
                       frequency_hz=99)
    seen = total(recording.stacks())
    if backend == "bpf":
        assert seen > 30  # of 200 x 3 ms x 99 Hz, about 60
    else:
        assert seen > 30 or "samples cover only" in recording.stderr


def test_the_command_keeps_its_arguments_streams_and_status():
    script = 'cat; printf "[%s]" "$@"; echo oops >&2; exit 7'
    result = sonde("record", "-g", "--call-graph", "dwarf", "sh", "-c", script, "sh", "-F9", "--",
                   "a b", input="in\n", status=7)
    assert result.stdout == "in\n[-F9][--][a b]"
    assert "oops\n" in result.stderr and "\x1b" not in result.stderr


@pytest.mark.parametrize("probe", [
    ("ls", "/proc/self/fd"), ("grep", "SigBlk", "/proc/self/status"), ("cat", "/proc/self/limits")])
def test_the_command_inherits_no_descriptors_signal_mask_or_limits_of_ours(probe):
    assert sonde("record", "--", *probe).stdout == run(*probe).stdout


def test_a_signal_is_passed_on_as_128_and_its_number():
    sonde("record", "sh", "-c", "kill -TERM $$", status=128 + signal.SIGTERM)


def test_d_ends_the_command_and_its_children_with_sigint(backend):
    # The pipes stay open, and so the call hangs, for as long as a child lives.
    recording = record("sh", "-c", '"$0" 100000; :', chain(), backend=backend,
                       flags=("-d", "300ms"), status=128 + signal.SIGINT)
    assert total(recording.stacks(), "leaf") > 0


def test_an_earlier_recording_is_kept():
    sonde("record", "true")
    earlier = Path("recording.sonde").read_bytes()
    sonde("record", "true")
    assert Path("recording.sonde.old").read_bytes() == earlier
    assert sorted(os.listdir()) == ["recording.sonde", "recording.sonde.old"]


def read_until(terminal, pattern):
    text = b""
    while not re.search(pattern, text):
        assert select.select([terminal], [], [], TIMEOUT_S)[0]
        text += os.read(terminal, 4096)
    return text


def test_a_terminal_shows_progress_and_ctrl_c_ends_cleanly(monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    terminal, their_side = pty.openpty()
    with started("setsid", "--ctty", SONDE, "record", chain(), 100000, stdin=their_side,
                 stdout=their_side, stderr=their_side) as recorder:
        read_until(terminal, rb"\[sonde: [^]]*, [1-9]\d* samples")
        os.write(terminal, b"\x03")
        read_until(terminal, rb"wrote recording.sonde")
        assert recorder.wait() == 128 + signal.SIGINT
    assert os.listdir() == ["recording.sonde"]
    assert total(RECORDING.stacks(), "leaf") > 0
    assert RECORDING.report()["capture"]["warnings"] == []


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_ends_the_recording_of_a_process_and_leaves_that_running(ending):
    with started(chain(), 100000) as target, started(
            SONDE, "record", "-p", target.pid, stderr=subprocess.DEVNULL) as recorder:
        wait_until(lambda: sonde("export", "--format", "folded", status=None).stdout)
        recorder.send_signal(ending)
        assert recorder.wait() == 0
        assert target.poll() is None
    assert os.listdir() == ["recording.sonde"]


def test_user_runs_the_command_as_that_user():
    result = sonde("record", "--user", "nobody", "sh", "-c", "id -u; id -G; echo $HOME")
    assert result.stdout.split() == [str(NOBODY.pw_uid), str(NOBODY.pw_gid), NOBODY.pw_dir]


@pytest.fixture
def under_sudo(monkeypatch):
    monkeypatch.delenv("LD_LIBRARY_PATH", raising=False)
    for name, value in (("SUDO_UID", "1234"), ("SUDO_GID", "5678"), ("SUDO_USER", "someone")):
        monkeypatch.setenv(name, value)


def test_under_sudo_the_recording_is_the_invoking_users(under_sudo):
    assert "LD_LIBRARY_PATH" not in sonde("record", "true").stderr
    file = os.stat("recording.sonde")
    assert (file.st_uid, file.st_gid) == (1234, 5678)


def test_under_sudo_a_missing_library_gets_a_hint(under_sudo):
    library = compile_program("empty.c", "-shared", "-Dmain=unused", "-Wl,-soname,libelsewhere.so")
    program = compile_program("empty.c", "-Wl,--no-as-needed", library)
    assert "sudo drops LD_LIBRARY_PATH" in sonde("record", program, status=127).stderr


@pytest.mark.parametrize("arguments, status, says", [
    (["no-such-command"], 127, "command not found"),
    (["/etc/passwd"], 126, "executable"),
    (["/tmp"], 126, "executable"),
    (["-p", "4194303"], 2, "no process 4194303"),
    (["-p", "firefox"], 2, "not a process id"),
    (["--cgroup", "/tmp"], 2, "not a cgroup"),
    ([], 2, "nothing to record"),
    (["-F", "0", "true"], 2, "-F takes"),
    (["-d", "soon", "true"], 2, "not a duration"),
    (["--backend", "dtrace", "true"], 2, "auto, bpf or perf"),
    (["--stack-size", "1M", "true"], 2, "64K"),
    (["--user", "no-such-user", "true"], 2, "no user"),
    (["--btf", "/etc/passwd", "true"], 2, "BTF"),
    (["--frobnicate", "true"], 2, "sonde record --help"),
])
def test_a_refusal_is_one_message_and_keeps_the_last_recording(arguments, status, says):
    Path("recording.sonde").write_text("precious")
    result = sonde("record", *arguments, status=status)
    assert says in result.stderr and result.stderr.count("\n") == 1
    assert os.listdir() == ["recording.sonde"]
    assert Path("recording.sonde").read_text() == "precious"


def test_an_unwritable_output_does_not_start_the_command():
    result = sonde("record", "-o", "missing/out.sonde", "touch", "ran", status=125)
    assert "missing/out.sonde" in result.stderr and os.listdir() == []


def test_another_users_process_is_refused_with_the_remedy():
    with tempfile.TemporaryDirectory() as folder, started("sleep", "100") as target:
        os.chmod(folder, 0o777)
        result = run(shutil.copy(SONDE, folder), "record", "-d", "200ms", "-p", target.pid,
                     cwd=folder, user=NOBODY.pw_uid, group=NOBODY.pw_gid, extra_groups=[],
                     status=125)
    assert re.search(r"permission denied \(perf_event_paranoid is -?\d\).*sudo", result.stderr)


def test_a_smaller_stack_size_truncates_deep_stacks_and_says_why():
    program = compile_program("recursion.c", "-O2")
    recording = record(program, 600, backend="perf", flags=("--stack-size", "1K"))
    deep = [stack for stack in recording.stacks() if "leaf" in stack.user]
    assert {(stack.truncated, *sorted(set(stack.user))) for stack in deep} == {
        (True, "descend", "leaf")}
    assert "copy-ended" in sonde("report").stdout
