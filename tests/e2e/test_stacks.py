"""Records programs whose call paths and time shares are known, on this machine's kernel."""

import os

import pytest

from checks import assert_same_share, assert_share
from scenario import HOST
from scenarios import SCENARIOS
from support import SONDE, Recording, record, run, total


@pytest.mark.parametrize("name", [s.name for s in SCENARIOS.values() if HOST in s.architectures])
def test_stacks_are_the_planted_ones(name, backend, tmp_path):
    scenario = SCENARIOS[name]
    scenario.install(tmp_path, HOST)
    (tmp_path / "sonde").symlink_to(SONDE)
    environment = {**os.environ, "PROGRAM": f"./{name}", "COMMAND": scenario.command,
                   "RECORD": f"./sonde record --backend {backend} -F 999"}
    run("sh", "-ec", scenario.script or '$RECORD -- sh -ec "$COMMAND"', env=environment)

    recording = Recording(tmp_path / "recording.sonde")
    assert recording.report()["capture"]["backend"] == backend
    scenario.judge(recording, recording.stacks(), backend, HOST)


@pytest.mark.needs_root
def test_the_back_ends_agree_on_each_share_and_with_the_plan():
    program = SCENARIOS["gcc-O2"].program.build(HOST)
    bpf, perf = (record(program, 60, backend=backend).stacks() for backend in ("bpf", "perf"))
    shares = {"main": 1, "leaf": 0.8, "alpha": 0.5, "beta": 0.5, "delta": 0.3}
    for function, share in shares.items():
        assert_same_share(bpf, perf, function)
        for stacks in (bpf, perf):
            assert_share(total(stacks, function), total(stacks), share, function)
