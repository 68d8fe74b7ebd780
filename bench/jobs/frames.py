"""Watches the clock under 30 frames of different functions. For each line of input it does so for
that many seconds, and prints the median time for which it stood still, in nanoseconds."""

import statistics
import sys
import time
from collections.abc import Callable

FRAMES = 30
LEAST_GAP_NS, MOST_GAP_NS = 5_000, 2_000_000


def watch(seconds: float) -> None:
    gaps_ns, clock = [0], time.perf_counter_ns
    before_ns = clock()
    end_ns = before_ns + int(seconds * 1e9)
    while before_ns < end_ns:
        now_ns = clock()
        if LEAST_GAP_NS < now_ns - before_ns < MOST_GAP_NS:
            gaps_ns.append(now_ns - before_ns)
        before_ns = now_ns
    print(int(statistics.median(gaps_ns)), flush=True)


scope: dict[str, Callable[[float], None]] = {"level_2": watch}
for level in range(3, FRAMES + 1):
    exec(f"def level_{level}(seconds): level_{level - 1}(seconds)", scope)
for line in sys.stdin:
    scope[f"level_{FRAMES}"](float(line))
