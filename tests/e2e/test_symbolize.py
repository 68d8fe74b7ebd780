"""`sonde symbolize` names a recording from files that turn up later, or on another machine."""

import shutil
from pathlib import Path

import pytest

from debug_files import (INLINED_PATH, build_id, build_id_path, debuginfod, inlined_program, names,
                         share_ending_in, split)
from support import compile_program, record, sonde

pytestmark = pytest.mark.needs_root


@pytest.fixture
def stripped():
    """A recording of a stripped program, the program, and its debug file, which is out of reach."""
    program = inlined_program()
    debug_file = split(program, "away/file")
    recording = record(program)
    assert "outer" not in names(recording)
    return recording, program, debug_file


def test_a_debug_file_installed_afterwards_is_used(stripped):
    recording, _, debug_file = stripped
    debug_file.rename("inlined.debug")
    sonde("symbolize")
    assert share_ending_in(recording, INLINED_PATH) > 0.7


@pytest.mark.parametrize("layout", ["by build id", "flat"])
def test_a_debug_file_is_enough_without_the_binary(stripped, layout):
    recording, program, debug_file = stripped
    place = Path("symfs/inlined.debug") if layout == "flat" else build_id_path("symfs", program)
    place.parent.mkdir(parents=True)
    debug_file.rename(place)
    program.unlink()
    sonde("symbolize", recording, "--symfs", "symfs")
    assert share_ending_in(recording, INLINED_PATH) > 0.7


def test_debuginfod_is_asked(stripped):
    recording, program, debug_file = stripped
    with debuginfod({build_id(program): debug_file}) as environment:
        sonde("symbolize", env=environment)
    assert share_ending_in(recording, INLINED_PATH) > 0.7


def test_a_rebuilt_program_is_not_used_and_the_missing_build_id_is_told(stripped):
    recording, program, _ = stripped
    before = recording.stacks()
    recorded_id = build_id(program)
    shutil.copy(compile_program("inlined.c", "-O2", "-g", "-Douter=impostor"), program)
    assert recorded_id in sonde("symbolize").stdout
    assert recording.stacks() == before


def test_a_second_run_adds_nothing(stripped):
    recording, _, debug_file = stripped
    debug_file.rename("inlined.debug")
    sonde("symbolize")
    before = recording.stacks()
    assert "added names to 0 frames and lines to 0" in sonde("symbolize").stdout
    assert recording.stacks() == before


@pytest.mark.parametrize("arguments, cause", [
    (["missing.sonde"], "missing.sonde"),
    (["--symfs", "missing"], "--symfs"),
    (["--vmlinux", "missing"], "--vmlinux"),
    (["--vmlinux", "inlined"], "not a kernel"),
])
def test_bad_input_is_refused_and_changes_nothing(stripped, arguments, cause):
    before = stripped[0].path.read_bytes()
    assert cause in sonde("symbolize", *arguments, status=2).stderr
    assert stripped[0].path.read_bytes() == before


def stand_in_kernel(build_id_digits, offset):
    """An image with one function, `planted`, `offset` bytes after _stext."""
    return compile_program("vmlinux.c", "-g", "-nostdlib", "-static", f"-DOFFSET={offset}",
                           f"-Wl,--build-id=0x{build_id_digits}", "-Wl,-e,_stext")


def test_vmlinux_is_matched_by_build_id_and_placed_by_its_text_address():
    recording = record("dd", "if=/dev/zero", "of=/dev/null", "bs=4k", "count=200000")
    notes = Path("/sys/kernel/notes").read_bytes()
    kernel_id = notes.split(b"\x14\0\0\0\x03\0\0\0GNU\0")[1][:20].hex()
    lines = Path("/proc/kallsyms").read_text().splitlines()
    addresses = {line.split()[2]: int(line.split()[0], 16) for line in lines}
    offset = addresses["vfs_read"] - addresses["_stext"]

    other = stand_in_kernel("00" * 20, offset)
    assert kernel_id in sonde("symbolize", "--vmlinux", other, status=2).stderr
    before = {name for name in names(recording) if name.endswith("_[k]")}
    assert "vfs_read_[k]" in before
    sonde("symbolize", "--vmlinux", stand_in_kernel(kernel_id, offset))
    assert "vfs_read_[k]" not in names(recording)
    assert {"planted_[k]", "inlined_[k]"} <= names(recording)
    assert before & names(recording), "frames that the image does not cover keep their names"
