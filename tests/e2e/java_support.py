"""Runs the Java programs in tests/programs/, and judges their stacks."""

import contextlib
import functools
import hashlib
import re
import subprocess
from pathlib import Path

import pytest
from checks import describe
from script_support import query
from support import BUILD, PROGRAMS, SONDE, run, started, total, wait_until

FREQUENCY_HZ = 999
# Which inlined method the JVM credits with a loop's own instructions varies, but not with a call.
OUTLINED_LOOP = ("-XX:CompileCommand=quiet", "-XX:CompileCommand=dontinline,Planted::mix")
PLANTED = {f"main;steady;spin;either;{branch};mix": share
           for branch, share in (("heavy", 0.75), ("light", 0.25))}


@functools.cache
def classes():
    """The folder of the compiled programs, which any JVM from 11 on can run."""
    sources = sorted(PROGRAMS.glob("*.java"))
    key = hashlib.sha256(b"".join(source.read_bytes() for source in sources)).hexdigest()[:16]
    folder = BUILD / "programs" / key
    if not folder.exists():
        run("javac", "--release", 11, "-encoding", "UTF-8", "-d", "classes", *sources)
        folder.parent.mkdir(exist_ok=True)
        run("mv", "classes", folder)
    return folder


def program(java, name, *arguments, options=()):
    return (java, *options, "-cp", classes(), name, *arguments)


def line_of(file, mark):
    lines = (PROGRAMS / file).read_text(encoding="utf-8").splitlines()
    return next(number for number, line in enumerate(lines, 1) if mark in line)


def path_in(stack, prefix):
    """The stack's methods whose names start with `prefix`, without it, root first."""
    return ";".join(frame.removeprefix(prefix) for frame in stack.user if frame.startswith(prefix))


def steady_stacks(recording):
    """All stacks of Planted's thread, named or not, from its first sample in spin() to its last."""
    [span] = query(recording, """
        SELECT tid, min(time_ns) AS first, max(time_ns) AS last FROM samples WHERE type = 'cpu'
        AND stack_id IN
            (SELECT id FROM stacks WHERE instr(folded, 'Planted.steady;Planted.spin'))""")
    assert span["tid"], f"no sample is in steady():{describe(recording.stacks())}"
    return recording.stacks("--thread", span["tid"], "--from", f"{span['first']}ns",
                            "--to", f"{span['last'] + 1}ns")


def assert_planted(recording, cpu_ns):
    stacks = steady_stacks(recording)
    paths = {stack: path_in(stack, "Planted.") for stack in stacks}
    false = [stack for stack in stacks if not stack.truncated
             and not any(f"{path};".startswith(f"{paths[stack]};") for path in PLANTED)]
    assert not false, f"false callers:{describe(false)}"
    poor = [stack for stack in stacks
            if stack.truncated or {"[unknown]", "[jit]", "[java]"} & set(stack.user)]
    assert total(poor) <= 0.02 * total(stacks), f"not fully named:{describe(poor)}"
    heavy, light = total(stacks, "Planted.heavy"), total(stacks, "Planted.light")
    assert heavy + light >= 0.9 * total(stacks), describe(stacks)
    assert heavy / (heavy + light) == pytest.approx(0.75, abs=0.03), describe(stacks)
    # Counting the agent's samples as well as the kernel's would double it.
    assert total(stacks) == pytest.approx(cpu_ns * FREQUENCY_HZ / 1e9, rel=0.2)
    assert total(stacks, "on_signal") <= 2, describe(stacks)


class WaitingJvm:
    """Planted, warm and waiting to be told to run."""

    def __init__(self, process, pid):
        self.process, self.pid = process, pid

    def burst_ns(self):
        print(end="x", file=self.process.stdin, flush=True)
        return int(self.process.stdout.readline())

    def has_timers(self):
        return bool(Path(f"/proc/{self.pid}/timers").read_text())

    @contextlib.contextmanager
    def sampled_by_agent(self, settings=""):
        """Gives the recorder, which writes recording.sonde. The agent is idle again afterwards."""
        with started(SONDE, "record", f"--java={settings}", "-F", FREQUENCY_HZ,
                     "-p", self.pid) as recorder:
            wait_until(self.has_timers)
            yield recorder
            recorder.terminate()
            assert recorder.wait() == 0
        wait_until(lambda: not self.has_timers())


@contextlib.contextmanager
def contained_jvm(java, seconds):
    """A WaitingJvm that is process 1 of its own namespaces, has a noexec /tmp, and is nobody's."""
    script = """mount -t tmpfs none /mnt && mkdir /mnt/jdk && mount --bind "$1" /mnt/jdk &&
        cp -r "$2" /mnt/classes && mount -t tmpfs -o noexec none /tmp &&
        mount -t tmpfs none /var/tmp && cd / &&
        exec setpriv --reuid 65534 --regid 65534 --clear-groups --pdeathsig KILL /mnt/jdk/bin/java \
            "$4" "$5" -cp /mnt/classes Planted "$3" wait"""
    with started("unshare", "--pid", "--kill-child", "--mount-proc", "sh", "-c", script, "sh",
                 Path(java).resolve().parents[1], classes(), seconds, *OUTLINED_LOOP,
                 stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        assert process.stdout.readline() == "ready\n"
        yield WaitingJvm(process, int(run("pgrep", "-P", process.pid).stdout))


def assert_varied(stacks):
    """Varied's stacks are nearly all whole, and have only the callers that it has."""
    wanted = re.compile(r"main;(dispatch|\$Late.<clinit>(;größe𝛑){40});repeat;\$\$Lambda.run;"
                        r"\$Steps.take(;\$Steps\$[ABC].applyAsInt(;\$Steps\$[XYZ].applyAsInt)?)?")
    paths = {stack: path_in(stack, "shop.till.Varied").replace(";.", ";").lstrip(".")
             for stack in stacks}
    stepping = [stack for stack in stacks if "applyAsInt" in paths[stack] or "take" in paths[stack]]
    stepping = [stack for stack in stepping if "$Steps.<clinit>" not in paths[stack]
                and "<init>" not in paths[stack]]
    cut = [stack for stack in stepping if stack.truncated]
    false = [stack for stack in stepping
             if not stack.truncated and not wanted.fullmatch(paths[stack])]
    assert not false, f"false callers:{describe(false)}"
    assert total(cut) <= 0.02 * total(stepping), describe(cut)
    assert total(stepping, "shop.till.Varied.größe𝛑") > 100, describe(stacks)
    assert total(stepping, "shop.till.Varied.dispatch") > 100, describe(stacks)
