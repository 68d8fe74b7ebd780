#!/usr/bin/python3
"""How fast the viewer draws and zooms 200,000 stacks, and pans over ten million served spans.

Times are wall time in headless Chromium, without a GPU. Exits with 1 if a target is missed."""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from batches import ROOT, SONDE
from browser import Browser, open_browser
from flame import write_folded

SPANS = 10_000_000
# Reading a pixel back makes the canvas finish its drawing.
PAINT = "document.querySelector('%s canvas').getContext('2d').getImageData(0, 0, 1, 1)"
ZOOMS = f"""[2, 3, 4, 6, 8, 0].flatMap((depth) => [0.1, 0.5, 0.9].map((share) => {{
    const canvas = document.querySelector('.flame canvas'), box = canvas.getBoundingClientRect();
    const start = performance.now();
    canvas.dispatchEvent(new MouseEvent('click', {{
        clientX: box.x + share * box.width, clientY: box.y + 19 * depth + 9}}));
    {PAINT % '.flame'};
    return performance.now() - start;
}}))"""
# From a key to the drawing of the server's answer.
STEPS = f"""(async (keys) => {{
    const times = [], pause = () => new Promise((resolve) => setTimeout(resolve));
    for (const key of keys) {{
        const start = performance.now();
        document.dispatchEvent(new KeyboardEvent('keydown', {{key}}));
        while (document.querySelector('.timeline[aria-busy]')) await pause();
        {PAINT % '.timeline'};
        times.push(performance.now() - start);
    }}
    return times;
}})"""


def sonde(*arguments: object) -> None:
    subprocess.run([SONDE, *map(str, arguments)], check=True, capture_output=True)


def time_opening(browser: Browser, url: str, view: str, state: str = "") -> float:
    browser.open(url, view, state)
    return float(browser.evaluate(f"{PAINT % ('.' + view)}; performance.now()"))


def measure_flame(browser: Browser, folder: Path, shape: str) -> bool:
    write_folded(folder / "stacks.folded", shape=shape)
    sonde("import", folder / "stacks.folded", "-o", folder / "stacks.sonde")
    page = folder / "stacks.html"
    start = time.monotonic()
    sonde("report", folder / "stacks.sonde", "-o", page)
    written_s = time.monotonic() - start
    drawn_ms = statistics.median(time_opening(browser, page.as_uri(), "flame") for _ in range(3))
    zooms_ms = browser.evaluate(ZOOMS)
    size_mb = page.stat().st_size / 1e6
    print(f"{shape} stacks: a page of {size_mb:.1f} MB in {written_s:.1f} s, drawn in "
          f"{drawn_ms:.0f} ms; a zoom takes {statistics.median(zooms_ms):.0f} ms, "
          f"at most {max(zooms_ms):.0f}")
    return bool(size_mb < 20 and drawn_ms <= 1500 and max(zooms_ms) <= 50)


def measure_timeline(browser: Browser, folder: Path) -> bool:
    job, recording = folder / "burst", folder / "spans.sonde"
    subprocess.run(["gcc", "-O2", "-o", job, ROOT / "bench/probes/burst.c", f"-I{ROOT}/include",
                    f"-L{SONDE.parent}", f"-Wl,-rpath,{SONDE.parent}", "-lsonde"], check=True)
    sonde("record", "--no-cpu", "-o", recording, job, SPANS)
    report = json.loads(subprocess.check_output([SONDE, "report", "--json", recording]))
    sonde("report", recording, "-o", folder / "spans.html")
    with subprocess.Popen([SONDE, "serve", recording, "--listen", "0"], stdout=subprocess.PIPE,
                          stderr=subprocess.DEVNULL, text=True) as server:
        try:
            assert server.stdout
            opened_ms = time_opening(browser, server.stdout.readline().strip(), "timeline")
            steps_ms = browser.evaluate(f"{STEPS}('{'wdadd' * 18}')")
        finally:
            server.terminate()
    size_mb = (folder / "spans.html").stat().st_size / 1e6
    print(f"{report['spans'][0]['count']:,} spans: served, it opens in {opened_ms:.0f} ms; a pan "
          f"or zoom takes {statistics.median(steps_ms):.0f} ms, at most {max(steps_ms):.0f}; "
          f"the file is {size_mb:.1f} MB")
    return bool(size_mb < 20 and statistics.median(steps_ms) <= 33)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["shared", "unshared", "spans"])
    parts = parser.parse_args().parts
    with tempfile.TemporaryDirectory() as folder, open_browser() as browser:
        results = [measure_timeline(browser, Path(folder)) if part == "spans"
                   else measure_flame(browser, Path(folder), part) for part in parts]
    return int(not all(results))


if __name__ == "__main__":
    sys.exit(main())
