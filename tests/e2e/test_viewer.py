"""The viewer in headless Chromium, driven by the keys and the mouse."""

import collections
import random
import shutil
from pathlib import Path

import pytest

from pipeline_support import frames, launch
from probe_support import build, query
from support import ROOT, Recording, compile_program, record, sonde, total
from view_support import (FLAME, HOSTILE, NAMES_PX, ROW_PX, data_of, expect_frame, folded_of,
                          imported, page_of, point_at, serving, shown_total)

STACKS = {
    "app;main;load;parse": 30, "app;main;load;read_[k]": 10, "app;main;run;parse": 20,
    "app;main;run;step;step;step": 15, "worker;serve (api.py);parse": 25,
}


def click_frame(browser, share, depth):
    point = point_at(browser, FLAME, share, (depth + 0.5) * ROW_PX)
    browser.drag(point, point)


def test_zoom_search_and_the_url(browser):
    url = page_of(imported("a.sonde", STACKS)).as_uri()
    browser.open(url, "flame")
    expect_frame(browser, "100 samples")
    click_frame(browser, 0.2, 3)
    expect_frame(browser, "40 samples", "40.0%", "load")
    click_frame(browser, 0.9, 4)  # only where load fills the width
    expect_frame(browser, "10 samples", "read_[k]")
    browser.press("/", *"STEP", "Escape")
    assert browser.text("#matched") == "15.0% matched"

    state = browser.wait_for("location.hash.includes('STEP') && location.hash")
    browser.open(url, "flame", state.split("view=flame&")[1])
    expect_frame(browser, "10 samples", "read_[k]")
    assert browser.text("#matched") == "15.0% matched"
    browser.press("Escape")
    expect_frame(browser, "100 samples")
    assert all(request.startswith(("file:", "data:", "about:")) for request in browser.requests)


def test_inverting_and_callers_and_callees_by_the_keys(browser):
    browser.open(page_of(imported("a.sonde", STACKS)).as_uri(), "flame")
    browser.press("i")
    browser.wait_for("document.querySelector('[aria-pressed=true]') !== null")
    browser.press("f", "ArrowDown")
    expect_frame(browser, "75 samples", "parse")
    browser.press("ArrowRight")
    expect_frame(browser, "15 samples", "step")
    browser.press("e")
    expect_frame(browser, "15 samples", "step and its callees")
    browser.press("c")
    expect_frame(browser, "step and its callers")
    browser.press("ArrowDown")
    expect_frame(browser, "15 samples", "run")


def test_filters_and_colour_by_language(browser):
    browser.open(page_of(imported("a.sonde", STACKS)).as_uri(), "flame", "process=worker")
    assert shown_total(browser) == 25
    assert set(browser.text(".legend").split()) == {"native", "kernel", "python"}
    pixels = [browser.evaluate(f"[...document.querySelector('{FLAME}').getContext('2d')"
                               f".getImageData(900, {depth * ROW_PX + 9}, 1, 1).data]")
              for depth in (2, 3)]
    (red, green, _, _), (native_red, native_green, _, _) = pixels
    assert green > red and native_red > native_green


def test_names_stay_text(browser):
    page = page_of(imported(HOSTILE.replace("/", "") + ".sonde", {f"{HOSTILE};{HOSTILE}": 5}))
    assert "<img" not in page.read_text()
    browser.open(page.as_uri(), "overview")
    assert HOSTILE in browser.text("main")
    browser.press("2")
    browser.wait_for_view("flame")
    click_frame(browser, 0.5, 2)
    expect_frame(browser, HOSTILE)
    assert browser.evaluate("document.images.length") == 0


def test_empty_views_say_how_to_fill_them_and_the_theme_changes(browser):
    browser.open(page_of(imported("a.sonde", STACKS)).as_uri(), "overview", "theme=light")
    for key, view, flag in (("3", "timeline", "--sched"), ("4", "spans", "--trace"),
                            ("5", "pipeline", "--gst"), ("6", "memory", "--heap")):
        browser.press(key)
        browser.wait_for_view(view)
        assert flag in browser.text(".empty")
    colour = "getComputedStyle(document.body).backgroundColor"
    light = browser.evaluate(colour)
    browser.press("t")
    browser.wait_for(f"{colour} !== '{light}' && location.hash.includes('theme=dark')")


def test_the_oldest_recording_shows_in_every_view(browser):
    shutil.copy(ROOT / "tests" / "fixtures" / "format-1.sonde", "old.sonde")
    recording = Recording(Path("old.sonde").resolve())
    browser.open(page_of(recording).as_uri(), "overview")
    for key, view in zip("34562", ("timeline", "spans", "pipeline", "memory", "flame")):
        browser.press(key)
        browser.wait_for_view(view)
    assert shown_total(browser) == total(recording.stacks())


