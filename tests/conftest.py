"""Fixtures and rules shared by every test."""

import os
from pathlib import Path

import pytest

from browser import open_browser

pytest.register_assert_rewrite(
    "checks", "scenarios", *(path.stem for path in Path(__file__).parent.glob("*/*support.py")))


@pytest.fixture(params=["bpf", "perf"])
def backend(request):
    """Runs the test once on each back end. Such a test needs root without saying so."""
    return request.param


@pytest.fixture
def cgroup():
    """A new cgroup of version 2, with one inside it named "inner"."""
    mounts = (line.split() for line in Path("/proc/mounts").read_text().splitlines())
    root = next(Path(mount[1]) for mount in mounts if mount[2] == "cgroup2")
    group = root / f"sonde-test-{os.getpid()}"
    (group / "inner").mkdir(parents=True)
    yield group
    (group / "inner").rmdir()
    group.rmdir()


@pytest.fixture
def host():
    """A PID namespace for an agent, and for what it is to see."""
    from agent_support import machine  # only once its asserts are registered for rewriting
    with machine() as made:
        yield made


@pytest.fixture(scope="module")
def chromium():
    with open_browser() as running:
        yield running


@pytest.fixture
def browser(chromium):
    """A page that must meet no error."""
    chromium.problems.clear()
    chromium.requests.clear()
    yield chromium
    chromium.evaluate("0")
    assert not chromium.problems


@pytest.fixture(autouse=True)
def private_environment(tmp_path, monkeypatch):
    """Starts each test in its own empty folder, and hides settings that change what sonde does."""
    monkeypatch.chdir(tmp_path)
    for name in ("DEBUGINFOD_URLS", "NO_COLOR", "SUDO_UID", "SUDO_GID", "SUDO_USER"):
        monkeypatch.delenv(name, raising=False)


def pytest_collection_modifyitems(items):
    if os.geteuid() == 0:
        return
    for item in items:
        if item.get_closest_marker("needs_root") or "backend" in item.fixturenames:
            item.add_marker(pytest.mark.skip(reason="needs root"))


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item):
    """CI runs as root with every package installed, so only missing hardware excuses a skip."""
    report = (yield).get_result()
    needs_hardware = item.get_closest_marker("needs_gpu") or item.get_closest_marker("needs_pmu")
    if report.skipped and not needs_hardware and os.environ.get("CI") and os.geteuid() == 0:
        report.outcome = "failed"
        report.longrepr = f"no test may skip as root in CI: {report.longrepr}"


def pytest_unconfigure(config):
    """Ends the output with the totals, in one fixed form."""
    reporter = config.pluginmanager.get_plugin("terminalreporter")
    if reporter and reporter.stats:
        passed, failed, errors, skipped = (
            len(reporter.stats.get(outcome, []))
            for outcome in ("passed", "failed", "error", "skipped"))
        reporter.write_line(f"{passed} passed, {failed + errors} failed, {skipped} skipped")
