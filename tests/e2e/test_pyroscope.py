"""The agent's pushes, as a stand-in for Pyroscope and `go tool pprof` read them."""

import base64
import os
import re
import time
from pathlib import Path

import pytest

from agent_support import OFF_CPU, ON_CPU, configuration, machine, rule
from history_support import DRAIN, HEALTH, flush, plant, sample as planted_sample
from pyroscope_support import pyroscope
from support import run, total, wait_until

CPU = "process_cpu:cpu:nanoseconds:cpu:nanoseconds"
TYPES = {
    "cpu": CPU,
    "off-cpu": "off_cpu:off_cpu:nanoseconds:off_cpu:nanoseconds",
    "mem-alloc": "memory:alloc_space:bytes:space:bytes",
    "mem-inuse": "memory:inuse_space:bytes:space:bytes",
    "hbm-alloc": "gpu_memory:alloc_space:bytes:space:bytes",
    "hbm-inuse": "gpu_memory:inuse_space:bytes:space:bytes",
}
# A fifth of a core, and naps.
WORKER = ("/usr/bin/python3", "-c", """
import time
while True:
    end = time.thread_time() + 0.02
    while time.thread_time() < end: sum(range(1000))
    time.sleep(0.08)""")


def sample(value, *functions, service="web", **more):
    """Functions are innermost first, as in pprof."""
    return planted_sample(";".join(reversed(functions)), 1, value, process=service, **more)


def push(server, samples, age_s=0):
    """After them comes a flush without samples, which is no delivery."""
    time_s = int(time.time()) - age_s
    return plant(flush(time_s, *samples), flush(time_s + 10), DRAIN, HEALTH,
                 pyroscope={"url": server.url + "/"})


def test_each_type_and_service_is_filed_apart_and_go_reads_the_profiles():
    samples = [sample(number * 1000 + share, leaf, "main", type=type, container="c1", pod="p1",
                      pid=share)
               for number, type in enumerate(TYPES, 1)
               for leaf, share in (("parse", 1), ("write", 2), ("parse", 3))]
    with pyroscope() as server:
        push(server, [*samples, sample(77, "other", service="db")])
    for number, type in enumerate(TYPES.values(), 1):
        (profile,) = server.profiles(type, service_name="web")
        assert profile.labels == {"__name__": type.split(":")[0], "service_name": "web",
                                  "host": "robot", "container": "c1", "pod": "p1"}
        assert profile.stacks == {("parse", "main"): number * 2000 + 4,
                                  ("write", "main"): number * 1000 + 2}
    (other,) = server.profiles(CPU, service_name="db")
    assert set(other.labels) == {"__name__", "service_name", "host"}

    Path("cpu.pb.gz").write_bytes(server.profiles(CPU, service_name="web")[0].raw)
    table = run("go", "tool", "pprof", "-top", "-unit=ns", "cpu.pb.gz").stdout
    assert "Type: cpu" in table and "Duration: 10s" in table
    rows = re.findall(r"^ *(\d+)(?:ns)? +\S+% +\S+% +(\d+)ns +\S+% +(\w+)$", table, re.M)
    assert rows == [("2004", "2004", "parse"), ("1002", "1002", "write"), ("0", "3006", "main")]


def test_any_names_and_depths_arrive_within_the_limits():
    deep = [f"level_{depth}" for depth in range(1500)]
    with pyroscope() as server:
        push(server, [sample(1, "f\a", service='a"}\n'), sample(2, "g", service='a"}\\x0a'),
                      sample(3, "h", service="\b" * 5000), sample(4, "i", service=""),
                      sample(5, *deep, service="deep")])
    assert server.stacks(CPU, service_name='a"}\\x0a') == {("f\\x07",): 1, ("g",): 2}
    assert server.stacks(CPU, service_name="\\x08" * 512) == {("h",): 3}
    assert server.stacks(CPU, service_name="unknown") == {("i",): 4}
    assert server.stacks(CPU, service_name="deep") == {(*deep[:999], "[truncated]"): 5}


