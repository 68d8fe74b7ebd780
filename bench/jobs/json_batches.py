"""Prints its PID, and then encodes and decodes JSON once for each line of input."""

import json
import os
import sys


def main() -> None:
    records = [{"id": i, "name": f"sensor-{i}", "values": list(range(i % 20))} for i in range(4000)]
    print(os.getpid(), flush=True)
    for _ in sys.stdin:
        for _ in range(2):
            json.loads(json.dumps(records))
        print(flush=True)


main()
