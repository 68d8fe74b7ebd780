"""Reads a recording's counters, and sets up the stand-in for NVIDIA's library."""

import os

from support import compile_program

PID_NAMESPACE = ("unshare", "--pid", "--fork", "--kill-child", "--mount-proc")


class Counters:
    """The `system` section of a report."""

    def __init__(self, report):
        self.series = report["system"]["series"]
        self.findings = {finding["kind"]: finding["message"] for finding in report["findings"]}

    def all(self, name, **wanted):
        return [row for row in self.series if row["name"] == name
                and all(row.get(key) == value for key, value in wanted.items())]

    def mean(self, name, **wanted):
        [row] = self.all(name, **wanted)
        return row["mean"]


def with_stand_in_nvml(**settings):
    """An environment in which sonde loads tests/programs/stand_in_nvml.c."""
    library = compile_program("stand_in_nvml.c", "-shared", "-fPIC", name="libnvidia-ml.so.1")
    return {**os.environ, "LD_LIBRARY_PATH": str(library.parent),
            **{name: str(value) for name, value in settings.items()}}


def holding_a_gpu(*command):
    """The command with a file /dev/nvidia0 open, which exists only in its own mount namespace."""
    script = 'mount -t tmpfs none /dev && exec "$@" 9>/dev/nvidia0'
    return ("unshare", "--mount", "sh", "-c", script, "-", *command)
