"""What targets and recorders do to each other, and survive."""

import os
import resource
import shutil
import signal
import tempfile
from pathlib import Path

import pytest
from probe_support import (INCLUDE, attached, build, lost, puppet, query, record_probes,
                           span_counts)
from support import AS_NOBODY, BUILD, ROOT, SONDE, compile_program, run, sonde, started, wait_until

TRANSPORT = sorted(ROOT.glob("inject/transport/*.c"))
SANITIZED = ("-O1", "-g", "-fsanitize=thread", "-D_GNU_SOURCE", *INCLUDE, f"-I{ROOT / 'inject'}")


def fault(*arguments, **options):
    return record_probes(build("probe_faults.c"), *arguments, **options)


def test_a_crashed_target_keeps_its_spans_with_the_open_ones_marked():
    recording = fault("crash", status=128 + signal.SIGKILL)
    assert span_counts(recording) == {"many": 101}
    assert span_counts(recording, "is_open AND duration_ns > 990000") == {
        "outer": 1, "inner": 1, "pending": 1}
    assert query(recording, "SELECT name, count FROM tallies") == [("counted", 1)]


def test_each_child_of_a_fork_has_its_own_spans():
    recording = fault("forks")
    assert span_counts(recording, "1") == {"around-fork": 1, "many": 210}
    assert query(recording, "SELECT count(*) FROM spans WHERE name = 'many' GROUP BY pid") == (
        [(10,)] * 21)


def test_exec_leaves_open_spans_and_starts_afresh():
    recording = fault("execs")
    assert span_counts(recording, "is_open").keys() == {"before-exec", "never-ended"}
    assert span_counts(recording).items() >= {"many": 3, "outer": 1}.items()


def test_a_target_may_close_and_reuse_every_descriptor():
    recording = fault("closes-descriptors")
    assert recording.stdout == "kept\n"
    assert span_counts(recording) == {"many": 20}


@pytest.mark.needs_root
def test_a_target_that_locks_its_memory_does_not_get_the_whole_channel():
    recording = fault("locks-memory")
    assert span_counts(recording) == {"many": 10}
    assert int(recording.stdout) < 32 << 10


def test_libraries_loaded_at_one_address_keep_their_own_names():
    plugins = [build("probe_plugin.c", "-shared", "-fPIC", "-finstrument-functions",
                     f"-DNAME={name}") for name in ("aaa", "bbb")]
    recording = fault("unloads", *plugins, flags=("--trace", "[ab][ab][ab]"))
    assert span_counts(recording) == {"aaa": 5, "bbb": 5, "span-aaa": 5, "span-bbb": 5}


def test_a_thousand_short_threads_lose_nothing():
    recording = record_probes(build("probe_spans.c"), "threads")
    assert query(recording, "SELECT count(*), count(DISTINCT tid) FROM spans") == [(3000, 1000)]
    assert query(recording, "SELECT sum(count) FROM tallies") == [(1000,)]


def test_probes_in_a_handler_that_interrupts_probes_are_all_recorded():
    recording = fault("signals")
    spans, signals = map(int, recording.stdout.split())
    assert span_counts(recording, "1") == span_counts(recording) == {
        "many": spans, "handler": signals}
    assert query(recording, "SELECT sum(count) FROM tallies") == [(signals,)]


def test_probes_go_on_after_handlers_jump_out_of_them():
    assert span_counts(fault("jumps-from-signals"))["afterwards"] == 1000


def test_unbalanced_ends_make_no_false_spans():
    recording = fault("unbalanced")
    assert span_counts(recording) == {"outer": 1, "twice": 1, "first": 1, "second": 1}
    assert span_counts(recording, "is_open") == {"never-ended": 1}
    assert span_counts(recording, "name = 'second' AND duration_ns > 990000") == {"second": 1}


def test_a_full_ring_drops_and_counts_and_durations_stay_right():
    recording = fault("overflows")
    spans, inside_ns, outside_ns = map(int, recording.stdout.split())
    around, cut = query(recording, "SELECT duration_ns, flags FROM stored_spans WHERE probe_id IN "
                                   "(SELECT id FROM probes WHERE name != 'many') ORDER BY 1 DESC")
    is_open, inner_lost = 2, 16
    assert (around[1], cut[1]) == (inner_lost, inner_lost | is_open)
    assert inside_ns - 2000 <= around[0] <= outside_ns + 2000
    [(ended,)] = query(recording, f"SELECT count(*) FROM stored_spans WHERE NOT flags & {is_open}")
    assert lost(recording) > 0
    assert ended + lost(recording) == spans + 2


