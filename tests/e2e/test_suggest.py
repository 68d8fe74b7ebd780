"""sonde suggest, from a profile to the spans of the command that it prints."""

import os
import shlex
import shutil

import pytest
from probe_support import record_probes, span_counts
from support import BUILD, ROOT, compile_program, record, run, sonde

ARGUMENTS = ["two words", "", "it's", "$HOME `id` *", "a\nb\\n\x1b'1", "--trace"]


def in_a_shell(line):
    return run("bash", "-c", line, env={**os.environ, "PATH": f"{BUILD}:{os.environ['PATH']}"})


@pytest.mark.needs_root
def test_the_suggested_command_runs_as_printed_and_times_the_hot_functions():
    shutil.copy(compile_program("suggested.cpp", "-O2", "-g"), "my app")
    first = record("./my app", *ARGUMENTS, output="first.sonde")
    result = sonde("suggest", first)
    assert "% in inlined functions" in " ".join(result.stderr.split())
    assert "\x1b" not in result.stdout
    assert in_a_shell(result.stdout).stdout == "".join(f"[{word}]" for word in ARGUMENTS)
    assert span_counts("recording.sonde") == {"shapes::Matrix::operator*": 20, "decode": 20}


def test_says_what_it_chose_and_what_it_left_out():
    result = sonde("suggest", ROOT / "tests" / "fixtures" / "format-1.sonde")
    assert shlex.split(result.stdout)[:9] == [
        "sonde", "record", "--trace", "app:decode", "--trace", "app:read", "--trace", "app:walk",
        "--"]
    assert "3 functions hold 90.0%" in result.stderr
    assert "no such caller: 4.9% in the kernel" in result.stderr


def test_a_recording_without_samples_is_refused_with_a_reason():
    assert "no CPU samples" in sonde("suggest", record_probes("true"), status=2).stderr
