"""Runs the agent in a PID namespace of its own, so that it sees only what a test starts there."""

import contextlib
import json
import os
import re
import signal
import subprocess
import urllib.request
from pathlib import Path

from support import SONDE, TIMEOUT_S, parse_folded, run, sonde, started, total, wait_until

ON_CPU = "ebpf.profile.on_cpu"
OFF_CPU = "ebpf.profile.off_cpu"
MEMORY = "ebpf.profile.memory"
JAVA = "java.profile.cpu"
INFO = "proc.gprocess_info"
QUICK = {"flush_interval": "200ms", "budget": {"cpu": 0}}


def rule(pattern, *features, **keys):
    """One entry of process_matcher, for processes in and out of containers."""
    return {"match_regex": pattern, "only_in_container": False,
            "enabled_features": list(features or (ON_CPU, INFO)), **keys}


def configuration(rules=None, profile=None, inputs=None, **own):
    """Settings that flush often and have no CPU budget. `profile` is inputs.ebpf.profile, `inputs`
    has further sections, and other arguments go under `sonde:`."""
    inputs = dict(inputs or {})
    if rules is not None:
        inputs["proc"] = {**inputs.get("proc", {}), "process_matcher": rules}
    if profile:
        inputs["ebpf"] = {"profile": profile}
    return {**({"inputs": inputs} if inputs else {}), "sonde": {**QUICK, **own}}


def write_settings(path, settings):
    """Replaces the file at one stroke. JSON is YAML; text is written as it is."""
    partial = Path(f"{path}.partial")
    partial.write_text(settings if isinstance(settings, str) else json.dumps(settings, indent=1))
    partial.replace(path)


def _only_child(process):
    children = Path(f"/proc/{process.pid}/task/{process.pid}/children")
    found = wait_until(lambda: ["gone"] if process.poll() is not None
                       else children.read_text().split())
    return None if found == ["gone"] else int(found[0])


class Guest:
    """A process in a Machine. `popen` is its parent outside, which has its pipes and its status.
    `pid` is as the test sees it, and `inner_pid` as the agent does; None if it ended at once."""

    def __init__(self, popen):
        self.popen = popen
        self.pid = _only_child(popen)
        self.inner_pid = None
        with contextlib.suppress(OSError):
            status = Path(f"/proc/{self.pid}/status").read_text(errors="replace")
            self.inner_pid = int(re.search(r"^NSpid:.*\s(\d+)$", status, re.M)[1])

    def signal(self, number):
        if self.pid and self.popen.poll() is None:
            with contextlib.suppress(ProcessLookupError):
                os.kill(self.pid, number)

    def wait(self):
        return self.popen.wait(TIMEOUT_S)

    def kill(self):
        self.signal(signal.SIGKILL)
        self.wait()


class Agent(Guest):
    """A running agent, its log and its data folder."""

    def __init__(self, popen, data, settings_path, log_path):
        super().__init__(popen)
        self.data, self.settings_path, self.log_path = data, settings_path, log_path

    @property
    def log(self):
        return self.log_path.read_text(errors="replace")

    def wait_for_log(self, text, count=1):
        def is_there():
            has_ended = self.popen.poll() is not None
            assert self.log.count(text) >= count or not has_ended, self.log
            return self.log.count(text) >= count
        wait_until(is_there)

    def reconfigure(self, settings):
        """Gives it new settings, and waits until they are in force."""
        count = self.log.count("new settings are in force")
        write_settings(self.settings_path, settings)
        self.signal(signal.SIGHUP)
        self.wait_for_log("new settings are in force", count + 1)

    def stop(self):
        """Ends it as systemd does, and checks that it went well."""
        self.signal(signal.SIGTERM)
        assert self.wait() == 0, self.log

    def stacks(self, *flags):
        """What is stored so far; nothing while the flags match nothing."""
        result = sonde("export", self.data, "--format", "folded", *flags, status=None)
        assert result.returncode in (0, 2), result.stderr
        return parse_folded(result.stdout)

    def wait_for_samples(self, *flags, least=20, through=None):
        def enough():
            assert self.popen.poll() is None, self.log
            stacks = self.stacks(*flags)
            return total(stacks, through) >= least and stacks
        return wait_until(enough)

    def report(self, *flags):
        return json.loads(sonde("report", self.data, "--json", *flags).stdout)

    def get(self, route):
        """The body of "/metrics" or "/healthz", from an agent that was told to listen."""
        origin = re.findall(r"metrics are at (http://[^/]+)", self.log)[-1]
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with opener.open(origin + route, timeout=TIMEOUT_S) as response:
            return response.read().decode()


class Machine:
    """A PID namespace with its own /proc. `prefix` runs a command in it."""

    def __init__(self, first_pid, cleanups):
        self.prefix = ("nsenter", f"--target={first_pid}", "--pid", "--mount",
                       f"--wdns={os.getcwd()}")
        self._cleanups = cleanups
        self._agent_count = 0

    def _enter(self, make, command, options):
        guest = make(self._cleanups.enter_context(started(*self.prefix, *command, **options)))
        self._cleanups.callback(guest.kill)
        return guest

    def run(self, *command, **options):
        return run(*self.prefix, *command, **options)

    def start(self, *command, **options):
        """A Guest, which lasts until the machine goes. Options go to subprocess.Popen()."""
        return self._enter(Guest, command, options)

    def agent(self, settings=None, *flags, data="data", wrapper=(), waits=True, **options):
        """Starts an Agent, and waits until it records. Without settings it has no file."""
        self._agent_count += 1
        settings_path = Path(f"agent-{self._agent_count}.yaml").resolve()
        log_path, data = settings_path.with_suffix(".log"), Path(data).resolve()
        if settings is not None:
            write_settings(settings_path, settings)
            flags = ("-c", settings_path, *flags)
        with log_path.open("w") as log:
            agent = self._enter(lambda popen: Agent(popen, data, settings_path, log_path),
                                (*wrapper, SONDE, "agent", "--data", data, *flags),
                                {"stderr": log, "stdout": subprocess.DEVNULL, **options})
        if waits:
            agent.wait_for_log("storing every")
        return agent


@contextlib.contextmanager
def machine():
    """A Machine in the current folder. All that runs in it ends with the block."""
    with contextlib.ExitStack() as cleanups:
        first = cleanups.enter_context(started(
            "unshare", "--pid", "--fork", "--kill-child", "--mount-proc", "bash", "-c",
            "echo; sleep infinity & wait", stdout=subprocess.PIPE))
        assert first.stdout.readline(), "no PID namespace could be made"
        yield Machine(_only_child(first), cleanups)
