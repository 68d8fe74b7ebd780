#!/usr/bin/python3
"""A flame graph over 100 million simulated rows in ClickHouse: `sonde export --format svg URL`.

A row is one stack of one thread in one flush. Ten hosts run ten services each, and each service
has 500 stacks, 20 to 40 frames deep. The rows are made inside the server, in a temporary folder.
It needs build/tests/plant-history, which makes the tables. Exits with 1 if the target is missed."""

import argparse
import contextlib
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import clickhouse

BUILD = Path(os.environ.get("SONDE_BUILD", clickhouse.ROOT / "build")).resolve()
MOST_S = 2.0
HOSTS, SERVICES, STACKS, FRAMES = 10, 10, 500, 20_000
THREADS = HOSTS * SERVICES
FLUSH_NS, PERIOD_NS = 10**10, 10_101_010
START_NS = 1_900_000_000 * 10**9


def create_tables(servers: list[clickhouse.Server], folder: Path) -> None:
    settings: dict[str, object] = {"url": servers[0].url}
    if len(servers) > 1:
        settings.update(cluster=clickhouse.CLUSTER, shard_urls=[server.url for server in servers])
    config = folder / "agent.yaml"
    config.write_text(json.dumps({"sonde": {"data": str(folder / "data"), "clickhouse": settings}}))
    lines = ({"do": "flush", "start_ns": START_NS, "end_ns": START_NS + 1}, {"do": "drain"})
    subprocess.run([BUILD / "tests" / "plant-history", "-c", config], check=True, text=True,
                   input="".join(json.dumps(line) + "\n" for line in lines))


def fill(server: clickhouse.Server, flushes: int, width: int, profile_type: int) -> None:
    """In each flush a thread has `width` of its service's stacks, picked at random."""
    def insert(table: str, columns: str, count: int) -> None:
        server.sql(f"INSERT INTO sonde.{table} SELECT {columns} FROM numbers({count})",
                   "max_block_size=8192&min_insert_block_size_bytes=64000000"
                   "&insert_distributed_sync=1")

    def when(per_flush: int) -> str:
        """The columns up to `host`."""
        start = f"{START_NS} + intDiv(number, {per_flush}) * {FLUSH_NS}"
        return (f"intDiv(at, {86400 * 10**9}), intDiv(at, {3600 * 10**9}), "
                f"{start} + {FLUSH_NS // 2} AS at, {start}, {FLUSH_NS} AS length, "
                f"intHash64(intDiv(number, {per_flush}) * {HOSTS} + number % {HOSTS} + 1), "
                f"concat('host-', toString(number % {HOSTS}))")

    service = f"intDiv(number % {THREADS}, {HOSTS})"
    labels = f"concat('service-', toString({service})), '' AS container, '' AS pod"
    task = f"intHash64(number % {THREADS} + 1)"
    spread = STACKS // width
    period_ns = 0 if profile_type else PERIOD_NS
    insert("samples",
           f"{when(THREADS)}, {labels}, {task}, cityHash64('line', number % {THREADS}), "
           f"{profile_type:d} AS type, -1, {period_ns} AS period, arraySum(amounts), "
           f"arrayMap(i -> intHash64(1 + {service} * {STACKS} + i * {spread} + "
           f"intHash32(number * 1000 + i) % {spread}), range({width})), "
           f"arrayMap(i -> 1 + intHash32(number * 999 + i) % 4, range({width})) AS counts, "
           f"arrayMap((c, i) -> c * {period_ns or '1000 * (intHash32(number + i) % 9999)'}, "
           f"counts, range({width})) AS amounts", flushes * THREADS)
    insert("notes", f"{when(HOSTS)}, 0, '' AS key, '' AS text, 99", flushes * HOSTS)
    insert("batches",
           f"intDiv(start + {FLUSH_NS}, {86400 * 10**9}), "
           f"{START_NS} + intDiv(number, {HOSTS}) * {FLUSH_NS} AS start, start + {FLUSH_NS}, "
           "number, intHash64(number + 1)", flushes * HOSTS)
    for day in map(int, server.sql("SELECT day FROM sonde.notes GROUP BY day").split()):
        insert("tasks", f"{day}, {task}, concat('host-', toString(number % {HOSTS})), {labels}, "
               "'' AS command, 'main', number + 1 AS pid, number + 1 AS tid", THREADS)
        # The nearer a frame is to the root, the more stacks share it.
        insert("stacks", f"{day}, intHash64(number + 1), 0, arrayMap(i -> intHash64(1 + "
               f"cityHash64(20 + number % 21 - i, intDiv(number, 1 + i * i)) % {FRAMES}), "
               "range(20 + number % 21))", SERVICES * STACKS)
        insert("frames", f"{day}, intHash64(number + 1), '/usr/bin/service', "
               "concat('service::Stage', toString(number), '::process'), '', 0 AS kind, 2, "
               "0 AS inlined", FRAMES)


def export(url: str, *flags: str) -> tuple[float, str]:
    start = time.monotonic()
    output = subprocess.check_output([BUILD / "sonde", "export", url, *flags], text=True)
    return time.monotonic() - start, output


def measure(servers: list[clickhouse.Server], options: argparse.Namespace) -> float:
    server, flags = servers[0], ("--type", options.type)
    fill(server, options.rows // options.width // THREADS, options.width, options.type != "cpu")
    for shard in servers:
        while shard.sql("SELECT count() FROM system.merges") != "0":
            time.sleep(0.5)
    rows, expected = map(int, server.sql(
        "SELECT sum(length(stacks)), "
        f"{'sum(arraySum(counts))' if options.type == 'cpu' else 'intDiv(sum(total), 1000)'} "
        "FROM sonde.samples").split())
    folded = export(server.url, "--format", "folded", *flags)[1].splitlines()
    if sum(int(line.rpartition(" ")[2]) for line in folded) != expected:
        sys.exit(f"the export does not add up to the table's {expected:,}")
    size_bytes = sum(int(shard.sql("SELECT sum(bytes_on_disk) FROM system.parts WHERE active"))
                     for shard in servers)
    print(f"{rows:,} rows, {len(folded):,} stacks, {size_bytes / rows:.1f} bytes a row")
    medians = []
    for choice in (), ("--process", "service-3"), ("--from", "-1h"):
        times = [export(server.url, "--format", "svg", *flags, *choice)[0]
                 for _ in range(options.rounds)]
        medians.append(statistics.median(times))
        print(f"{' '.join(choice) or 'all'}: {medians[-1]:.2f} s "
              f"({min(times):.2f} to {max(times):.2f})", flush=True)
    return medians[0]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=100_000_000)
    parser.add_argument("--width", type=int, default=100, help="stacks of a thread in one flush")
    parser.add_argument("--type", choices=("cpu", "off-cpu"), default="cpu")
    parser.add_argument("--shards", type=int, default=1, help="servers on this machine")
    parser.add_argument("--current", action="store_true", help="use chdb's engine instead")
    parser.add_argument("--rounds", type=int, default=5, help="of which the median counts")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name, contextlib.ExitStack() as stack:
        folder = Path(name)
        servers = ([stack.enter_context(clickhouse.current_engine(folder))] if options.current
                   else stack.enter_context(clickhouse.shards(folder, options.shards)))
        create_tables(servers, folder)
        holds = measure(servers, options) <= MOST_S
    print("the target holds" if holds else f"the target of {MOST_S} s is missed")
    return not holds


if __name__ == "__main__":
    sys.exit(main())
