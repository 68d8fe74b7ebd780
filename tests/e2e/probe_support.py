"""Builds programs against libsonde, and queries their recordings."""

import contextlib
import json
import signal
import subprocess

from support import BUILD, ROOT, SONDE, compile_program, record, sonde, started, wait_until

LINK = (f"-L{BUILD}", "-lsonde", f"-Wl,-rpath,{BUILD}")
INCLUDE = (f"-I{ROOT / 'include'}", f"-I{ROOT / 'src'}")


def build(source, *flags, **options):
    return compile_program(source, "-O2", "-pthread", "-D_GNU_SOURCE", *INCLUDE, *flags, *LINK,
                           **options)


def record_probes(*command, flags=(), **options):
    """Records without sampling, which takes no privilege."""
    return record(*command, flags=("--no-cpu", *flags), **options)


def query(recording, sql):
    """The rows of a query, as tuples."""
    rows = json.loads(sonde("sql", recording, "--json", sql).stdout)
    return [tuple(row.values()) for row in rows]


def span_counts(recording, where="NOT is_open"):
    return dict(query(recording, f"SELECT name, sum(weight) FROM spans WHERE {where} GROUP BY 1"))


def lost(recording):
    return query(recording, "SELECT total(count) FROM losses WHERE source = 'probes'")[0][0]


class Puppet:
    """The scenario "on-demand" of probe_spans.c."""

    def __init__(self, process):
        self.process = process

    def send(self, orders=""):
        """Has the orders carried out, and gives how many levels are then on."""
        self.process.stdin.write(orders + "\n")
        self.process.stdin.flush()
        lines = [self.process.stdout.readline() for _ in range(1 + orders.count("f"))]
        return int(min(lines))

    def wait_for_levels(self, count):
        wait_until(lambda: self.send() == count)


@contextlib.contextmanager
def puppet(*prefix):
    with started(*prefix, build("probe_spans.c"), "on-demand", stdin=subprocess.PIPE,
                 stdout=subprocess.PIPE, text=True) as process:
        yield Puppet(process)


@contextlib.contextmanager
def attached(pid, output, *flags):
    """A recorder of a running process, which is ended cleanly after the block if it still runs."""
    with started(SONDE, "record", "--no-cpu", "-o", output, "-p", pid, *flags) as recorder:
        yield recorder
        if recorder.poll() is None:
            recorder.send_signal(signal.SIGINT)
            assert recorder.wait() == 0
