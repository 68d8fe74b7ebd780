"""The build without BPF, and the demo."""

import json
import re

import pytest

from install_support import build_from_git
from support import ROOT, SONDE, compile_program, run


@pytest.mark.needs_root
def test_a_build_without_bpf_uses_no_bpf_tool_and_records_by_perf_events():
    folder = build_from_git()
    used = "".join(run("ninja", "-C", folder, "-t", tool, *targets).stdout
                   for tool, *targets in (["commands", "sonde"], ["deps"]))
    assert not re.findall(r"\bclang |bpftool|libbpf|-lbpf|/include/bpf/", used)

    program = compile_program("chain.c", "-O2")
    run(folder / "sonde", "record", "-F", 999, "--", program)
    capture = json.loads(run(SONDE, "report", "--json").stdout)["capture"]
    assert capture["backend"] == "perf" and capture["complete_stacks"] > 0
    refusal = run(folder / "sonde", "record", "--backend", "bpf", "--", program, status=125)
    assert "without BPF" in refusal.stderr


@pytest.mark.needs_root
def test_the_demo_prints_a_report_and_says_where_its_page_is():
    result = run(ROOT / "scripts" / "demo", timeout=None)
    assert "count_by_searching" in result.stdout
    with open(re.search(r"wrote (.*\.html)\.", result.stderr)[1]) as page:
        assert "count_by_searching" in page.read()
