"""What the arm64 tarball asks of the system. test_guests.py runs it."""

import re

from guest import TARBALL
from support import run

UBUNTU_18_04_GLIBC = (2, 27)


def test_the_tarball_has_a_static_sonde_and_a_library_for_an_old_glibc(tmp_path):
    run("tar", "-xzf", TARBALL, "--strip-components=1")
    assert (tmp_path / "include" / "sonde.h").is_file()
    assert "no dynamic section" in run("readelf", "--dynamic", "bin/sonde").stdout
    notes = run("readelf", "--notes", "bin/sonde").stdout
    assert tuple(map(int, re.search(r"ABI: (\d+)\.(\d+)", notes).groups())) <= (4, 9)

    needs = run("readelf", "--version-info", "lib/libsonde.so", "lib/sonde/libsonde-heap.so",
                "lib/gstreamer-1.0/libgstsonde.so").stdout
    versions = {tuple(map(int, version)) for version in re.findall(r"GLIBC_(\d+)\.(\d+)", needs)}
    assert max(versions) <= UBUNTU_18_04_GLIBC
