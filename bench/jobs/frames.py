"""Spins under 30 frames, each of a different function, until it is interrupted."""

from collections.abc import Callable

FRAMES = 30


def spin() -> None:
    while True:
        for _ in range(1000):
            pass


scope: dict[str, Callable[[], None]] = {"level_2": spin}
for level in range(3, FRAMES + 1):
    exec(f"def level_{level}(): level_{level - 1}()", scope)
scope[f"level_{FRAMES}"]()
