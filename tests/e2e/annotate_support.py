"""Reads `sonde annotate --json`, and holds its instructions against objdump's."""

import json
import re

from support import PROGRAMS, run, sonde


def annotate(recording, function, *flags):
    return json.loads(sonde("annotate", recording, function, "--json", *flags).stdout)["functions"]


def line_of(source, text):
    return 1 + next(number for number, line
                    in enumerate((PROGRAMS / source).read_text().splitlines()) if text in line)


def objdump(program, function, tool="objdump"):
    """Each instruction's text, by address."""
    listing = run(tool, f"--disassemble={function}", "--no-show-raw-insn", program).stdout
    return {int(address, 16): text
            for address, text in re.findall(r"^ +([0-9a-f]+):\t(.*)$", listing, re.M)}


def assert_beta_is_annotated(beta, program, tool="objdump"):
    """chain.c's beta spends 60% of its time in a call of delta, and 40% on a line of its own."""
    shares = {line["line"]: line["total"] / beta["total"] for line in beta["lines"]}
    assert abs(shares[line_of("chain.c", "    delta();")] - 0.6) < 0.12
    assert abs(shares[line_of("chain.c", "SPIN(6)")] - 0.4) < 0.12

    expected = objdump(program, "beta", tool)
    instructions = {int(item["address"], 16): item for item in beta["instructions"]}
    assert instructions.keys() == expected.keys()
    for address, item in instructions.items():
        assert item["text"][:1] == expected[address][:1], (item, expected[address])
    [call] = [address for address, text in expected.items() if "<delta>" in text]
    assert instructions[call]["text"].endswith("<delta>")
    assert abs(instructions[call]["total"] / beta["total"] - 0.6) < 0.12
    assert sum(item["total"] for item in instructions.values()) == beta["total"]
    assert sum(item["self"] for item in instructions.values()) == beta["self"]
