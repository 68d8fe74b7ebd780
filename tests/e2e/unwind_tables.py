"""Reads a file's unwind rules both from Sonde's tables and from binutils, for either machine."""

import bisect
import collections
import dataclasses
import platform
import re
import struct
from pathlib import Path

from support import BUILD, run

PT_GNU_EH_FRAME = 0x6474e550

Rule = collections.namedtuple("Rule", "kind cfa addend return_address frame_pointer extra")
Row = collections.namedtuple("Row", "start end rule")


@dataclasses.dataclass(frozen=True)
class Machine:
    name: str
    triplet: str
    loader: str
    registers: tuple  # readelf's names, by DWARF number
    followed: tuple  # the frame pointer and the extra register

    def tool(self, name):
        return f"{self.triplet}-{name}"

    def library(self, name):
        return Path(run(self.tool("gcc"), f"-print-file-name={name}").stdout.strip()).resolve()


X86_64 = Machine("x86_64", "x86_64-linux-gnu", "ld-linux-x86-64.so.2",
                 (*"rax rdx rcx rbx rsi rdi rbp rsp".split(), *(f"r{n}" for n in range(8, 16))),
                 ("rbp", "rbx"))
ARM64 = Machine("arm64", "aarch64-linux-gnu", "ld-linux-aarch64.so.1",
                (*(f"x{n}" for n in range(31)), "sp"), ("x29", "x19"))
MACHINES = (X86_64, ARM64) if platform.machine() == "x86_64" else (ARM64,)


class Tables:
    """Sonde's rules for a file."""

    def __init__(self, machine, path):
        output = run(BUILD / "tests" / "unwind" / f"print-tables-{machine.name}", path).stdout
        lines = [line.split() for line in output.splitlines()]
        self.starts = [int(words[0], 16) for words in lines]
        self.rules = [Rule(*words[1:]) for words in lines]

    def at(self, address):
        return self.rules[bisect.bisect_right(self.starts, address) - 1]

    def within(self, start, end):
        first = bisect.bisect_right(self.starts, start) - 1
        return self.rules[first:bisect.bisect_left(self.starts, end)]


def _rule(machine, cells, return_register):
    cfa = cells["CFA"]
    if cfa != "exp":
        register, offset = re.fullmatch(r"(\w+)([+-]\d+)", cfa).groups()
        cfa = f"r{machine.registers.index(register)}{offset}"
    places = [cells.get(name, "u") for name in ("ra", *machine.followed)]
    places = ["u" if place == "s" else place for place in places]
    if places[0] == "u" and machine is ARM64:
        places[0] = f"r{return_register}"
    moves_stack = cells.get("rsp", cells.get("sp", "u")) not in ("u", "v+0")
    return Rule("unsupported" if moves_stack else "cfa", cfa, "0", *places)


def readelf_rows(machine, path):
    """Every row of the file's CFI. readelf prints "u" both for undefined and for unchanged."""
    text = run(machine.tool("readelf"), "--debug-dump=frames-interp,no-follow-links", path).stdout
    initial, return_registers, rows = {}, {}, []
    for block in re.sub(r" \(\w+\)", "", text).split("\n\n"):
        title, *table = [line.split() for line in block.strip().splitlines()] or [[]]
        if "CIE" in title:
            return_registers[title[0]] = title[-1].removeprefix("ra=")
        link = return_registers.get(title[4][4:] if "FDE" in title else "".join(title[:1]))
        steps = [(int(words[0], 16), _rule(machine, dict(zip(table[0], words)), link))
                 for words in table[1:]]
        if "CIE" in title and steps:
            initial[title[0]] = steps[-1][1]
        elif "FDE" in title:
            start, end = (int(word, 16) for word in title[5][3:].split(".."))
            steps = steps or [(start, initial[title[4][4:]])]
            ends = [address for address, _ in steps[1:]] + [end]
            rows += [Row(address, min(until, end), rule)
                     for (address, rule), until in zip(steps, ends) if address < min(until, end)]
    return rows


def stub_ranges(machine, path):
    """The PLT sections, whose rules do not come from CFI."""
    text = run(machine.tool("readelf"), "--sections", "--wide", path).stdout
    return [range(int(start, 16), int(start, 16) + int(size, 16))
            for start, size in re.findall(r" \.i?plt\S* +PROGBITS +(\w+) \w+ (\w+)", text)]


def instructions(machine, path):
    """The text of each instruction, by address, without the padding, which never runs."""
    text = run(machine.tool("objdump"), "--disassemble", "--no-show-raw-insn", path).stdout
    return {int(address, 16): rest for address, rest in re.findall(r"(?m)^ +(\w+):\t(.*)", text)
            if not re.match(r"(data16 |cs )*nop|xchg +%ax,%ax|int3|udf", rest)}


def without_cfi(path, copy):
    """Writes a copy in which neither a section's name nor a program header leads to the CFI."""
    data = bytearray(path.read_bytes().replace(b".eh_frame\0", b".no_frame\0")
                     .replace(b".debug_frame\0", b".debug_blank\0"))
    (table,), (count,) = struct.unpack_from("<Q", data, 32), struct.unpack_from("<H", data, 56)
    for header in range(table, table + 56 * count, 56):
        if struct.unpack_from("<I", data, header) == (PT_GNU_EH_FRAME,):
            struct.pack_into("<I", data, header, 0)
    copy.write_bytes(data)
    return copy


def _judge(ours, theirs, is_call):
    if ours.kind not in ("cfa", "indirect"):
        return "wrong" if ours.kind == "outermost" else "unknown"
    # Between a save and the first change, and after a restore, a value is in both places. So only
    # at a call must a value that the CFI has in a slot be taken from there.
    if any(mine != other and other[0] == "c" and (mine[0] == "c" or (is_call and mine != "lost"))
           for mine, other in zip(ours[3:], theirs[3:])):
        return "wrong"
    if ours.kind != "cfa" or ours.cfa.split("+")[0] != theirs.cfa.split("+")[0]:
        return "other base"
    return "right" if ours.cfa == theirs.cfa else "wrong"


def judge_flow_analysis(machine, path, copy):
    """Hides the file's CFI and compares the derived rule of each instruction with the real one.

    Gives the addresses by verdict."""
    tables, stubs = Tables(machine, without_cfi(path, copy)), stub_ranges(machine, path)
    texts = instructions(machine, path)
    addresses = list(texts)
    verdicts = collections.defaultdict(list)
    for start, end, theirs in readelf_rows(machine, path):
        if (theirs.kind == "cfa" and theirs.cfa != "exp" and theirs.return_address != "u" and
                not any(start in section for section in stubs)):
            first, last = bisect.bisect_left(addresses, start), bisect.bisect_left(addresses, end)
            for address in addresses[first:last]:
                is_call = texts[address].startswith(("call", "bl\t", "blr"))
                verdicts[_judge(tables.at(address), theirs, is_call)].append(address)
    return verdicts
