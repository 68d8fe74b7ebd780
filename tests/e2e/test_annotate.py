"""`sonde annotate` puts planted shares on the right lines and instructions."""

import os
import shutil
import time
from pathlib import Path

import pytest

from annotate_support import annotate, assert_beta_is_annotated, line_of, objdump
from scenario import HOST
from support import PROGRAMS, compile_program, record, run, sonde, total

pytestmark = pytest.mark.needs_root


@pytest.fixture
def chain():
    """A recording of ./chain, built here from ./chain.c."""
    for name in ("chain.c", "planted.h"):
        shutil.copy(PROGRAMS / name, name)
    run("gcc", "-O2", "-g", "-o", "chain", "chain.c")
    return record("./chain", 20)


def test_shares_are_on_the_planted_lines_and_instructions(chain):
    [beta] = annotate(chain, "beta")
    assert_beta_is_annotated(beta, "chain")
    assert beta["total"] == total(chain.stacks(), "beta")
    text = sonde("annotate", "beta").stdout
    assert any("%" in line and line.endswith("delta();") for line in text.splitlines())
    assert "changed" not in text


def test_an_inlined_function_has_only_its_own_instructions():
    program = compile_program("inlined.c", "-O2", "-g")
    recording = record(program)
    [inner], [outer] = annotate(recording, "inner"), annotate(recording, "outer")
    assert [line["line"] for line in inner["lines"]] == [line_of("inlined.c", "/* in inner")]
    assert [line["line"] for line in outer["lines"]] == [line_of("inlined.c", "/* in outer")]
    assert 0 < len(inner["instructions"]) < len(outer["instructions"])
    assert len(outer["instructions"]) == len(objdump(program, "outer"))
    assert {item["inlined"] for item in outer["instructions"] if item["self"]} == {"inner"}


def test_a_recursive_function_counts_once_for_a_stack():
    recording = record(compile_program("recursion.c", "-O2", "-g"), 50)
    stacks = recording.stacks()
    name = next(frame for stack in stacks for frame in stack.user if stack.user.count(frame) > 9)
    [function] = annotate(recording, name)
    assert function["total"] == total(stacks, name)
    assert all(item["total"] <= function["total"]
               for item in function["lines"] + function["instructions"])


def test_stripped_code_is_disassembled_within_its_unwind_entry(chain):
    expected = objdump("chain", "leaf")
    run("strip", "-o", "bare", "chain")
    [leaf] = annotate(record("./bare"), f"bare+0x{min(expected):x}")
    assert {int(item["address"], 16) for item in leaf["instructions"]} == expected.keys()


def test_an_instruction_unknown_to_the_disassembler_keeps_the_rest_aligned():
    new = {"amd64": "vpdpbusd 64(%rax), %zmm1, %zmm2", "arm64": ".inst 0x04a0e3e0"}[HOST]
    Path("new.c").write_text(f"""#include "{PROGRAMS}/planted.h"
        int main(int argc, char **argv) {{ if (argc > 1) __asm__("{new}"); SPIN(30); }}""")
    run("gcc", "-O2", "-o", "new", "new.c")
    [main] = annotate(record("./new"), "main")
    assert ({int(item["address"], 16) for item in main["instructions"]}
            == objdump("new", "main").keys())


def test_a_rebuilt_binary_is_not_shown_as_the_recorded_one(chain):
    os.mkdir("kept")
    shutil.move("chain", "kept")
    run("gcc", "-O0", "-g", "-o", "chain", "chain.c")
    [beta] = annotate(chain, "beta")
    assert "rebuilt" in beta["problem"] and not any(i["text"] for i in beta["instructions"])
    assert_beta_is_annotated(*annotate(chain, "beta", "--symfs", "kept"), "kept/chain")


def test_sources_are_found_elsewhere_and_marked_if_newer(chain):
    source = Path("chain.c").read_bytes()
    os.unlink("chain.c")
    assert "--source" in sonde("annotate", "beta").stdout
    os.mkdir("moved")
    Path("moved/chain.c").write_bytes(
        b"\xef\xbb\xbf" + source.replace(b"\n", b"\r\n").replace(b"delta();", b"delta(\x1b[2J);"))
    os.utime("moved/chain.c", (time.time() + 5,) * 2)
    text = sonde("annotate", "beta", "--source", "moved").stdout
    assert "changed since" in text and "SPIN(6);\n" in text and "\x1b" not in text


def test_a_name_may_be_short_but_not_ambiguous(chain):
    assert [function["name"] for function in annotate(chain, "ALPH")] == ["alpha"]
    refusal = sonde("annotate", "a", status=2).stderr
    assert "several" in refusal and "'leaf'" in refusal and "'beta'" in refusal
    assert "'leaf'" in sonde("annotate", "absent", status=2).stderr
    assert "name a function" in sonde("annotate", status=2).stderr
