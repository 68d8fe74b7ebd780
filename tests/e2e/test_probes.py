"""sonde.h's probes, from the macros to `sonde sql`."""

import os
import signal
from pathlib import Path

import pytest
from probe_support import (INCLUDE, attached, build, lost, puppet, query, record_probes,
                           span_counts)
from support import BUILD, ROOT, Recording, compile_program, run, sonde, wait_until

STRICT = ("-Wall", "-Wextra", "-Wpedantic", "-Wshadow", "-Wconversion", "-Werror")
LANGUAGES = {"gcc": ("-std=c99",), "clang": ("-std=c99",), "g++": ("-std=c++11",),
             "clang++": ("-std=c++11", "-Wno-deprecated")}
CLOCK_SOURCE = "/sys/devices/system/clocksource/clocksource0/current_clocksource"
ARGUMENTS_IN_API_PROGRAM = "16\n"


def scenario(name, **options):
    return record_probes(build("probe_spans.c"), name, **options)


@pytest.mark.parametrize("compiler", LANGUAGES)
def test_every_macro_compiles_cleanly_and_records(compiler):
    program = build("probe_api.c", *STRICT, *LANGUAGES[compiler], compiler=compiler)
    assert run(program).stdout == ARGUMENTS_IN_API_PROGRAM
    recording = record_probes(program)
    assert recording.stdout == ARGUMENTS_IN_API_PROGRAM
    explicit = [f"{form}{variant}" for form in ("begin", "async")
                for variant in ("", "-argument", "-named", "-deadline")]
    expected = dict.fromkeys(
        ["scopes", "sampled", "argument", "named", "deadline", "inlined", *explicit], 1)
    if "++" in compiler:
        expected |= {"template": 2, "template-again": 2, "thrown": 1, "lambda": 1}
    assert span_counts(recording, "1") == span_counts(recording) == expected
    assert dict(query(recording, "SELECT name, argument FROM spans WHERE argument NOTNULL")) == {
        "argument": -7, "begin-argument": 0, "async-argument": 3}
    assert dict(query(recording, "SELECT name, deadline_ns FROM probes WHERE deadline_ns")) == {
        "deadline": 2000000, "begin-deadline": 5, "async-deadline": 6}
    assert query(recording, "SELECT name, value FROM counters") == [("counter", -42)]
    assert {("branch", 1), ("case", 10), ("inner-case", 9), ("bits", 5)} <= set(
        query(recording, "SELECT name, value FROM tallies"))
    [(file, line)] = query(recording, "SELECT file, line FROM probes WHERE name = 'argument'")
    assert '"argument"' in Path(file).read_text().splitlines()[line - 1]


@pytest.mark.parametrize("compiler", LANGUAGES)
def test_disabled_probes_need_no_library_and_still_evaluate_arguments_once(compiler):
    program = compile_program("probe_api.c", "-DSONDE_DISABLE", *INCLUDE, *STRICT,
                              *LANGUAGES[compiler], compiler=compiler)
    assert run(program).stdout == ARGUMENTS_IN_API_PROGRAM
    assert "sonde" not in run("nm", program).stdout


@pytest.mark.parametrize("compiler, language", [("gcc", "c"), ("g++", "c++")])
def test_a_name_that_varies_is_refused_at_compile_time(compiler, language):
    source = "#include <sonde.h>\nvoid f(const char *name) { SONDE_SCOPE(name); }"
    result = run(compiler, *INCLUDE, "-x", language, "-fsyntax-only", "-", input=source, status=1)
    assert "constant" in result.stderr


def test_the_library_needs_only_libc_and_exports_only_its_api():
    library = BUILD / "libsonde.so"
    needed = [line.split()[1] for line in run("objdump", "-p", library).stdout.splitlines()
              if "NEEDED" in line]
    assert all(name.startswith(("libc.", "ld-", "libdl.", "libpthread.")) for name in needed)
    exported = run("nm", "-D", "--defined-only", "-j", library).stdout.split()
    assert {name for name in exported if not name.startswith("sonde_")} == {
        "__cyg_profile_func_enter", "__cyg_profile_func_exit", "dlclose"}


