"""`sonde stat`: counts against planted numbers and perf's, its tables, and its formats."""

import csv
import json
import os
import re
import signal
import subprocess
from pathlib import Path

import pytest

from event_support import INSTRUCTIONS, WRITE, program, stat
from support import SONDE, run, sonde, started

needs_root = pytest.mark.needs_root
HAS_PMU = any((path / "cpus").exists() or path.name == "cpu"
              for path in Path("/sys/bus/event_source/devices").iterdir())


@needs_root
def test_counts_are_the_planted_ones_in_threads_and_children():
    idle = stat("--", program())["counters"]
    result = stat("--", program(), "fault", "nap", "spin")
    counters = result["counters"]
    assert 1000 <= counters["page-faults"] - idle["page-faults"] <= 1080
    assert counters["context-switches"] >= 100 and result["command"]["voluntary_switches"] >= 100
    assert counters["task-clock"] >= 200
    assert result["rates"]["cpus_utilised"] == pytest.approx(
        counters["task-clock"] * 1e6 / result["duration_ns"])


@needs_root
def test_what_this_machine_cannot_count_is_null_and_never_zero():
    result = stat("--", "true")
    assert (result["counters"]["cycles"] is not None) == HAS_PMU == ("ipc" in result["rates"])
    assert ("not supported by this machine" in sonde("stat", "-e", "cycles", "true").stdout) == (
        not HAS_PMU)


@needs_root
@pytest.mark.needs_pmu
@pytest.mark.skipif(not HAS_PMU, reason="needs hardware counters")
def test_instructions_are_the_planted_ones():
    counters = stat("-e", "instructions:u", "--", program(), "execute")["counters"]
    assert counters["instructions:u"] == pytest.approx(INSTRUCTIONS, rel=0.01)


@needs_root
def test_it_agrees_with_perf_stat_on_the_same_running_process():
    """Both are attached while the process waits, before and after its work."""
    events = "task-clock,context-switches,page-faults,minor-faults"
    os.mkfifo("go")
    os.mkfifo("done")
    with started("sh", "-c", f"exec {program()} pause fault nap spin pause <go >done") as target, \
            open("go", "w"), open("done") as done:
        done.readline()
        ours = stat("-e", events, "-p", target.pid, "--",
                    "perf", "stat", "-x,", "-o", "perf.csv", "-e", events, "-p", target.pid, "--",
                    "sh", "-c", "echo >go; read line <done")["counters"]
    lines = (line.split(",") for line in Path("perf.csv").read_text().splitlines() if "," in line)
    assert ours == pytest.approx({line[2]: float(line[0]) for line in lines}, rel=0.02)
    assert ours["page-faults"] >= 1000


@needs_root
def test_tracepoints_are_counted_by_glob_and_filter():
    counters = stat("-e", f"{WRITE}/name=large/", "--filter", "count == 4096",
                    "-e", "syscalls:sys_e[nx]*_write", "--", program(), "write")["counters"]
    assert counters == {"large": 100, WRITE: 405, "syscalls:sys_exit_write": 405}


@needs_root
def test_modifiers_split_user_space_from_the_kernel():
    result = stat("-e", "faults,faults:u,faults:k", "--", program(), "fault")
    counters = result["counters"]
    assert counters["faults"] == counters["faults:u"] + counters["faults:k"]
    assert counters["faults:u"] >= 1000
    assert [event["scope"] for event in result["events"]] == ["all", "user", "kernel"]


@needs_root
def test_a_namespace_and_a_cgroup_count_only_their_own(cgroup):
    inside = run("unshare", "--pid", "--fork", "--mount-proc", SONDE, "stat", "--json", "-a",
                 "-e", WRITE, "--filter", "count == 7", "--", program(), "write")
    assert json.loads(inside.stdout)["counters"] == {WRITE: 300}
    script = f"{program()} write; echo 0 >{cgroup}/inner/cgroup.procs; exec {program()} write"
    assert stat("--cgroup", cgroup, "-e", WRITE, "--", "sh", "-c", script)["counters"][WRITE] == 405


@needs_root
def test_intervals_tile_the_run_and_sum_to_its_total():
    lines = sonde("stat", "--json", "-I", 20, "--", program(), "fault", "nap", "fault").stdout
    *intervals, whole = map(json.loads, lines.splitlines())
    assert len(intervals) >= 2 and whole["is_total"] and not any(i["is_total"] for i in intervals)
    assert sum(i["counters"]["page-faults"] for i in intervals) == whole["counters"]["page-faults"]
    ends = [i["start_ns"] + i["duration_ns"] for i in intervals]
    assert [i["start_ns"] for i in intervals[1:]] + [whole["duration_ns"]] == ends


@needs_root
def test_text_has_a_row_for_each_interval_and_then_the_totals():
    text = sonde("stat", "-I", "20ms", "-e", WRITE, "--", program(), "write", "nap").stdout
    assert sum(map(int, re.findall(r"^\d\d:\d\d:\d\d\.\d{3} +(\d+)$", text, re.M))) == 405
    assert re.search(rf"^ +405  {WRITE} ", text, re.M)


