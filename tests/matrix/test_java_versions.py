"""Every long-term version of OpenJDK."""

import pytest
from checks import describe
from environments import environment
from java_support import path_in, program
from support import record, total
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


@pytest.mark.parametrize("flags", [[], ["--java"]])
@pytest.mark.parametrize("java", ["21", "25"], indirect=True)
def test_a_virtual_thread_is_cut_where_its_frames_are_in_the_heap(java, flags):
    stacks = record(*program(java, "Virtual"), flags=flags).stacks()
    working = [stack for stack in stacks if "Virtual.work" in stack.user]
    whole = [stack for stack in working if not stack.truncated]
    assert all(path_in(stack, "Virtual.").endswith("outer;middle;inner;work") for stack in whole)
    assert total(whole) > 20 and total(working) - total(whole) > 20, describe(working)