def test_the_library_builds_and_installs_alone_for_pkg_config(tmp_path):
    run("meson", "setup", "alone", ROOT, "-Dlibraries_only=true", "--libdir=lib",
        f"--prefix={tmp_path / 'prefix'}")
    run("meson", "install", "-C", "alone")
    flags = run("pkg-config", "--with-path=prefix/lib/pkgconfig", "--cflags", "--libs", "sonde")
    run("gcc", ROOT / "tests/programs/probe_api.c", *flags.stdout.split(), "-o", "program")
    assert "libsonde.so.1\n" in run("objdump", "-p", "program").stdout
    recording = record_probes("env", "LD_LIBRARY_PATH=prefix/lib", "./program")
    assert span_counts(recording)["begin"] == 1


@pytest.mark.parametrize("flags", [("--level", 3), ("--budget", 0), ("--budget", "nan"),
                                   ("--budget", "2x"), ("--budget", 101)])
def test_a_level_or_budget_out_of_range_is_refused(flags):
    assert f"{flags[0]} takes" in sonde("record", *flags, "--", "true", status=2).stderr


@pytest.mark.parametrize("level", [0, 1, 2])
def test_the_level_chooses_the_scopes(level):
    recording = record_probes(build("probe_api.c"), flags=("--level", level))
    assert set(span_counts(recording, "name LIKE 'level-_'")) == {
        f"level-{n}" for n in range(1, level + 1)}


def record_on_a_machine_with_no_steady_counter(program, *arguments):
    Path("clocksource").write_text("hpet\n")
    hide = f'mount --bind clocksource {CLOCK_SOURCE} && exec "$@"'
    result = run("unshare", "--mount", "sh", "-c", hide, "-", BUILD / "sonde", "record", "--no-cpu",
                 "--", program, *arguments)
    return Recording(Path("recording.sonde"), result.stdout)


@pytest.mark.parametrize("record", [
    record_probes,
    pytest.param(record_on_a_machine_with_no_steady_counter, marks=pytest.mark.needs_root)])
def test_spans_lie_between_the_programs_own_clock_readings(record):
    recording = record(build("probe_spans.c"), "durations")
    planted = [tuple(map(int, line.split())) for line in recording.stdout.splitlines()]
    spans = query(recording, "SELECT s.start_ns + r.start_ns, duration_ns, self_ns, depth FROM "
                             "spans s, recording r WHERE name = 'outer' ORDER BY argument")
    inner = query(recording, "SELECT duration_ns, depth FROM spans WHERE name = 'inner' "
                             "ORDER BY start_ns")
    assert (len(spans), len(inner)) == (40, 120)
    slack_ns = 2000
    for turn, (before, first, last, after) in enumerate(planted):
        start, duration, own, depth = spans[turn]
        assert before - slack_ns <= start <= first + slack_ns
        assert last - slack_ns <= start + duration <= after + slack_ns
        assert own == duration - sum(row[0] for row in inner[3 * turn:3 * turn + 3])
        assert depth == 0
    assert all(duration >= 50000 - slack_ns and depth == 1 for duration, depth in inner)


def test_sampling_gives_the_count_and_does_not_lock_step():
    recording = scenario("sampled")
    assert span_counts(recording) == {"tiny": 1000000}
    spans = query(recording, "SELECT start_ns, duration_ns FROM spans")
    marks = [row[0] for row in query(recording, "SELECT time_ns FROM counters ORDER BY 1")]
    # Each hundred calls have one mark and one span, and the two coincide one time in a hundred.
    assert len(spans) == len(marks) == 10000
    assert 40 < sum(start <= mark <= start + duration
                    for (start, duration), mark in zip(sorted(spans), marks)) < 200


def test_branches_and_cases_are_counted_exactly():
    recording = scenario("counts")
    counts = {(name, value): count for name, value, count in
              query(recording, "SELECT name, value, sum(count) FROM tallies GROUP BY 1, 2")}
    assert counts == {("third", 0): 2000000, ("third", 1): 1000000, ("sign", -1): 500000,
                      ("sign", 1): 500000, **{("many", value): 3 for value in range(2000)}}


def test_run_time_names_are_copied_and_bounded():
    recording = scenario("names")
    assert span_counts(recording) == {
        "x" * 255: 1, **{f"job-{n}": 2 for n in range(4095)}, "[other]": 2 * (5000 - 4095)}
    assert "more than 4,096 probe names" in recording.stderr


