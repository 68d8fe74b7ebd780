"""The agent from end to end: what it stores, and how it rides out faults."""

import datetime
import os
import random
import re
import subprocess
import sys
import time

import pytest

from agent_support import INFO, MEMORY, OFF_CPU, ON_CPU, configuration, rule
from probe_support import build
from support import PROGRAMS, SONDE, compile_program, sonde, total, wait_until

pytestmark = pytest.mark.needs_root

FREQUENCY_HZ = 499
FAST = {"on_cpu": {"sampling_frequency": FREQUENCY_HZ}}
WITH_MEMORY = {**FAST, "memory": {"disabled": False, "report_interval": "1s",
                                  "sort_interval": "100ms"}}
MB = 1 << 20


class Service:
    """A program that answers each line that it is given with one of its own."""

    def __init__(self, host, program=None, *arguments, pinned=()):
        self.guest = host.start(*pinned, program or compile_program("service.c", "-O2"), *arguments,
                                stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)

    def order(self, line):
        self.guest.popen.stdin.write(line + "\n")
        self.guest.popen.stdin.flush()
        assert self.guest.popen.stdout.readline()

    def meet(self, agent):
        """Works in first() until the agent is seen to have picked it up."""
        wait_until(lambda: self.order("first 30") or total(agent.stacks(), "first"))
        return self


def serve(host, *features, profile=FAST, **own):
    agent = host.agent(configuration([rule("^service$", *features)], profile, **own))
    return agent, Service(host).meet(agent)


def rfc_3339(time_s):
    return datetime.datetime.fromtimestamp(time_s, datetime.timezone.utc).isoformat()


def assert_took(samples, duration_ms):
    """A shared host's timer also runs while the host has the CPU, so there may be more."""
    assert 0.7 < samples / (duration_ms * FREQUENCY_HZ / 1000) < 1.6


def test_with_no_configuration_it_profiles_python_under_the_name_of_its_script(host):
    agent = host.agent()
    other = Service(host)
    host.run(sys.executable, PROGRAMS / "planted.py", 3)
    other.order("first 100")
    agent.stop()
    stacks = agent.stacks()
    assert {stack.process for stack in stacks} == {"planted.py"}
    assert total(stacks, "heavy (planted.py)") > 50
    assert 0.7 < total(stacks, "light (planted.py)") / (0.75 * 99) < 1.6


def test_a_range_of_wall_time_shows_what_the_service_did_then(host, backend):
    agent, service = serve(host, backend=backend)
    time.sleep(1.5)
    start_s = time.time() - 0.3
    service.order("second 600")
    end_s = time.time() + 0.7
    time.sleep(1.2)
    service.order("first 100")
    agent.stop()
    stacks = agent.stacks("--from", rfc_3339(start_s), "--to", rfc_3339(end_s))
    assert_took(total(stacks, "second"), 600)
    assert total(stacks, "first") == 0
    assert all(stack.user[-2:] == ("main", "second") and not stack.truncated
               for stack in stacks if "second" in stack.user)


def test_the_last_window_is_stored_at_the_end(host):
    agent, service = serve(host)
    agent.reconfigure(configuration([rule("^service$")], FAST, flush_interval="60s"))
    service.order("first 1200")
    service.order("second 400")
    agent.stop()
    assert_took(total(agent.stacks(), "second"), 400)


def test_samples_keep_their_cpu_only_if_asked(host):
    cpu = max(os.sched_getaffinity(0))
    agent = host.agent(configuration([rule("^service$")], FAST))
    service = Service(host, pinned=("taskset", "-c", cpu)).meet(agent)
    agent.reconfigure(configuration([rule("^service$")], {"on_cpu": {"aggregate_by_cpu": True}}))
    wait_until(lambda: service.order("second 50") or total(agent.stacks("--cpu", cpu), "second"))
    assert total(agent.stacks("--cpu", cpu), "first") == 0


def test_waits_are_stored_from_the_least_time_up(host):
    agent, service = serve(host, ON_CPU, OFF_CPU, profile={
        **FAST, "off_cpu": {"disabled": False, "min_blocking_time": "300ms"}})
    start_s = time.monotonic()
    service.order("nap 700")
    most_us = (time.monotonic() - start_s) * 1e6
    for _ in range(10):
        service.order("nap 20")
    agent.stop()
    assert 690000 < total(agent.stacks("--type", "off-cpu"), "nap") < most_us + 150000


