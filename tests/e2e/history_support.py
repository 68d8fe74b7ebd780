"""Plants histories through the agent's own outlets, with build/tests/plant-history.

A test makes lines with the functions here and gives them to plant(). Times and lengths are in
seconds, and times count from 1970. Keywords that a function does not name are the task's: host,
process, container, pod, command_line, thread, pid and tid.

    plant(flush(NOON, sample("main;work", 99)), flush(NOON + 10, sample("main;rest", 5)))
"""

import datetime
import json
import re
from pathlib import Path

from support import BUILD, TRUNCATED, Recording, run

PLANT_HISTORY = BUILD / "tests" / "plant-history"
NOON = 1_899_979_200  # 2030-03-17T12:00:00Z
MINUTE, HOUR, DAY = 60, 3600, 86400
HOST = "robot"
TYPES = ("cpu", "off-cpu", "mem-alloc", "mem-inuse", "hbm-alloc", "hbm-inuse", "gpu-launch")
SUBJECTS = ("machine", "cpu", "disk", "interface", "irq", "softirq", "sensor", "gpu", "process",
            "thread")
NOTES = ("covered", "loss", "warning", "property")
SCRIPTS = {"py": "[python]", "js": "[javascript]", "php": "[php]", "lua": "[lua]"}
KERNEL, SCRIPT = 1, 4
SOURCE_LEVEL = 3
COMPLETE, TOO_DEEP = 0, 2
DRAIN = {"do": "drain"}  # waits until no outlet has anything pending
REOPEN = {"do": "reopen"}  # makes the outlets anew, as changed settings do
HEALTH = {"do": "health"}  # prints "NAME DELIVERED PENDING DROPPED" for each outlet


def ns(seconds):
    whole = int(seconds)
    return whole * 10**9 + round((seconds - whole) * 1e9)


def rfc3339(seconds):
    time = datetime.datetime.fromtimestamp(seconds, datetime.timezone.utc)
    return time.isoformat().replace("+00:00", "Z")


def frame(label):
    """From its label in folded output. "name_[i]" is inlined, and "name@PATH" in that binary."""
    if label.endswith("_[k]"):
        return {"function": label[:-4], "binary": "[kernel]", "kind": KERNEL}
    if script := re.fullmatch(r"(.*) \((.*\.(py|js|php|lua))\)", label):
        return {"function": script[1], "file": script[2], "binary": SCRIPTS[script[3]],
                "kind": SCRIPT, "level": SOURCE_LEVEL}
    function, _, binary = label.partition("@")
    return {"function": function.removesuffix("_[i]"), "binary": binary or "/usr/bin/planted",
            "inlined": int(function.endswith("_[i]"))}


def _of_process(task):
    process, pid = task.get("process", "service"), task.get("pid", 100)
    return {"process": process, "pid": pid, "thread": process, "tid": pid, **task}


def sample(stack, count, value=None, type="cpu", frequency_hz=99, unit=-1, **task):
    """`stack` is "root;leaf" as in folded output, or a list of frame() results."""
    labels = [label for label in stack.split(";") if label] if isinstance(stack, str) else []
    is_cut = labels[:1] == [TRUNCATED]
    return {"do": "sample", "type": TYPES.index(type), "unit": unit, "count": count,
            "value": count * (10**9 // frequency_hz) if value is None else value,
            "frames": [frame(label) for label in labels[is_cut:]] if labels else stack or [],
            "end": TOO_DEEP if is_cut else COMPLETE, **_of_process(task)}


def spans(name, duration_ns, count=1, deadline_ns=0, self_ns=None, at=None, **task):
    """So many spans of one duration in a flush; or with `at`, one that began then."""
    return {"do": "spans", "name": name, "count": count, "total_ns": count * duration_ns,
            "self_ns": count * (duration_ns if self_ns is None else self_ns),
            "max_ns": duration_ns, "deadline_ns": deadline_ns,
            **({} if at is None else {"time_ns": ns(at), "interval_ns": 0}), **_of_process(task)}


def reading(name, amount, base=0, subject="machine", instance="", label="", cpu=-1, **task):
    """Of a metric in src/model/metrics.h."""
    return {"do": "reading", "name": name, "amount": amount, "base": base, "instance": instance,
            "subject": SUBJECTS.index(subject), "label": label, "cpu": cpu,
            **(_of_process(task) if subject in ("process", "thread") else task)}


def note(kind, key="", text="", number=0, **task):
    return {"do": "note", "kind": NOTES.index(kind), "key": key, "text": text, "number": number,
            **task}


def flush(time, *rows, interval=10, host=HOST, frequency_hz=99):
    """One digest: the rows, over this time unless they have their own, and the agent's coverage."""
    window = {"time_ns": ns(time), "interval_ns": ns(interval), "host": host}
    return [*({**window, **row} for row in (note("covered", number=frequency_hz), *rows)),
            {"do": "flush", "start_ns": ns(time), "end_ns": ns(time) + ns(interval)}]


def generate(time, length, interval=10, hosts=(HOST,), cores=1, services=4, stacks=20000, seed=1,
             frequency_hz=99):
    """Busy hosts. Each flush has exactly cores * frequency_hz * interval samples, dealt in turn to
    the services api, web, billing, encoder, api4 and so on. Each has up to `stacks` stacks."""
    return {"do": "generate", "time_ns": ns(time), "interval_ns": ns(interval), "seed": seed,
            "flushes": round(length / interval), "hosts": list(hosts), "services": services,
            "samples": round(cores * frequency_hz * interval), "stacks": stacks,
            "frequency_hz": frequency_hz}


def tidy(step=0):
    """Expires and merges what is due in the store; or with a step, merges all of it to that."""
    return {"do": "tidy", "step_ns": ns(step)}


def as_text(*lines):
    """Lines may be in lists, to any depth."""
    return "".join(json.dumps(line) + "\n" if isinstance(line, dict) else as_text(*line)
                   for line in lines)


def plant_command(data="data", **settings):
    """The tool's command. `settings` are the keys under `sonde:`, with dicts for sections."""
    config = Path(f"{Path(data).name}.plant.yaml").resolve()
    config.write_text(json.dumps({"sonde": {"data": str(Path(data).resolve()), **settings}}))
    return [PLANT_HISTORY, "-c", config]


def plant(*lines, data="data", **settings):
    """Gives the data folder, as a Recording with the tool's output and log."""
    result = run(*plant_command(data, **settings), input=as_text(*lines))
    return Recording(Path(data).resolve(), result.stdout, result.stderr)
