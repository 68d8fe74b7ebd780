"""Debian's PHP, Lua and LuaJIT on the oldest kernel, and on arm64."""

import shutil

import pytest
import test_lua
import test_php
from guest import fetch
from job import RECORD, Job
from script_support import assert_planted_split, steady_state
from support import PROGRAMS
from test_guests import GUESTS

PACKAGES = ("lua5.1", "lua5.3", "lua5.4", "luajit", "php8.2-cli")
LIBRARIES = ("argon2", "crypto", "icudata", "icuuc", "lzma", "pcre2-8", "readline", "sodium", "ssl",
             "tinfo", "xml2", "z")
COMMANDS = ("lua5.1 {} 0.6 coroutines", "lua5.3 {} 0.6 coroutines", "lua5.4 {} 0.6 coroutines",
            "luajit {} 0.6 coroutines", "luajit -joff {} 0.6 coroutines", "php8.2 -n {} 0.6")


def planted(number):
    """They share a recording, so each has a copy of its program with a steady() of its own."""
    suffix = ".php" if "php" in COMMANDS[number] else ".lua"
    return f"planted{suffix}", f"{number}{suffix}", f"steady{number}"


class Interpreters:
    """Stands in for a scenario."""

    def install(self, programs, architecture):
        if (programs / "lib").exists():
            return
        binaries = fetch("bookworm", architecture, "packages", *PACKAGES) / "usr/bin"
        shutil.copytree(binaries, programs, dirs_exist_ok=True, symlinks=True)
        system = fetch("bookworm", architecture, "libraries", *PACKAGES)
        (programs / "lib").mkdir()
        for name in LIBRARIES:
            library = min(system.glob(f"**/lib{name}.so.*"))
            shutil.copy(library, programs / "lib")
        shutil.copy(PROGRAMS / "cpu_seconds.php", programs)
        for original, copy, marker in map(planted, range(len(COMMANDS))):
            # Under emulation a turn of the loop is long, and so is the time to load unwind tables.
            text = (PROGRAMS / original).read_text().replace("50000", "1000")
            text = text.replace("spin(0.1)", "spin(3)" if "php" in copy else "spin(2)")
            (programs / copy).write_text(text.replace("steady", marker))


def job_for(guest, number):
    script = f'LD_LIBRARY_PATH=/programs/lib {RECORD} -F 999 --backend bpf -- sh -ec "$COMMANDS"'
    command = COMMANDS[number].format(f"/programs/{planted(number)[1]}")
    return Job(guest, "php-and-lua", script, (Interpreters(),), f"./{command}")


@pytest.mark.parametrize("job, number", [
    pytest.param(job_for(guest, number), number, id=f"{guest.name}-{command.split(' {')[0]}")
    for guest in (GUESTS[0], GUESTS[3]) for number, command in enumerate(COMMANDS)])
def test_each_interpreter_shows_its_planted_split(outcome, number):
    outcome.assert_succeeded()
    assert "native frames" not in outcome.stderr
    _, file, marker = planted(number)
    shares = test_php.PLANTED if file.endswith(".php") else test_lua.IN_COROUTINES
    assert_planted_split(steady_state(outcome.recording, marker), file,
                         {path.replace("steady", marker): shares[path] for path in shares})
