"""Installs programs from conda-forge, once.

Each runtime has a file here with its table of versions. That imports the tests that it wants from
tests/e2e/, and overrides their fixture for the interpreter."""

import os
import shutil
from pathlib import Path

from support import run

FOLDER = Path(os.environ.get("SONDE_RUNTIMES", Path.home() / ".cache/sonde/runtimes"))
DOWNLOAD_TIMEOUT_S = 600


def environment(name, *packages):
    """The folder of an environment with those packages, such as "python=3.12"."""
    folder = FOLDER / name
    stamp = folder / "sonde-packages"
    if not stamp.exists() or stamp.read_text() != repr(packages):
        shutil.rmtree(folder, ignore_errors=True)
        run("micromamba", "create", "--quiet", "--yes", "--prefix", folder, "--channel",
            "conda-forge", *packages, timeout=DOWNLOAD_TIMEOUT_S)
        stamp.write_text(repr(packages))
    return folder
