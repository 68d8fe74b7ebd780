"""Spends a tenth of a second of CPU time under each of many kinds of Python frame."""

import asyncio
import hashlib
import os
import sys
import threading
import time

SECONDS = 0.1


def spin(seconds=SECONDS):
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        for _ in range(1000):
            pass


def inner_generator():
    yield spin()


def outer_generator():
    yield from inner_generator()


def in_generators():
    return list(outer_generator())


async def inner_coroutine():
    await asyncio.sleep(0)
    spin()


async def outer_coroutine():
    await inner_coroutine()


class Thing:
    def __init__(self):
        spin(SECONDS / 100)


def in_constructors():
    for _ in range(100):  # often enough for the call to be specialised
        Thing()


def größe():
    расчёт()


def расчёт():
    𠮷()


def 𠮷():
    spin()


def with_gil():
    spin()


def without_gil():
    block, end = bytes(1 << 20), time.thread_time() + SECONDS
    while time.thread_time() < end:
        hashlib.sha256(block)


def in_threads():
    threads = [threading.Thread(target=target) for target in (with_gil, without_gil, with_gil)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()


def in_child():
    spin()
    os._exit(0)


def forking():
    os.waitpid(os.fork() or in_child(), 0)


def recurse(depth):
    return recurse(depth - 1) if depth else spin()


def far_lines():
    """Calls from line 5,000, after long code, and from a line before the one that ran last."""
    source = "def far():\n" + "    x = [1, 2]\n" * 400 + "\n" * 4598 + "    (spin\n\n\n     ())\n"
    exec(compile(source, __file__, "exec"), globals())
    globals()["far"]()


def short_lived():
    """Each function is freed at once, and the next is likely to take its addresses."""
    for number in range(100, 200):
        scope = {"spin": spin}
        source = f"def a{number}(): b{number}()\ndef b{number}(): spin({SECONDS / 50})"
        exec(compile(source, __file__, "exec"), scope)
        scope[f"a{number}"]()
        scope.clear()


sys.setrecursionlimit(2000)
in_generators()
asyncio.run(outer_coroutine())
in_constructors()
größe()
forking()
in_threads()
recurse(900)
far_lines()
short_lived()
