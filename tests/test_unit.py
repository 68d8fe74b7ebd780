"""Runs each C unit test in its own process, both plain and under ASan and UBSan."""

import os

import pytest

from support import BUILD, run

BUILDS = {"plain": BUILD, "sanitized": BUILD / "sanitized"}
ENVIRONMENT = {
    "G_SLICE": "always-malloc",  # GLib's own allocator would hide overruns and leaks
    "G_DEBUG": "gc-friendly",
    "UBSAN_OPTIONS": "halt_on_error=1:print_stacktrace=1",
}
SEED = "R02S5f1c0a3e9b7d24686c1e8d50a4b3f792"


def unit_test_paths():
    listing = run(BUILD / "tests" / "unit-tests", "-l").stdout
    return [line for line in listing.splitlines() if line.startswith("/")]


@pytest.mark.parametrize("path", unit_test_paths())
@pytest.mark.parametrize("build", BUILDS)
def test_unit(build, path):
    result = run(BUILDS[build] / "tests" / "unit-tests", "-p", path, f"--seed={SEED}",
                 env={**os.environ, **ENVIRONMENT}, status=None)
    assert result.returncode == 0, result.stdout + result.stderr
    _, skipped, reason = result.stdout.partition("# SKIP")
    if skipped:
        pytest.skip(reason.splitlines()[0].strip())
    assert f"ok 1 {path}\n" in result.stdout
