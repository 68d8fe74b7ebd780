"""What tests/programs/syscalls.c plants."""

from scenario import Program, Scenario

SYSCALLS = Scenario("syscalls", Program("syscalls.c", "-O2 -pthread"), {})


def file_row(syscalls, ending):
    [row] = [row for row in syscalls["files"] if row["file"].endswith(ending)]
    return row


def assert_planted_calls(syscalls):
    calls = {row["name"]: row for row in syscalls["calls"]}
    assert (calls["write"]["count"], calls["write"]["bytes"]) == (4001, 400011)
    assert calls["exit_group"]["count"] == 2
    assert calls["clock_nanosleep"]["total_ns"] >= 60e6

    # Each also has its open and its close.
    first = file_row(syscalls, "/first")
    assert (first["count"], first["bytes"]) == (3002, 300000)
    assert file_row(syscalls, "/second")["bytes"] == 100000
    assert file_row(syscalls, "no/such file")["errors"] == {"ENOENT": 5}
    assert file_row(syscalls, "[pipe]")["bytes"] == 11
    assert file_row(syscalls, "[socket UNIX]")["bytes"] == 30

    [control] = syscalls["ioctls"]
    assert (control["file"], control["count"], control["failed"]) == ("/dev/zero", 7, 7)
    assert control["name"] == "0xc0645309 _IOWR('S', 9, 100)"

    [naps] = [row for row in syscalls["slow"] if row["name"] == "clock_nanosleep"]
    assert naps["count"] == 3 and naps["functions"][1:3] == ["nap", "main"]
    assert naps["total_ns"] == calls["clock_nanosleep"]["total_ns"]
