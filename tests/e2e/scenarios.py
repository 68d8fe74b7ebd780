"""The known-answer scenarios. Each runs on both back ends, here and in every guest."""

import json
import re

from checks import MINIMUM_SAMPLES, End, describe
from scenario import HOST, Program, Scenario
from support import total

FRAME_LIMIT = 8000
NO_CFI = "-fno-asynchronous-unwind-tables -fno-unwind-tables"
FRAME_POINTERS = "-fno-omit-frame-pointer -mno-omit-leaf-frame-pointer"
CHAIN = {"<main>;alpha;leaf": 0.5, "<main>;beta;delta;leaf": 0.3, "<main>;beta": 0.2}
TEMPLATES = {
    "<main>;Scene::draw;inlined_outer;inlined_inner;Polygon<9>::measure": 0.75,
    "<main>;Scene::draw;Polygon<3>::measure": 0.25,
}
CPP_NAMES = ((r"geometry::([^;(]*)(\(\))?;", r"\1;"),)
RUST = {"<rust>;chain::alpha;chain::leaf": 0.75, "<rust>;chain::beta;chain::leaf": 0.25}
RUST_START = ((r"^_start;.*;main;.*lang_start.*;chain::main;", "<rust>;"),)
GO = {"<go>;main.alpha;main.leaf": 0.75, "<go>;main.beta;main.leaf": 0.25}
GO_START = ((r"^runtime\.goexit(\.abi0)?;runtime\.main;main\.main;", "<go>;"),)
IN_HANDLER = "<main>;leaf;<signal>;on_outer_signal;leaf"
SIGNALS = {"<main>;leaf": 1 / 3, IN_HANDLER: 1 / 3,
           f"{IN_HANDLER};<signal>;on_inner_signal;leaf": 1 / 3}
FRAMES = {f"<main>;{name};leaf": 1 / 3 for name in ("with_alloca", "over_aligned", "large")}
FRAME_FLAGS = "-O2 -g -fno-stack-clash-protection"
PLT_FLAGS = "-O2 -fno-builtin -Wl,-z,lazy"
CALLER = {"<main>;caller": 1}
SURVIVOR = {"<thread>;survivor;leaf": 1}


def some_stacks_match(pattern, share=0.0):
    """A check that the samples reached the code that the scenario is about."""
    def check(result):
        matching = total(s for s in result.stacks if re.search(pattern, ";".join(s.frames)))
        assert matching > share * total(result.stacks), (
            f"{matching} samples match {pattern}:{describe(result.stacks)}")
    return check


def keeps_the_innermost_frames(result):
    depths = {len(stack.user) for stack in result.stacks if stack.user[-1:] == ("leaf",)}
    assert 512 <= min(depths) and max(depths) <= FRAME_LIMIT


def has_its_named_reason(result):
    assert total(stack for stack in result.stacks if stack.truncated) >= MINIMUM_SAMPLES
    assert all(stack.truncated and len(stack.user) <= 1 for stack in result.stacks if stack.user)
    assert "32-bit" in json.dumps(result.recording.report("--process", "task-32-bit")["capture"])


IN_STUB = some_stacks_match(r"caller;([^;]*plt[^;]*)$")
IN_VDSO = some_stacks_match(r"caller;\w*clock_gettime[^;]*;[^;]*(vdso|clock_gettime)", 0.3)
IN_BINDER = some_stacks_match(r"caller;(_dl_runtime_resolve|ld-linux)[^;]*;")

LANGUAGES = [
    *(Scenario(f"{compiler}{level}", Program("chain.c", f"{level} -g", compiler), CHAIN)
      for compiler in ("gcc", "clang") for level in ("-O0", "-O2")),
    Scenario("cpp-gcc", Program("templates.cpp"), TEMPLATES, rewrites=CPP_NAMES),
    Scenario("cpp-clang", Program("templates.cpp", compiler="clang++"), TEMPLATES,
             rewrites=CPP_NAMES),
    Scenario("rust", Program("chain.rs", "-O"), RUST, rewrites=RUST_START, architectures=(HOST,)),
    # Go preempts by signals on a stack of their own, which a copy of the stack cannot get past.
    Scenario("go", Program("chain.go", ""), GO, End.NEARLY_WHOLE, rewrites=GO_START),
    Scenario("go-stripped", Program("chain.go", "-ldflags=-s"), GO, End.NEARLY_WHOLE,
             rewrites=GO_START),
]

BUILDS = [
    Scenario("stripped", Program("chain.c", "-O2 -fomit-frame-pointer", stripped=True), CHAIN),
    Scenario("static", Program("chain.c", "-O2 -static"), CHAIN),
    Scenario("frame-pointers", Program("chain.c", f"-O0 {NO_CFI} {FRAME_POINTERS}"), CHAIN),
    Scenario("no-unwind-info", Program("chain.c", f"-O2 {NO_CFI} -fomit-frame-pointer"), CHAIN),
    Scenario("pac-ret", Program("chain.c", "-O2 -mbranch-protection=standard"), CHAIN,
             architectures=("arm64",)),
    Scenario("pac-ret-signals", Program("signals.c", "-O2 -mbranch-protection=pac-ret+leaf"),
             SIGNALS, architectures=("arm64",)),
    Scenario("task-32-bit",
             Program("task32.c", "-O1 -nostdlib -static -fuse-ld=lld", "clang", is_32_bit=True), {},
             check=has_its_named_reason),
]

