"""The agent on the oldest kernels, where the whole machine is in its scope."""

import json

from pytest import approx

from agent_support import MEMORY, OFF_CPU, ON_CPU, configuration, rule
from scenario import Program, Scenario
from support import Recording, total
from test_guests import in_guests
from test_trace_guests import OLDEST

SHIFTING = (Scenario("shifting", Program("shifting.c", "-O2 -pthread"), {}),)


def script(backend, **profile):
    """Time in a guest is counted in instructions, so these waits are always long enough. The
    thread starts while the agent is busy with its first unwind tables."""
    settings = configuration([rule("^shifting$", ON_CPU, OFF_CPU, MEMORY)],
                             {"off_cpu": {"disabled": False}, **profile}, backend=backend)
    return f"""echo '{json.dumps(settings)}' >agent.yaml
        cp shifting unwanted
        sonde agent -c agent.yaml --data data 2>log &
        until grep -q 'storing every' log; do kill -0 $!; sleep 1; done
        (sleep 3; printf 'lease 16\\nbefore 300\\nthread 1000\\nbefore 700\\n'; sleep 8
         echo 'exec ./unwanted'; sleep 2; echo 'after 300') | ./shifting
        kill $!; wait $!; rm unwanted; cat log >&2"""


def assert_only_the_member_is_stored(outcome, margin):
    outcome.assert_succeeded()
    assert outcome.stdout.split() == ["done"] * 6
    data = Recording(outcome.recording.path.with_name("data"))
    stacks = data.stacks()
    assert {stack.process for stack in stacks} == {"shifting"}
    assert [total(stacks, "before"), total(stacks, "in_thread")] == approx([99, 99], abs=margin)
    assert total(stacks, "after") == 0
    assert total(data.stacks("--type", "off-cpu"), "main") > 1e6
    return data


@in_guests("agent-bpf", script("bpf", memory={"disabled": False, "report_interval": "1s"}),
           guests=OLDEST, scenarios=SHIFTING)
def test_every_feature_works_on_bpf(outcome):
    # The timer is the CPU's, which the member shares with the agent: four binomial deviations.
    data = assert_only_the_member_is_stored(outcome, margin=28)
    assert total(data.stacks("--type", "mem-alloc"), "lease") == 16 << 20


@in_guests("agent-perf", script("perf"), guests=OLDEST, scenarios=SHIFTING)
def test_perf_lets_go_at_exec_without_the_kernels_help(outcome):
    assert_only_the_member_is_stored(outcome, margin=8)
