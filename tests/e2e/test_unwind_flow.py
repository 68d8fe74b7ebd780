"""Checks the rules that are derived from instructions, where a file has no CFI."""

import random
import re
import struct
from pathlib import Path

import pytest

from support import BUILD, compile_program, record, run
from unwind_tables import (MACHINES, X86_64, Tables, instructions, judge_flow_analysis,
                           without_cfi)

each_machine = pytest.mark.parametrize("machine", MACHINES, ids=lambda machine: machine.name)


def symbols(machine, path):
    lines = run(machine.tool("nm"), "--defined-only", path).stdout.splitlines()
    return {name: int(address, 16) for address, _, name in map(str.split, lines)}


def entry_point(path):
    return struct.unpack_from("<Q", path.read_bytes(), 24)[0]


@pytest.mark.parametrize("machine, name, least_known", [
    *((machine, "libc.so.6", 0.97) for machine in MACHINES),
    *((machine, "libstdc++.so.6", 0.88) for machine in MACHINES),
    (MACHINES[0], "/usr/bin/python3", 0.7),
], ids=lambda value: getattr(value, "name", None))
def test_derived_rules_agree_with_the_hidden_cfi(machine, name, least_known):
    path = Path(name) if name.startswith("/") else machine.library(name)
    verdicts = judge_flow_analysis(machine, path, Path("hidden"))
    count = sum(map(len, verdicts.values()))
    assert count > 100_000
    assert len(verdicts["wrong"]) / count < 0.001, [hex(address) for address in verdicts["wrong"]]
    assert 1 - len(verdicts["unknown"]) / count > least_known
    assert len(verdicts["other base"]) / count < 0.06


@each_machine
def test_the_compilers_start_up_code_has_exact_rules(machine):
    path = compile_program("empty.c", compiler=machine.tool("gcc"))
    tables, names = Tables(machine, path), symbols(machine, path)
    first = names["deregister_tm_clones"]
    addresses = [address for address in instructions(machine, path)
                 if first <= address < names["main"] or address >= names["_fini"] or
                 names["_init"] <= address < names["_init"] + 20]
    assert len(addresses) > 40
    assert {tables.at(address).kind for address in addresses} == {"cfa"}


@pytest.mark.parametrize("has_cfi", [True, False])
@each_machine
def test_only_the_loaders_entry_code_is_outermost(machine, has_cfi):
    path = machine.library(machine.loader)
    code, start = instructions(machine, path), entry_point(path)
    last = min(address for address, text in code.items()
               if address > start and re.match(r"jmp +\*|br\t", text))
    tables = Tables(machine, path if has_cfi else without_cfi(path, Path("hidden")))
    assert [address for address in code if tables.at(address).kind == "outermost"] == [
        address for address in code if start <= address <= last]


@pytest.mark.parametrize("flags", [(), ("-static",)])
def test_musls_entry_code_is_outermost_and_what_it_calls_is_not(flags):
    machine, path = MACHINES[0], compile_program("empty.c", *flags, compiler="musl-gcc")
    tables, names = Tables(machine, without_cfi(path, Path("hidden"))), symbols(machine, path)
    code = instructions(machine, path)
    assert [address for address in code if tables.at(address).kind == "outermost"] == [
        address for address in code if names["_start"] <= address < names["_start_c"]]


@each_machine
def test_a_librarys_first_function_is_not_outermost(machine):
    path = compile_program("empty.c", "-shared", "-nostdlib", "-Wl,-e,main",
                           compiler=machine.tool("gcc"))
    tables = Tables(machine, without_cfi(path, Path("hidden")))
    assert "outermost" not in {rule.kind for rule in tables.rules}


@pytest.mark.parametrize("compiler", ["gcc", "clang", "musl-gcc"])
def test_a_program_without_cfi_or_frame_pointers_has_whole_stacks(backend, compiler):
    program = compile_program("no_cfi.c", "-O2", "-pthread", "-fomit-frame-pointer",
                              "-fno-asynchronous-unwind-tables", "-fno-unwind-tables",
                              compiler=compiler)
    stacks = record(program, backend=backend).stacks()
    assert {(stack.truncated, *(name.split(".")[0] for name in stack.user[-4:]))
            for stack in stacks if stack.user and stack.user[-1].startswith("inner")} == {
        (False, root, "outer", "realigned", "inner") for root in ("main", "thread_main")}


if X86_64 in MACHINES:
    def test_a_frame_record_is_followed_in_code_that_proves_nothing(backend):
        stacks = record(compile_program("pops_arguments.c", "-O2"), backend=backend).stacks()
        assert {(stack.truncated, *stack.user[-3:]) for stack in stacks if "leaf" in stack.user
                } == {(False, "main", "trampoline", "leaf")}

    def test_both_threads_have_a_rule_after_glibcs_clone_and_clone3():
        tables = Tables(X86_64, X86_64.library("libc.so.6"))
        assert [rule.kind for rule in tables.rules].count("clone") == 2

    def test_instruction_lengths_agree_with_objdump():
        """Tries every opcode of every map, under each kind of prefix, with random operands."""
        rng = random.Random(1)
        escapes = [prefix + escape for prefix in ("", "66", "67", "f2", "f3", "48", "6641")
                   for escape in ("", "0f", "0f38", "0f3a")]
        escapes += ["c5f8", "c5fd", "c5fa", "c4e17d", "c4e279", "c4e2fb", "c4e37d", "8fe878",
                    "8fe978", "8fea78", "62f17c48", "62f1fd48", "62f27d48", "62f3fd48", "62f57c48",
                    "62f67d48"]
        Path("code").write_bytes(b"".join(
            (bytes.fromhex(escape) + bytes([opcode]) + rng.randbytes(10)).ljust(32, b"\x90")
            for escape in escapes for opcode in range(256) for _ in range(2)))
        with open("code", "rb") as code:
            ours = run(BUILD / "tests" / "unwind" / "print-lengths", stdin=code).stdout.split()
        listing = run(X86_64.tool("objdump"), "-D", "-b", "binary", "-m", "i386:x86-64", "-M",
                      "intel64", "--insn-width=16", "code").stdout
        # objdump prints a misplaced prefix on its own, and FWAIT as part of what follows.
        theirs = {int(address, 16) // 32: raw.split() for address, raw, text in
                  re.findall(r"(?m)^ +(\w*[02468ace]0|0):\t(.*)\t(.*)", listing)
                  if not re.search(r"bad|rex\S* *$|\.byte", text) and "9b" not in raw.split()[:4]}
        assert len(theirs) > 6000
        assert [raw for slot, raw in theirs.items() if int(ours[slot]) != len(raw)] == []
