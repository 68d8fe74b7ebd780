"""A service that answers made-up requests. Its model is large but steady, and its cache is a leak,
since no key ever comes twice. docs/walkthroughs.md tells them apart.

Usage: leaky_service.py [SECONDS]"""

import json
import sys
import time

cache: dict[int, str] = {}


def load_model() -> bytes:
    return bytes(range(256)) * 200_000


def render(request_id: int) -> str:
    return json.dumps([{"id": request_id, "score": n / 7} for n in range(200)])


def remember(request_id: int, reply: str) -> None:
    cache[request_id] = f"{time.time()} {reply}"


def handle(request_id: int) -> None:
    remember(request_id, render(request_id))


def serve(duration_s: float) -> None:
    end_s = time.monotonic() + duration_s
    while time.monotonic() < end_s:
        handle(len(cache))
        time.sleep(0.001)


model = load_model()
serve(float(sys.argv[1]) if len(sys.argv) > 1 else 10)