def test_a_large_profile_is_split_and_goes_on_where_the_rate_limit_stopped_it():
    many = {(f"a{number % 200}", f"b{number // 200}"): number + 1 for number in range(20_000)}
    wide = {(f"{number:0400}",): 1 for number in range(11_000)}  # over 4 MiB of names
    with pyroscope() as server:
        server.fault = lambda: 429 if len(server.headers) == 3 else None
        result = push(server, [
            sample(value, *stack, service=service)
            for service, stacks in (("many", many), ("wide", wide))
            for stack, value in stacks.items()])
    assert server.stacks(CPU, service_name="many") == many
    assert server.stacks(CPU, service_name="wide") == wide
    assert "HTTP 429" in result.stderr and server.copy_count == 0


def test_what_is_too_old_for_the_server_is_dropped_and_said():
    with pyroscope() as server:
        result = push(server, [sample(1, "main", service="s" * 500)], age_s=3700)
    assert "pyroscope 0 0 1" in result.stdout and not server.kept
    assert "over an hour old" in result.stderr


def start_agent(host, server, env=None, **access):
    settings = configuration([rule("python3", ON_CPU, OFF_CPU, rewrite_name="worker")],
                             {"off_cpu": {"disabled": False}}, host="robot",
                             pyroscope={"url": server.url, **access})
    return host.agent(settings, env={**os.environ, **(env or {})})


@pytest.mark.needs_root
def test_the_server_gets_all_that_was_stored_through_every_fault_and_a_restart():
    Path("password").write_text("s3cret-word\r\n")
    access = {"user": "fleet", "password_file": str(Path("password").resolve()),
              "tenant": "team-a", "timeout": "1s"}
    with pyroscope(is_up=False) as server, machine() as host:
        worker = host.start(*WORKER)
        agent = start_agent(host, server, **access)
        agent.wait_for_log("cannot send to Pyroscope")
        agent.wait_for_samples(least=5)
        agent.stop()
        logs = agent.log
        server.fault = lambda: 401
        server.listen()
        agent = start_agent(host, server, **access)
        for fault, words in ((401, "HTTP 401"), (503, "HTTP 503"),
                             ("slow", "did not answer in time")):
            server.fault = lambda: fault
            agent.wait_for_log(words)
        wait_until(lambda: server.kept)
        assert "works again" not in agent.log
        worker.kill()
        server.fault = lambda: None
        agent.wait_for_log("works again")

        def has_all():
            cpu_ns, off_cpu_ns = (
                sum(server.stacks(type, service_name="worker", host="robot").values())
                for type in (CPU, TYPES["off-cpu"]))
            stored_us = total(agent.stacks("--type", "off-cpu"))
            return (cpu_ns == pytest.approx(total(agent.stacks()) * 1e9 / 99, rel=0.001)
                    and off_cpu_ns == pytest.approx(stored_us * 1000, abs=100_000) and stored_us)

        wait_until(has_all)
        logs += agent.log

    assert server.copy_count > 0  # from the answer that came too late
    pushed = server.stacks(CPU, service_name="worker")
    assert any("<module> (<string>)" in stack for stack in pushed)
    secret = base64.b64encode(b"fleet:s3cret-word").decode()
    assert {(each["Authorization"], each["X-Scope-OrgID"]) for each in server.headers} == {
        (f"Basic {secret}", "team-a")}
    assert "s3cret" not in logs and secret not in logs


@pytest.mark.needs_root
def test_a_token_comes_from_the_environment_and_stays_out_of_the_log():
    with pyroscope() as server, machine() as host:
        server.fault = lambda: 403
        host.start(*WORKER)
        agent = start_agent(host, server, env={"SONDE_PYROSCOPE_TOKEN": "glc_planted"})
        agent.wait_for_log("HTTP 403")
    assert server.headers[0]["Authorization"] == "Bearer glc_planted"
    assert "X-Scope-OrgID" not in server.headers[0] and "glc_planted" not in agent.log
