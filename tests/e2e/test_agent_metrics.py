"""The agent's /metrics and /healthz, and the figures of pipelines that run beside it."""

import contextlib
import functools
import json
import os
import re
import shutil
import signal
import socket
import subprocess
import urllib.error
import urllib.request
from pathlib import Path

import pytest

from agent_support import INFO, ON_CPU, configuration, machine, rule, write_settings
from pipeline_support import TRACER, elements_library, environment, frames, launch_words, truths
from probe_support import build
from support import ROOT, TIMEOUT_S, run, sonde, wait_until

pytestmark = pytest.mark.needs_root

LISTEN = ("--listen", "127.0.0.1:0")


@functools.cache
def promtool():
    """Debian's is unpacked, since installing its package would start a server."""
    if found := shutil.which("promtool"):
        return found
    architecture = run("dpkg", "--print-architecture").stdout.strip()
    folder = run(ROOT / "scripts/fetch-debian", "bookworm", architecture, "packages", "prometheus",
                 timeout=None).stdout.strip()
    return Path(folder, "usr/bin/promtool")


class Scrape:
    def __init__(self, agent):
        self.text = agent.get("/metrics")
        lines = [line for line in self.text.split("\n") if line and line[0] != "#"]
        self.values = {name: float(value)
                       for name, value in (line.rsplit(" ", 1) for line in lines)}
        assert len(self.values) == len(lines), "a series is there twice"

    def __call__(self, name, **labels):
        """The sum of the series that have those labels; 0 if there is none."""
        return sum(value for series, value in self.values.items()
                   if series.partition("{")[0] == f"sonde_{name}"
                   and all(f"{key}={json.dumps(text)}" in series for key, text in labels.items()))

    def check(self):
        result = run(promtool(), "check", "metrics", input=self.text)
        assert not result.stdout + result.stderr
        return self


def scrape_when(agent, condition):
    return wait_until(lambda: condition(scrape := Scrape(agent)) and scrape)


def address_of(agent):
    return "127.0.0.1", int(re.search(r"metrics are at http://127.0.0.1:(\d+)/", agent.log)[1])


def test_promtool_accepts_figures_that_agree_with_the_machine_and_the_planted_misses():
    with machine() as host:
        agent = host.agent(configuration([rule("^rare_miss$")], spans={"enabled": True},
                                         counter_interval="100ms"), *LISTEN)
        loop = host.start(build("rare_miss.c"), stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                          text=True).popen

        def order(line):
            print(line, file=loop.stdin, flush=True)
            assert loop.stdout.readline()

        control = {"service": "rare_miss", "span": "control"}
        first = scrape_when(agent, lambda get: order(2) or (
            get("span_duration_seconds_count", **control) and "sonde_service_cpu" in get.text))
        for _ in range(3):
            order("2!")
        last = scrape_when(agent, lambda get: get("span_deadline_misses_total", **control) >= 3
                           and get("service_cpu_seconds_total", service="rare_miss") > 0.55
                           and get("profile_cpu_seconds_total", service="rare_miss") > 0.2
                           and get("memory_total_bytes") and get("agent_cpu_seconds_total")).check()

    assert any(re.match(r'sonde_span_deadline_misses_total.*"control"', series) and not value
               for series, value in first.values.items())
    assert last("span_deadline_misses_total", **control) == 3
    assert last("span_deadline_misses_total", span="turn") == 0
    assert last("span_duration_seconds_count", **control) - 3 == (
        last("span_duration_seconds_bucket", **control, le="0.1"))
    assert last("service_cpu_seconds_total", service="rare_miss") < 0.9  # 0.6 s are planted
    assert last("memory_total_bytes") == os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    assert last("agent_sampling_hertz") == 99 and last("agent_profiled_processes") == 1
    assert last("agent_outlet_up", outlet="store") == 1
    assert last("agent_outlet_delivered_total", outlet="store") > 0
    assert all(last.values[series] >= value for series, value in first.values.items()
               if re.match(r"\w+_(total|sum|count|bucket)\b", series))


