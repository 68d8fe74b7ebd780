"""Writes the completions of bash, zsh and fish."""

from __future__ import annotations

import re
import shlex

from help_text import Command, Kind, Option, Program

BASH_VALUES = {Kind.TEXT: ":", Kind.FILE: "_filedir", Kind.FOLDER: "_filedir -d",
               Kind.PID: "_pids", Kind.USER: '_sonde_offer "$(compgen -u)"'}
ZSH_VALUES = {Kind.TEXT: " ", Kind.FILE: "_files", Kind.FOLDER: "_files -/", Kind.PID: "_pids",
              Kind.USER: "_users"}
FISH_VALUES = {Kind.TEXT: "-x", Kind.FILE: "-rF", Kind.PID: "-xa '(__fish_complete_pids)'",
               Kind.FOLDER: "-xa '(__fish_complete_directories)'",
               Kind.USER: "-xa '(__fish_complete_users)'"}


def fill(template: str, commands: str, cases: list[str]) -> str:
    return template.replace("@COMMANDS@", commands).replace("@CASES@", "\n".join(cases))


def bash_case(command: Command) -> str:
    names = " ".join(f"--{option.name}" for option in command.options)
    valued = [option for option in command.options if option.needs_value]
    spellings = " ".join(spelling for option in valued for spelling in option.spellings)
    operands = "command" if command.launches else "files" if command.arguments else "none"
    lines = [f"    {command.name})", f"        options='{names}'", f"        valued='{spellings}'",
             f"        operands={operands}", "        case $prev in"]
    for option in valued:
        action = BASH_VALUES.get(option.kind, f"_sonde_offer '{' '.join(option.choices)}'")
        lines.append(f"        {' | '.join(option.spellings)}) value=({action}) ;;")
    return "\n".join([*lines, "        esac", "        ;;"])


def bash(program: Program, template: str) -> str:
    return fill(template, " ".join(command.name for command in program.commands),
                [bash_case(command) for command in program.commands])


def zsh_escape(text: str) -> str:
    return re.sub(r"[][:\\]", r"\\\g<0>", text)


def zsh_specifications(option: Option) -> list[str]:
    """Each may be repeated, since --help does not say which cannot."""
    text = f"[{zsh_escape(option.text)}]"
    if not option.value:
        return [f"*{spelling}{text}" for spelling in option.spellings]
    action = ZSH_VALUES.get(option.kind, f"({' '.join(option.choices)})")
    value = f":{zsh_escape(option.value)}:{action}"
    if option.is_value_optional:
        return [f"*--{option.name}=-{text}:{value}"]
    return [f"*{spelling}{'=' if spelling.startswith('--') else '+'}{text}{value}"
            for spelling in option.spellings]


def zsh_case(command: Command) -> str:
    words = [word for option in command.options for word in zsh_specifications(option)]
    if command.launches:
        words += ["(-)1:command: _command_names -e", "*::argument:_normal"]
    elif command.arguments:
        words += ["*:file:_files"]
    arguments = "".join(f" \\\n        {shlex.quote(word)}" for word in words)
    return f"{command.name})\n    _arguments -S{arguments}\n    ;;"


def zsh(program: Program, template: str) -> str:
    commands = [shlex.quote(f"{command.name}:{command.summary}") for command in program.commands]
    return fill(template, "\n    ".join(commands),
                [zsh_case(command) for command in program.commands])


def fish_quote(text: str) -> str:
    return "'" + re.sub(r"['\\]", r"\\\g<0>", text) + "'"


def fish_case(command: Command) -> str:
    start = f"complete -c sonde -n '__sonde_is {command.name}'"
    lines = [f"{start} -F"] if command.arguments and not command.launches else []
    for option in command.options:
        words = [start, f"-s {option.letter}" if option.letter else "", f"-l {option.name}"]
        if option.needs_value:
            words.append(FISH_VALUES.get(option.kind, f"-xa '{' '.join(option.choices)}'"))
        lines.append(" ".join([*filter(None, words), "-d", fish_quote(option.text)]))
    return "\n".join(lines)


def fish(program: Program, template: str) -> str:
    commands = [f"complete -c sonde -n __fish_use_subcommand -a {command.name} "
                f"-d {fish_quote(command.summary)}" for command in program.commands]
    return fill(template, "\n".join(commands), [fish_case(command) for command in program.commands])