def test_a_huge_profile_is_summarised_with_true_self_weights(browser):
    generator = random.Random(7)
    stacks = {";".join(["app", *(f"f{generator.randrange(3000)}" for _ in range(12))]):
              generator.randint(1, 9) for _ in range(30000)}
    page = page_of(imported("a.sonde", stacks))
    [profile] = data_of(page)["profiles"]
    assert profile["summarised"] and len(profile["nodes"]["function"]) < 12 * len(stacks)

    def selves(weights):
        sums = collections.Counter()
        for stack, weight in weights.items():
            sums[stack.rsplit(";", 1)[1]] += weight
        return sums
    assert selves(folded_of(profile)) == selves(stacks)
    browser.open(page.as_uri(), "flame")
    assert "summarised" in browser.text(".panel") and shown_total(browser) == sum(stacks.values())


def test_a_page_stays_under_its_limit_whatever_the_names():
    stacks = {f"app;{number:0390}": 1 for number in range(70000)}
    page = page_of(imported("a.sonde", stacks))
    [profile] = data_of(page)["profiles"]
    assert page.stat().st_size < 20e6 and profile["summarised"]
    assert sum(profile["weights"]["weight"]) == len(stacks)


@pytest.fixture(scope="module")
def phases(tmp_path_factory):
    return record(build("two_phases.c", "-g"), flags=("--sched",),
                  output=tmp_path_factory.mktemp("phases") / "phases.sonde")


@pytest.fixture(params=["file", "served"])
def phases_url(request, phases):
    if request.param == "file":
        yield page_of(phases).as_uri()
    else:
        with serving(phases) as served:
            yield served.url


@pytest.mark.needs_root
def test_selecting_a_range_redraws_the_flame_graph(browser, phases, phases_url):
    turns = query(phases, "SELECT start_ns FROM spans ORDER BY 1")
    browser.open(phases_url, "timeline", f"window={turns[1][0]}-{turns[9][0]}&search=early")
    assert shown_total(browser) == total(phases.stacks())
    browser.drag(point_at(browser, ".timeline canvas", 0.1, 100, NAMES_PX),
                 point_at(browser, ".timeline canvas", 0.9, 100, NAMES_PX))
    chosen = browser.wait_for("new URLSearchParams(location.hash).get('range')").split("-")
    browser.wait_for("parseFloat(document.querySelector('#matched').innerText) > 95")
    expected = total(phases.stacks("--from", f"{chosen[0]}ns", "--to", f"{chosen[1]}ns"))
    assert expected > 20 and abs(shown_total(browser) - expected) <= 1


@pytest.mark.needs_root
def test_clicking_a_late_frame_shows_why(browser, phases, phases_url):
    [(start_ns,)] = query(phases, "SELECT start_ns FROM spans ORDER BY duration_ns DESC LIMIT 1")
    browser.open(phases_url, "timeline", f"window={start_ns}-{start_ns + 100_000_000}")
    point = point_at(browser, ".timeline canvas", 0.5, 30, NAMES_PX)
    browser.drag(point, point)
    assert "sleep in doze()" in browser.text("#why .main")
    browser.press("1")
    browser.wait_for_view("overview")
    assert "of 20 late" in browser.text("main")
    browser.press("4")
    browser.wait_for_view("spans")
    assert browser.evaluate("document.querySelectorAll('.chart .alert').length") > 0


@pytest.mark.needs_root
def test_the_pipeline_graph_marks_the_planted_bottleneck(browser):
    recording = launch(f"{frames(30, extra='is-live=true')} ! queue max-size-buffers=2 "
                       "! identity name=slow sleep-time=30000 ! fakesink")
    browser.open(page_of(recording).as_uri(), "pipeline")
    assert browser.evaluate("[...document.querySelectorAll('.bottleneck .name')]"
                            ".map((name) => name.textContent)") == ["slow"]
    assert browser.evaluate("document.querySelectorAll('.graph .link').length") == 4
    tracks = {(track["group"], track["name"]): track
              for track in data_of(page_of(recording))["timeline"]["tracks"]}
    assert len(tracks["Pipeline", "slow"]["lanes"][0]) == 4 * 30
    assert max(tracks["Queue levels", "queue0"]["points"][2::4]) == 2


@pytest.mark.needs_root
def test_memory_shows_over_time_and_by_stack(browser):
    program = compile_program("heap.c", "-O2", "-g", "-pthread")
    browser.open(page_of(record(program, "forms", flags=("--heap=1",))).as_uri(), "memory")
    assert "by_large_malloc" in browser.text("main")
    assert browser.evaluate("document.querySelectorAll('.chart rect').length") > 10
    browser.open(browser.evaluate("location.href.split('#')[0]"), "flame",
                 "type=mem-alloc&function=by_large_malloc")
    assert shown_total(browser) == 400 << 20


def test_a_comparison_has_its_table_and_a_differential_flame_graph(browser):
    before = imported("a.sonde", {"app;slower": 1000, "app;steady": 1000}, "-F", 1000)
    after = imported("b.sonde", {"app;slower": 3000, "app;steady": 1000}, "-F", 1000)
    sonde("diff", before, after, "-o", "diff.html")
    browser.open((before.path.parent / "diff.html").as_uri(), "comparison")
    assert browser.text("tr.worse").split() == ["cpu", "2.00", "s", "4.00", "s", "+100.0%", "worse"]
    browser.press("2")
    browser.wait_for_view("flame")
    click_frame(browser, 0.3, 2)
    expect_frame(browser, "3.00 s", "+200.0% from 1.00 s", "slower")
