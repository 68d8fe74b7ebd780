"""Reads what `sonde export` writes as CSV and for Perfetto."""

import collections
import csv
import io

from support import run, sonde


def read_csv(recording, *flags):
    return list(csv.DictReader(io.StringIO(sonde("export", recording, "-f", "csv", *flags).stdout)))


def decode_trace(recording, *flags):
    """Packets as protoc reads them without a schema: dictionaries of lists, by field number."""
    sonde("export", recording, "-o", "trace.pftrace", *flags)
    with open("trace.pftrace", "rb") as trace:
        text = run("protoc-c", "--decode_raw", stdin=trace).stdout
    path = [collections.defaultdict(list)]
    for line in map(str.strip, text.splitlines()):
        if line == "}":
            path.pop()
        elif line.endswith(" {"):
            path.append(collections.defaultdict(list))
            path[-2][int(line[:-2])].append(path[-1])
        else:
            field, value = line.split(": ", 1)
            path[-1][int(field)].append(value[1:-1] if value[0] == '"' else int(value, 0))
    return path[0][1]


def fields(messages, *numbers):
    for number in numbers:
        messages = [inner for message in messages for inner in message[number]]
    return messages


def slices_of(packets):
    """(name, start, duration) of each slice, paired as Perfetto does it."""
    names = {text[1][0]: text[2][0] for text in fields(packets, 12, 2)}
    stacks, slices = collections.defaultdict(list), []
    for packet in sorted((each for each in packets if each[11]), key=lambda each: each[8]):
        [time], [event] = packet[8], packet[11]
        [kind], [track] = event[9], event[11]
        if kind in (1, 3):
            stacks[track].append((names[event[10][0]], time))
        if kind in (2, 3):
            name, start = stacks[track].pop()
            slices.append((name, start, time - start))
    assert not any(stacks.values()) and set(stacks) <= set(fields(packets, 60, 1))
    return sorted(slices)
