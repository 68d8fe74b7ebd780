"""Whom `sonde record` records: -p, --cgroup, -a, namespaces, chroots and files that change."""

import contextlib
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from support import SONDE, Recording, compile_program, record, run, started, total, wait_until

FOR_EVER = 10_000  # rounds of chain.c


def chain(name, *flags):
    return compile_program("chain.c", "-O2", *flags, name=name)


def processes(recording):
    return {stack.process for stack in recording.stacks()}


def assert_chain_is_whole(recording, process):
    stacks = [stack for stack in recording.stacks()
              if stack.process == process and "leaf" in stack.user]
    assert total(stacks) >= 20
    assert {(stack.truncated, stack.user[stack.user.index("main"):]) for stack in stacks} == {
        (False, ("main", "alpha", "leaf")), (False, ("main", "beta", "delta", "leaf"))}


def name_of(pid):
    return Path(f"/proc/{pid}/comm").read_text().strip()


@contextlib.contextmanager
def running(program):
    with started(program, FOR_EVER) as process:
        wait_until(lambda: cpu_ticks(process.pid) > 1)
        yield process


def cpu_ticks(pid):
    return sum(map(int, Path(f"/proc/{pid}/stat").read_text().rsplit(")")[-1].split()[11:13]))


def while_it_works(pid):
    """A command that ends once the process has used 200 ms more of CPU time."""
    return ("sh", "-c", "ticks() { cut -d' ' -f14 /proc/$0/stat; }; end=$(($(ticks) + 20));"
            " while [ $(ticks) -lt $end ]; do sleep 0.02; done", pid)


def test_a_command_is_recorded_and_its_neighbour_is_not(backend):
    with running(chain("outsider")):
        recording = record(chain("target"), backend=backend)
    assert processes(recording) == {"target"}


def test_p_records_those_processes_and_not_the_command_beside_it(backend):
    with running(chain("outsider")), running(chain("one")) as one, running(chain("two")) as two:
        recording = record(*while_it_works(two.pid), backend=backend,
                           flags=("-p", f"{one.pid},{two.pid}"))
        assert one.poll() is None
    assert processes(recording) == {"one", "two"}
    assert_chain_is_whole(recording, "two")


def test_p_follows_children_old_and_new_and_ends_with_its_process(backend):
    script = '"$0" 10000 & echo $!; read go; "$1" 10; kill $!'
    with started("sh", "-c", script, chain("old"), chain("new"),
                 stdin=subprocess.PIPE, stdout=subprocess.PIPE) as shell:
        old = int(shell.stdout.readline())
        wait_until(lambda: name_of(old) == "old")
        with started(SONDE, "record", "-F999", "--backend", backend, f"-p{shell.pid}",
                     stderr=subprocess.PIPE) as recorder:
            assert b"Ctrl-C ends it" in recorder.stderr.readline()
            shell.stdin.close()
            assert recorder.wait() == 0
    for name in ("old", "new"):
        assert_chain_is_whole(Recording(Path("recording.sonde")), name)


def test_a_cgroup_covers_nested_ones_and_those_who_join_later(backend, cgroup):
    with running(chain("outsider")), running(chain("member")) as member:
        (cgroup / "inner/cgroup.procs").write_text(str(member.pid))
        recording = record("sh", "-c", 'echo $$ > "$0"; exec "$1"', cgroup / "cgroup.procs",
                           chain("joiner"), backend=backend, flags=("--cgroup", cgroup))
    assert processes(recording) - {"sh"} == {"member", "joiner"}
    assert_chain_is_whole(recording, "member")
    assert_chain_is_whole(recording, "joiner")


def in_namespace(script, *arguments):
    run("unshare", "--pid", "--fork", "--mount-proc", "--kill-child", "sh", "-c", script, SONDE,
        *arguments)
    return Recording(Path("recording.sonde"))


def test_a_means_the_recorders_own_pid_namespace(backend):
    with running(chain("outsider")):
        recording = in_namespace('"$2" 10000 & "$0" record -a -F 999 --backend $1 -- "$3"',
                                 backend, chain("earlier"), chain("later"))
    # Until its exec, a worker has the name of the thread that started it.
    others = {name for name in processes(recording) if not name.startswith("sonde")}
    assert others - {"sh", "exe"} == {"earlier", "later"}
    assert_chain_is_whole(recording, "earlier")
    assert_chain_is_whole(recording, "later")


def test_a_container_within_a_container_is_recorded_under_the_recorders_pids(backend):
    recording = in_namespace('"$0" record -F 999 --backend $1 -- unshare --pid --fork "$2"',
                             backend, chain("nested"))
    assert_chain_is_whole(recording, "nested")
    pids = run(SONDE, "sql", recording, "--csv", "SELECT pid FROM processes WHERE name = 'nested'")
    assert 1 < int(pids.stdout.split()[-1]) < 50


@pytest.mark.needs_root
def test_a_namespace_with_a_foreign_proc_is_refused_with_the_remedy():
    result = run("unshare", "--pid", "--fork", SONDE, "record", "true", status=125)
    assert "--mount-proc" in result.stderr


def test_a_program_in_a_chroot_has_names(backend):
    os.mkdir("jail")
    shutil.copy(chain("jailed", "-static"), "jail")
    assert_chain_is_whole(record("chroot", "jail", "/jailed", backend=backend), "jailed")


def test_a_file_of_another_mount_namespace_is_not_taken_for_ours_of_that_path(backend):
    os.mkdir("bin")
    shutil.copy(sys.executable, "bin/inside")
    script = 'mount -t tmpfs none bin && cp "$0" bin && exec bin/inside'
    recording = record("unshare", "--mount", "sh", "-c", script, chain("inside"), backend=backend)
    assert_chain_is_whole(recording, "inside")


def test_a_deleted_program_has_names(backend):
    with running(shutil.copy(chain("deleted"), os.getcwd())) as process:
        os.unlink("deleted")
        recording = record(*while_it_works(process.pid), backend=backend, flags=("-p", process.pid))
    assert_chain_is_whole(recording, "deleted")


def test_a_program_that_is_replaced_between_runs_gets_each_runs_names(backend):
    second = chain("second", "-Dalpha=first_half", "-O0")
    script = 'cp "$0" program && ./program && rm program && cp "$1" program && ./program'
    stacks = record("sh", "-c", script, chain("first"), second, backend=backend).stacks()
    assert total(stacks, "alpha") > 50 and total(stacks, "first_half") > 50
    assert not any(stack.truncated for stack in stacks if "leaf" in stack.user)


@pytest.fixture
def public_program():
    """A copy of chain.c's program that any user can run."""
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o755)
        yield shutil.copy(chain("public"), folder)


def test_another_users_command_has_whole_stacks(backend, public_program):
    recording = record(public_program, backend=backend, flags=("--user", "nobody"))
    assert_chain_is_whole(recording, "public")


@pytest.mark.needs_root
def test_a_set_user_id_program_is_followed_although_perf_lets_go_of_it(public_program):
    shutil.chown(public_program, "daemon")
    os.chmod(public_program, 0o4755)
    recording = record("sh", "-c", '"$0" 20; :', public_program, backend="bpf",
                       flags=("--user", "nobody"))
    assert_chain_is_whole(recording, "public")
