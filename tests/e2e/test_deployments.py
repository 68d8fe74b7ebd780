"""The systemd unit's capabilities and the DaemonSet's settings, tried on the agent itself."""

import os
import re
import subprocess
from pathlib import Path

import pytest
import yaml

import java_support
from agent_support import INFO, JAVA, MEMORY, OFF_CPU, ON_CPU, configuration, rule
from probe_support import build
from support import BUILD, PROGRAMS, ROOT, compile_program, sonde, total, wait_until

PACKAGING = ROOT / "packaging"
HOME = "/run/stranger"
AS_STRANGER = ("setpriv", "--reuid=4242", "--regid=4242", "--clear-groups",
               "env", f"--chdir={HOME}", "LD_LIBRARY_PATH=.")


def unit_capabilities():
    lines = re.findall(r"^CapabilityBoundingSet=(.*)",
                       (PACKAGING / "sonde-agent.service").read_text(), re.MULTILINE)
    return [name.removeprefix("CAP_") for name in " ".join(lines).split()]


def confined():
    kept = "".join(f",+{name.lower()}" for name in unit_capabilities())
    return ("setpriv", f"--bounding-set=-all{kept}", "--inh-caps=-all", "--no-new-privs")


def start_as_stranger(host, files, *command):
    """Of a user whose files only that user may read. Gives a function that sends it a line."""
    host.run("sh", "-ec", f"""mount -t tmpfs none /run; mkdir {HOME}; cp -rL "$@" {HOME}
                              chown -R 4242:4242 {HOME}; chmod -R go= {HOME}""", "sh", *files)
    guest = host.start(*AS_STRANGER, *command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)

    def order(line):
        guest.popen.stdin.write(line)
        guest.popen.stdin.flush()
        assert guest.popen.stdout.readline()
    return order


@pytest.mark.needs_root
def test_the_units_capabilities_do_for_every_profile_of_another_users_program(host):
    order = start_as_stranger(host, [compile_program("service.c", "-O2")], "./service")
    agent = host.agent(configuration([rule("^service$", ON_CPU, OFF_CPU, MEMORY, INFO)], {
        "on_cpu": {"sampling_frequency": 999}, "off_cpu": {"disabled": False},
        "memory": {"disabled": False, "report_interval": "1s", "sort_interval": "100ms"},
    }, backend="bpf"), wrapper=confined())
    wait_until(lambda: order(b"first 50\n") or total(agent.stacks(), "first"))
    wait_until(lambda: order(b"nap 50\n") or total(agent.stacks("--type", "off-cpu"), "nap"))
    assert total(agent.stacks("--type", "off-cpu"), "do_nanosleep_[k]")
    wait_until(lambda: order(b"hold 16\n") or order(b"release\n")
               or total(agent.stacks("--type", "mem-alloc"), "hold"))
    wait_until(lambda: set(host.run("ps", "-C", "sonde-worker", "-o", "uid=").stdout.split())
               == {"65534"})  # one that is just starting is still root
    agent.stop()


@pytest.mark.needs_root
def test_the_units_capabilities_do_for_spans(host):
    order = start_as_stranger(host, [build("rare_miss.c"), BUILD / "libsonde.so.1"], "./rare_miss")
    agent = host.agent(configuration([rule("^rare_miss$")], spans={"enabled": True}),
                       wrapper=confined())
    wait_until(lambda: order(b"5\n")
               or '"control"' in sonde("report", agent.data, "--json", status=None).stdout)


@pytest.mark.needs_root
def test_the_units_capabilities_do_for_script_frames(host):
    start_as_stranger(host, [PROGRAMS / "planted.py"], "/usr/bin/python3", "planted.py", 1000)
    host.agent(configuration(), wrapper=confined()).wait_for_samples(through="heavy (planted.py)")


@pytest.mark.needs_root
def test_the_units_capabilities_do_for_attaching_to_a_jvm(host):
    classes = java_support.classes()
    start_as_stranger(host, [classes], "/usr/bin/java", "-cp", classes.name, "Planted", 1000)
    settings = configuration([rule("^java$", JAVA)],
                             inputs={"java": {"profile": {"cpu": {"enabled": True}}}})
    host.agent(settings, wrapper=confined()).wait_for_samples(through="Planted.steady")


def test_the_daemon_set_has_those_capabilities_and_settings_that_the_agent_takes():
    objects = yaml.safe_load_all((PACKAGING / "kubernetes" / "sonde-agent.yaml").read_text())
    by_kind = {item["kind"]: item for item in objects}
    [container] = by_kind["DaemonSet"]["spec"]["template"]["spec"]["containers"]
    assert set(unit_capabilities()) <= set(container["securityContext"]["capabilities"]["add"])

    Path("agent.yaml").write_text(by_kind["ConfigMap"]["data"]["agent.yaml"])
    arguments = [word.removeprefix("/etc/sonde/") for word in container["args"]]
    settings = yaml.safe_load(sonde(*arguments, "--print-config").stdout)["sonde"]
    assert settings["listen"].endswith(f":{container['ports'][0]['containerPort']}")
    mounts = {mount["name"]: mount["mountPath"] for mount in container["volumeMounts"]}
    [secret] = by_kind["Secret"]["stringData"]
    assert settings["clickhouse"]["password_file"] == f"{mounts['credentials']}/{secret}"


@pytest.mark.needs_root
def test_the_environment_can_name_the_host(host):
    host.start("/usr/bin/python3", PROGRAMS / "planted.py", 1000)
    agent = host.agent(configuration(), env={**os.environ, "SONDE_HOST": "node-7"})
    agent.wait_for_samples("--host", "node-7", least=1)
