"""Newer PHPs than the distribution's. conda-forge has no 8.4, so that is the next Debian's."""

from pathlib import Path

import pytest
from environments import environment
from scenario import HOST
from support import ROOT, run
from test_php import (  # noqa: F401
    test_a_planted_split_is_found_with_its_lines_and_in_call_order,
    test_generators_and_fibers_are_shown_under_what_resumed_them)

pytestmark = pytest.mark.needs_root


def from_trixie(kind):
    return run(ROOT / "scripts/fetch-debian", "trixie", HOST, kind, "php8.4-cli",
               timeout=None).stdout.strip()


@pytest.fixture(params=["8.4", "8.5"])
def php(request):
    if request.param != "8.4":
        return [environment(f"php-{request.param}", f"php={request.param}") / "bin/php", "-n"]
    [loader] = Path(from_trixie("libraries")).glob("usr/lib/*/ld-linux-*.so.?")
    return [loader, "--library-path", loader.parent, f"{from_trixie('packages')}/usr/bin/php8.4",
            "-n"]
