"""Other builds of Lua and LuaJIT than the distribution's."""

import pytest
import test_lua
from environments import environment
from test_lua import (  # noqa: F401
    test_a_coroutine_is_shown_under_what_resumed_it,
    test_a_planted_split_is_found_with_its_lines_and_in_call_order,
    test_calls_and_returns_that_are_half_done_give_no_false_caller)

pytestmark = pytest.mark.needs_root


@pytest.fixture(params=["lua=5.1", "lua=5.3", "lua=5.4", "luajit", "luajit -joff",
                        "luajit-openresty"])
def lua(request):
    package, *flags = request.param.split()
    folder = environment(package.replace("=", "-"), package)
    return [folder / "bin" / ("luajit" if package.startswith("luajit") else "lua"), *flags]


@pytest.mark.parametrize("package, linkage, kind", [
    ("lua5.1", "shared", "resume"), ("lua5.3", "static", "pcall"),
    ("lua5.4", "shared", "unprotected"), ("luajit", "shared", "resume")])
def test_the_other_ways_to_embed_the_distributions_libraries(package, linkage, kind):
    test_lua.test_an_embedded_interpreter_is_found_on_its_own_thread_alone(package, linkage, kind)
