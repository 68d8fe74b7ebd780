"""`sonde top`, in a PID namespace of its own and, for its screen, in tmux."""

import contextlib
import os
import re
import subprocess
from pathlib import Path

import pytest

from support import SONDE, compile_program, run, started, wait_until
from system_support import PID_NAMESPACE, holding_a_gpu, with_stand_in_nvml

pytestmark = pytest.mark.needs_root


def rows_of(screen):
    """The process table, as (PID, the rest of the line)."""
    return re.findall(r"^ *(\d+) root +\w (.*)$", screen, re.MULTILINE)


class Terminal:
    def __init__(self):
        self.tmux = ("tmux", "-u", "-S", "tmux.socket", "-f", "/dev/null")

    def screen(self):
        return run(*self.tmux, "capture-pane", "-p", status=None).stdout

    def press(self, *keys):
        run(*self.tmux, "send-keys", *keys)

    def wait_for(self, condition):
        return wait_until(lambda: condition(screen := self.screen()) and screen)


@contextlib.contextmanager
def on_a_terminal(script, *arguments):
    """Runs a script in a new PID namespace, on 80 by 24 cells. Sonde is its $0."""
    terminal = Terminal()
    Path("temporary").mkdir()
    run(*terminal.tmux, "new-session", "-d", "-x", 80, "-y", 24, *PID_NAMESPACE, "sh", "-c", script,
        SONDE, *arguments,
        env={**os.environ, "LC_ALL": "C.UTF-8", "TMPDIR": str(Path("temporary").resolve())})
    try:
        yield terminal
    finally:
        run(*terminal.tmux, "kill-server", status=None)


def test_keys_sort_filter_and_show_the_hottest_functions_and_leave_nothing_behind():
    script = ('"$1" & for i in $(seq 30); do sleep 100$i & done; '
              '"$0" top -d 0.2s; echo "status $?"; ls "$TMPDIR"; pgrep -c sonde; sleep 100')
    with on_a_terminal(script, compile_program("busy.c", "-O1")) as terminal:
        screen = terminal.wait_for(lambda text: re.search(r"COMMAND\n.*% .* busy\n", text))
        assert "Memory" in screen and "  0[" in screen and len(rows_of(screen)) >= 8
        assert screen.splitlines()[23].endswith("q quit")
        terminal.press("p", "End")
        terminal.wait_for(lambda text: "by pid" in text and "sleep 10030" in text)
        terminal.press("/", "1002", "x", "BSpace", "Enter", "r")
        terminal.wait_for(lambda text: [row[1].split()[-1] for row in rows_of(text)] == [
            *(f"1002{digit}" for digit in "9876543210"), "1002"])
        terminal.press("Escape")
        terminal.wait_for(lambda text: '"1002"' not in text)
        terminal.press("/", "busy", "Enter", "c", "Enter")
        terminal.wait_for(lambda text: re.search(r"FUNCTION.*\n.*% +spin_for_ever +busy", text))
        terminal.press("q")
        terminal.wait_for(lambda text: text.split() == ["status", "0", "0"])


def plant_machine(core_count):
    """A root whose cores count as busy as soon as it is written again."""
    def write(ticks):
        Path("root/proc").mkdir(parents=True, exist_ok=True)
        lines = "".join(f"cpu{cpu} {ticks * (cpu % 2):12} 0 0 {ticks * (1 - cpu % 2):12} 0 0 0 0\n"
                        for cpu in range(core_count) if cpu != 2)
        with open("root/proc/stat", "r+" if ticks else "w") as file:
            file.write(lines)
    write(0)
    return write


@pytest.mark.parametrize("cores, expected", [(16, r"  1\[\|+\]100% +2\[ +\] off"),
                                             (192, r"\n0 +\.9-9\.9\.9 \.9\.9")])
def test_any_number_of_cores_leaves_room_for_processes(cores, expected):
    write, ticks = plant_machine(cores), iter(range(1, 10**6))
    with on_a_terminal('SONDE_SYSTEM_ROOT=root "$0" top -d 0.1s') as terminal:
        screen = terminal.wait_for(lambda text: write(next(ticks)) or re.search(expected, text))
    assert [line.split()[:1] for line in screen.splitlines()].index(["PID"]) <= 10
    assert re.search(r"Memory +\[ +\] n/a", screen)


def test_without_a_terminal_it_prints_once_with_gpus_and_inert_names():
    Path("e\x1b[2J) (x").symlink_to("/bin/sleep")
    script = ('"./e\x1b[2J) (x" 100 & "$@" & until [ -e /proc/$!/fd/9 ]; do :; done; '
              'GPU_PID=$! exec "$0" top --sort gpu-memory')
    text = run(*PID_NAMESPACE, "sh", "-c", script, SONDE, *holding_a_gpu("sleep", 100),
               env=with_stand_in_nvml(GPU_LOAD=88)).stdout
    assert re.search(r"GPU 0 +\[\|{9} \] 88.0% +memory 3.00 GB of 80.0 GB", text)
    assert re.search(r"GPU 1 +\[ +\] n/a", text)
    assert len(rows_of(text)) == 3 and re.search(r"88.0% +2.00 GB +sleep 100", rows_of(text)[0][1])
    assert "\x1b" not in text and r"./e\x1b[2J) (x 100" in text


def test_it_ends_when_its_terminal_goes_away():
    master, slave = os.openpty()
    with started(*PID_NAMESPACE, SONDE, "top", stdin=slave, stdout=slave,
                 stderr=subprocess.DEVNULL, env={**os.environ, "TERM": "xterm"}) as top:
        assert os.read(master, 1)
        os.close(master)
        os.close(slave)
        assert top.wait(60) == 0


@pytest.mark.parametrize("flags, phrase", [
    (("--sort", "size"), "Choose cpu"), (("xz",), "--filter"), (("-d", "1ms"), "100ms")])
def test_bad_usage_says_what_to_do(flags, phrase):
    assert phrase in run(*PID_NAMESPACE, SONDE, "top", *flags, status=2).stderr
