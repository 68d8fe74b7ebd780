"""Reads the commands and their options from what the built sonde prints for --help."""

from __future__ import annotations

import dataclasses
import enum
import os
import re
import subprocess

OPTION = re.compile(r"  (?:-(\w), )?--([\w-]+)(?:=(\S+))?  +(\S.*)")
WORD = r"[a-z0-9][a-z0-9-]*"


class Kind(enum.Enum):
    """What a shell can offer for a value."""

    TEXT = enum.auto()
    CHOICE = enum.auto()
    FILE = enum.auto()
    FOLDER = enum.auto()
    PID = enum.auto()
    USER = enum.auto()


@dataclasses.dataclass(frozen=True)
class Option:
    letter: str  # empty if it has none
    name: str
    value: str  # as in "FILE"; empty if it takes none
    is_value_optional: bool
    text: str

    @property
    def spellings(self) -> list[str]:
        return ([f"-{self.letter}"] if self.letter else []) + [f"--{self.name}"]

    @property
    def needs_value(self) -> bool:
        return bool(self.value) and not self.is_value_optional

    @property
    def choices(self) -> list[str]:
        """From a value such as "show|hide", or a text that starts "folded, svg or dot (...)"."""
        if re.fullmatch(rf"{WORD}(\|{WORD})+", self.value):
            return self.value.split("|")
        listed = re.fullmatch(rf"({WORD}(, {WORD})+ or {WORD})", re.sub(r" \(.*?\)", "", self.text))
        return re.split(", | or ", listed[1]) if listed else []

    @property
    def kind(self) -> Kind:
        if self.choices:
            return Kind.CHOICE
        if re.match(r"(FILE|PATH|OUT)\b|[A-Z]+\.[a-z]", self.value):
            return Kind.FILE
        if self.value == "DIR":
            return Kind.FOLDER
        if re.match(r"PID\b", self.value):
            return Kind.PID
        return Kind.USER if self.name == "user" else Kind.TEXT


@dataclasses.dataclass(frozen=True)
class Command:
    name: str
    summary: str
    arguments: str
    options: list[Option]
    examples: str  # indented lines, and any notes after them

    @property
    def launches(self) -> bool:
        return "COMMAND" in self.arguments


@dataclasses.dataclass(frozen=True)
class Program:
    version: str
    commands: list[Command]


def output_of(*command: str) -> str:
    environment = {**os.environ, "LC_ALL": "C.UTF-8", "ASAN_OPTIONS": "detect_leaks=0"}
    return subprocess.check_output(command, env=environment, encoding="utf-8")


def parse_option(line: str) -> Option:
    match = OPTION.fullmatch(line)
    if not match:
        raise ValueError(f"cannot read this line of --help as an option: {line!r}")
    letter, name, value, text = match.groups("")
    optional = re.fullmatch(r"\[([^][]*)\]", value)
    return Option(letter, name, optional[1] if optional else value, bool(optional), text)


def parse_command(name: str, text: str) -> Command:
    head, examples = text.split("\nExamples:\n")
    usage, summary, *groups = head.strip().split("\n\n")
    # GLib puts the group of --help first.
    lines = [line for group in groups[1:] + groups[:1] for line in group.splitlines()[1:]]
    return Command(name, summary, usage.split("]", 1)[1].strip(),
                   [parse_option(line) for line in lines], examples.rstrip())


def read_program(path: str) -> Program:
    listing = output_of(path, "--help").split("\nCommands:\n")[1].split("\n\n")[0]
    names = [line.split()[0] for line in listing.splitlines()]
    return Program(output_of(path, "--version").split()[1],
                   [parse_command(name, output_of(path, name, "--help")) for name in names])
