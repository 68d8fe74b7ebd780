"""Every version of Node.js that conda-forge has, and Debian's."""

import pytest
from environments import environment
from node_support import DEBIAN_PACKAGES
from support import ROOT, run
from test_node import (  # noqa: F401
    scenes, test_a_deep_stack_is_whole_until_it_passes_the_limit,
    test_a_planted_split_is_found_with_no_flag_in_the_target,
    test_a_resumed_function_and_a_worker_thread_have_their_own_stacks,
    test_code_that_the_collector_moves_and_frees_keeps_its_names,
    test_every_tier_gives_callers_and_lines_also_when_inlined,
    test_frames_lie_between_native_ones_in_call_order,
    test_names_are_javascripts_own_in_any_alphabet)

pytestmark = pytest.mark.needs_root
VERSIONS = ("18-debian", "20", "22", "24", "25", "26")


def debian_node(folder):
    """A script that runs the unpacked packages, with their /usr/share in place of the machine's."""
    architecture = run("dpkg", "--print-architecture").stdout.strip()
    system = run(ROOT / "scripts/fetch-debian", "bookworm", architecture, "packages",
                 *DEBIAN_PACKAGES, timeout=None).stdout.strip()
    script = folder / "node"
    script.write_text(f"""#!/bin/sh
        export LD_LIBRARY_PATH=$(echo {system}/usr/lib/*-linux-gnu)
        exec unshare --mount sh -ec \\
            'mount --bind {system}/usr/share /usr/share; exec {system}/usr/bin/node "$@"' - "$@"
    """)
    script.chmod(0o755)
    return script


@pytest.fixture(scope="module", params=VERSIONS)
def node(request, tmp_path_factory):
    if request.param.endswith("-debian"):
        return debian_node(tmp_path_factory.mktemp("debian"))
    return environment(f"node-{request.param}", f"nodejs={request.param}") / "bin/node"
