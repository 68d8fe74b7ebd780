"""Which processes the agent records, and what of each, as they and the rules change."""

import contextlib
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from agent_support import INFO, JAVA, MEMORY, OFF_CPU, ON_CPU, configuration, rule
from java_support import WaitingJvm, program
from support import compile_program, sonde, total, wait_until

pytestmark = pytest.mark.needs_root

FREQUENCY_HZ = 499
FAST = {"on_cpu": {"sampling_frequency": FREQUENCY_HZ}}
WITH_WAITS = {**FAST, "off_cpu": {"disabled": False}}
WITH_MEMORY = {**FAST, "memory": {"disabled": False, "report_interval": "1s",
                                  "sort_interval": "100ms"}}


def copy_named(name):
    path = Path(name).resolve()
    if not path.exists():
        shutil.copy(compile_program("shifting.c", "-O2", "-pthread"), path)
    return path


class Shifting:
    """A running copy of shifting.c."""

    def __init__(self, host, name, wrapper=()):
        self.guest = host.start(*wrapper, copy_named(name), "answer", stdin=subprocess.PIPE,
                                stdout=subprocess.PIPE, text=True)
        assert self.guest.popen.stdout.readline()

    def order(self, line):
        print(line, file=self.guest.popen.stdin, flush=True)
        assert self.guest.popen.stdout.readline()

    def work_until_seen(self, agent, name, order="before 30", frame="before", flags=()):
        wait_until(lambda: self.order(order) or total(named(agent.stacks(*flags), name), frame))
        return self


def named(stacks, name):
    return [stack for stack in stacks if stack.process == name]


def open_files(agent):
    links = []
    for link in Path(f"/proc/{agent.pid}/fd").iterdir():
        with contextlib.suppress(OSError):
            links.append(os.readlink(link))
    return links


def profiled_count(agent):
    figures = agent.get("/metrics")
    return int(re.search(r"^sonde_agent_profiled_processes\S* (\d+)", figures, re.M)[1])


def test_a_stranger_is_left_alone_after_exec_and_fork_and_picked_up_after_exec(host, backend):
    agent = host.agent(configuration([rule("^wanted$", ON_CPU, OFF_CPU)],
                                     {**WITH_WAITS, **WITH_MEMORY}, backend=backend))
    process = Shifting(host, "wanted").work_until_seen(agent, "wanted")
    if backend == "perf":
        agent.wait_for_log("memory is not profiled, since that needs the bpf back end")
    process.order("child 200")
    process.order(f"exec {copy_named('unwanted')}")
    process.order("after 400")
    assert str(copy_named("wanted")) in open_files(agent)
    assert str(copy_named("unwanted")) not in open_files(agent)

    process.order(f"exec {copy_named('wanted')}")
    process.work_until_seen(agent, "wanted", "thread 100", "in_thread")
    agent.stop()
    stacks = agent.stacks() + agent.stacks("--type", "off-cpu")
    assert {stack.process for stack in stacks} == {"wanted"}
    assert total(stacks, "after") == total(stacks, "in_child") == 0


@pytest.mark.parametrize("order, match_type", [("name", "process_name"),
                                               ("title", "cmdline_with_args")])
def test_a_changed_title_is_picked_up_renamed_and_dropped(host, order, match_type):
    rules = [rule(r"^job-(\d)", match_type=match_type,
                  rewrite_name="a-rather-long-name-for-job-$1")]
    agent = host.agent(configuration(rules, FAST), "--listen", "0")
    process = Shifting(host, "plain")
    process.order("after 100")
    for number in (1, 2):
        process.order(f"{order} job-{number}")
        process.work_until_seen(agent, f"a-rather-long-name-for-job-{number}")
    process.order(f"{order} idle")
    wait_until(lambda: profiled_count(agent) == 0)
    process.order("before 100")
    process.order("after 200")
    agent.stop()
    assert total(agent.stacks(), "after") == 0


def test_each_process_has_its_own_features_and_a_reload_changes_them(host, backend):
    def settings(first, second):
        return configuration([rule("^one$", first), rule("^two$", second), rule("^three$", INFO)],
                             WITH_WAITS, backend=backend, counter_interval="100ms")

    def names(*flags):
        return {stack.process for stack in agent.stacks(*flags)}

    one, two, three = (Shifting(host, name) for name in ("one", "two", "three"))
    agent = host.agent(settings(ON_CPU, OFF_CPU))
    # It has been asleep since before the agent began.
    wait_until(lambda: total(named(agent.stacks("--type", "off-cpu"), "two"), "main"))
    one.work_until_seen(agent, "one")
    for process in (two, three):
        process.order("before 100")
    counted = "SELECT DISTINCT process FROM readings WHERE name = 'task.cpu'"
    assert wait_until(lambda: sonde("sql", agent.data, "--csv", counted).stdout.split()[1:]) == [
        "three"]
    assert (names(), names("--type", "off-cpu")) == ({"one"}, {"two"})
    assert str(copy_named("three")) not in open_files(agent)

    agent.reconfigure(settings(OFF_CPU, ON_CPU))
    two.work_until_seen(agent, "two")
    wait_until(lambda: "one" in names("--type", "off-cpu"))
    for process in (one, two):
        process.order("after 300")
    agent.stop()
    assert total(named(agent.stacks(), "one"), "after") == 0
    assert 0.7 < total(named(agent.stacks(), "two"), "after") / (0.3 * FREQUENCY_HZ) < 1.6
    assert agent.log.count("sampling this PID namespace") == 1


