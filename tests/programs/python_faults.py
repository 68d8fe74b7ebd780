"""Does what its argument names, for CPython 3.11, whose frames it knows the layout of."""

import ctypes
import sys
import time

FRAME_IN_OBJECT, PREVIOUS_IN_FRAME = 24, 48


def spin():
    end = time.thread_time() + 0.15
    while time.thread_time() < end:
        pass


def relinked(choose_caller):
    frame = ctypes.c_uint64.from_address(id(sys._getframe()) + FRAME_IN_OBJECT).value
    link = ctypes.c_uint64.from_address(frame + PREVIOUS_IN_FRAME)
    caller = link.value
    link.value = choose_caller(frame)
    spin()
    link.value = caller


def recurse(depth):
    return recurse(depth - 1) if depth else spin()


def cyclic():
    relinked(lambda frame: frame)


def unmapped():
    relinked(lambda frame: 4096)


def garbage():
    block = ctypes.create_string_buffer(b"\x10" * 256)
    relinked(lambda frame: ctypes.addressof(block))


def deep():
    sys.setrecursionlimit(10000)
    recurse(5000)


def napping():
    time.sleep(0.2)


def growing():
    return bytes(100 << 20)


def turning():
    """Each turn is a call of PySequence_Count(), and the last is late."""
    count = ctypes.pythonapi.PySequence_Count
    for turn in range(10):
        count(ctypes.py_object(map(lambda is_late: is_late and napping(), [turn == 9])),
              ctypes.py_object(None))


def waiting():
    print("ready", flush=True)
    sys.stdin.read()


for name in sys.argv[1:]:
    globals()[name]()