def test_memory_in_use_is_a_level_and_allocations_are_a_sum(host):
    agent, service = serve(host, ON_CPU, MEMORY, profile=WITH_MEMORY)

    def held(kind):
        return total(agent.stacks("--type", kind), "hold")

    wait_until(lambda: service.order("hold 16") or service.order("release") or held("mem-alloc"))
    service.order("hold 100")
    wait_until(lambda: held("mem-inuse") == 100 * MB)
    allocated = held("mem-alloc")
    assert allocated % (16 * MB) == 100 * MB % (16 * MB)
    time.sleep(0.6)
    assert held("mem-inuse") == 100 * MB
    service.order("release")
    wait_until(lambda: held("mem-inuse") == 0)
    assert held("mem-alloc") == allocated


def test_readers_are_told_that_a_restart_forgets_the_blocks_held(host):
    agent, service = serve(host, ON_CPU, MEMORY, profile=WITH_MEMORY)
    wait_until(lambda: service.order("release") or service.order("hold 16")
               or total(agent.stacks("--type", "mem-inuse"), "hold"))
    service.order("hold 32")
    wait_until(lambda: total(agent.stacks("--type", "mem-inuse"), "hold") >= 32 * MB)
    assert "memory was held" not in sonde("report", agent.data).stdout
    agent.stop()
    assert any("memory was held" in text for text in agent.report()["capture"]["warnings"])


def python_service(host, setup):
    """Runs `setup`, and then each line that it is given."""
    script = f"import ctypes, sys\n{setup}\nfor line in sys.stdin: exec(line); print(flush=True)"
    return Service(host, "/usr/bin/python3", "-S", "-c", script)


def test_gpu_memory_is_stored_with_the_script_that_holds_it(host):
    driver = compile_program("stand_in_libcuda.c", "-O2", "-shared", "-fPIC",
                             "-Wl,-soname,libcuda.so.1", name="libcuda.so.1")
    agent = host.agent(configuration([rule("^python", MEMORY)], WITH_MEMORY))
    trainer = python_service(host, f"""
cuda, tensor = ctypes.CDLL({str(driver)!r}), ctypes.c_uint64()
def make_tensor(size_mb): cuda.cuMemAlloc_v2(ctypes.byref(tensor), ctypes.c_size_t(size_mb << 20))
""")

    def held(kind):
        return total(agent.stacks("--type", kind), "make_tensor (<string>)")

    wait_until(lambda: trainer.order("make_tensor(16); cuda.cuMemFree_v2(tensor)")
               or held("hbm-alloc"))
    trainer.order("make_tensor(100)")
    wait_until(lambda: held("hbm-inuse") == 100 * MB)
    assert held("hbm-alloc") % (16 * MB) == 100 * MB % (16 * MB)
    trainer.guest.kill()
    wait_until(lambda: held("hbm-inuse") == 0)


def test_a_process_too_costly_to_follow_keeps_no_stale_level(host):
    agent = host.agent(configuration([rule("^python", MEMORY)], WITH_MEMORY))
    service = python_service(host, "held = []")
    wait_until(lambda: service.order("held.append(bytes(16 << 20))")
               or total(agent.stacks("--type", "mem-inuse")) >= 16 * MB)
    wait_until(lambda: service.order("for _ in range(50000): bytes(1000)")
               or "the memory profile stopped following" in agent.log)
    wait_until(lambda: total(agent.stacks("--type", "mem-inuse")) == 0)
    assert not re.search("--(heap|gpu|budget)", agent.log)


def test_spans_and_missed_deadlines_are_stored_when_enabled(host):
    agent = host.agent(configuration([rule("^rare_miss$")], spans={"enabled": True}))
    loop = Service(host, build("rare_miss.c"))

    def control():
        result = sonde("report", agent.data, "--json", status=None)
        return result.returncode == 0 and '"control"' in result.stdout and next(
            span for span in agent.report()["spans"] if span["name"] == "control")

    wait_until(lambda: loop.order("2") or control())
    for _ in range(2):
        loop.order("5!")
    wait_until(lambda: control()["late"] == 2)
    assert control()["max_ns"] >= 200e6


