"""The agent's configuration: --check, --print-config, and settings from a URL."""

import contextlib
import http.server
import os
import re
import shutil
import signal
import subprocess
import sys
import threading
from pathlib import Path

import pytest

from agent_support import INFO, OFF_CPU, ON_CPU, configuration, rule, write_settings
from support import AS_NOBODY, ROOT, SONDE, compile_program, sonde, wait_until

needs_root = pytest.mark.needs_root
WAITING_SCRIPT = "import sys; print(flush=True); sys.stdin.read()"
CONTAINER_ID = "0123456789ab" + 52 * "c"
IS_IN_CONTAINER = bool(re.search(r"[0-9a-f]{64}|/lxc", Path("/proc/self/cgroup").read_text()))


def start_cat(host, *prefix, program="cat"):
    """A Guest that has reached `cat`, or a copy of it."""
    guest = host.start(*prefix, program, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0)
    guest.popen.stdin.write(b"\n")
    assert guest.popen.stdout.readline()
    return guest


def start_python(host, script, *arguments):
    Path(script).write_text(WAITING_SCRIPT)
    guest = host.start(sys.executable, script, *arguments, stdin=subprocess.PIPE,
                       stdout=subprocess.PIPE)
    assert guest.popen.stdout.readline()
    return guest


def check(host, settings=None, *flags, wrapper=()):
    """What --check says of each PID."""
    if settings is not None:
        write_settings("checked.yaml", settings)
        flags = ("-c", "checked.yaml", *flags)
    text = host.run(*wrapper, SONDE, "agent", "--check", *flags).stdout
    listing = text[text.index("Result\n"):]
    return {int(pid): rest
            for pid, rest in re.findall(r"^ {0,7}(\d+)  (.*(?:\n {10}.*)*)", listing, re.M)}


def printed(*flags, **options):
    return sonde("agent", "--print-config", *flags, **options).stdout


def test_the_example_file_has_the_defaults_and_its_comments_are_valid_too():
    example = ROOT / "packaging" / "agent.yaml"
    assert printed("-c", example) == printed()
    uncommented = re.sub(r"^( +)# (?=[- ]*[a-z_]+:)", r"\1", example.read_text(), flags=re.M)
    text = printed("-c", "/dev/stdin", input=uncommented)
    assert "nginx" in text and "clickhouse.example" in text and "python(" not in text


def test_the_manual_names_every_key():
    manual = (ROOT / "docs" / "configuration.md").read_text()
    keys = set(re.findall(r"^[ -]*(\w+):", printed(), re.M))
    assert len(keys) > 60
    assert {key for key in keys if not re.search(rf"[`.]{key}[`.]", manual)} == set()


def test_what_is_printed_reads_back_with_the_rules_of_the_flags_first():
    text = printed("--match", "it's", "--match", "b", "--data", "here")
    assert re.findall(r"match_regex: (.*)", text)[:3] == [
        "'it''s'", "b", r"'\bjava( +\S+)* +-jar +(\S*/)*([^ /]+\.jar)'"]
    assert printed("-c", "/dev/stdin", input=text) == text
    assert not Path("here").exists()


@pytest.mark.parametrize("flags, message", [
    (("-c", "bad.yaml"), "bad.yaml: line 3: sonde has no key 'lisen'. Did you mean listen?"),
    (("-c", "absent.yaml"), "cannot read the configuration absent.yaml: No such file"),
    (("-c", "."), "Is a directory"),
    (("-c", "/dev/zero"), "over 1 MB"),
    (("-c", "http://me:hunter2@127.0.0.1:1/a.yaml"), "SONDE_CONFIG_TOKEN"),
    (("--match", "a("), "--match 'a(' is not a regular expression"),
    (("--match", ""), "--match is empty"),
])
def test_bad_settings_end_it_with_the_reason(flags, message):
    Path("bad.yaml").write_text("sonde:\n  host: a\n  lisen: 7664\n")
    result = sonde("agent", "--print-config", *flags, status=2)
    assert message in result.stderr and "hunter2" not in result.stderr and not result.stdout


@needs_root
def test_check_gives_the_rule_that_matched_or_why_none_did(host):
    script = start_python(host, "shop.py", "--password", "hunter2")
    shutil.copy("/bin/cat", "a\x1b[2J\nb")
    hostile = start_cat(host, program="./a\x1b[2J\nb")
    found = check(host)
    assert "profiled as shop.py" in found[script.inner_pid]
    assert f"rule 3 matches; enables {ON_CPU}, {INFO}" in found[script.inner_pid]
    assert "shop.py --password ***" in found[script.inner_pid]
    assert "process_blacklist" in found[1]
    assert found[hostile.inner_pid].startswith(r"a\x1b[2J\x0ab")
    assert "not profiled" in found[hostile.inner_pid]
    assert IS_IN_CONTAINER or "rule 8 does not apply: not in a cont" in found[hostile.inner_pid]

    rules = [rule("python", ON_CPU, ignore=True), rule("python", ON_CPU, OFF_CPU)]
    verdict = check(host, configuration(rules))[script.inner_pid]
    assert "not profiled" in verdict and f"an earlier rule ignores {ON_CPU}" in verdict
    assert f"the global switch is off for {OFF_CPU}" in verdict