@pytest.mark.parametrize("seed", range(4))
def test_a_scribbled_ring_harms_neither_side(seed):
    recording = fault("scribbles", seed)
    assert recording.stdout == "unharmed\n"
    assert query(recording, "SELECT count(*) FROM spans s, recording r WHERE duration_ns < 0 "
                            "OR s.start_ns < 0 OR duration_ns > r.end_ns - r.start_ns") == [(0,)]
    sonde("report", recording)


def test_a_killed_recorder_leaves_the_probes_off_and_free_for_the_next():
    with puppet() as target:
        with attached(target.process.pid, "killed.sonde") as recorder:
            target.wait_for_levels(1)
            target.send("t")
            recorder.kill()
            recorder.wait()
        assert target.send("t") == 0
        with attached(target.process.pid, "next.sonde"):
            target.wait_for_levels(1)
            target.send("tt")
    assert span_counts("next.sonde", "1") == {"turn": 2}


def test_a_launched_program_outlives_its_killed_recorder():
    with puppet(SONDE, "record", "--no-cpu", "--") as target:
        target.send("t")
        wait_until(lambda: span_counts("recording.sonde") == {"turn": 1})
        target.process.kill()
        target.process.wait()
        assert target.send("tf") == 0


def test_a_second_recorder_is_refused_and_disturbs_nothing():
    with puppet() as target, attached(target.process.pid, "first.sonde"):
        target.wait_for_levels(1)
        second = sonde("record", "--no-cpu", "-p", target.process.pid, "-d", "300ms", status=None)
        assert "another sonde is recording it" in second.stderr
        assert target.send("ttt") == 1
    assert span_counts("first.sonde") == {"turn": 3}


def test_a_limit_on_file_size_does_not_kill_the_program():
    run(build("probe_api.c"),
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 20, 1 << 20)))


def test_a_limit_on_address_space_is_explained():
    recording = record_probes("prlimit", f"--as={64 << 20}", build("probe_api.c"))
    assert "could not map memory for its probes" in recording.stderr


@pytest.fixture
def public_folder():
    """A copy of sonde and of a program with probes, in a folder that any user can use."""
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o777)
        for file in (SONDE, BUILD / "libsonde.so.1", build("probe_spans.c")):
            shutil.copy(file, folder)
        yield Path(folder)


@pytest.mark.needs_root
@pytest.mark.parametrize("who", ["recorder", "target"])
def test_spans_need_no_privilege(public_folder, who):
    command = (*AS_NOBODY, "./sonde", "record") if who == "recorder" else (
        "./sonde", "record", "--user", "nobody")
    run(*command, "--", "env", "LD_LIBRARY_PATH=.", "./probe_spans", "durations", cwd=public_folder)
    assert span_counts(public_folder / "recording.sonde") == {"outer": 40, "inner": 120}


@pytest.mark.needs_root
def test_a_refusal_to_sample_fails_only_a_run_that_has_no_probes(public_folder):
    # Root's own process is never another user's to sample, whatever perf_event_paranoid says.
    record = (*AS_NOBODY, "./sonde", "record")
    run(*record, "--", "env", "LD_LIBRARY_PATH=.", "./probe_spans", "crowd", cwd=public_folder)
    earlier = (public_folder / "recording.sonde").read_bytes()
    with started("sleep", "600") as target:
        for flags in ((), ("--backend", "perf")):
            result = run(*record, *flags, "-p", target.pid, "-d", "50ms", cwd=public_folder,
                         status=125)
            assert "permission denied" in result.stderr.splitlines()[-1]
            assert (public_folder / "recording.sonde").read_bytes() == earlier


def test_the_ring_has_no_data_race():
    glib = run("pkg-config", "--cflags", "glib-2.0").stdout.split()
    program = compile_program("ring_race.c", *SANITIZED, *glib, *TRANSPORT,
                              ROOT / "src/capture/channel/ring_reader.c")
    assert run("setarch", "-R", program).stdout == "300000\n"


def test_threads_that_meet_new_probes_together_have_no_data_race():
    program = compile_program("probe_spans.c", *SANITIZED, *TRANSPORT,
                              *sorted(ROOT.glob("inject/probe/*.c")))
    assert span_counts(record_probes("setarch", "-R", program, "crowd"))["brief"] == 10
