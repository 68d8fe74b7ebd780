"""Runs the built sonde, reads its output, and compiles the programs in tests/programs/."""

import contextlib
import dataclasses
import functools
import hashlib
import json
import os
import signal
import subprocess
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("SONDE_BUILD", ROOT / "build")).resolve()
SONDE = BUILD / "sonde"
PROGRAMS = ROOT / "tests" / "programs"
TIMEOUT_S = 120  # only turns a hang into a failure
TRUNCATED = "[truncated]"
AS_NOBODY = ("setpriv", "--reuid=nobody", "--regid=nogroup", "--clear-groups")
DEFAULT_COMPILERS = {".c": "gcc", ".cpp": "g++", ".rs": "rustc", ".go": "go", ".cu": "nvcc"}


def run(*command, status=0, **options):
    """Runs a command to its end and checks its exit status, unless `status` is None.

    Gives the CompletedProcess, with output as text. Options go to subprocess.run()."""
    options = {"timeout": TIMEOUT_S, "encoding": "utf-8", "errors": "surrogateescape",
               "stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **options}
    if "input" not in options:
        options.setdefault("stdin", subprocess.DEVNULL)
    result = subprocess.run([str(word) for word in command], **options)
    assert status is None or result.returncode == status, (
        f"{' '.join(result.args)} exited with {result.returncode}:\n{result.stderr}")
    return result


def sonde(*arguments, **options):
    """Runs sonde, as run() does."""
    return run(SONDE, *arguments, **options)


@contextlib.contextmanager
def started(*command, **options):
    """A process that runs beside the test, and is killed at the end of the block."""
    options.setdefault("stdin", subprocess.DEVNULL)
    with subprocess.Popen([str(word) for word in command], **options) as process:
        try:
            yield process
        finally:
            process.kill()


@contextlib.contextmanager
def stopped(process):
    """The process stands still during the block, as on a machine that has no time for it."""
    process.send_signal(signal.SIGSTOP)
    try:
        os.waitid(os.P_PID, process.pid, os.WSTOPPED)
        yield
    finally:
        process.send_signal(signal.SIGCONT)


def wait_until(condition):
    """Polls until `condition()` is true, and gives its value."""
    deadline = time.monotonic() + TIMEOUT_S
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.01)
    return value


@dataclasses.dataclass(frozen=True)
class Stack:
    """One line of folded output. Frames are root first, without the [truncated] mark."""

    process: str
    truncated: bool
    user: tuple
    kernel: tuple
    value: int

    @property
    def frames(self):
        return self.user + self.kernel


def parse_folded(text):
    stacks = []
    for line in filter(None, text.split("\n")):
        path, value = line.rsplit(" ", 1)
        process, *frames = path.split(";")
        truncated = frames[:1] == [TRUNCATED]
        frames = frames[truncated:]
        split = next((i for i, name in enumerate(frames) if name.endswith("_[k]")), len(frames))
        stacks.append(
            Stack(process, truncated, tuple(frames[:split]), tuple(frames[split:]), int(value)))
    return stacks


def total(stacks, through=None):
    """The sum of the stacks' values; with `through`, of those that have that frame."""
    return sum(stack.value for stack in stacks if through is None or through in stack.frames)


@dataclasses.dataclass
class Recording:
    """A recording on disk, and what the command that made it printed."""

    path: Path
    stdout: str = ""
    stderr: str = ""

    def __fspath__(self):
        return str(self.path)

    __str__ = __fspath__

    def stacks(self, *flags):
        return parse_folded(sonde("export", self.path, "--format", "folded", *flags).stdout)

    def report(self, *flags):
        return json.loads(sonde("report", self.path, "--json", *flags).stdout)


def record(*command, backend="auto", flags=(), frequency_hz=999, output="recording.sonde",
           **options):
    """Records a command into the test's folder. With no command, `flags` name the target."""
    result = sonde("record", "-o", output, "--backend", backend, "-F", frequency_hz, *flags,
                   *(("--", *command) if command else ()), **options)
    return Recording(Path(output).resolve(), result.stdout, result.stderr)


@functools.cache
def _compiler_identity(compiler):
    return run(compiler, "version" if compiler == "go" else "--version").stdout


def _input_bytes(source, flags):
    """All that a program can be built from: its source, our headers and files among its flags."""
    folders = (PROGRAMS, ROOT / "include", ROOT / "inject", ROOT / "src" / "wire")
    headers = sorted(path for folder in folders for path in folder.rglob("*.h"))
    named = [flag for flag in flags if isinstance(flag, Path) and flag.is_file()]
    return b"".join(path.read_bytes() for path in (source, *headers, *named))


def compile_program(source, *flags, compiler=None, name=None, environment=None):
    """Builds tests/programs/SOURCE (C, C++, Rust or Go) once, and gives the result's path.

    No flag is implied. The file is called `name`, by default the source's stem. It is shared
    between tests and runs, so copy it before changing it."""
    source = PROGRAMS / source
    compiler = compiler or DEFAULT_COMPILERS[source.suffix]
    recipe = repr((source, flags, name, environment, compiler, _compiler_identity(compiler)))
    key = hashlib.sha256(recipe.encode() + _input_bytes(source, flags)).hexdigest()[:16]
    program = BUILD / "programs" / key / (name or source.stem)
    if not program.exists():
        program.parent.mkdir(parents=True, exist_ok=True)
        partial = program.parent / f"partial-{os.getpid()}"
        if compiler == "go":
            command = ["go", "build", "-o", partial, *flags, source]
        else:
            command = [compiler, "-o", partial, source, *flags]
        run(*command, cwd=program.parent, env={**os.environ, **(environment or {})})
        partial.replace(program)
    return program