@needs_root
def test_match_leaves_out_the_command_that_starts_the_agent(host):
    script = start_python(host, "shop.py")
    found = check(host, configuration([]), "--match", "shop", wrapper=("timeout", 100))
    assert [pid for pid, text in found.items() if "  profiled" in text] == [script.inner_pid]
    assert any("only starts the agent" in text for text in found.values())


@needs_root
def test_languages_and_users_are_those_of_the_running_program(host):
    python = start_python(host, "shop.py")
    go = host.start(compile_program("chain.go", "-ldflags=-s -w"), 100_000)
    wait_until(lambda: Path(f"/proc/{go.pid}/comm").read_text() == "chain\n")
    nobody = start_cat(host, *AS_NOBODY)
    found = check(host, configuration([
        rule("", match_languages=["python"]), rule("", match_languages=["golang", "java"]),
        rule("", match_usernames=["nobody"])]))
    assert [re.findall(r"rule (\d) matches", found[guest.inner_pid])
            for guest in (python, go, nobody)] == [["1"], ["2"], ["3"]]


@needs_root
def test_a_container_is_known_by_its_cgroup_or_its_namespaces(host, cgroup):
    pod = cgroup / "pod1b4e28ba-2fa1-11d2-883f-0016d3cca427"
    container = pod / f"cri-containerd-{CONTAINER_ID}.scope"
    container.mkdir(parents=True)
    member = start_cat(host)
    try:
        (container / "cgroup.procs").write_text(str(member.pid))
        start_cat(host, "unshare", "--pid", "--mount", "--fork")
        settings = configuration([{"match_regex": "^cat$", "enabled_features": [ON_CPU]}])
        assert sum("  profiled" in text for text in check(host, settings).values()) == 2
        found = check(host, settings, "--cgroup", cgroup)
        assert list(found) == [member.inner_pid]
        assert IS_IN_CONTAINER or (f"profiled, container 0123456789ab, pod {pod.name[3:]}"
                                   in found[member.inner_pid])
    finally:
        member.kill()
        container.rmdir()
        pod.rmdir()


@needs_root
def test_new_tags_reach_a_sleeping_process(host):
    sleeper = start_cat(host)
    # The first tags come only after the agent has judged every process.
    command = ["sh", "-c", "until [ -e go ]; do sleep 0.05; done; cat tags.yaml"]
    Path("tags.yaml").write_text(f"- pid: {sleeper.inner_pid}\n  tags: [{{key: a, value: b}}]")
    agent = host.agent(configuration(
        [rule("^a:b$", match_type="tag")],
        inputs={"proc": {"tag_extraction": {"script_command": command, "exec_username": "root"}}}))
    agent.wait_for_log("nothing is being profiled")
    Path("go").touch()
    agent.wait_for_log("is being profiled", 2)


class SettingsHandler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.authorization = self.headers["Authorization"]
        status, text = self.server.answer
        self.send_response(status)
        self.send_header("Content-Length", str(len(text)))
        self.end_headers()
        with contextlib.suppress(OSError):
            self.wfile.write(text.encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def server():
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), SettingsHandler) as made:
        made.url = f"http://127.0.0.1:{made.server_port}/agent.yaml"
        threading.Thread(target=made.serve_forever, args=(0.05,), daemon=True).start()
        yield made
        made.shutdown()


def named(host_name):
    return f"sonde: {{host: {host_name}, poll_interval: 100ms, flush_interval: 200ms}}"


@needs_root
def test_a_url_is_polled_and_its_last_good_copy_starts_the_agent(host, server):
    copy = Path("data/config.last")
    server.answer = (200, named("first"))
    agent = host.agent(None, "-c", server.url, env={**os.environ, "SONDE_CONFIG_TOKEN": "hunter2"})
    assert server.authorization == "Bearer hunter2"
    server.answer = (200, named("second"))
    agent.wait_for_log("new settings are in force")
    for answer, complaint in [((200, "sonde: {hots: third}"), "Did you mean host?"),
                              ((200, ""), "the answer is empty"), ((503, "hunter2"), "HTTP 503")]:
        server.answer = answer
        agent.wait_for_log(complaint)
    agent.stop()
    assert agent.log.count("the old settings stay") == 3 and "hunter2" not in agent.log
    assert copy.read_text().endswith(named("second"))

    agent = host.agent(None, "-c", server.url)
    assert "starting with the last good copy" in agent.log
    server.answer = (200, named("fourth"))
    wait_until(lambda: copy.read_text().endswith(named("fourth")))
    agent.stop()

    server.answer = (503, "")
    for flags in [("-c", server.url + "?other"), ("-c", server.url, "--check")]:
        assert "HTTP 503" in host.run(SONDE, "agent", "--data", "data", *flags, status=2).stderr


@needs_root
def test_settings_that_cannot_start_are_not_kept_as_good_and_are_tried_again(host, server, cgroup):
    later = cgroup / "later"
    server.answer = (200, named("first"))
    agent = host.agent(None, "-c", server.url)
    server.answer = (200, f"sonde: {{cgroup: '{later}'}}")
    agent.wait_for_log("The old settings stay")
    wait_until(lambda: Path("data/config.last").read_text().endswith(named("first")))
    later.mkdir()
    try:
        agent.signal(signal.SIGHUP)
        agent.wait_for_log("new settings are in force")
    finally:
        agent.kill()
        later.rmdir()
