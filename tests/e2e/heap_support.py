"""What was planted in heap.c, heap.cpp and gpu.c, for recordings from here and from guests."""

import collections

from probe_support import query

KB, MB = 1 << 10, 1 << 20
UNIT = 64 * KB


def ten_of(size):
    return 10 * size, 3 * size


# By function: the bytes that it allocates, and those still in use at exit.
FORMS = {
    "by_malloc": ten_of(1000), "by_large_malloc": ten_of(40 * MB), "by_calloc": ten_of(2100),
    "by_memalign": ten_of(3000), "by_aligned_alloc": ten_of(4032),
    "by_posix_memalign": ten_of(5000), "by_valloc": ten_of(6000), "by_strdup": ten_of(16),
    "by_reallocarray": ten_of(7000), "by_realloc": (1111100, 1000000),
    "by_mmap": (20 * UNIT, 10 * UNIT),
}
THREADS = {"hand_over": (4 * 2000 * 200, 8 * 200)}
NEW = {"by_new": ten_of(1000), "by_array_new": ten_of(2000), "by_nothrow_new": ten_of(3000),
       "by_aligned_new": ten_of(4096), "by_aligned_array_new": ten_of(8192)}

# The same, after the device.
GPU_FORMS = {
    "by_runtime": (0, 3 * MB, MB), "by_driver": (0, 6 * MB, 2 * MB),
    "by_managed": (0, 9 * MB, 3 * MB), "by_pitch": (0, 12 * MB, 4 * MB),
    "by_async": (0, 15 * MB, 5 * MB), "by_tail_call": (0, 18 * MB, 6 * MB),
    "by_pool": (1, 21 * MB, 7 * MB), "by_create": (1, 24 * MB, 8 * MB),
    "on_second_device": (1, 10 * MB, 10 * MB), "in_destroyed_context": (0, 11 * MB, 0),
    "in_released_context": (1, 12 * MB, 0), "back_on_first_device": (0, 13 * MB, 13 * MB),
}


def bytes_by_function(recording, kind, *flags):
    """For each function, the bytes of the stacks that pass through it."""
    sums = collections.Counter()
    for stack in recording.stacks("--type", kind, *flags):
        for function in set(stack.frames):
            sums[function] += stack.value
    return sums


def figures(recording, functions, memory="mem"):
    allocated = bytes_by_function(recording, f"{memory}-alloc")
    in_use = bytes_by_function(recording, f"{memory}-inuse")
    return {name: (allocated[name], in_use[name]) for name in functions}


def assert_exact(recording, planted):
    assert query(recording, "SELECT source, count FROM losses") == []
    assert figures(recording, planted) == planted


def pools(recording, *flags):
    return {(pool["kind"], pool["device"]): pool for pool in recording.report(*flags)["memory"]}


def findings(recording, kind):
    return [each["message"] for each in recording.report()["findings"] if each["kind"] == kind]


def assert_gpu_forms(recording):
    assert figures(recording, GPU_FORMS, "hbm") == {
        name: planted[1:] for name, planted in GPU_FORMS.items()}
    found = pools(recording)
    for device in (0, 1):
        planted = [row for row in GPU_FORMS.values() if row[0] == device]
        assert found["gpu", device]["allocated_bytes"] == sum(row[1] for row in planted)
        assert found["gpu", device]["in_use_bytes"] == sum(row[2] for row in planted)
    pinned = found["pinned", None]
    assert (pinned["allocated_bytes"], pinned["in_use_bytes"]) == (27 * MB, 9 * MB)
    assert len(set(found) - {("host", None)}) == 3