def test_names_stay_data_and_neither_silent_clients_nor_a_dead_server_make_it_unhealthy():
    name = os.fsdecode(b'a"} 1\n\\\xff')
    shutil.copy(shutil.which("sha256sum"), name)
    with machine() as host, contextlib.ExitStack() as sockets:
        dead = sockets.enter_context(socket.socket())
        dead.bind(("127.0.0.1", 0))
        agent = host.agent(configuration(
            [rule("/dev/zero", ON_CPU, INFO, match_type="cmdline_with_args")],
            pyroscope={"url": f"http://127.0.0.1:{dead.getsockname()[1]}"}), *LISTEN)
        host.start("nice", f"./{name}", "/dev/zero")
        for _ in range(150):
            sockets.enter_context(socket.create_connection(address_of(agent))).send(b"GET /met")
        scrape = scrape_when(
            agent, lambda get: get("profile_cpu_seconds_total", service='a"} 1\\x0a\\\\xff')
            and get("agent_outlet_failures_total", outlet="pyroscope")).check()
        assert scrape("agent_outlet_up", outlet="pyroscope") == 0
        assert scrape("agent_outlet_pending", outlet="pyroscope") > 0

        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        origin = "http://%s:%d" % address_of(agent)
        probe = urllib.request.Request(origin + "/healthz", headers={"Host": "sonde.default.svc"})
        with opener.open(probe, timeout=TIMEOUT_S) as response:
            assert re.match(r"ok\n.*pyroscope is failing", response.read().decode(), re.S)
        for request, status in ((origin + "/api/profile", 404),
                                (urllib.request.Request(origin + "/metrics", b"x"), 405)):
            with pytest.raises(urllib.error.HTTPError, match=str(status)):
                opener.open(request, timeout=TIMEOUT_S)


def test_an_address_that_was_taken_at_a_reload_is_tried_again_on_sighup(host):
    agent = host.agent(configuration(listen="127.0.0.1:0"))
    with socket.create_server(("127.0.0.1", 0)) as squatter:
        address = "127.0.0.1:%d" % squatter.getsockname()[1]
        write_settings(agent.settings_path, configuration(listen=address))
        agent.wait_for_log("SIGHUP tries the rest again")
        assert f"at http://{address}/" not in agent.log and agent.get("/healthz")
    agent.signal(signal.SIGHUP)
    agent.wait_for_log("the new settings are in force")
    assert f"at http://{address}/" in agent.log and agent.get("/healthz")


def test_an_agent_joins_a_running_pipeline_and_so_does_the_next():
    """Ten frames wait in the first queue before any agent comes, and the screen waits its clock."""
    description = (f"{frames(-1)} ! queue name=full max-size-buffers=10 ! "
                   "planted name=slow sleep-us=10000 ! fakesink name=end "
                   f"{frames(-1, fps=25)} ! fakesink name=screen sync=true "
                   f"{frames(-1, fps=100, extra='is-live=true')} ! "
                   "queue name=leak max-size-buffers=2 leaky=downstream ! "
                   "planted sleep-us=40000 ! fakesink")
    tracing = environment(GST_TRACERS="sonde(agent)",
                          GST_PLUGIN_PATH=f"{TRACER.parent}:{elements_library().parent}")
    settings = configuration([rule("^gst-launch")], pipelines={"enabled": True},
                             flush_interval="600ms")
    scrapes = []
    with machine() as host:
        program = host.start(*launch_words(description), env=tracing, stdout=subprocess.PIPE,
                             text=True)
        wait_until(lambda: "leak:src" in "".join(
            path.read_text() for path in Path(f"/proc/{program.pid}/task").glob("*/comm")))
        for ending in (signal.SIGKILL, signal.SIGTERM):
            agent = host.agent(settings, *LISTEN)
            scrapes.append(scrape_when(
                agent, lambda get: get("pipeline_frames_total", element="/pipeline0/end") > 60
                and get("pipeline_queue_full_ratio", element="/pipeline0/full")).check())
            agent.signal(ending)
            agent.wait()
        program.signal(signal.SIGINT)
        _, truth_ns = truths(program.popen.communicate()[0], "own")["slow"]
    assert not list(Path().glob("*.sonde"))

    for get in scrapes:
        def mean(name, element):
            labels = {"service": "gst-launch-1.0", "element": f"/pipeline0/{element}"}
            return (get(f"pipeline_{name}_seconds_sum", **labels) /
                    get(f"pipeline_{name}_seconds_count", **labels))

        own_s = mean("own_time", "slow")
        assert 0.01 <= own_s < 3 * truth_ns / 1e9
        assert 7 < mean("latency", "end") / own_s < 24  # 10 in the queue, 1 offered, 1 in work
        assert get("pipeline_queue_full_ratio", element="/pipeline0/full") > 0.5
        assert mean("own_time", "screen") < 0.02
        assert get("pipeline_queue_drops_total", element="/pipeline0/leak") > 0
        assert get("pipeline_queue_drops_total", element="/pipeline0/full") == 0
    stored = {(row["name"], row.get("instance")): row
              for row in agent.report()["system"]["series"]}
    assert 10 <= stored["pipeline.own_time", "/pipeline0/slow"]["mean"] < 3 * truth_ns / 1e6
    text = sonde("report", agent.data).stdout
    assert re.search(r"\d /pipeline0/slow +[\d.,]+/s +[\d.,]+ ms", text)
    assert "pipeline.buffers" not in text