def test_counters_of_the_machine_are_stored(host):
    agent, _ = serve(host, counter_interval="100ms")
    query = "SELECT max(value) FROM readings WHERE name = 'memory.total'"
    found = wait_until(lambda: re.search(r"\d+", sonde("sql", agent.data, "--csv", query).stdout))
    assert int(found[0]) == os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")


@pytest.mark.parametrize("mode, shown", [
    ("masked", " --password *** job-7"), ("redacted", ""), ("none", None)])
def test_command_lines_can_be_redacted(host, mode, shown):
    program = compile_program("service.c", "-O2")
    agent = host.agent(configuration([rule("^service$", ON_CPU, INFO)], command_lines=mode))
    Service(host, program, "--password", "hunter2", "job-7").meet(agent)
    agent.stop()
    stored = sonde("sql", agent.data, "--csv", "SELECT command_line FROM processes").stdout
    assert "hunter2" not in stored + agent.log
    assert ("job-7" in stored) == (mode == "masked")
    assert "service" not in stored if shown is None else f"service{shown}" in stored


@pytest.mark.parametrize("budget, name", [({"cpu": "0.0001%"}, "CPU"),
                                          ({"cpu": 0, "memory": "1M"}, "memory")])
def test_over_its_budget_it_lowers_its_rate_and_says_so(host, budget, name):
    agent = host.agent(configuration([rule("^service$")], budget=budget), "--listen", "0")
    agent.wait_for_log(f"over the {name} budget")
    agent.wait_for_log("to 1 Hz")
    service = Service(host)
    service.order("first 1500")
    agent.stop()
    assert int(sonde("sql", agent.data, "--csv", "SELECT count(*) FROM samples")
               .stdout.split()[-1]) < 10


def test_with_sampling_off_it_claims_no_rate(host):
    agent = host.agent(configuration(profile={"on_cpu": {"disabled": True}},
                                     budget={"memory": "1M"}), "--listen", "0")
    agent.wait_for_log("no sampling whose rate could be lowered")
    assert "\nsonde_agent_sampling_hertz 0\n" in agent.get("/metrics")
    assert "Hz" not in agent.log + agent.get("/healthz")


def test_a_second_agent_on_the_folder_is_refused_and_harms_nothing(host):
    agent, service = serve(host)
    refusal = host.run(SONDE, "agent", "--data", agent.data, status=2).stderr
    assert f"another agent (process {agent.inner_pid}) is using {agent.data}" in refusal
    service.order("second 300")
    agent.stop()
    assert_took(total(agent.stacks(), "second"), 300)


def test_a_stepped_clock_is_logged_and_loses_nothing(host):
    preload = compile_program("stepped_clock.c", "-shared", "-fPIC", "-DDELAY_MS=3000")
    agent = host.agent(configuration([rule("^service$")], FAST),
                       wrapper=("env", f"LD_PRELOAD={preload}"))
    service = Service(host).meet(agent)
    spun_ms = 0
    while not spun_ms or "clock was stepped back" not in agent.log:
        service.order("second 300")
        spun_ms += 300
        assert spun_ms < 60000, agent.log
    service.order("second 300")
    agent.stop()
    assert_took(total(agent.stacks(), "second"), spun_ms + 300)
    assert total(agent.stacks("--to", rfc_3339(time.time() - 80000)), "second")


def test_a_killed_agent_keeps_all_that_readers_had_seen_and_starts_again(host):
    chance = random.Random(11)
    host.start(sys.executable, PROGRAMS / "planted.py", 1000)
    seen = 0
    for _ in range(4):
        agent = host.agent(configuration(flush_interval="100ms"))
        seen = total(agent.wait_for_samples(least=seen + 5))
        time.sleep(chance.random() / 5)
        agent.kill()
        assert "warning" not in sonde("export", agent.data, "--format", "folded").stderr
        assert total(agent.stacks()) >= seen
        seen = total(agent.stacks())


def test_without_privilege_it_says_why_and_ends(host, tmp_path):
    result = host.run("setpriv", "--bounding-set=-all", "--inh-caps=-all", SONDE, "agent",
                      "--data", tmp_path / "data", status=2, timeout=20)
    assert "permission denied" in result.stderr and "CAP_PERFMON" in result.stderr
