"""What the tests of Node.js share with those in guests and of other versions."""

from script_support import assert_planted_split, query, steady_state

STEADY = "<anonymous>;steady"
PLANTED = {f"{STEADY};repeat;heavy;spin": 0.75, f"{STEADY};repeat;light;spin": 0.25,
           f"{STEADY};cpuTime": 0}

# Debian's Node.js 18 is a stripped libnode.so, and reads some of its own modules from /usr/share.
DEBIAN_PACKAGES = ("nodejs", "libnode108", "node-acorn", "node-cjs-module-lexer", "node-undici",
                   "libbrotli1", "libc-ares2", "libicu72", "libnghttp2-14", "libssl3", "libuv1",
                   "zlib1g")


def steady_threads(recording):
    return [row["tid"] for row in query(recording, """
        SELECT tid FROM samples WHERE stack_id IN (
            SELECT id FROM stacks WHERE instr(folded, ';steady ('))
        GROUP BY tid ORDER BY tid""")]


def assert_split(recording, due=0, margin=0.03):
    """Judges the thread that ran planted.js; V8 compiles and collects on others."""
    [tid] = steady_threads(recording)
    stacks = steady_state(recording, "steady", "--thread", tid)
    assert_planted_split(stacks, "planted.js", PLANTED, due, margin=margin)
