"""A stand-in for Pyroscope's push API. It refuses what the real one's defaults refuse, and keeps
one profile of a series for each millisecond, as that does."""

import collections
import contextlib
import dataclasses
import gzip
import http.server
import json
import threading
import time
import uuid

PUSH = "/push.v1.PusherService/Push"
BURST_BYTES = 2 << 20  # of its rate limit; a profile's own limit is twice that
MAX_SAMPLES = 16_000
MAX_DEPTH = 1000


def _varint(data, at):
    value = shift = 0
    while True:
        value |= (data[at] & 0x7f) << shift
        at, shift = at + 1, shift + 7
        if data[at - 1] < 0x80:
            return value, at


def _fields(data):
    """A protocol buffer's values, by field number."""
    found, at = collections.defaultdict(list), 0
    while at < len(data):
        tag, at = _varint(data, at)
        value, at = _varint(data, at)
        if tag & 7 == 2:
            value, at = data[at:at + value], at + value
        else:
            assert tag & 7 == 0
        found[tag >> 3].append(value)
    return found


def _packed(pieces):
    data, at = b"".join(pieces), 0
    while at < len(data):
        value, at = _varint(data, at)
        yield value


@dataclasses.dataclass
class Profile:
    labels: dict
    type: str
    time_ns: int
    stacks: collections.Counter  # by functions, innermost first
    raw: bytes
    size_bytes: int


def _read_profile(labels, raw):
    plain = gzip.decompress(raw)
    profile = _fields(plain)
    strings = [string.decode() for string in profile[6]]
    assert strings[0] == "" and len(profile[2]) <= MAX_SAMPLES
    (measure,), (period,) = map(_fields, profile[1]), map(_fields, profile[11])
    words = [strings[pair[number][0]] for pair in (measure, period) for number in (1, 2)]
    assert "-" not in words[0]
    names = {each[1][0]: strings[each[2][0]] for each in map(_fields, profile[5])}
    places = {each[1][0]: names[_fields(each[4][0])[1][0]] for each in map(_fields, profile[4])}
    assert list(places) == list(range(1, len(places) + 1))
    stacks = collections.Counter()
    for sample in map(_fields, profile[2]):
        (value,) = _packed(sample[2])
        stacks[tuple(places[number] for number in _packed(sample[1]))[-MAX_DEPTH:]] += value
    return Profile(labels, ":".join((labels["__name__"], *words)), profile[9][0], stacks, raw,
                   len(plain))


def _read_request(body):
    for series in map(_fields, _fields(body)[1]):
        pairs = [(pair[1][0].decode(), pair[2][0].decode()) for pair in map(_fields, series[1])]
        labels = dict(pairs)
        assert len(labels) == len(pairs) <= 30 and labels["service_name"]
        assert all(len(value.encode()) <= 2048 for value in labels.values())
        assert labels.pop("__delta__") == "false", "allocations would be taken for running totals"
        for sample in map(_fields, series[2]):
            uuid.UUID(sample[2][0].decode())
            yield _read_profile(labels, sample[1][0])


class _Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        status, answer = self.server.answer(self.path, self.headers, body)
        with contextlib.suppress(OSError):
            self.send_response(status)
            self.send_header("Content-Length", str(len(answer)))
            self.end_headers()
            self.wfile.write(answer)

    def log_message(self, *arguments):
        pass


class Pyroscope(http.server.ThreadingHTTPServer):
    """It has its port from the start, but is down until listen().

    `fault` is called for each request, after any profiles have been read. It gives None, or a
    status to answer with; "slow" stores them, and answers when the fault is lifted."""

    block_on_close = False

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler, bind_and_activate=False)
        self.server_bind()
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.fault = lambda: None
        self.headers, self.violations, self.kept = [], [], {}
        self.copy_count = 0
        self.thread = threading.Thread(target=self.serve_forever, args=(0.02,))

    def listen(self):
        self.server_activate()
        self.thread.start()

    def handle_error(self, request, client_address):
        """A client that is killed resets its connection."""

    def _store(self, profiles):
        for profile in profiles:
            key = (*profile.labels.items(), profile.type, profile.time_ns // 1_000_000)
            first = self.kept.setdefault(key, profile)
            self.copy_count += first is not profile
            assert first.stacks == profile.stacks, "a profile would be dropped as a copy"

    def answer(self, path, headers, body):
        self.headers.append(headers)
        try:
            assert path == PUSH and headers["Content-Type"] == "application/proto"
            profiles = list(_read_request(body))
            assert 0 < sum(profile.size_bytes for profile in profiles) <= BURST_BYTES
            if not all(-600 < time.time() - each.time_ns / 1e9 < 3600 for each in profiles):
                return 400, json.dumps({"code": "invalid_argument", "message": (
                    f"push series with index 0 and id {uuid.uuid4()} failed: invalid_argument: "
                    f"profile with labels '{profiles[0].labels}' is outside of ingestion window "
                    "(profile timestamp: ...)")}).encode()
            fault = self.fault()
            if fault not in (None, "slow"):
                return fault, f"planted fault; you sent {headers['Authorization']}".encode()
            self._store(profiles)
        except Exception as error:
            self.violations.append(repr(error))
            raise
        while fault and self.fault() == "slow":
            time.sleep(0.01)
        return 200, b""

    def profiles(self, type, **labels):
        assert not self.violations
        return [each for each in list(self.kept.values())
                if each.type == type and labels.items() <= each.labels.items()]

    def stacks(self, type, **labels):
        total = collections.Counter()
        for profile in self.profiles(type, **labels):
            total.update(profile.stacks)
        return total


@contextlib.contextmanager
def pyroscope(is_up=True):
    with Pyroscope() as server:
        if is_up:
            server.listen()
        try:
            yield server
        finally:
            server.fault = lambda: None
            if server.thread.is_alive():
                server.shutdown()
        assert not server.violations