def test_uprobes_come_and_go_with_the_rule_and_touch_no_other(host):
    def has_probes(process):
        """A breakpoint makes a private copy of a page of code."""
        text = Path(f"/proc/{process.guest.pid}/smaps").read_text()
        code = re.search(r"r-xp [^\n]*/libc\.so.*?Anonymous: +(\d+)", text, re.S)
        return int(code[1]) > 0

    def settings(feature):
        return configuration([rule("^one$", ON_CPU, feature), rule("^two$", ON_CPU)], WITH_MEMORY)

    agent = host.agent(settings(MEMORY))
    one, two = Shifting(host, "one"), Shifting(host, "two")
    two.work_until_seen(agent, "two")
    one.work_until_seen(agent, "one", "lease 16", "lease", ("--type", "mem-inuse"))
    assert has_probes(one) and not has_probes(two)
    agent.reconfigure(settings(INFO))
    wait_until(lambda: not has_probes(one))
    # Its frees are no longer seen, so nothing is known to be held.
    wait_until(lambda: total(agent.stacks("--type", "mem-inuse")) == 0)


def test_the_java_agent_comes_and_goes_with_the_rule_and_no_time_counts_twice(host):
    def settings(*features):
        return configuration([rule("^java$", *features), rule("^marker$")], FAST,
                             {"java": {"profile": {"cpu": {"enabled": True}}}})

    def assert_counted_once():
        def settled():
            """Samples are in order, so a later process's show that the JVM's are all in."""
            count = total(named(agent.stacks(), "marker"))
            wait_until(lambda: marker.order("before 30")
                       or total(named(agent.stacks(), "marker")) > count + 0.3 * FREQUENCY_HZ)
            return total(agent.stacks(), "Planted.spin")
        first = settled()
        cpu_ns = jvm.burst_ns()
        assert 0.7 < (settled() - first) / (cpu_ns * FREQUENCY_HZ / 1e9) < 1.5

    agent = host.agent(settings(ON_CPU))
    marker = Shifting(host, "marker")
    guest = host.start(*program("java", "Planted", 0.4, "wait"), stdin=subprocess.PIPE,
                       stdout=subprocess.PIPE, text=True)
    assert guest.popen.stdout.readline()
    jvm = WaitingJvm(guest.popen, guest.pid)
    wait_until(lambda: named(agent.stacks(), "java") or not jvm.burst_ns())
    assert "libsonde-java" not in Path(f"/proc/{guest.pid}/maps").read_text()
    for features in ((JAVA, ON_CPU), (ON_CPU,), (JAVA,)):
        agent.reconfigure(settings(*features))
        wait_until(lambda wanted=JAVA in features: jvm.has_timers() == wanted)
        assert_counted_once()


def test_java_is_sampled_at_its_own_rate_above_the_kernel_s(host):
    java = {"java": {"profile": {"cpu": {"enabled": True, "frequency": 200}}}}
    agent = host.agent(configuration([rule("^java$", JAVA)],
                                     {"on_cpu": {"sampling_frequency": 1}}, java))
    guest = host.start(*program("java", "Planted", 0.5, "wait"), stdin=subprocess.PIPE,
                       stdout=subprocess.PIPE, text=True)
    assert guest.popen.stdout.readline()
    jvm = WaitingJvm(guest.popen, guest.pid)
    wait_until(jvm.has_timers)
    cpu_ns = jvm.burst_ns()
    agent.stop()
    assert 0.7 < total(agent.stacks(), "Planted.steady") / (cpu_ns * 200 / 1e9) < 1.3
    assert "java" not in agent.report()


def test_a_cgroup_bounds_what_the_rules_can_match(host, cgroup, backend):
    agent = host.agent(configuration([rule("^(in|out)side$")], FAST, backend=backend),
                       "--cgroup", cgroup)
    outside, inside = Shifting(host, "outside"), Shifting(host, "inside")
    try:
        (cgroup / "inner" / "cgroup.procs").write_text(str(inside.guest.pid))
        inside.work_until_seen(agent, "inside")
        outside.order("before 100")
        agent.stop()
    finally:
        inside.guest.kill()
    assert {stack.process for stack in agent.stacks()} == {"inside"}


def test_it_never_profiles_itself_and_says_when_nothing_is_profiled(host):
    agent = host.agent(configuration([rule("^(sonde|exe|late$)")], FAST))
    agent.wait_for_log("warning: nothing is being profiled")
    Shifting(host, "late").work_until_seen(agent, "late")
    agent.wait_for_log("a process matches now")
    agent.stop()
    assert {stack.process for stack in agent.stacks()} == {"late"}


def test_it_warns_of_an_unmatched_child_that_uses_the_gpu(host):
    """The device is a plain file of that name, in a /dev of the child's own."""
    agent = host.agent(configuration([rule("^xargs$")]))
    copy_named("trainer")
    script = "mount -t tmpfs none /dev && exec 5>/dev/nvidia0 && exec ./trainer linger"
    Path("rounds").write_text("x\n" * 200)
    parent = host.start("xargs", "-a", "rounds", "-n1", "unshare", "--mount", "sh", "-c", script)
    agent.wait_for_log(f"process {parent.inner_pid} (xargs) is profiled, but its child trainer")


def test_descriptors_come_back_after_many_short_processes(host):
    """On perf, which holds descriptors for each thread as well."""
    agent = host.agent(configuration([rule("^many$", ON_CPU, OFF_CPU, INFO)], WITH_WAITS,
                                     backend="perf", flush_interval="1s"))
    process = Shifting(host, "many").work_until_seen(agent, "many")
    process.order("many 2")
    count = len(open_files(agent)) + 4  # the store and the workers may take a few
    process.order("many 800")
    wait_until(lambda: len(open_files(agent)) <= count)
    process.work_until_seen(agent, "many", "after 30", "after")
