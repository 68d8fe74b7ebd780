"""Runs and judges counted.c, whose numbers of faults, writes and instructions are planted."""

import json

from support import compile_program, sonde, total

FLAGS = "-O1 -g -pthread"
INSTRUCTIONS = 80_000_000
WRITE = "syscalls:sys_enter_write"


def program(name="counted"):
    return compile_program("counted.c", *FLAGS.split(), name=name)


def stat(*arguments, **options):
    return json.loads(sonde("stat", "--json", *arguments, **options).stdout)


def event(recording, name, *flags):
    (found,) = (item for item in recording.report(*flags)["events"] if item["name"] == name)
    return found


def groups(recording, name, keys, *flags):
    """The event's totals by the values of the keys, which are joined by spaces."""
    found = event(recording, name, "--group-by", keys, *flags)
    return {" ".join(group["values"]): group["total"] for group in found["groups"]}


def assert_writes(recording):
    assert groups(recording, WRITE, "count", "--process", "counted") == {
        "7": 300, "4096": 100, "1": 5}
    stacks = recording.stacks("--type", WRITE)
    assert total(stacks, through="write_small") == 300
    assert total(stacks, through="write_large") == 100


def assert_faults(recording):
    """A few more than were planted fetch the function's own code and data."""
    stacks = [stack for stack in recording.stacks("--type", "page-faults")
              if stack.user[-1:] == ("touch_pages",)]
    for caller, planted in ((None, 1000), ("in_thread", 200), ("in_child", 300)):
        assert planted <= total(stacks, through=caller) <= planted + 5
