"""Judges the script frames of any runtime against what was planted in its program."""

import json
import re

from checks import describe
from support import sonde, total

UNKNOWN = {"[unknown]", "[python]", "[javascript]", "[php]", "[lua]", "[java]"}
SCRIPT_FRAME = re.compile(r"(.*) \(([^()]*)\)")
LEAST_SAMPLES = 400


def script_path(stack, file):
    """The functions of that file in the stack, root first, joined by ";"."""
    matches = (SCRIPT_FRAME.fullmatch(frame) for frame in stack.user)
    return ";".join(match[1] for match in matches if match and match[2].endswith(file))


def unknown_frames(stacks):
    return UNKNOWN & {frame for stack in stacks for frame in stack.user}


def query(recording, statement):
    return json.loads(sonde("sql", recording, "--json", statement).stdout)


def steady_state(recording, marker, *flags):
    """All stacks, with script frames or without, from the first sample in the function `marker` to
    the last. `flags` are further filters, such as --thread."""
    [span] = query(recording, f"""
        SELECT min(time_ns) AS first, max(time_ns) AS last FROM samples
        WHERE type = 'cpu'
        AND stack_id IN (SELECT id FROM stacks WHERE instr(folded, '{marker} ('))""")
    assert span["first"] is not None, f"no sample is in {marker}:{describe(recording.stacks())}"
    return recording.stacks("--from", f"{span['first']}ns", "--to", f"{span['last'] + 1}ns", *flags)


def hottest_lines(recording, function):
    """The lines on which that script function was sampled, the most frequent first."""
    return [row["line"] for row in query(recording, f"""
        SELECT line FROM samples JOIN stack_frames USING (stack_id)
        WHERE language IS NOT NULL AND instr(stack_frames.function, '{function} (') = 1
        GROUP BY line ORDER BY sum(count) DESC""")]


def assert_planted_split(stacks, file, shares, due=0, least_samples=LEAST_SAMPLES, margin=0.03):
    """The program in `file` has the call paths and shares of `shares`, such as
    {"main;heavy;spin": 0.75, "main;light;spin": 0.25}, and no others.

    Give it a steady_state(), so that stacks with no script frame count against it. A program that
    takes a few long turns of its own CPU time keeps sampling error small.

    `due` is the number of samples in the CPU time that it plants. While a hypervisor holds a CPU
    up, that time runs on and no timer fires, so the samples that are missing may be any path's."""
    samples = total(stacks)
    assert samples >= least_samples, f"only {samples} samples:{describe(stacks)}"
    paths = {stack: script_path(stack, file) for stack in stacks}

    def is_possible(stack):
        return any(f";{paths[stack]};" in f";{path};" if stack.truncated
                   else f"{path};".startswith(f"{paths[stack]};") for path in shares)

    false = [stack for stack in stacks if paths[stack] and not is_possible(stack)]
    assert not false, f"false callers:{describe(false)}"
    poor = [stack for stack in stacks
            if stack.truncated or not paths[stack] or UNKNOWN & set(stack.user)]
    assert total(poor) <= 0.02 * samples, (
        f"{total(poor)} of {samples} samples are not fully named:{describe(poor)}")
    due = max(due, samples)
    for path, share in shares.items():
        found = total(stack for stack in stacks if paths[stack] == path)
        assert found / due - margin <= share <= (found + due - samples) / due + margin, (
            f"{path} has {found} of {samples} samples:{describe(stacks)}")


def assert_in_order(stack, *patterns):
    """The stack has frames that match these, from its root inward, with any others between."""
    frames = iter(stack.frames)
    for pattern in patterns:
        assert any(re.fullmatch(pattern, frame) for frame in frames), (
            f"no {pattern} in its place:{describe([stack])}")
