"""Debian's Python on the oldest kernel, and on arm64. Any bpf job in a guest loads the walkers."""

import shutil

from guest import fetch
from job import RECORD
from script_support import assert_planted_split, steady_state
from support import PROGRAMS
from test_guests import GUESTS, in_guests
from test_python import PLANTED


class Python:
    """Stands in for a scenario, and installs just what the interpreter needs to start."""

    def install(self, programs, architecture):
        system = fetch("bookworm", architecture, "packages", "python3.11-minimal",
                       "libpython3.11-minimal", "libexpat1", "zlib1g")
        home = programs / "python"
        shutil.copytree(system / "usr/lib/python3.11/encodings", home / "lib/python3.11/encodings",
                        dirs_exist_ok=True)
        shutil.copy(system / "usr/bin/python3.11", home)
        for name in ("libexpat.so.1", "libz.so.1"):
            shutil.copy(next(system.glob(f"**/{name}")), home / "lib")
        shutil.copy(PROGRAMS / "planted.py", programs)


@in_guests("python", "export PYTHONHOME=/programs/python LD_LIBRARY_PATH=/programs/python/lib",
           f"{RECORD} --backend bpf -- python/python3.11 -S -B planted.py 3.6",
           guests=(GUESTS[0], GUESTS[3], GUESTS[5]), scenarios=(Python(),))
def test_python_shows_its_planted_split(outcome):
    outcome.assert_succeeded()
    assert_planted_split(steady_state(outcome.recording, "steady"), "planted.py", PLANTED)
