"""Makes the man pages and the shells' completions from the built sonde's --help.

Usage: generate.py SONDE FOLDER"""

import shutil
import sys
from pathlib import Path

import completions
import man_pages
from help_text import read_program


def template(name: str) -> str:
    return (Path(__file__).parent / name).read_text(encoding="utf-8")


def main(sonde: str, folder: Path) -> None:
    program = read_program(str(Path(sonde).resolve()))
    files = {
        "sonde": completions.bash(program, template("sonde.bash.in")),
        "_sonde": completions.zsh(program, template("sonde.zsh.in")),
        "sonde.fish": completions.fish(program, template("sonde.fish.in")),
        "man1/sonde.1": man_pages.main_page(program, template("sonde.1.in")),
    }
    for command in program.commands:
        files[f"man1/sonde-{command.name}.1"] = man_pages.command_page(program, command)

    shutil.rmtree(folder / "man1", ignore_errors=True)
    (folder / "man1").mkdir()
    for name, text in files.items():
        (folder / name).write_text(text, encoding="utf-8")


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
