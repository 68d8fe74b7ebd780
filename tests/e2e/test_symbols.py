"""Each source of names, as `sonde record` finds it."""

import contextlib
import os
import shutil
from pathlib import Path

import pytest

from debug_files import (INLINED_PATH, build_id, build_id_path, debuginfod, inlined_program, names,
                         share_ending_in, split, symbol_address)
from support import SONDE, compile_program, record, run, started, wait_until

pytestmark = pytest.mark.needs_root


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
@pytest.mark.parametrize("flags", [["-gdwarf-4"], ["-gdwarf-5", "-gz"], ["-flto"], ["-static"]],
                         ids=" ".join)
def test_inlined_functions_are_frames(compiler, flags):
    program = inlined_program(*flags, "-fuse-ld=lld" if compiler == "clang" else "-fuse-ld=bfd",
                              compiler=compiler)
    assert share_ending_in(record(program), INLINED_PATH) > 0.7


def test_the_symbol_table_names_a_program_without_dwarf():
    program = inlined_program()
    run("strip", "--strip-debug", program)
    assert share_ending_in(record(program), ("main", "outer")) > 0.7


def test_a_stripped_function_is_named_after_its_start_and_not_after_its_neighbour():
    program = inlined_program("-rdynamic")
    start = symbol_address(program, "outer")
    run("strip", program)
    assert share_ending_in(record(program), ("main", f"inlined+{start:#x}")) > 0.7


def test_mini_debug_info_names_a_stripped_program():
    program = inlined_program()
    symbols = split(program, "symbols")
    run("strip", "--strip-debug", symbols)
    run("xz", symbols)
    run("objcopy", "--add-section", ".gnu_debugdata=symbols.xz", program)
    assert share_ending_in(record(program), ("main", "outer")) > 0.7


@pytest.mark.parametrize("build_id_kind", ["sha1", "none"])
def test_a_debug_link_is_followed(build_id_kind):
    program = inlined_program(f"-Wl,--build-id={build_id_kind}")
    debug_file = split(program, ".debug/linked.dbg")
    run("objcopy", f"--add-gnu-debuglink={debug_file}", program)
    assert share_ending_in(record(program), INLINED_PATH) > 0.7


@pytest.mark.parametrize("build_id_kind", ["sha1", "none"])
def test_the_debug_file_of_another_build_is_not_used(build_id_kind):
    program = inlined_program(f"-Wl,--build-id={build_id_kind}")
    run("objcopy", f"--add-gnu-debuglink={split(program, 'linked.dbg')}", program)
    other = compile_program("inlined.c", "-O2", "-g", "-Douter=impostor", "-Wl,--build-id")
    run("objcopy", "--only-keep-debug", other, "linked.dbg")
    found = names(record(program))
    assert "impostor" not in found
    assert any(name.startswith("inlined+0x") for name in found)


def test_a_debug_file_is_found_by_build_id_in_the_targets_root():
    program = inlined_program("-static")
    split(program, build_id_path(".", program))
    assert share_ending_in(record("chroot", ".", "/inlined"), INLINED_PATH) > 0.5


def test_names_that_dwz_moved_to_an_alternate_file_are_found():
    program = inlined_program()
    shutil.copy(program, "twin")
    run("dwz", "--multifile", "shared.debug", "--relative", program, "twin")
    assert ".gnu_debugaltlink" in run("readelf", "-SW", program).stdout
    assert share_ending_in(record(program), INLINED_PATH) > 0.7


def test_debuginfod_supplies_a_debug_file():
    program = inlined_program()
    with debuginfod({build_id(program): split(program, "served/file")}) as environment:
        assert share_ending_in(record(program, env=environment), INLINED_PATH) > 0.7


def test_a_stalled_debuginfod_server_costs_only_a_warning():
    program = inlined_program()
    run("strip", "--strip-debug", program)
    with debuginfod({}, stalls=True) as environment:
        recording = record(program, env={**environment, "DEBUGINFOD_TIMEOUT": "1"})
    assert "DEBUGINFOD_URLS" in recording.stderr
    assert share_ending_in(recording, ("main", "outer")) > 0.7


@pytest.mark.parametrize("compiler", ["g++", "clang++"])
def test_cxx_names_are_qualified_also_where_inlined(compiler):
    program = compile_program("inlined.cpp", "-O2", "-g", compiler=compiler)
    path = ("main", "shapes::measure<int>", "shapes::Square::area",
            "shapes::(anonymous namespace)::Ruler::lay")
    assert share_ending_in(record(program), path) > 0.7


@pytest.mark.parametrize("flags", [[], ["-buildmode=pie"]], ids=["fixed", "pie"])
def test_a_stripped_go_program_keeps_its_names_and_inlined_functions(flags):
    program = compile_program("inlined.go", "-ldflags=-s -w", *flags)
    assert share_ending_in(record(program), ("main.main", "main.outer", "main.inner")) > 0.2


def test_generated_code_is_named_from_its_perf_map():
    recording = record(compile_program("perf_map.c", "-O2"))
    os.remove(recording.stdout.strip())
    assert share_ending_in(recording, ("JS:*count down",)) > 0.7


def test_kernel_frames_have_names_from_kallsyms():
    recording = record("dd", "if=/dev/zero", "of=/dev/null", "bs=4k", "count=200000")
    listed = {line.split()[2].split(".")[0]
              for line in Path("/proc/kallsyms").read_text().splitlines()}
    found = {name[:-len("_[k]")] for stack in recording.stacks() for name in stack.kernel}
    assert "vfs_read" in found
    assert {name for name in found if "+0x" not in name and not name.startswith("bpf_")} <= listed


def test_damaged_section_headers_cost_only_that_files_names():
    program = inlined_program()
    image = bytearray(program.read_bytes())
    table = int.from_bytes(image[40:48], "little")
    image[table:] = b"\xff" * (len(image) - table)
    program.write_bytes(image)
    found = names(record(program))
    assert "outer" not in found
    assert "__libc_start_main" in found


def test_workers_end_when_the_recorder_is_killed():
    def is_gone(pid):
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            return "\nState:\tZ" in Path(f"/proc/{pid}/status").read_text()
        return True

    def symbol_workers(parent):
        return run("pgrep", "-P", parent, "-f", "worker symbols", status=None).stdout.split()

    with (started("sh", "-c", "while :; do :; done") as target,
          started(SONDE, "record", "-p", target.pid) as recorder):
        workers = wait_until(lambda: symbol_workers(recorder.pid))
        recorder.kill()
        assert wait_until(lambda: all(map(is_gone, workers)))
