"""Checks the reduction of CFI row by row against readelf."""

import pytest

from support import compile_program
from unwind_tables import ARM64, MACHINES, Tables, readelf_rows, stub_ranges


def agrees(machine, ours, theirs):
    if ours.kind == "signal":
        return theirs.cfa == "exp" or machine is ARM64
    if ours.kind == "outermost":
        return theirs.return_address in ("u", "r30")
    if theirs.kind == "unsupported":
        return ours.kind == "unsupported"
    if theirs.cfa == "exp":
        theirs = theirs._replace(kind="indirect", cfa=ours.cfa, addend=ours.addend)
    return all(mine == other or (other == "exp" and mine[0] in "fl") or
               (other, mine) == ("u", "lost") for mine, other in zip(ours, theirs))


def binder_range(rows):
    """arm64's lazy binder, whose CFI is 16 bytes off. The scenario of lazy binding checks it."""
    marked = [row for row in rows if row.rule.return_address == "c+8"]
    return range(marked[0].start - 4, marked[-1].end) if marked else range(0)


@pytest.mark.parametrize("name", ["libc.so.6", "libstdc++.so.6", "loader", "static"])
@pytest.mark.parametrize("machine", MACHINES, ids=lambda machine: machine.name)
def test_every_row_of_cfi_agrees_with_readelf(machine, name):
    if name == "static":
        path = compile_program("empty.c", "-static", compiler=machine.tool("gcc"))
    else:
        path = machine.library(machine.loader if name == "loader" else name)
    tables, stubs = Tables(machine, path), stub_ranges(machine, path)
    rows = readelf_rows(machine, path)
    binder = binder_range(rows)
    assert len(binder) < 200
    rows = [row for row in rows if not any(row.start in part for part in (*stubs, binder))]
    pairs = [(row, rule) for row in rows for rule in tables.within(row.start, row.end)]

    assert len(rows) > 1000
    assert [(hex(row.start), row.rule, rule) for row, rule in pairs
            if not agrees(machine, rule, row.rule)] == []
    # What readelf's notation leaves open must stay the exception.
    assert sum(rule.kind != "cfa" or "lost" in rule for _, rule in pairs) < 40
