"""Writes sonde(1), and a page for each command."""

from __future__ import annotations

import re
import textwrap

from help_text import Command, Option, Program


def escape(text: str) -> str:
    """So that no line is taken for a request, and what is copied from a page can be typed."""
    names = {"\\": r"\e", "-": r"\-", "'": r"\(aq", "`": r"\(ga", "~": r"\(ti", "^": r"\(ha"}
    text = "".join(names.get(c, c if c.isascii() else rf"\[u{ord(c):04X}]") for c in text)
    return re.sub(r"^\.", r"\\&.", text, flags=re.MULTILINE)


def heading(program: Program, name: str, summary: str) -> list[str]:
    return [f'.TH {name.upper()} 1 "" "Sonde {program.version}" "Sonde Manual"', ".nh", ".ad l",
            ".SH NAME", rf"{escape(name)} \- {escape(summary[0].lower() + summary[1:])}"]


def option_lines(option: Option) -> list[str]:
    names = ", ".join(rf"\fB{escape(spelling)}\fR" for spelling in option.spellings)
    value = rf"=\fI{escape(option.value)}\fR" if option.value else ""
    return [".TP", names + (f"[{value}]" if option.is_value_optional else value),
            escape(option.text)]


def paragraph_lines(paragraph: str) -> list[str]:
    """One with indented lines keeps its layout."""
    if re.search(r"^ ", paragraph, flags=re.MULTILINE):
        return [".PP", ".EX", escape(textwrap.dedent(paragraph)), ".EE"]
    return [".PP", escape(paragraph)]


def command_page(program: Program, command: Command) -> str:
    examples, *notes = command.examples.split("\n\n")
    lines = heading(program, f"sonde-{command.name}", command.summary)
    lines += [".SH SYNOPSIS", f".B sonde {command.name}",
              escape(f"[OPTION...] {command.arguments}".rstrip()),
              ".SH DESCRIPTION", escape(command.summary + ".")]
    lines += [line for note in notes for line in paragraph_lines(note)]
    lines += [".SH OPTIONS", *(line for option in command.options for line in option_lines(option))]
    lines += [".SH EXAMPLES", *paragraph_lines(examples)[1:], ".SH SEE ALSO", ".BR sonde (1)"]
    return "\n".join(lines) + "\n"


def main_page(program: Program, template: str) -> str:
    commands = [f".TP\n.BR sonde\\-{command.name} (1)\n{escape(command.summary)}"
                for command in program.commands]
    lines = heading(program, "sonde", "a Linux profiler that says where the time went")
    return "\n".join([*lines, template.replace("@COMMANDS@", "\n".join(commands))])
