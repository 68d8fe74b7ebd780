"""Every version of CPython. A "t" marks a free-threaded build."""

import pytest
from environments import environment
from test_python import (  # noqa: F401
    test_a_planted_split_is_found_with_its_lines_and_in_call_order)

pytestmark = pytest.mark.needs_root
VERSIONS = ("3.8", "3.9", "3.10", "3.11", "3.12", "3.13", "3.13t", "3.14", "3.14t", "3.15")


@pytest.fixture(params=VERSIONS)
def python(request):
    version = request.param
    extras = ["python-freethreading"] * version.endswith("t")
    folder = environment(f"python-{version}", f"python={version.rstrip('t')}", *extras)
    return folder / "bin" / f"python{version}"
