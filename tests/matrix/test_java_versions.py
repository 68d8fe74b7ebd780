"""Every long-term version of OpenJDK."""

import pytest
from environments import environment
from test_java import (  # noqa: F401
    test_the_agent_can_be_started_again_in_a_container_under_another_user,
    test_the_agent_finds_a_planted_split_in_inlined_methods_and_counts_time_once,
    test_without_the_agent_a_planted_split_is_found_with_no_flag,
    test_without_the_agent_every_kind_of_frame_is_in_call_order)

pytestmark = pytest.mark.needs_root
VERSIONS = ("11", "17", "21", "25")


@pytest.fixture(params=VERSIONS)
def java(request):
    folder = environment(f"java-{request.param}", f"openjdk={request.param}")
    return folder / "lib" / "jvm" / "bin" / "java"


@pytest.fixture
def backend():
    """The default tests cover both."""
    return "bpf"