def test_spans_may_end_on_another_thread():
    recording = scenario("handed-over")
    assert query(recording, "SELECT name, count(DISTINCT start_ns || ' ' || duration_ns) > 1, "
                            "count(*), tid = pid, min(is_cross_thread), max(is_open) "
                            "FROM spans GROUP BY 1") == [("left-behind", 1, 100, 0, 1, 0),
                                                         ("request", 1, 100, 1, 1, 0)]
    assert query(recording, "SELECT sum(argument), min(duration_ns) > 990000 FROM spans "
                            "WHERE name = 'request'") == [(4950, 1)]


def test_five_million_spans_are_all_kept_in_four_bytes_each():
    recording = scenario("burst")
    assert query(recording, "SELECT count(*) FROM stored_spans") == [(5000000,)]
    assert lost(recording) == 0
    assert recording.path.stat().st_size <= 4 * 5000000


def test_manual_probes_are_governed_only_with_a_budget():
    free = scenario("storm")
    assert query(free, "SELECT DISTINCT governed FROM probes") == [("no",)]

    governed = scenario("storm", flags=("--budget", "1"))
    calls, rounds = map(int, governed.stdout.split())
    assert dict(query(governed, "SELECT name, governed FROM probes")) == {
        "rare": "no", "storm": "sampled"}
    assert span_counts(governed) == {"rare": rounds, "storm": pytest.approx(calls, rel=0.01)}


def test_with_no_recorder_there_is_no_thread_and_one_page():
    with puppet() as target:
        assert target.send("t" * 100) == 0
        process = Path(f"/proc/{target.process.pid}")
        assert len(list((process / "task").iterdir())) == 1
        [channel] = [fd for fd in (process / "fd").iterdir() if "memfd:sonde" in os.readlink(fd)]
        assert channel.stat().st_blocks * 512 == os.sysconf("SC_PAGESIZE")


def test_a_running_program_is_turned_on_and_off_again_and_again():
    with puppet() as target:
        for turns in (3, 5):
            target.send("t")
            with attached(target.process.pid, "attached.sonde"):
                target.wait_for_levels(1)
                target.send("t" * turns + "f")
            assert target.send() == 0
            assert span_counts("attached.sonde", "1") == {"turn": turns, "child": 1}
            assert query("attached.sonde", "SELECT sum(count) FROM tallies") == [(turns,)]


def test_the_level_can_be_changed_while_recording():
    with puppet() as target:
        with attached(target.process.pid, "attached.sonde") as recorder:
            target.wait_for_levels(1)
            for level, turns in ((2, 3), (0, 4)):
                os.kill(recorder.pid, signal.SIGRTMIN + level)
                target.wait_for_levels(level + 1)
                target.send("t" * turns)
        assert span_counts("attached.sonde") == {"turn": 7, "detail": 3}


def test_a_program_that_clears_its_environment_is_still_found():
    with puppet(BUILD / "sonde", "record", "--no-cpu", "--", "env", "-i") as target:
        target.wait_for_levels(1)
        target.send("tt")
        target.process.stdin.close()
        assert target.process.wait() == 0
    assert span_counts("recording.sonde")["turn"] == 2


@pytest.mark.needs_root
def test_spans_share_their_threads_with_samples(backend):
    sonde("record", "--backend", backend, "-F", 999, "--", build("probe_spans.c"), "durations")
    assert query("recording.sonde", "SELECT DISTINCT process, thread_id IN (SELECT thread_id FROM "
                                    "samples) FROM spans") == [("probe_spans", 1)]


@pytest.mark.needs_root
def test_threads_in_a_pid_namespace_get_the_recorders_numbers():
    recording = record_probes("unshare", "--pid", "--fork", build("probe_spans.c"), "durations")
    [(pid, tid)] = query(recording, "SELECT DISTINCT pid, tid FROM spans")
    assert pid == tid != 1


@pytest.mark.needs_root
def test_recording_a_whole_namespace_finds_a_program_that_sonde_did_not_start():
    # The program is the namespace's first process, and its input comes from the test.
    script = f'{BUILD / "sonde"} record --no-cpu -a </dev/null >&2 & exec "$@"'
    namespace = ("unshare", "--pid", "--fork", "--kill-child", "--mount-proc")
    with puppet(*namespace, "sh", "-c", script, "-") as target:
        target.wait_for_levels(1)
        target.send("ttt")
        wait_until(lambda: span_counts("recording.sonde") == {"turn": 3})
