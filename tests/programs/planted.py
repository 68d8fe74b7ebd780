"""Spends 75% of its time under heavy() and 25% under light(). Usage: planted.py SECONDS"""

import sys
import time


def spin(seconds):
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        total = 0
        for number in range(2000):
            total += number * number


def heavy(seconds):
    spin(seconds)


def light(seconds):
    sorted([seconds], key=spin)  # through native code, and back into the interpreter


def steady(seconds):
    heavy(0.75 * seconds)
    light(0.25 * seconds)


if __name__ == "__main__":
    steady(float(sys.argv[1]))