PROCESSES = [
    Scenario("threads", Program("threads.c", "-O2 -g -pthread"),
             {"<main>;leaf": 0.2, "<thread>;first_worker;leaf": 0.5,
              "<thread>;second_worker;leaf": 0.3}),
    Scenario("fork", Program("fork.c"),
             {"<main>;in_child;leaf": 2 / 3, "<main>;in_parent;leaf": 1 / 3}),
    Scenario("exec", Program("exec.c", "-O2 -no-pie"),
             {"<main>;before_exec": 0.5, "<main>;after_exec": 0.5},
             helpers=(Program("exec.c", "-O2 -no-pie -DSTAGE=after_exec -DFRAME_BYTES=400",
                              name="exec-second"),),
             command="$PROGRAM ./exec-second"),
    Scenario("short-lived", Program("short_lived.c"),
             {"<constructors>;before_main;leaf": 0.5, "<main>;leaf": 0.5},
             command="for _ in $(seq 30); do $PROGRAM; done"),
    Scenario("main-exits", Program("main_exits.c", "-O2 -pthread"), SURVIVOR),
    Scenario("main-has-exited", Program("main_exits.c", "-O2 -pthread"), SURVIVOR, script="""
        mkfifo gate
        $PROGRAM gate >/dev/null 2>&1 &
        trap "kill $! 2>/dev/null || true" EXIT
        until grep -q zombie /proc/$!/status; do sleep 0.01; done
        $RECORD -p $! -- cat gate"""),
    Scenario("dlopen", Program("dlopen.c"),
             {f"<main>;use_{name};use;plugin_run;{name}_leaf": 0.5 for name in ("first", "second")},
             End.MOSTLY_WHOLE,
             helpers=(Program("plugin.c", "-O2 -shared -fPIC", name="first.so"),
                      Program("plugin.c", "-O2 -shared -fPIC -DLEAF=second_leaf -DFRAME_BYTES=400",
                              name="second.so")),
             command="$PROGRAM ./first.so ./second.so"),
]

SHAPES = [
    *(Scenario(f"deep-{depth}", Program("recursion.c"), {f"<main>;{'descend;' * depth}leaf": 1},
               command=f"$PROGRAM {depth}")
      for depth in (600, 1500)),  # the kernel leaves all past 1,024 frames to the host
    Scenario("deep-9000", Program("recursion.c"), {f"<main>;{'descend;' * 9000}leaf": 1},
             End.TRUNCATED, check=keeps_the_innermost_frames,
             script="$RECORD -F 199 -- $PROGRAM 9000 400"),  # an emulated host cannot unwind more
    Scenario("signals", Program("signals.c"), SIGNALS),
    Scenario("sigaltstack", Program("signals.c"), SIGNALS, End.WHOLE, End.TRUNCATED,
             command="$PROGRAM alternate"),
    Scenario("stub-ld", Program("plt.c", PLT_FLAGS), CALLER, check=IN_STUB),
    Scenario("stub-lld", Program("plt.c", f"{PLT_FLAGS} -fuse-ld=lld", "clang"), CALLER,
             check=IN_STUB),
    Scenario("lazy-ld", Program("plt.c", PLT_FLAGS), CALLER, check=IN_BINDER,
             command="LD_BIND_NOT=1 $PROGRAM"),
    Scenario("lazy-lld", Program("plt.c", f"{PLT_FLAGS} -fuse-ld=lld", "clang"), CALLER,
             check=IN_BINDER, command="LD_BIND_NOT=1 $PROGRAM"),
    Scenario("clock", Program("vdso.c"), CALLER, check=IN_VDSO),
    *(Scenario(f"frames-{compiler}", Program("frames.c", FRAME_FLAGS, compiler), FRAMES)
      for compiler in ("gcc", "clang")),
    *(Scenario(f"frame-{shape}", Program("frames.c", FRAME_FLAGS), {f"<main>;{shape};leaf": 1},
               end_on_perf=End.TRUNCATED, command=f"$PROGRAM {shape}")
      for shape in ("huge", "untouched")),
    Scenario("noreturn", Program("noreturn.c", "-Os -g -fno-toplevel-reorder"),
             {"<main>;doomed;finish": 1}),
    Scenario("in-kernel", Program("in_kernel.c"), {"<main>;reader": 1},
             check=some_stacks_match(r"reader;(\S+_\[k\];)*\w*sys_read_\[k\];vfs_read_\[k\]", 0.5)),
]

SCENARIOS = {scenario.name: scenario for scenario in (*LANGUAGES, *BUILDS, *PROCESSES, *SHAPES)}
