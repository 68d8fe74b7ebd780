"""Judges a profile against the call paths and shares that were planted in its program.

A path is frames joined by ";". The C library's frames around the program's own, whose names
depend on what symbols are installed, are first rewritten as <main>, <thread> and <signal>."""

import dataclasses
import enum
import math
import re

from support import total

MINIMUM_SAMPLES = 20
SIGMAS = 4.5  # a sound profile fails one comparison in 150,000

UNNAMED_LIBC = r"libc\.so\.6\+0x[0-9a-f]+"
TRAMPOLINE = rf"__restore_rt|__kernel_rt_sigreturn|{UNNAMED_LIBC}|linux-vdso\.so\.1\+0x\w+"
START = r"^_start;__libc_start_main\w*;"
RUNTIME_FRAMES = (
    (rf"{START}(__libc_start_call_main|{UNNAMED_LIBC});main;", "<main>;"),
    (rf"{START}(call_init;)?(?=before_main;)", "<constructors>;"),
    (rf"^(\w*clone3?|thread_start|{UNNAMED_LIBC});(start_thread|{UNNAMED_LIBC});", "<thread>;"),
    (rf"(?<![^;])({TRAMPOLINE});(?=on_\w+_signal;)", "<signal>;"),
)
# A truncated stack may start anywhere in those frames.
CUT_RUNTIME_FRAMES = (
    (r"^([^;]*libc[^;]*;)*main;", "<main>;"),
    (r"^(runtime\.main;)?main\.main;", "<go>;"),
)


class End(enum.Enum):
    """How the stacks on a path must end."""

    WHOLE = enum.auto()
    NEARLY_WHOLE = enum.auto()
    MOSTLY_WHOLE = enum.auto()
    TRUNCATED = enum.auto()


def assert_share(count, samples, share, what):
    """Allows for sampling error, and for the little that a program does beside its plan."""
    margin = SIGMAS * math.sqrt(share * (1 - share) / samples) + 0.03 + 2 / samples
    assert abs(count / samples - share) <= margin, (
        f"{what} has {count} of {samples} samples, not {share:.0%} ± {margin:.0%}")


def assert_same_share(first, second, function):
    """A two-sample test of the share of stacks that pass through a function."""
    counts = [total(stacks, function) for stacks in (first, second)]
    sizes = [total(stacks) for stacks in (first, second)]
    assert all(counts), f"{function} is missing from a profile"
    pooled = sum(counts) / sum(sizes)
    margin = SIGMAS * math.sqrt(pooled * (1 - pooled) * (1 / sizes[0] + 1 / sizes[1])) + 0.01
    assert abs(counts[0] / sizes[0] - counts[1] / sizes[1]) <= margin, (
        f"{function} has {counts[0]} of {sizes[0]} samples, against {counts[1]} of {sizes[1]}")


def rewritten(stack, rewrites):
    text = "".join(f"{frame};" for frame in stack.user)
    for pattern, replacement in (*rewrites, *RUNTIME_FRAMES, *CUT_RUNTIME_FRAMES * stack.truncated):
        text = re.sub(pattern, replacement, text)
    return dataclasses.replace(stack, user=tuple(text.split(";")[:-1]))


def describe(stacks):
    """The stacks as folded lines, hottest first, with recursion shortened."""
    lines = (f"{stack.value:6} {'[truncated];' * stack.truncated}{';'.join(stack.user)};"
             for stack in sorted(stacks, key=lambda stack: -stack.value)[:12])
    return "".join("\n" + re.sub(r"(\w+;)\1{3,}", lambda run: f"{run[0].count(';')} x {run[1]}",
                                 line) for line in lines)


def own_part(stack, functions):
    """The stack up to its innermost planted function; what that called is a library's business."""
    depth = max((i + 1 for i, frame in enumerate(stack.user) if frame in functions), default=0)
    return ";".join(stack.user[:depth])


def is_possible(part, truncated, paths):
    """A whole stack must start as a path does, and a truncated one be an unbroken piece of one."""
    if truncated:
        return any(f";{part};" in f";{path};" for path in paths)
    return any(f"{path};".startswith(f"{part};") for path in paths)


def has_torn_registers(stack):
    """To enter or leave a signal handler, the kernel rewrites the saved registers one by one."""
    return any(re.search("do_signal|do_notify_resume|rt_sigreturn", name) for name in stack.kernel)


def assert_planted(stacks, shares, end):
    """No stack is false, they end as they should, and each path has its share of the samples."""
    functions = {frame for path in shares for frame in path.split(";")}
    parts = {stack: own_part(stack, functions) for stack in stacks}
    planted = [stack for stack in stacks if parts[stack]]
    samples = total(planted)
    assert samples >= max(MINIMUM_SAMPLES, total(stacks) / 3), (
        f"only {samples} of {total(stacks)} samples are in planted code:{describe(stacks)}")

    false = [stack for stack in planted if not is_possible(parts[stack], stack.truncated, shares)]
    assert total(false) <= 1 and all(map(has_torn_registers, false)), (
        f"false stacks:{describe(false)}")

    truncated = [stack for stack in stacks if stack.truncated]
    if end is End.WHOLE:
        # A sample may land in start-up code, or in the page fault that makes the stack grow.
        in_planted_code = total(stack for stack in truncated if parts[stack])
        excused = in_planted_code <= 2 and total(truncated) <= 3 + total(stacks) / 50
        assert excused, f"truncated stacks:{describe(truncated)}"
    elif end is End.NEARLY_WHOLE:
        assert total(truncated) <= 3 + samples / 20, f"truncated stacks:{describe(truncated)}"
    elif end is End.MOSTLY_WHOLE:
        assert total(truncated) <= samples / 2, f"most stacks are truncated:{describe(truncated)}"
    elif end is End.TRUNCATED:
        assert total(truncated) >= samples / 2, f"too few stacks are truncated:{describe(stacks)}"

    # A truncated stack may be the end of several paths, so it bounds their shares from both sides.
    for path, share in shares.items():
        certain = total(s for s in planted if not s.truncated and parts[s] == path)
        possible = total(s for s in planted if s.truncated and f";{path}".endswith(f";{parts[s]}"))
        nearest = min(max(round(share * samples), certain), certain + possible)
        assert nearest, f"no stack is on {path[-200:]}:{describe(stacks)}"
        assert_share(nearest, samples, share, path[-200:])
