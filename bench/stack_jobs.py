"""The programs that bench/stacks.py profiles."""

import random
import subprocess
from pathlib import Path

SOURCES = Path(__file__).resolve().parent / "jobs"
LIBRARY_FUNCTIONS = 100_000
FUNCTION_BYTES = 5_248
CALLED_FUNCTIONS = 2_000


def gcc(*arguments: str | Path) -> None:
    subprocess.run(["gcc", *arguments], check=True)


def compile_job(name: str, folder: Path) -> str:
    gcc("-O2", "-o", folder / name, SOURCES / f"{name}.c")
    return str(folder / name)


def standard_jobs(folder: Path) -> dict[str, list[str]]:
    """Debian's own xz, python3 and g++, and a shell loop of 300 ten-millisecond processes."""
    chance = random.Random(1)
    words = [chance.randbytes(chance.randint(1, 6)).hex() for _ in range(20_000)]
    (folder / "big.file").write_text(" ".join(chance.choices(words, k=500_000)))
    loop = 'for i in $(seq 300); do "$0"; done'
    return {
        "xz": ["xz", "-kf", str(folder / "big.file")],
        "python3": ["/usr/bin/python3", str(SOURCES / "objects.py")],
        "g++": ["g++", "-O2", "-c", str(SOURCES / "templates.cpp"), "-o", "/dev/null"],
        "shell loop": ["sh", "-c", loop, compile_job("brief", folder)],
    }


def huge_library_job(folder: Path) -> list[str]:
    """A program that runs code from all over a library of 500 MB."""
    (folder / "one.c").write_text("void NAME(void) { for (volatile int i = 0; i < 20000; i++); }\n")
    gcc("-O2", "-fPIC", "-S", "-o", folder / "one.s", folder / "one.c")
    template = (folder / "one.s").read_text()
    function = template[template.index("\t.globl"):template.index("\t.ident")]
    with open(folder / "huge.s", "w") as assembly:
        for number in range(LIBRARY_FUNCTIONS):
            assembly.write(function.replace("NAME", f"f{number}").replace(".L", f".L{number}_"))
            assembly.write(f"\t.skip {FUNCTION_BYTES}\n")
    gcc("-shared", "-Wl,-z,noexecstack", "-o", folder / "libhuge.so", folder / "huge.s")

    called = range(0, LIBRARY_FUNCTIONS, LIBRARY_FUNCTIONS // CALLED_FUNCTIONS)
    calls = "".join(f"void f{number}(void); f{number}();\n" for number in called)
    (folder / "caller.c").write_text(f"int main(void) {{ for (int i = 200; i--;) {{ {calls} }} }}")
    gcc("-O1", "-o", folder / "caller", folder / "caller.c", folder / "libhuge.so")
    return [str(folder / "caller")]
