"""The PMU of the arm64 guest, and events on other kernels and for an ordinary user.

QEMU counts instructions exactly. Each takes 8 ns and cycles tick at 1 GHz: an IPC of 1/8."""

import json

import pytest

from event_support import FLAGS, INSTRUCTIONS, WRITE, assert_faults, assert_writes, event
from job import RECORD
from scenario import Program, Scenario
from sched_support import number
from support import Recording, total
from test_guests import ARM64, GUESTS, in_guests, setting

COUNTED = (Scenario("counted", Program("counted.c", FLAGS), {}),)
TWELVE = ",".join(f"instructions/name=i{i}/u" for i in range(12))
with_pmu = in_guests("pmu", f"""
    sonde stat --json -o default.json ./counted execute
    sonde stat --json -o named.json -e instructions:u,inst_retired:u,r8:u,cpu_cycles:u \\
        -e 'armv8*/event=0x8,name=terms/u' ./counted execute
    sonde stat --json -o turns.json -e {TWELVE} ./counted execute
    sonde stat -o turns.txt -e {TWELVE} ./counted spin
    sonde stat --json -o machine.json -a -e instructions:u ./counted execute
    sonde stat --json -o list.json --list '*inst*'
    {RECORD} --backend perf -o plain.sonde -- ./counted execute
    sonde record --no-cpu -e instructions/period=500000/u,cycles -- ./counted execute""",
                     guests=(ARM64,), scenarios=COUNTED)


def read(outcome, name):
    outcome.assert_succeeded()
    return json.loads((outcome.recording.path.parent / f"{name}.json").read_text())


@with_pmu
def test_generic_sysfs_and_raw_names_count_the_planted_instructions(outcome):
    counters = read(outcome, "named")["counters"]
    for name in ("instructions:u", "inst_retired:u", "r8:u", "terms"):
        assert counters[name] == pytest.approx(INSTRUCTIONS, rel=0.005)
    assert read(outcome, "machine")["counters"]["instructions:u"] == pytest.approx(
        INSTRUCTIONS, rel=0.02)
    assert {"instructions": "hardware", "armv8_pmuv3/inst_retired/": "pmu"}.items() <= {
        item["name"]: item["kind"] for item in read(outcome, "list")}.items()


@with_pmu
def test_ipc_and_frequency_are_the_emulators_and_missing_events_are_null(outcome):
    result = read(outcome, "default")
    assert result["rates"]["ipc"] == pytest.approx(1 / 8, rel=0.01)
    assert result["rates"]["ghz"] == pytest.approx(1, rel=0.01)
    assert result["counters"]["cache-misses"] is None and "cache_miss_rate" not in result["rates"]
    assert read(outcome, "named")["rates"]["ipc"] == pytest.approx(1 / 8, rel=0.01)


@with_pmu
def test_events_that_take_turns_are_scaled_to_the_planted_count(outcome):
    """Twelve events share six counters."""
    for count in read(outcome, "turns")["events"]:
        assert 0.3 < count["counted_share"] < 0.7
        assert count["value"] == pytest.approx(INSTRUCTIONS, rel=0.02)
    assert (outcome.recording.path.parent / "turns.txt").read_text().count("scaled from") == 12


@with_pmu
def test_samples_of_hardware_events_have_the_planted_totals_and_shares(outcome):
    outcome.assert_succeeded()
    for name, planted in (("instructions/period=500000/u", 1), ("cycles", 8)):
        stacks = outcome.recording.stacks("--type", name)
        assert event(outcome.recording, name)["total"] == total(stacks)
        assert total(stacks) == pytest.approx(planted * INSTRUCTIONS, rel=0.06)
        assert total(stacks, "three_quarters") / total(stacks) == pytest.approx(0.75, abs=0.04)
    assert outcome.capture["samples"] == 0 and outcome.capture["warnings"] == []


@with_pmu
def test_a_plain_recording_holds_its_targets_instructions_and_ipc(outcome):
    outcome.assert_succeeded()
    plain = Recording(outcome.recording.path.with_name("plain.sonde"))
    assert INSTRUCTIONS < number(plain, """SELECT sum(amount) FROM readings
                                           WHERE name = 'target.instructions'""") < 2 * INSTRUCTIONS
    assert number(plain, """SELECT 1.0 * sum(amount) / sum(base) FROM readings
                            WHERE name = 'target.ipc'""") == pytest.approx(1 / 8, rel=0.01)


@in_guests("tracepoints", f"""
    sonde stat --json -o machine.json -a -e {WRITE} --filter 'count == 7' ./counted write
    sonde record --no-cpu -e page-faults,{WRITE} -- ./counted fault write
    test ! -e /sys/kernel/tracing/events""", guests=(GUESTS[0], ARM64), scenarios=COUNTED)
def test_tracepoints_work_without_leaving_tracefs_mounted(outcome):
    assert read(outcome, "machine")["counters"] == {WRITE: 300}
    assert_writes(outcome.recording)
    assert_faults(outcome.recording)


@in_guests("events-user", setting("perf_event_paranoid", 2), """
    su user -c 'sonde stat --json -o allowed.json ./counted fault nap'
    su user -c 'sonde record -e page-faults -c 10 --no-event-stacks ./counted fault'
    su user -c 'sonde record -o no.sonde --no-cpu -e context-switches ./counted' || echo "status $?"
    echo 3 >/proc/sys/kernel/perf_event_paranoid
    su user -c 'sonde stat --json -o refused.json ./counted nap'
    su user -c 'sonde stat -e page-faults ./counted' || echo "status $?\"""",
           guests=(GUESTS[0],), scenarios=COUNTED)
def test_an_ordinary_user_gets_what_is_allowed_and_no_false_zero(outcome):
    allowed, refused = read(outcome, "allowed"), read(outcome, "refused")
    assert allowed["counters"]["page-faults"] >= 1000
    assert allowed["counters"]["context-switches"] is None
    assert total(outcome.recording.stacks("--type", "page-faults"), "touch_pages") > 900
    assert "page-faults was sampled in user space only" in outcome.stderr
    assert set(refused["counters"].values()) == {None}
    assert refused["command"]["voluntary_switches"] >= 100
    assert outcome.stdout.split("\n") == ["status 125", "status 125", ""]
    assert "perf_event_paranoid is 3" in outcome.stderr
