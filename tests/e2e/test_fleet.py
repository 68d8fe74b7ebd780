"""Several hosts on ClickHouse: Debian's server as two shards, and the current engine."""

import collections
import contextlib
import itertools
import os
import random
import signal
import subprocess
import time
from pathlib import Path

import pytest

from agent_support import configuration, machine, rule
from clickhouse import CLUSTER, PASSWORDS, current_engine, shards
from fleet_support import proxy
from history_support import (DAY, DRAIN, HEALTH, HOUR, NOON, as_text, flush, note, plant,
                             plant_command, reading, rfc3339, sample, spans)
from support import Recording, compile_program, run, sonde, started, total, wait_until

HOSTS = ("alpha", "beta", "gamma")
MIDNIGHT = NOON + 12 * HOUR
HOSTILE = "it's \\ `a` \"b\" $. %s {x:String} --/*"
numbers = itertools.count()


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with shards(tmp_path_factory.mktemp("shards")) as servers:
        yield servers


@pytest.fixture(scope="module")
def current(tmp_path_factory):
    with current_engine(tmp_path_factory.mktemp("current")) as server:
        yield server


@pytest.fixture(autouse=True)
def no_credentials(monkeypatch):
    for name in [name for name in os.environ if name.startswith("SONDE_CLICKHOUSE")]:
        monkeypatch.delenv(name)


class Database:
    """A new database, on one server or sharded over several."""

    def __init__(self, *servers):
        self.server, self.name = servers[0], f"test_{next(numbers)}"
        self.settings = {"url": self.server.url, "database": self.name, "timeout": "2m"}
        if len(servers) > 1:
            self.settings.update(cluster=CLUSTER, shard_urls=[server.url for server in servers])
        self.url = f"{servers[-1].url}/?database={self.name}"
        self.history = Recording(self.url)

    def plant(self, *lines, data="data", **settings):
        return plant(*lines, DRAIN, HEALTH, data=data, clickhouse={**self.settings, **settings})

    def count(self, table):
        return int(self.server.sql(f"SELECT count() FROM {self.name}.{table}"))

    @contextlib.contextmanager
    def sender(self, **settings):
        """The planting tool, left running. It has send(), and its log is in "sender.log"."""
        command = plant_command(clickhouse={**self.settings, **settings})
        with open("sender.log", "w") as log, started(
                *command, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, stderr=log, text=True,
                bufsize=1) as process:
            process.send = lambda *lines: process.stdin.write(as_text(*lines))
            yield process


def new_database(request, engine):
    return (Database(*request.getfixturevalue("cluster")) if engine == "sharded"
            else Database(request.getfixturevalue("current")))


def wait_for_log(text):
    wait_until(lambda: text in Path("sender.log").read_text())


def finish(sender):
    sender.send(DRAIN)
    sender.stdin.close()
    wait_until(lambda: sender.poll() is not None)
    assert sender.returncode == 0
    return Path("sender.log").read_text()


def folded(history, *flags):
    return {(stack.process, *stack.frames): stack.value for stack in history.stacks(*flags)}


def work(count, first=0):
    """Flushes, each of which shows by its own stack how often it was counted."""
    return [flush(NOON + 10 * i, sample(f"main;flush_{i}", 7), spans("turn", 1000, 3),
                  reading("memory.used", 5)) for i in range(first, first + count)]


def assert_each_counts_once(history, count):
    assert folded(history) == {("service", "main", f"flush_{i}"): 7 for i in range(count)}
    assert [row["count"] for row in history.report()["spans"]] == [3 * count]


def refusal(url, **options):
    return sonde("export", url, "--format", "folded", status=2, **options).stderr


Planted = collections.namedtuple("Planted", "host time process pod stack count")


