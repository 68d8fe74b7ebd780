"""Splits programs from their debug information, and serves that as debuginfod does."""

import contextlib
import http.server
import os
import re
import shutil
import threading
from pathlib import Path

from support import compile_program, run

INLINED_PATH = ("main", "outer", "middle", "inner")


def inlined_program(*flags, compiler="gcc"):
    """A copy of tests/programs/inlined.c's program, with DWARF, at ./inlined."""
    built = compile_program("inlined.c", "-O2", "-g", "-Wl,--build-id", *flags, compiler=compiler)
    return Path(shutil.copy(built, Path.cwd()))


def split(program, debug_file):
    """Strips the program, and moves what it loses to `debug_file`."""
    debug_file = Path(debug_file).resolve()
    debug_file.parent.mkdir(parents=True, exist_ok=True)
    run("objcopy", "--only-keep-debug", program, debug_file)
    run("strip", program)
    return debug_file


def build_id(program):
    return re.search(r"Build ID: (\w+)", run("readelf", "-n", program).stdout)[1]


def build_id_path(root, program):
    digits = build_id(program)
    return Path(root, "usr/lib/debug/.build-id", digits[:2], f"{digits[2:]}.debug")


def symbol_address(program, name):
    return int(re.search(rf"^(\w+) . {name}$", run("nm", program).stdout, re.M)[1], 16)


def share_ending_in(recording, path):
    """The share of the samples whose user frames end with `path`."""
    stacks = recording.stacks()
    matching = sum(stack.value for stack in stacks if stack.user[-len(path):] == path)
    return matching / sum(stack.value for stack in stacks)


def names(recording):
    return {frame for stack in recording.stacks() for frame in stack.frames}


@contextlib.contextmanager
def debuginfod(files, stalls=False):
    """A loopback server of `files`, by build id. Gives the environment that uses it."""
    released = threading.Event()

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            file = files.get(self.path.split("/")[2])
            if stalls:
                released.wait()
            elif file:
                self.send_response(200)
                self.send_header("Content-Length", str(file.stat().st_size))
                self.end_headers()
                self.wfile.write(file.read_bytes())
            else:
                self.send_error(404)

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            yield {**os.environ, "DEBUGINFOD_URLS": f"http://127.0.0.1:{server.server_port}",
                   "DEBUGINFOD_CACHE_PATH": str(Path("cache").resolve()), "no_proxy": "*"}
        finally:
            released.set()
            server.shutdown()
