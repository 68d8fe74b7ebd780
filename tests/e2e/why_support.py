"""Reads `sonde why --json`, and matches its misses with the faults that a program planted."""

import collections
import json

from support import sonde

# What late_turns.c plants: each fault's cause, and the words that its culprit must have.
FAULTS = {
    "running": ("running", ["plan_path()"]),
    "preempted": ("preempted", ["camera-hog", "SCHED_FIFO 60"]),
    "lock": ("lock", ["publish_map()", "released by map-writer"]),
    "sleep": ("sleep", ["wait_for_sensor()"]),
    "io": ("io", ["save_log()"]),
    "page-fault": ("page-fault", ["grow_buffer()"]),
    "throttled": ("throttled", ["cgroup"]),
    "late-start": ("preempted", ["camera-hog"]),
}
# The perf back end sees no priorities, wakers or quotas.
FAULTS_ON_PERF = {
    **FAULTS,
    "preempted": ("preempted", ["camera-hog"]),
    "lock": ("lock", ["publish_map()"]),
    "throttled": ("preempted", ["not recorded"]),
}


def why(recording, *flags, **options):
    answer = json.loads(sonde("why", recording, "--json", *flags, **options).stdout)
    for miss in answer["late"]:
        assert sum(part["ns"] for part in miss["parts"]) == miss["duration_ns"]
        assert all(part["ns"] > 0 for part in miss["parts"])
    return answer


def planted_misses(output, answer):
    """By fault, the miss around each time that the program printed, or None."""
    origin_ns = int(answer["origin_monotonic_ns"])
    found = collections.defaultdict(list)
    for fault, time_ns in map(str.split, output.splitlines()):
        found[fault].append(next((
            miss for miss in answer["late"]
            if 0 <= int(time_ns) - origin_ns - miss["start_ns"] <= miss["duration_ns"]), None))
    return found


def is_right(miss, cause, words):
    return bool(miss) and miss["cause"] == cause and all(w in miss["culprit"] for w in words)


def assert_explained(found, truths, least_share=0.95):
    """That share of all the faults, and most of each kind, have the planted cause and culprit."""
    wrong = [(fault, miss and [(p["cause"], p["ns"], p["culprit"]) for p in miss["parts"]])
             for fault, misses in found.items() for miss in misses
             if not is_right(miss, *truths[fault])]
    assert len(wrong) <= round((1 - least_share) * sum(map(len, found.values())), 6), wrong
    for fault, count in collections.Counter(fault for fault, _ in wrong).items():
        assert 2 * count < len(found[fault]), wrong


def right_ones(found, truths, fault):
    return [miss for miss in found[fault] if is_right(miss, *truths[fault])]