def fleet_day():
    """Rows of every kind from three hosts, across midnight and with a gap; and the CPU's truth."""
    choose = random.Random(1)
    lines, truth = [], []
    for host, offset in itertools.product(HOSTS, (-30, -20, -10, 0, 40)):
        rows, start = [], MIDNIGHT + offset
        for pid, process, pod in (10, "api", "front"), (11, "api", "front"), (12, HOSTILE, HOSTILE):
            task = {"process": process, "pid": pid, "pod": pod, "container": f"box{pid}"}
            for stack in choose.sample(["main;a", "main;a;b", "main;c;read_[k]", HOSTILE], 3):
                count, weight = choose.randint(1, 99), 3 if offset == 0 else 1
                truth.append(Planted(host, start, process, pod, stack, count * weight))
                rows.append(sample(stack, count, frequency_hz=99 // weight, **task))
            rows += [sample("main;wait", 2, choose.randrange(10**9), "off-cpu", **task),
                     sample(f"main;hold{offset}", 1, 1000 + pid + offset, "mem-inuse", **task),
                     spans("turn", choose.choice((10**6, 5 * 10**6)), 4, 2 * 10**6, **task),
                     spans("single", 3 * 10**6, deadline_ns=10**6, at=start + pid / 10, **task)]
        rows += [reading("memory.used", choose.randrange(1, 9) << 20),
                 reading("disk.read_bytes", choose.randrange(10**6), subject="disk", instance="a"),
                 note("loss", "cpu", number=2), note("warning", text=HOSTILE)]
        lines.append(flush(start, *rows, host=host))
    return lines, truth


@pytest.fixture(scope="module", params=["sharded", "current"])
def fleet(request, tmp_path_factory):
    """The same rows in a database and in a folder, and what they are."""
    database = new_database(request, request.param)
    lines, truth = fleet_day()
    with contextlib.chdir(tmp_path_factory.mktemp("fleet")):
        folder = database.plant(lines)
    assert "warning" not in folder.stderr, folder.stderr
    return database, folder, truth


CHOICES = {
    "all": ((), lambda row: True),
    "host": (("--host", "beta"), lambda row: row.host == "beta"),
    "hostile": (("--process", HOSTILE, "--pod", HOSTILE), lambda row: row.process == HOSTILE),
    "time": (("--from", rfc3339(MIDNIGHT - 20), "--to", rfc3339(MIDNIGHT + 10), "--pod", "front"),
             lambda row: -20 <= row.time - MIDNIGHT < 10 and row.pod == "front"),
}


@pytest.mark.parametrize("choice", CHOICES)
def test_the_database_sums_what_was_planted(fleet, choice):
    database, _, truth = fleet
    flags, is_chosen = CHOICES[choice]
    expected = collections.Counter()
    for row in filter(is_chosen, truth):
        expected[row.process, *row.stack.split(";")] += row.count
    assert folded(database.history, *flags) == expected


def test_memory_in_use_is_each_process_s_last_report(fleet):
    assert folded(fleet[0].history, "--type", "mem-inuse", "--process", "api") == {
        ("api", "main", "hold40"): len(HOSTS) * (1050 + 1051)}


EVERY_ROW = """
    SELECT time_ns, interval_ns, type, pid, process, function, count, value FROM samples
    UNION ALL SELECT start_ns, duration_ns, name, pid, is_late, self_ns, weight, 0 FROM spans
    UNION ALL SELECT time_ns, duration_ns, name, instance, amount, base, 0, 0 FROM readings
    UNION ALL SELECT time_ns, action, kind, pid, function, bytes, count, 0 FROM memory
    UNION ALL SELECT start_ns, end_ns, source, count, 0, 0, 0, 0 FROM losses"""


@pytest.mark.parametrize("step", ["20s", "7d"])
def test_every_kind_of_row_reads_as_from_a_folder(fleet, step):
    database, folder, _ = fleet
    theirs, ours = (sonde("sql", source, EVERY_ROW, "--step", step, "--host", "alpha")
                    for source in (folder, database.url))
    assert sorted(ours.stdout.splitlines()) == sorted(theirs.stdout.splitlines())
    assert ours.stderr == theirs.stderr and HOSTILE in ours.stderr
    for name in "off-cpu", "turn", "single", "memory.used", "disk.read_bytes", "hold40":
        assert name in ours.stdout


@pytest.mark.parametrize("start, end, flushes", [(-18, -14, 1), (-18, -4, 2), (-30, -18, 1)])
def test_a_flush_is_taken_with_its_single_spans(fleet, start, end, flushes):
    """Those lie about a second into it, so each range has one of its ends between the two."""
    report = fleet[0].history.report("--host", "alpha", "--from", rfc3339(MIDNIGHT + start),
                                     "--to", rfc3339(MIDNIGHT + end))
    assert {row["name"]: row["count"] for row in report["spans"]} == {
        "single": 3 * flushes, "turn": 12 * flushes}


@pytest.mark.parametrize("engine", ["sharded", "current"])
def test_levels_keep_a_small_mean_and_are_not_doubled_where_the_clock_repeats(request, engine):
    database = new_database(request, engine)
    held = sample("keep", 1, 1000, "mem-inuse")
    database.plant([flush(NOON + 10 * i, held, reading("sched.blocked", count))
                    for i, count in enumerate([0, 1, 1, 2, 2, 3])], flush(NOON + 50, held))
    series, = database.history.report("--step", "1m")["system"]["series"]
    assert series["mean"] == pytest.approx(1.5)
    sonde("check", database.url, "--assert", "memory.peak<=1000B", "memory.inuse>=1000B")


def test_a_name_that_matches_nothing_gets_the_catalog(fleet):
    message = sonde("report", fleet[0].url, "--host", "') OR 1 OR ('", status=2).stderr
    assert "nothing matches" in message and all(host in message for host in HOSTS)


def test_a_shard_that_lacks_its_tables_or_its_rows_is_noticed(cluster):
    database = Database(*cluster)
    with database.sender(shard_urls=[]) as sender:
        sender.send(flush(NOON, *(sample(f"f{i}", 1) for i in range(64))))
        wait_for_log("list every shard in sonde.clickhouse.shard_urls")
    database.plant()
    local = f"{database.name}.frames_local"
    held = [int(shard.sql(f"SELECT count() FROM {local}")) for shard in cluster]
    assert sum(held) == 64 and all(held)

    cluster[1].sql(f"TRUNCATE TABLE {local}")
    assert folded(database.history)["service", "[unknown]"] == held[1]
    assert f"lacks {held[1]} names" in database.history.report()["capture"]["warnings"][0]


def test_a_dead_shard_is_an_error_to_readers_and_is_ridden_out(cluster):
    database = Database(*cluster)
    database.plant(work(2))
    with database.sender() as sender:
        cluster[1].kill()
        try:
            sender.send(work(2, first=2))
            wait_for_log("cannot send to ClickHouse")
            assert "shards" in refusal(f"{cluster[0].url}?database={database.name}")
        finally:
            cluster[1].start()
        assert "works again" in finish(sender)
    assert_each_counts_once(database.history, 4)


def test_no_fault_of_an_insert_counts_twice_or_loses_a_row(cluster):
    database = Database(*cluster)
    late = []
    faults = collections.deque([
        ("samples", lambda body, forward: forward() and None),
        ("samples", lambda body, forward: late.append(forward)),
        ("spans", lambda body, forward: forward(body[:len(body) // 2]) and (503, b"busy")),
        ("batches", lambda body, forward: forward() and (400, b"no")),
        ("batches", lambda body, forward: late.append(forward)),
    ])

    def meddle(statement, body, forward):
        if faults and statement.startswith("INSERT") and f".{faults[0][0]} " in statement:
            return faults.popleft()[1](body, forward)
        return forward()

    with proxy(database.server, meddle) as url:
        log = database.plant(work(3), url=url).stderr
    assert not faults and all(text in log for text in ("hung up", "503: busy", "400: no"))
    assert [forward()[0] for forward in late] == [200, 200]
    assert database.count("batches") == 5 and database.count("samples") == 8
    assert_each_counts_once(database.history, 3)


def test_a_slow_server_and_kill_9_after_the_commit(cluster):
    database = Database(cluster[0])
    database.plant(work(1))
    committed = []

    def answer_never(statement, body, forward):
        answer = forward()
        if ".batches FORMAT" not in statement:
            return answer
        committed.append(True)
        wait_until(lambda: sender.poll() is not None)

    with (proxy(database.server, answer_never) as url,
          database.sender(url=url, timeout="1s") as sender):
        sender.send(work(1, first=1))
        wait_for_log("did not answer in time")
        wait_until(lambda: committed)
        sender.send_signal(signal.SIGKILL)
    assert len(list(Path("data/spool/clickhouse").glob("*.batch"))) == 1
    database.plant()
    assert database.count("batches") >= 3 and not list(Path("data/spool/clickhouse").iterdir())
    assert_each_counts_once(database.history, 2)


def test_tables_that_vanish_come_back_with_their_names(cluster):
    database = Database(cluster[0])
    with database.sender() as sender:
        sender.send(work(1))
        wait_until(lambda: sonde("report", database.url, status=None).returncode == 0)
        database.server.sql(f"DROP DATABASE {database.name}")
        assert "no agent has written" in refusal(database.url)
        sender.send(work(1))
        finish(sender)
    assert_each_counts_once(database.history, 1)


@pytest.mark.parametrize("engine", ["sharded", "current"])
def test_old_days_are_dropped(request, engine):
    database = new_database(request, engine)
    now = int(time.time())
    days = [flush(now - age * DAY, sample(f"age_{age}", 1)) for age in (9, 5, 0)]
    database.plant(days[:2], retention="30d")
    assert len(folded(database.history)) == 2
    database.plant(days[2], retention="7d")
    assert set(folded(database.history)) == {("service", "age_5"), ("service", "age_0")}
    assert database.count("frames") == 2


def test_https_and_passwords(cluster, monkeypatch):
    run("openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:prime256v1",
        "-nodes", "-keyout", "key.pem", "-out", "ca.pem", "-subj", "/CN=test", "-addext",
        "subjectAltName=IP:127.0.0.1")
    database, password = Database(cluster[0]), Path("password").resolve()
    password.write_text("wr0ng-s3cret")
    with proxy(database.server, certificate=("ca.pem", "key.pem")) as url:
        with database.sender(url=url, user="writer", password_file=str(password),
                             ca_file=str(Path("ca.pem").resolve())) as sender:
            sender.send(work(1))
            wait_for_log("refused the user 'writer'")
            password.write_text(f"\ufeff{PASSWORDS['writer']}\r\n")
            assert "s3cret" not in finish(sender)

        url += f"/?database={database.name}"
        assert "cannot trust" in refusal(url)
        monkeypatch.setenv("SONDE_CLICKHOUSE_CA_FILE", "ca.pem")
        monkeypatch.setenv("SONDE_CLICKHOUSE_USER", "reader")
        monkeypatch.setenv("SONDE_CLICKHOUSE_PASSWORD_FILE", "password")
        message = refusal(url)
        assert "refused the user 'reader'" in message and "s3cret" not in message
        monkeypatch.setenv("SONDE_CLICKHOUSE_PASSWORD", PASSWORDS["reader"])
        assert_each_counts_once(Recording(url), 1)


@pytest.mark.parametrize("form, expected", [
    ("http://me:s3cret@{}", "holds a user or a password"),
    ("http://me:s3cret/s3cret@{}", "holds a user or a password"),
    ("http://{}/?password=s3cret", "only ?database=NAME"),
    ("http://{}/?database=a&password=s3cret", "only ?database=NAME"),
    ("http://{}/?database=a`b", "letters, digits and _"),
])
def test_bad_urls_are_refused_without_their_secrets(cluster, form, expected):
    message = refusal(form.format(f"127.0.0.1:{cluster[0].port}"))
    assert expected in message and "s3cret" not in message


def test_tables_of_another_version_or_layout_are_left_alone(cluster):
    database = Database(cluster[0])
    database.plant(work(1))
    with database.sender(cluster=CLUSTER) as sender:
        sender.send(work(1, first=1))
        wait_for_log("made without a cluster")
    database.server.sql(f"DROP TABLE {database.name}.schema_version")
    database.server.sql(f"CREATE VIEW {database.name}.schema_version AS SELECT 2 AS version")
    assert "of version 2" in refusal(database.url)
    with database.sender():
        wait_for_log("of version 2")
    assert database.count("batches") == 1


def test_a_user_who_would_get_partial_answers_is_refused(cluster, monkeypatch):
    monkeypatch.setenv("SONDE_CLICKHOUSE_USER", "lax")
    assert "skip_unavailable_shards" in refusal(cluster[0].url)


def test_a_broken_answer_is_an_error_and_never_a_crash(cluster):
    database = Database(cluster[0])
    database.plant(fleet_day()[0][0])
    answers, choose = {}, random.Random(1)

    def spoil(statement, body, forward):
        if statement not in answers:
            answers[statement] = forward()[1]
        return 200, damage(answers[statement]) if statement == victim else answers[statement]

    def scramble(answer):
        at = choose.randrange(1, len(answer))
        return answer[:at] + choose.choice((b"\xff" * 8, choose.randbytes(8))) + answer[at + 8:]

    with proxy(database.server, spoil) as url:
        url, victim = f"{url}/?database={database.name}", None
        sonde("report", url)
        for victim in [statement for statement, answer in answers.items() if answer]:
            for damage in (lambda answer: answer + b"Code: 241, e.displayText() = DB::Exception",
                           lambda answer: answer[:-1]):
                assert "cut short" in sonde("report", url, status=2).stderr, victim
            damage = scramble
            assert sonde("report", url, status=None).returncode in (0, 2)


@pytest.mark.needs_root
def test_two_agents_make_one_history(cluster):
    database = Database(*cluster)
    with machine() as host:
        service = host.start(compile_program("service.c", "-O2"), stdin=subprocess.PIPE).popen
        agents = [host.agent(configuration([rule("^service$")], host=name, flush_interval="1s",
                                           clickhouse=database.settings), data=name)
                  for name in HOSTS[:2]]
        service.stdin.write(b"first 600000\n")
        service.stdin.flush()
        for agent in agents:
            agent.wait_for_samples(through="first")
        for agent in agents:
            agent.stop()
    for name, agent in zip(HOSTS, agents):
        database.plant(data=name)
        assert total(agent.stacks()) >= 20
        assert folded(database.history, "--host", name) == folded(agent)
