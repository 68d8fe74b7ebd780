"""`sonde doctor` under settings that only a guest may change."""

import json

from test_guests import HIDE_BTF, in_guests, setting


def checks(outcome):
    outcome.assert_succeeded()
    return {check["name"]: check for check in json.loads(outcome.stdout)["checks"]}


@in_guests("doctor-user", setting("perf_event_paranoid", 3), "su user -c 'sonde doctor --json'")
def test_a_refused_user_gets_the_remedies(outcome):
    found = checks(outcome)
    assert found["perf-events"]["status"] == found["kernel-symbols"]["status"] == "broken"
    assert "sysctl kernel.perf_event_paranoid=1" in found["perf-events"]["remedy"]
    assert "sudo" in found["bpf"]["remedy"] and found["kprobes"]["status"] == "ok"


@in_guests("doctor-btf", HIDE_BTF, "sonde doctor --json")
def test_a_kernel_without_btf_is_told_of_the_flag(outcome):
    found = checks(outcome)
    assert found["bpf"]["status"] == "broken" and "record --btf" in found["btf"]["remedy"]
