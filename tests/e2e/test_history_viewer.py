"""`sonde serve DIR`: its API and its page, against a planted history."""

import contextlib
import json
import socket
import urllib.parse
from pathlib import Path

import pytest

from history_support import (DAY, HOUR, MINUTE, NOON, flush, plant, reading, rfc3339, sample, spans,
                             tidy)
from support import sonde
from view_support import (FLAME, HOSTILE, NAMES_PX, expect_frame, folded_of, imported, point_at,
                          serving, shown_total)

SAMPLE_NS = 10**7
OLD, NEW = {"process": "api", "pod": "api-old", "pid": 1}, {"process": "api", "pod": "api-new"}
CHART = ".history > .picker canvas"
DEPLOYED, END = NOON + 30 * MINUTE, NOON + HOUR
GAP = range(NOON + 10 * MINUTE, NOON + 20 * MINUTE)
MISSED = NOON + 45 * MINUTE


def cpu(stack, count, **task):
    return sample(stack, count, frequency_hz=100, **task)


def flushes(start, end, rows_at, **options):
    return [flush(time, *rows_at(time), frequency_hz=100, **options)
            for time in range(start, end, 10) if time not in GAP]


def robot_rows(time):
    """After a deployment, `api` renders three times as long. A deadline is missed four times."""
    api = OLD if time < DEPLOYED else NEW
    late = [spans("control", 5_000_000, deadline_ns=2_000_000, at=time + second, process="arm")
            for second in range(4) if time == MISSED]
    return [cpu("main;parse", 100, **api), cpu("main;render", 100 if api is OLD else 300, **api),
            cpu("main;solve", 50, process="arm"), *late,
            spans("control", 1_000_000, 1000, deadline_ns=2_000_000, process="arm"),
            sample("main;wait", 1, 10**9, "off-cpu", process="arm"),
            sample("main;keep", 1, time - NOON + 10, "mem-inuse", process="arm"),
            reading("memory.used", 1 << 30)]


@pytest.fixture(scope="module")
def fleet(tmp_path_factory):
    """An hour of two hosts with a gap of ten minutes, and the same hour a day earlier."""
    with contextlib.chdir(tmp_path_factory.mktemp("fleet")):
        data = plant(flushes(NOON - DAY, END - DAY, lambda _: [cpu("main;parse", 50, **OLD)]),
                     [(flushes(time, time + 10, robot_rows),
                       flushes(time, time + 10, lambda _: [cpu("main;parse", 25, **OLD)],
                               host="spare")) for time in range(NOON, END, 10)])
    with serving(data) as server:
        server.data = data
        yield server


@pytest.fixture
def page(browser):
    """In Delhi, where NOON is 17:30."""
    browser.call("Emulation.setTimezoneOverride", timezoneId="Asia/Kolkata")
    return browser


def between(start, end):
    return {"from": rfc3339(start), "to": rfc3339(end)}


def state(start, end, **more):
    return urllib.parse.urlencode({**between(start, end), **more})


def expect_text(page, selector, *words):
    page.wait_for(f"document.querySelector('main[data-ready]') && {json.dumps(words)}.every((word) "
                  f"=> document.querySelector({json.dumps(selector)})?.innerText.includes(word))")


def expect_total(page, total):
    page.wait_for(f"document.querySelector('main[data-ready] {FLAME}')?.dataset.total == {total}")


def click(page, text):
    page.evaluate("[...document.querySelectorAll('button')]"
                  f".find((one) => one.innerText.startsWith({json.dumps(text)})).click()")


def enter(page, text):
    page.call("Input.insertText", text=text)
    page.call("Input.dispatchKeyEvent", type="keyDown", key="Enter", text="\r",
              windowsVirtualKeyCode=13)


