"""PHP frames, with the distribution's build. tests/matrix/ repeats some with others."""

import re
import shutil
import socket
import struct
from pathlib import Path

import pytest
from checks import describe
from script_support import (assert_in_order, assert_planted_split, hottest_lines, script_path,
                            steady_state)
from support import PROGRAMS, SONDE, Recording, record, started, total, wait_until

pytestmark = pytest.mark.needs_root
SCRIPT = PROGRAMS / "planted.php"
STEADY, SPIN = r"Planted\steady", r"Planted\spin"
HEAVY = rf"Planted\Work::heavy;{SPIN}"
LIGHT = rf"Planted\Work::light;Planted\Work::{{closure:27}};{SPIN}"
PLANTED = {f"{{main}};{STEADY};{HEAVY}": 0.75, f"{{main}};{STEADY};{LIGHT}": 0.25}
BEGIN_REQUEST, PARAMETERS, INPUT = 1, 4, 5  # FastCGI's types of record


@pytest.fixture
def php():
    return ["php", "-n"]


def test_a_planted_split_is_found_with_its_lines_and_in_call_order(php):
    recording = record(*php, SCRIPT, 0.25, backend="bpf", frequency_hz=1999)
    stacks = steady_state(recording, STEADY)
    assert_planted_split(stacks, "planted.php", PLANTED, due=500)
    assert hottest_lines(recording, STEADY)[:2] == [55, 56]
    assert hottest_lines(recording, SPIN)[0] == 12
    called_back = [stack for stack in stacks if script_path(stack, ".php").endswith(LIGHT)]
    assert_in_order(max(called_back, key=lambda stack: stack.value),
                    "_start|__libc_start_main", "execute_ex", "{main} .*", ".*light .*",
                    r"array_map \(\[internal\]\)", "zend_call_function", "execute_ex",
                    ".*closure.*", ".*spin .*")
    assert recording.report()["functions"][0]["name"] == f"{SPIN} (planted.php)"


def test_generators_and_fibers_are_shown_under_what_resumed_them(php):
    stacks = steady_state(record(*php, SCRIPT, 0.2, "coroutines", backend="bpf"), STEADY)
    paths = {stack: script_path(stack, "planted.php").removeprefix(f"{{main}};{STEADY};")
             for stack in stacks if f"{SPIN} (planted.php)" in stack.user}
    generators = rf"Planted\outer;Planted\middle;Planted\inner;{HEAVY}"
    assert set(paths.values()) == {generators, LIGHT}, describe(stacks)
    for path, order in ((generators, ("zend_generator_resume", "execute_ex", ".*outer .*")),
                        (LIGHT, ("Fiber::start .*", "zend_call_function", "execute_ex"))):
        hottest = max((stack for stack in paths if paths[stack] == path), key=lambda s: s.value)
        assert_in_order(hottest, ".*steady .*", *order, ".*spin .*")


def request(script, query):
    """Asks the FPM in this folder to run it, and gives the whole answer."""
    pairs = {"SCRIPT_FILENAME": str(script), "REQUEST_METHOD": "GET", "QUERY_STRING": query}
    parameters = b"".join(struct.pack(">II", 1 << 31 | len(name), 1 << 31 | len(value))
                          + (name + value).encode() for name, value in pairs.items())
    with socket.socket(socket.AF_UNIX) as connection:
        connection.connect("fpm.socket")
        for kind, body in ((BEGIN_REQUEST, struct.pack(">H6x", 1)), (PARAMETERS, parameters),
                           (PARAMETERS, b""), (INPUT, b"")):
            connection.sendall(struct.pack(">BBHHxx", 1, kind, 1, len(body)) + body)
        return connection.makefile("rb").read()


@pytest.mark.parametrize("cache", [[], ["-d", "zend_extension=opcache"]], ids=["plain", "opcache"])
def test_workers_of_fpm_name_each_request_by_its_own_script(cache):
    folder = Path.cwd()
    Path("fpm.conf").write_text(f"[global]\nerror_log = {folder}/fpm.log\n[pool]\nuser = root\n"
                                f"listen = {folder}/fpm.socket\npm = static\npm.max_children = 2\n")
    # Its functions come to lie where the first script's did.
    shutil.copy(PROGRAMS / "cpu_seconds.php", ".")
    Path("another.php").write_text(SCRIPT.read_text().replace("heavy", "dense"))
    fpm = next(Path("/usr/sbin").glob("php-fpm*"))
    with started(SONDE, "record", "-o", "fpm.sonde", "--backend", "bpf", "-F", 1999, "--", fpm,
                 "-n", *cache, "-F", "-R", "-y", folder / "fpm.conf") as recorder:
        try:
            wait_until(lambda: Path("fpm.log").exists() and "ready" in Path("fpm.log").read_text())
            for script in (SCRIPT, SCRIPT, folder / "another.php", folder / "another.php"):
                assert b"Status" not in request(script, "seconds=0.15")
        finally:
            recorder.terminate()
            recorder.wait()
    stacks = Recording(folder / "fpm.sonde").stacks()
    for file, name in (("planted.php", "heavy"), ("another.php", "dense")):
        assert_planted_split([stack for stack in stacks if script_path(stack, file)], file,
                             {path.replace("heavy", name): PLANTED[path] for path in PLANTED},
                             due=600)
    assert total(stacks, "[unknown]") + total(stacks, "[php]") == 0


def test_a_wait_has_script_frames():
    script = "function nap() { usleep(100000); } for ($i = 0; $i < 5e7; $i++); nap();"
    recording = record("php", "-n", "-r", script, backend="bpf", flags=["--off-cpu"])
    waits = recording.stacks("--type", "off-cpu")
    longest = max((stack for stack in waits if "usleep" in stack.user), key=lambda s: s.value)
    assert_in_order(longest, "{main} .*", "nap .*", "usleep .*", ".*nanosleep", r".*schedule_\[k\]")


def test_an_unknown_version_gives_native_frames_and_one_warning():
    copy = Path(shutil.copy(shutil.which("php"), "."))
    copy.write_bytes(re.sub(rb"API20\d{6},", b"API20991231,", copy.read_bytes()))
    recording = record("./php", "-n", SCRIPT, 0.01, backend="bpf")
    [warning] = recording.report()["capture"]["warnings"]
    assert re.match(r"PHP 8\..* knows only 8.2", warning)
    stacks = recording.stacks()
    assert total(stacks, "execute_ex") >= 50
    assert not any(script_path(stack, ".php") for stack in stacks)
