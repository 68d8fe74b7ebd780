#!/usr/bin/python3
"""How long the agent's default rules take on command lines that would make other engines backtrack.

Each figure is the CPU time that one such process adds to `sonde agent --check`. Everything runs in
a new PID namespace. Needs root. Exits with 1 if an answer is wrong or a target is missed."""

import os
import random
import re
import resource
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
SONDE = Path(os.environ.get("SONDE_BUILD", ROOT / "build")).resolve() / "sonde"
TARGET_BYTES = 100 << 10
TARGET_MS = 100
WORD_BYTES = 120_000  # the kernel takes no argument over 128 KB
CROWD = 500


def lines(size: int) -> dict[str, tuple[bytes, str | None]]:
    """Command lines of about that size, and the name that each must be profiled under."""
    def fill(piece: bytes) -> bytes:
        return piece * (size // len(piece))
    pieces = [b"java", b"-jar", b"-cp", b"lua", b"php", b"node", b"python", b"-", b"--", b"/",
              b" ", b" ", b".", b"a", b"\xff", "é".encode()]
    chance = random.Random(1)
    noise = b"".join(chance.choices(pieces, k=size))[:size]
    return {
        "options, no match": (b"java" + fill(b" -a") + b" -jar x", None),
        "folders, no match": (b"java -jar " + fill(b"a/"), None),
        "options, then a jar": (b"java" + fill(b" -jar a/b") + b" -jar a.jar", "a.jar"),
        "folders, then a script": (b"python3 " + fill(b"a/") + b"a.py", "a.py"),
        "a class path": (b"java -cp " + fill(b"/lib/a.jar:") + b" a.Main", "a.Main"),
        "every rule starts everywhere": (
            b"python" + fill(b" --java.python.lua.php.node/") + b" a.js", "a.js"),
        "bytes that are not UTF-8": (b"node " + fill(b"\xff\xc3/") + b"a.js", "a.js"),
        "random keywords": (b"java " + noise + b" -jar a.jar", "..."),
    }


def check() -> tuple[float, str]:
    """The least CPU time of five runs in ms, and what they print."""
    times = []
    for _ in range(5):
        before = resource.getrusage(resource.RUSAGE_CHILDREN)
        text = subprocess.check_output([SONDE, "agent", "--check"], text=True)
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
        times.append(after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime)
    return 1000 * min(times), text


def measure(line: bytes, count: int = 1) -> tuple[float, str | None]:
    """What each process with that command line costs in ms, and the name that it gets."""
    words = [line[start:start + WORD_BYTES] for start in range(0, len(line), WORD_BYTES)]
    idle_ms, _ = check()
    # `cat -- -` waits for its input before it looks at the other words.
    arguments = words[:1] + [b"--", b"-"] * (len(words) > 1) + words[1:]
    children = [subprocess.Popen(arguments, executable="cat", stdin=subprocess.PIPE)
                for _ in range(count)]
    busy_ms, text = check()
    for child in children:
        child.kill()
        child.communicate()
    found = re.search(rf"^ *{children[0].pid} +cat +profiled(?: as (.*))?: rule", text, re.M)
    return (busy_ms - idle_ms) / count, (found[1] or "cat") if found else None


def main() -> int:
    if os.getpid() != 1:
        os.execvp("unshare", ["unshare", "--pid", "--fork", "--kill-child", "--mount-proc",
                              sys.executable, *sys.argv])
    is_good = True
    print(f"{'Command line':30} {'100 KB':>9} {'1 MB':>9}")
    longer = lines(1 << 20)
    for title, (line, wanted) in lines(TARGET_BYTES).items():
        cost_ms, name = measure(line)
        is_right = name is not None if wanted == "..." else name == wanted
        is_good &= is_right and cost_ms <= TARGET_MS
        print(f"{title:30} {cost_ms:6.1f} ms {measure(longer[title][0])[0]:6.1f} ms"
              f"{'' if is_right else f'  wrong: {name}'}")
    print(f"An ordinary process: {1000 * measure(b'/usr/sbin/nginx -c a.conf', CROWD)[0]:.0f} us")
    return 0 if is_good else 1


if __name__ == "__main__":
    sys.exit(main())