@needs_root
def test_csv_and_line_protocol_keep_names_as_text(tmp_path):
    arguments = ("-e", f"{WRITE}/name==a b\\/", "--", program(), "write")
    (row,) = csv.DictReader(sonde("stat", "--csv", *arguments).stdout.splitlines())
    assert (row["metric"], row["instance"], row["value"]) == ("event.count", "'=a b\\", "405")
    sonde("stat", "--influx", "-o", "lines", *arguments)
    assert re.fullmatch(r"sonde_event,host=[^ ,]+,instance=\\=a\\ b\\x5c,label=all,subject=event "
                        r"count=405,counted_share=1 \d{19}\n", Path("lines").read_text())


@needs_root
def test_a_commands_processes_are_shown_by_name():
    text = sonde("stat", "--show", "processes", "-I", 20, "--", program("a (b) c"), "spin").stdout
    assert re.search(r"^mean +\d+ a \(b\) c +[\d.]+%", text, re.M)


@pytest.mark.parametrize("command, status", [
    (("sh", "-c", "exit 3"), 3), (("sh", "-c", "kill -9 $$"), 137), (("/dev/null",), 126),
    (("no-such-command",), 127)])
def test_the_commands_status_is_passed_on(command, status):
    sonde("stat", "--", *command, status=status)


def test_the_duration_ends_the_command_and_still_reports():
    result = stat("--duration", "50ms", "--", "sleep", "100", status=130)
    assert result["command"]["exit_status"] == 130 and result["duration_ns"] >= 50_000_000


@pytest.mark.parametrize("flags, words", [
    (("-e", "cycles"), "Give a command"),
    (("-e", "cs,cs", "true"), "given twice"),
    (("-e", "software/nothing=1/", "true"), "no event or term 'nothing'"),
    (("-e", "software/config=1", "true"), "not an event"),
    (("-I", "1ms"), "10ms or more"),
    (("--show", "dsks"), "disks"),
    (("--json", "--csv"), "choose one"),
    (("-p", "4194305"), "no process"),
])
def test_a_mistake_is_explained(flags, words):
    assert words in sonde("stat", *flags, status=2).stderr


@needs_root
def test_the_list_has_only_what_can_be_counted():
    listed = {item["name"]: item for item in stat("--list")}
    assert listed["page-faults"]["kind"] == "software" and ("cycles" in listed) == HAS_PMU
    assert "next_comm" in listed["sched:sched_switch"]["description"]
    assert sonde("stat", "--list", "*enter_write").stdout.split()[4] == WRITE


class Machine:
    """Stands in for /proc, whose counters move once: between two of sonde's readings."""

    def __init__(self):
        (Path("root") / "proc").mkdir(parents=True)
        self.environment = {**os.environ, "SONDE_SYSTEM_ROOT": "root"}
        self.write(0)

    @staticmethod
    def write(step):
        """CPU 0 spends a step 30% in user space, 10% nice and 60% waiting; CPU 1 is 20% in IRQs."""
        cpus = [[30, 10, 0, 0, 60, 0, 0], [0, 0, 0, 80, 0, 20, 0]]
        rows = zip(("cpu ", "cpu0", "cpu1"), ([sum(pair) for pair in zip(*cpus)], *cpus))
        text = "".join(f"{name} {' '.join(f'{1000 + step * n}' for n in ticks)} 0 0 0\n"
                       for name, ticks in rows)
        descriptor = os.open("root/proc/stat", os.O_WRONLY | os.O_CREAT)
        os.write(descriptor, f"{text}procs_running 9\n".encode())
        os.close(descriptor)

    def watch(self, *flags, intervals=3):
        """Gives all that is printed, if it has a line for each interval."""
        with started(SONDE, "stat", "-I", "100ms", *flags, env=self.environment, text=True,
                     stdout=subprocess.PIPE) as process:
            lines = [process.stdout.readline()]
            self.write(1)
            lines += [process.stdout.readline() for _ in range(intervals)]
            process.send_signal(signal.SIGINT)
            lines += process.stdout.readlines()
            assert process.wait() == 0
        return "".join(lines)


def test_without_a_command_the_machine_is_shown_as_vmstat_does_with_findings():
    text = Machine().watch(intervals=12)
    titles, *rows = (line.split() for line in text.split("\n\n")[0].splitlines())
    mean = dict(zip(titles, rows[-1]))
    assert [mean[title] for title in ("time", "user", "sys", "wait", "idle", "top")] == [
        "mean", "20.0%", "10.0%", "30.0%", "40.0%", "40.0%"]
    assert mean["rx"] == mean["mem"] == "-"
    assert "Findings" in text and "run queue" in text


def test_each_cpu_is_in_every_format():
    assert re.search(r"^mean +1 +20.0%", Machine().watch("--show", "cpus", intervals=12), re.M)
    os.rename("root", "first")
    whole = json.loads(Machine().watch("--json").splitlines()[-1])
    assert {row.get("cpu"): row["mean"] for row in whole["system"]["series"]
            if row["name"] == "cpu.iowait"} == {None: 30, 0: 60, 1: 0}
    os.rename("root", "second")
    assert re.search(r"^sonde_cpu,cpu=0,host=\S+,instance=0,subject=cpu iowait=60 \d{19}$",
                     Machine().watch("--influx", intervals=30), re.M)


def test_a_reader_that_leaves_ends_it_quietly():
    result = run("bash", "-c", f"set -o pipefail; {SONDE} stat -I 10ms | head -1")
    assert result.stdout.startswith("time") and result.stderr == ""
