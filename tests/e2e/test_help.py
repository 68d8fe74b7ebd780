"""The man pages and the completions, as man and the shells themselves read them."""

import contextlib
import os
import re
from pathlib import Path

import pytest

from support import BUILD, run, sonde, started, wait_until

GENERATED = BUILD / "packaging"
SHELLS = {
    "bash": ("bash --norc", "source /usr/share/bash-completion/bash_completion; source help/sonde"),
    "zsh": ("zsh -f", "fpath=($PWD/help $fpath); autoload compinit; compinit -u -D"),
    "fish": ("fish --no-config", "source help/sonde.fish"),
}
# What is typed before the tab key, and the arguments that the command then gets.
COMPLETIONS = {
    "symb": "symbolize",
    "record --no-wa": "record --no-wait-stacks",
    "record --backend pe": "record --backend perf",
    "record --heap-method=up": "record --heap-method=uprobes",
    "export -f perf": "export -f perfetto",
    "top --sort gpu-": "top --sort gpu-memory",
    "report yester": "report yesterday.sonde",
    "report --json -i yester": "report --json -i yesterday.sonde",
    "record --user nobod": "record --user nobody",
    "record --trace a:b --gst=cpu -- sha512s": "record --trace a:b --gst=cpu -- sha512sum",
    "record --heap -- xz yester": "record --heap -- xz yesterday.sonde",
}


def commands():
    return re.findall(r"^  (\w+)  +[A-Z]", sonde("--help").stdout, re.MULTILINE)


def read_page(name):
    result = run("man", "--warnings=w", "-l", GENERATED / "man1" / f"{name}.1",
                 env={**os.environ, "LC_ALL": "C.UTF-8", "MANWIDTH": "200"})
    assert result.stderr == ""
    return " ".join(result.stdout.split())


def test_each_command_has_a_page_with_every_option_and_example_of_its_help():
    overview = read_page("sonde")
    assert {"record", "doctor"} <= set(commands())
    for command in commands():
        assert f"sonde-{command}(1)" in overview
        page = read_page(f"sonde-{command}")
        for line in sonde(command, "--help").stdout.splitlines()[2:]:
            if not line.endswith(("Options:", "Examples:")):
                assert " ".join(re.sub(r"=\[(\S+\] )", r"[=\1", line).split()) in page


@pytest.mark.parametrize("shell", SHELLS)
def test_the_tab_key_completes_commands_options_values_and_a_launched_command(shell, tmp_path):
    Path("help").symlink_to(GENERATED)
    Path("yesterday.sonde").touch()
    Path("bin").mkdir()
    Path("bin/sonde").write_text('#!/bin/sh\necho "$@" >>typed\n')
    Path("bin/sonde").chmod(0o755)
    typed = Path("typed")
    typed.touch()
    command, setup = SHELLS[shell]
    terminal, far_end = os.openpty()
    environment = {"PATH": f"{tmp_path}/bin:/usr/bin:/bin", "HOME": str(tmp_path), "TERM": "vt100"}
    with started("setsid", "--ctty", *command.split(), stdin=far_end, stdout=far_end,
                 stderr=far_end, env=environment):
        os.set_blocking(terminal, False)

        def lines_after(keys):
            count = len(typed.read_text().splitlines())
            os.write(terminal, keys.encode())

            def has_run():
                with contextlib.suppress(BlockingIOError):
                    os.read(terminal, 65536)
                return typed.read_text().splitlines()[count:]
            return wait_until(has_run)

        lines_after(f"{setup}; sonde ready\n")
        assert {start: lines_after(f"sonde {start}\t\n")[0] for start in COMPLETIONS} == COMPLETIONS
    os.close(terminal)
    os.close(far_end)
