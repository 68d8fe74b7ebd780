"""Starts ClickHouse on loopback, for the benchmark and the tests."""

import contextlib
import functools
import http.client
import socket
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
TIMEOUT_S = 600  # only turns a hang into a failure
CLUSTER = "two-shards"
PASSWORDS = {"default": "", "lax": "", "writer": "wr1ter-s3cret", "reader": "re4der-s3cret"}

CONFIG = """<yandex>
<logger><level>warning</level><log>{folder}/server.log</log></logger>
<listen_host>127.0.0.1</listen_host><http_port>{http_port}</http_port>
<tcp_port>{tcp_port}</tcp_port><path>{folder}/</path><tmp_path>{folder}/tmp/</tmp_path>
<users_config>config.xml</users_config><mark_cache_size>268435456</mark_cache_size>
<timezone>Asia/Kathmandu</timezone>
<remote_servers><{cluster}>{shards}</{cluster}></remote_servers>
<profiles><default/><writer/><reader><readonly>1</readonly></reader>
<lax><skip_unavailable_shards>1</skip_unavailable_shards></lax></profiles>
<quotas><default/></quotas><users>{users}</users>
</yandex>"""
SHARD = "<shard><replica><host>127.0.0.1</host><port>{}</port></replica></shard>"
USER = """<{0}><password>{1}</password><profile>{0}</profile><quota>default</quota>
<networks><ip>127.0.0.1</ip></networks></{0}>"""


@functools.cache
def engines() -> Path:
    return Path(subprocess.check_output(ROOT / "scripts" / "fetch-clickhouse", text=True).strip())


def reserve_port(stack: contextlib.ExitStack) -> int:
    """A free port. It stays bound, so that only a server that asks for it by number gets it."""
    holder = stack.enter_context(socket.socket())
    holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    holder.bind(("127.0.0.1", 0))
    return int(holder.getsockname()[1])


def post(port: int, path: str, body: bytes, headers: dict[str, str]) -> tuple[int, bytes]:
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=TIMEOUT_S)
    with contextlib.closing(connection):
        connection.request("POST", path, body, headers)
        response = connection.getresponse()
        return response.status, response.read()


class Server:
    """A program that answers ClickHouse's HTTP interface, until the stack closes."""

    def __init__(self, stack: contextlib.ExitStack, port: int, *command: object) -> None:
        self.port, self.command = port, [str(word) for word in command]
        self.url = f"http://127.0.0.1:{port}"
        self.start()
        stack.callback(self.kill)

    def start(self) -> None:
        self.process = subprocess.Popen(self.command, stdin=subprocess.DEVNULL)

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()

    def wait_until_up(self) -> None:
        deadline = time.monotonic() + TIMEOUT_S
        while self.process.poll() is None and time.monotonic() < deadline:
            with contextlib.suppress(OSError):
                self.sql("SELECT 1")
                return
            time.sleep(0.02)
        raise RuntimeError(f"{self.command[0]} did not start")

    def sql(self, statement: str, settings: str = "") -> str:
        status, answer = post(self.port, f"/?{settings}", statement.encode(), {})
        if status != 200:
            raise RuntimeError(answer.decode(errors="replace"))
        return answer.decode().strip()


@contextlib.contextmanager
def shards(root: Path, count: int = 2) -> Iterator[list[Server]]:
    """Debian's server, `count` times over, as the cluster CLUSTER."""
    with contextlib.ExitStack() as stack:
        ports = [(reserve_port(stack), reserve_port(stack)) for _ in range(count)]
        servers = []
        for number, (http_port, tcp_port) in enumerate(ports):
            config = root / f"shard-{number}" / "config.xml"
            config.parent.mkdir()
            config.write_text(CONFIG.format(
                folder=config.parent, http_port=http_port, tcp_port=tcp_port, cluster=CLUSTER,
                users="".join(USER.format(*pair) for pair in PASSWORDS.items()),
                shards="".join(SHARD.format(port) for _, port in ports)))
            servers.append(Server(stack, http_port, engines() / "usr/sbin/clickhouse-server",
                                  f"--config-file={config}"))
        for server in servers:
            server.wait_until_up()
        yield servers


@contextlib.contextmanager
def current_engine(root: Path) -> Iterator[Server]:
    """The engine of the npm package chdb."""
    with contextlib.ExitStack() as stack:
        port = reserve_port(stack)
        server = Server(stack, port, "node", ROOT / "tests/e2e/chdb_server.js",
                        engines() / "node_modules/chdb", root, port)
        server.wait_until_up()
        yield server
