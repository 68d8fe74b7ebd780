"""Debian's Node.js on the oldest kernel, of both architectures."""

import shutil

from guest import fetch
from job import RECORD
from node_support import DEBIAN_PACKAGES, assert_split
from support import PROGRAMS
from test_guests import GUESTS, in_guests

# Under emulation the recorder falls seconds behind while it builds libnode.so's tables.
WITH_PAUSES = 'setTimeout(() => (require("./planted.js"), setTimeout(() => {}, 20000)), 20000)'


class Node:
    """Stands in for a scenario."""

    def install(self, programs, architecture):
        system = fetch("bookworm", architecture, "packages", *DEBIAN_PACKAGES)
        libraries = programs / "node-libraries"
        libraries.mkdir()
        for library in system.glob("**/*-linux-gnu/lib*.so.*"):
            shutil.copy(library, libraries, follow_symlinks=False)
        shutil.copytree(system / "usr/share/nodejs", programs.parent / "usr/share/nodejs",
                        symlinks=True)
        shutil.copy(system / "usr/bin/node", programs)
        shutil.copy(PROGRAMS / "planted.js", programs)


@in_guests("node", "export LD_LIBRARY_PATH=/programs/node-libraries",
           f"{RECORD} --backend bpf -- ./node -e '{WITH_PAUSES}' planted.js 2",
           guests=(GUESTS[0], GUESTS[3]), scenarios=(Node(),))
def test_node_shows_its_planted_split(outcome):
    outcome.assert_succeeded()
    assert_split(outcome.recording, margin=0.04)  # emulated, the loop around both takes 1.5%