def test_the_catalog_has_each_service_and_step_but_none_in_a_gap(fleet):
    extent = fleet.get("history")
    assert (extent["start_unix_ms"], extent["end_unix_ms"]) == ((NOON - DAY) * 1000, END * 1000)
    catalog = fleet.get("catalog", process="arm", step="10m", **between(NOON, END))
    assert [(one["host"], one["process"], one["pod"], one["cpu_ns"] // SAMPLE_NS)
            for one in catalog["services"]] == [
        ("robot", "api", "api-new", 180 * 400), ("robot", "api", "api-old", 120 * 200),
        ("robot", "arm", "", 300 * 50), ("spare", "api", "api-old", 300 * 25)]
    assert catalog["steps"] == [
        {"time_unix_ms": time * 1000, "interval_ns": 600 * 10**9, "cpu_ns": 60 * 50 * SAMPLE_NS}
        for time in range(NOON, END, 600) if time not in GAP]
    for start in (GAP.start, END + DAY):
        assert fleet.get("catalog", **between(start, start + MINUTE))["steps"] == []


def test_the_routes_of_a_recording_take_a_range_and_labels(fleet):
    assert folded_of(fleet.get("profile", pod="api-old", host="robot", **between(NOON, END))) == {
        "api;main;parse": 120 * 100, "api;main;render": 120 * 100}
    assert folded_of(fleet.get("profile", type="off-cpu", **{"from": "-1m"})) == {
        "arm;main;wait": 6 * 10**9}
    assert fleet.get("report", process="arm", **{"from": "-1h"}) == json.loads(
        sonde("report", fleet.data, "--json", "--process", "arm", "--from", "-1h").stdout)
    tracks = fleet.get("timeline", process="arm", step="1m", **between(DEPLOYED, END))["tracks"]
    points = {track["name"]: track["points"] for track in tracks if track["kind"] == "counter"}
    missed = dict(zip(points["missed deadlines"][0::4], points["missed deadlines"][3::4]))
    assert {time: count for time, count in missed.items() if count} == {15 * MINUTE * 10**9: 4}
    assert max(points["longest"][2::4]) == 5_000_000 and points["spans"][3] == 6000


def test_a_comparison_is_that_of_diff_and_is_fair_to_a_longer_range_with_a_gap(fleet):
    sides = {"before": f"{rfc3339(NOON)}..{rfc3339(DEPLOYED)}", "after": "-1m.."}
    answer = fleet.get("diff", process="api", host="robot", **sides)
    profile = answer.pop("profile")
    assert sorted(zip(profile["weights"]["before"], profile["weights"]["weight"])) == [
        (600 * SAMPLE_NS, 600 * SAMPLE_NS), (600 * SAMPLE_NS, 1800 * SAMPLE_NS)]
    assert answer == json.loads(sonde("diff", fleet.data, "--json", "--process", "api", "--host",
                                      "robot", *(f"--{k}={v}" for k, v in sides.items())).stdout)


@pytest.mark.parametrize("route, parameters, words", [
    ("catalog", {"from": "soon"}, "soon"), ("catalog", {"step": "0"}, "longer than 0"),
    ("profile", {"process": "absent", "from": "-1m"}, "api"), ("diff", {"before": "-1h"}, "range"),
    ("info", between(END + DAY, END + 2 * DAY), "nothing was stored"),
    ("history", {"host": "robot"}, "no parameter")])
def test_a_bad_request_gets_its_cause(fleet, route, parameters, words):
    assert words in fleet.get(route, status=400, **parameters)["error"]


def test_a_recording_has_no_catalog_and_bad_flags_are_refused_at_once(fleet):
    with serving(imported("a.sonde", {"app;main": 1})) as server:
        assert "data folder" in server.get("catalog", status=400)["error"]
    assert "soon" in sonde("serve", fleet.data, "--from", "soon", status=2).stderr


def test_a_range_that_has_grown_is_read_again():
    def total(**parameters):
        return sum(folded_of(server.get("profile", **parameters)).values())

    with serving(plant(flush(NOON, cpu("main", 5)))) as server:
        hour, first = between(NOON, END), between(NOON, NOON + 10)
        assert (total(), total(**hour)) == (5, 5)
        plant(flush(NOON + 10, cpu("main", 7)))
        assert (total(), total(**hour)) == (12, 12)
        assert server.get("catalog", **first)["steps"] and total(**first) == 5
        plant(flush(NOON, cpu("main", 100), host="late"))
        assert len(server.get("catalog", **first)["services"]) == 2 and total(**first) == 105


def test_it_opens_on_the_last_hour_and_a_service_is_chosen_by_the_keys(fleet, page):
    page.open(fleet.url, "flame")
    assert shown_total(page) == 180 * 400 + 120 * 200 + 300 * (50 + 25)
    expect_text(page, "#choice", "Sun 17 Mar 17:30 to 18:30", "steps of 30 s", "ran for 10 min")
    assert page.text(".zone") == "UTC+05:30"
    page.press("o")
    enter(page, "ARM")
    expect_total(page, 300 * 50)
    assert page.text(".rows [aria-current]").split() == ["arm", "5.0%", "robot"]
    page.press("o")
    enter(page, "api spare")
    expect_total(page, 300 * 25)

    link = page.wait_for("location.hash.includes('spare') && location.hash")
    page.open(fleet.url, "flame", link[1:])
    assert shown_total(page) == 300 * 25 and "12%3A00%3A00Z" in link
    assert all(url.startswith((f"http://127.0.0.1:{fleet.port}/", "data:", "about:"))
               for url in page.requests)


def test_a_time_is_typed_dragged_and_stepped(fleet, page):
    page.open(fleet.url, "flame", state(NOON, END, service="api", host="robot"))
    page.drag(point_at(page, CHART, 0.504, 30), point_at(page, CHART, 0.746, 30))
    expect_text(page, "#choice", "18:00 to 18:15")
    expect_total(page, 90 * 400)
    page.press("[")
    expect_total(page, 60 * 200)
    page.press("-")
    expect_text(page, "#choice", "17:37:30 to 18:07:30")
    page.press("g")
    enter(page, "2030-03-16 17:30")
    expect_text(page, "#choice", "Sat 16 Mar 17:30 to 18:00")
    expect_total(page, 180 * 50)
    page.press("g")
    enter(page, "2030-02-30 17:30")
    assert "Write a time" in page.evaluate("document.activeElement.validationMessage")
    page.evaluate("history.back()")
    expect_text(page, "#choice", "Sun 17 Mar")


def test_times_are_read_and_marked_as_the_calendar_has_them(fleet, page):
    page.call("Emulation.setTimezoneOverride", timezoneId="Europe/Berlin")
    page.open(fleet.url, "flame")

    def clock(expression):
        return page.evaluate(f"import('sonde/wall_clock.js').then((clock) => clock.{expression})")

    for text in ("13:00", " 2030-03-17T12:00:00Z ", "2030-03-17 17:30+05:30", "2030-03-17 13:00"):
        assert clock(f"parseTime('{text}', {NOON * 1000})") == NOON * 1000
    weekday, age_ms = page.evaluate(f"""(ms => [new Date(ms).toString(), Date.now() - ms])(
        {clock("parseTime('last Tuesday 3:12', 0)")})""")
    assert weekday.startswith("Tue") and "03:12:00" in weekday and 0 < age_ms < 8 * DAY * 1000
    summer = (NOON + 14 * DAY) * 1000  # clocks went forward that night
    assert summer - clock(f"daysLater({summer}, -1)") == 23 * HOUR * 1000
    assert [label for _, label in clock(f"ticks([{summer - DAY * 1000}, {summer}], 2e7)")] == [
        "18:00", "Sun 31 Mar", "06:00", "12:00"]


def test_the_other_views_show_the_choice_by_the_wall_clock(fleet, page):
    page.open(fleet.url, "overview", state(DEPLOYED, END, service="arm"))
    expect_text(page, "main", "Missed deadlines", "control\t4\t180,004\t2.00 ms\t5.00 ms", "solve")
    page.press("5")
    expect_text(page, "main", "Sun 17 Mar 18:30:00", "3.52 KB")
    page.press("3")
    page.wait_for_view("timeline")
    page.drag(*(point_at(page, ".timeline canvas", share, 10, NAMES_PX)
                for share in (0.508, 0.992)))
    expect_text(page, ".beside", "From Sun 17 Mar 18:15:00 to Sun 17 Mar 18:30:00")
    expect_total(page, 90 * 50)


def test_two_ranges_and_two_hosts_are_compared(fleet, page):
    page.open(fleet.url, "compare", state(DEPLOYED, END, service="api", host="robot"))
    expect_frame(page, "+100.0%")
    expect_text(page, ".comparison", "17:30 to 18:00", "render\t100 ms\t300 ms\t+200.0%")
    click(page, "A day earlier")
    expect_text(page, ".comparison", "Sat 16 Mar 18:00", "parse\t50.0 ms\t100 ms\t+100.0%")
    click(page, "A week earlier")
    expect_text(page, ".versus", "Nothing was stored from Sun 10 Mar")
    click(page, "The same time")
    expect_text(page, ".comparison", "Before")
    page.evaluate("""{const select = document.querySelector('[aria-label="Services before"]');
        select.value = [...select.options].find((one) => one.text.includes("spare")).value;
        select.dispatchEvent(new Event("change"));}""")
    expect_text(page, ".comparison", "on spare", "parse\t25.0 ms\t100 ms\t+300.0%")
    click(page, "Swap")
    expect_text(page, ".comparison", "parse\t100 ms\t25.0 ms\t−75.0%")


def test_a_minute_of_older_data_gets_its_whole_step_and_says_so(page):
    data = plant(flushes(NOON - HOUR, NOON, lambda _: [cpu("main", 10)]), tidy(10 * MINUTE))
    with serving(data) as server:
        page.open(server.url, "flame", state(NOON - 18 * MINUTE, NOON - 17 * MINUTE))
        expect_text(page, "#choice", "17:10 to 17:20", "stored in steps of 10 min", "more than")
        assert shown_total(page) == 60 * 10


def test_names_stay_text_and_any_name_can_be_chosen(page):
    odd = {"process": f"{HOSTILE}\x01", "pod": HOSTILE, "container": HOSTILE}
    with serving(plant(flush(NOON, cpu("main", 5, **odd), host=HOSTILE),
                       flush(NOON, cpu("main", 7)))) as server:
        page.open(server.url, "flame")
        click(page, HOSTILE)
        expect_total(page, 5)
        expect_text(page, "#choice", HOSTILE)
        assert page.evaluate("!document.images.length && document.title.endsWith('/data')")


def test_an_empty_range_or_service_says_what_there_is(fleet, page):
    page.open(fleet.url, "nothing", state(NOON - DAY, END - DAY, service="arm"))
    expect_text(page, "main", "Nothing of arm")
    page.open(fleet.url, "nothing", state(GAP.start, GAP.stop))
    expect_text(page, "main", "Nothing was stored", "Sat 16 Mar 17:30:00 to Sun 17 Mar 18:30:00")
    click(page, "Show all")
    expect_text(page, "#choice", "1 d 1 h")


def test_an_empty_folder_fills_and_refresh_follows_it(page):
    Path("data").mkdir()
    with serving("data") as server:
        page.open(server.url, "nothing")
        expect_text(page, "main", "Nothing to show yet", "sonde agent")
        plant(flush(NOON, cpu("main", 5)))
        page.wait_for_view("overview")
        page.press("2")
        expect_total(page, 5)
        plant(flush(NOON + 10, cpu("main", 7)))
        page.press("r")
        expect_total(page, 12)


def test_it_outlasts_a_database_that_is_down(page):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        with serving(f"http://127.0.0.1:{closed.getsockname()[1]}/") as server:
            assert "cannot connect" in server.get("catalog", status=503)["error"]
            page.call("Log.disable")  # it would report the 503
            page.open(server.url, "nothing")
            expect_text(page, "main", "cannot be read", "cannot connect", "Try again")
            page.call("Log.clear")
            page.call("Log.enable")
