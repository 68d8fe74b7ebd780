"""Python frames, with the distribution's interpreter."""

import pytest
from script_support import assert_in_order, assert_planted_split, hottest_lines, steady_state
from support import PROGRAMS, record

pytestmark = pytest.mark.needs_root
PLANTED = {"<module>;steady;heavy;spin": 0.75, "<module>;steady;light;spin": 0.25}


@pytest.fixture
def python():
    return "/usr/bin/python3"


def test_a_planted_split_is_found_with_its_lines_and_in_call_order(python):
    recording = record(python, PROGRAMS / "planted.py", 1, backend="bpf")
    stacks = steady_state(recording, "steady")
    assert_planted_split(stacks, "planted.py", PLANTED)
    assert hottest_lines(recording, "light") == [20]
    assert hottest_lines(recording, "spin")[0] == 12
    loop = "_PyEval_EvalFrameDefault"
    hottest = max((stack for stack in stacks if "light (planted.py)" in stack.user
                   and loop in stack.user[-2:]), key=lambda stack: stack.value)
    assert_in_order(hottest, "Py_RunMain", r"<module> .*", r"light .*", loop, r"spin .*")
