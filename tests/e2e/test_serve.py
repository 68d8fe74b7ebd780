"""`sonde serve`: who may ask, and what its API answers."""

import json
import socket

import pytest

from probe_support import build, record_probes
from support import ROOT, sonde
from view_support import folded_of, imported, serving

STACKS = {"app;main;load": 30, "app;main;run": 20, "worker;serve": 25}
SPAN_COUNT = 200_000


@pytest.fixture
def served():
    with serving(imported("a.sonde", STACKS)) as server:
        yield server


def test_it_listens_on_loopback_and_needs_its_token(served):
    assert served.host == "127.0.0.1" and len(served.token) == 32
    wrong = served.token[:-1] + "x"
    for path in ("/", "/api/v1/report", f"/?token={wrong}", "/?token=", "/absent"):
        assert served.request(path)[0] == 401
    assert served.request("/api/v1/info", Authorization=f"Bearer {wrong}")[0] == 401
    status, page = served.request(f"/?token={served.token}")
    assert status == 200 and page.startswith("<!DOCTYPE html>") and 'id="data"' not in page
    assert served.request(f"/?token={served.token}", "POST")[0] == 405
    assert served.request(f"/../a.sonde?token={served.token}")[0] == 404
    with serving("a.sonde") as other:
        assert other.token != served.token


@pytest.mark.parametrize("host, status", [
    ("localhost:1", 200), ("[::1]:80", 200), ("rebound.example", 403),
    ("127.0.0.1.rebound.example", 403), ("localhost.rebound.example:80", 403), ("", 403)])
def test_the_host_header_must_be_its_own(served, host, status):
    assert served.request(f"/?token={served.token}", Host=host)[0] == status


def test_the_api_gives_the_planted_profile(served):
    assert served.get("info")["types"] == ["cpu"]
    assert folded_of(served.get("profile")) == STACKS
    assert folded_of(served.get("profile", process="worker")) == {"worker;serve": 25}
    assert served.get("report") == json.loads(sonde("report", "a.sonde", "--json").stdout)
    assert len(served.get("report", limit=1)["functions"]) == 1
    assert served.get("why")["late"] == []


@pytest.mark.parametrize("route, parameters, words", [
    ("profile", {"type": "heat"}, "not a profile type"), ("profile", {"from": "soon"}, "soon"),
    ("profile", {"process": "absent"}, "absent"), ("report", {"limit": 0}, "whole number"),
    ("report", {"thraed": "x"}, "no parameter 'thraed'"), ("timeline", {"width": 1e9}, "width"),
    ("why", {"deadline": "-1"}, "duration")])
def test_a_bad_request_gets_its_cause(served, route, parameters, words):
    assert words in served.get(route, status=400, **parameters)["error"]


def test_a_busy_or_malformed_address_is_refused():
    recording = imported("a.sonde", STACKS)
    with socket.create_server(("127.0.0.1", 0)) as taken:
        address = f"127.0.0.1:{taken.getsockname()[1]}"
        assert "in use" in sonde("serve", recording, "--listen", address, status=2).stderr
    assert "not an address" in sonde("serve", recording, "--listen", ":99999", status=2).stderr


def test_a_timeline_has_only_what_its_width_can_show_and_counts_every_span():
    recording = record_probes(build(ROOT / "bench" / "probes" / "burst.c"), SPAN_COUNT)

    def spans(**window):
        tracks = server.get("timeline", **window)["tracks"]
        [[items]] = [track["lanes"] for track in tracks if track["kind"] == "spans"]
        return list(zip(items[0::4], items[1::4], items[3::4]))

    with serving(recording) as server:
        whole = spans(width=500)
        assert len(whole) <= 1000 and sum(count for _, _, count in whole) == SPAN_COUNT
        start_ns = max(whole, key=lambda item: item[2])[0]
        close = spans(from_ns=start_ns, to_ns=start_ns + 2000, width=2000)
    rows = json.loads(sonde("sql", recording, "--json", f"""SELECT start_ns, duration_ns FROM spans
        WHERE start_ns + duration_ns >= {start_ns} AND start_ns <= {start_ns + 2000}
        ORDER BY 1""").stdout)
    assert sum(count for _, _, count in close) == len(rows)
    assert (close[0][0], sum(close[-1][:2])) == (rows[0]["start_ns"], sum(rows[-1].values()))
