"""A known-answer test as data, so that one check judges recordings from here and from guests."""

import dataclasses
import platform
import re
import shutil
from collections.abc import Callable

from checks import End, assert_planted, rewritten
from support import DEFAULT_COMPILERS, PROGRAMS, compile_program, run

HOST = {"x86_64": "amd64", "aarch64": "arm64"}[platform.machine()]
TRIPLETS = {"amd64": "x86_64-linux-gnu", "arm64": "aarch64-linux-gnu"}
TRIPLETS_32 = {"amd64": "i386-linux-gnu", "arm64": "armv7-linux-gnueabi"}


@dataclasses.dataclass(frozen=True)
class Program:
    source: str
    flags: str = "-O2 -g"
    compiler: str = ""  # by default, the usual one for its language
    name: str = ""  # by default, its scenario's
    stripped: bool = False  # a copy is run with no symbols
    is_32_bit: bool = False

    def build(self, architecture):
        compiler = self.compiler or DEFAULT_COMPILERS[(PROGRAMS / self.source).suffix]
        flags, environment = self.flags.split(), None
        if compiler in ("gcc", "g++"):
            compiler = f"{TRIPLETS[architecture]}-{compiler}"
        elif compiler in ("clang", "clang++"):
            flags.append(f"--target={(TRIPLETS_32 if self.is_32_bit else TRIPLETS)[architecture]}")
        elif compiler == "go":
            environment = {"GOARCH": architecture, "CGO_ENABLED": "0"}
        return compile_program(self.source, *flags, compiler=compiler, environment=environment)


@dataclasses.dataclass(frozen=True)
class Scenario:
    name: str  # also its process's name, so at most 15 characters
    program: Program
    shares: dict  # each planted path, and its share of the time
    end: End = End.WHOLE
    end_on_perf: End = None  # where the copy of the stack makes a difference
    rewrites: tuple = ()  # (pattern, replacement) for frames whose spelling may vary
    check: Callable = None  # what else must hold, given a Result
    helpers: tuple = ()  # other Programs that it runs or loads
    architectures: tuple = ("amd64", "arm64")
    # Shell, run in the folder that has the programs, with $PROGRAM as this one's path. A command is
    # recorded from its start. A script runs $RECORD itself, with any flags that it needs.
    command: str = "$PROGRAM"
    script: str = ""

    @property
    def programs(self):
        return {program.name or self.name: program for program in (self.program, *self.helpers)}

    def install(self, folder, architecture):
        for name, program in self.programs.items():
            shutil.copy(program.build(architecture), folder / name)
            if program.stripped:
                run(f"{TRIPLETS[architecture]}-strip", folder / name)

    def _names_of_stripped_functions(self, architecture):
        """Rewrites for frames like "name+0x1130", from the symbols that were stripped."""
        if not self.program.stripped:
            return []
        symbols = run(f"{TRIPLETS[architecture]}-nm", self.program.build(architecture)).stdout
        return [(rf"{self.name}\+0x{int(address, 16):x};", f"{name};")
                for address, name in re.findall(r"^(\w+) T (\w+)$", symbols, re.MULTILINE)]

    def judge(self, recording, stacks, backend, architecture):
        """`stacks` are the recording's; they may include those of other scenarios."""
        rewrites = (*self._names_of_stripped_functions(architecture), *self.rewrites)
        own = [rewritten(stack, rewrites) for stack in stacks if stack.process in self.programs]
        if self.shares:
            special = self.end_on_perf if backend == "perf" else None
            assert_planted(own, self.shares, special or self.end)
        if self.check:
            self.check(Result(recording, own, backend))


@dataclasses.dataclass(frozen=True)
class Result:
    recording: object
    stacks: list  # of the scenario's own processes
    backend: str
