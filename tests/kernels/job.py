"""A piece of shell to run in a guest, and what comes of it."""

import collections
import dataclasses
import functools
import shlex

from guest import Guest
from support import Recording

RECORD = "sonde record -F 499"


@dataclasses.dataclass(frozen=True)
class Job:
    """Runs `script` as root, in a folder that has the programs of `scenarios`.

    Jobs of one name share one script. With `command`, they share one recording too, since starting
    sonde is slow under emulation: the script finds all their commands in $COMMANDS."""

    guest: Guest
    name: str
    script: str
    scenarios: tuple = ()
    command: str = ""


def scenario_job(guest, scenario, backend):
    record = f"{RECORD} --backend {backend}"
    program = f"PROGRAM=./{scenario.name}"
    if scenario.script:
        return Job(guest, f"{backend}-{scenario.name}",
                   f"{program}\nRECORD='{record}'\n{scenario.script}", (scenario,))
    return Job(guest, backend, f'{record} -- sh -ec "$COMMANDS"', (scenario,),
               f"{program}; {scenario.command}")


def scripts_for(jobs):
    commands = collections.defaultdict(str)
    for job in jobs:
        commands[job.name] += f"{job.command}\n"
    return {job.name: f"COMMANDS={shlex.quote(commands[job.name])}\n{job.script}\n" for job in jobs}


@functools.cache
def _stacks(path):
    return Recording(path).stacks()


class Outcome:
    def __init__(self, job):
        self.job = job
        folder = job.guest.folder / "jobs" / job.name
        self.status = int((folder / "status").read_text())
        self.stdout = (folder / "stdout").read_text(errors="replace")
        self.stderr = (folder / "stderr").read_text(errors="replace")
        self.recording = Recording(folder / "recording.sonde")

    @property
    def stacks(self):
        return _stacks(self.recording.path)

    @property
    def capture(self):
        return self.recording.report()["capture"]

    def assert_succeeded(self):
        assert self.status == 0, self.stderr[-3000:]

    def judge(self, backend):
        """The job succeeded on that back end, and its first scenario's stacks are as planted."""
        self.assert_succeeded()
        assert self.capture["backend"] == backend
        self.job.scenarios[0].judge(self.recording, self.stacks, backend,
                                    self.job.guest.architecture)
