"""A throwaway copy of this machine to install Sonde on, and a second build of it from a git URL."""

import contextlib
import functools
import os
import subprocess

from support import BUILD, ROOT, run, started

# All writes go to a tmpfs, but for those to the shared folder. /run is empty, so no maintainer
# script finds a service manager. The last process holds the namespaces until its input closes.
MAKE_MACHINE = """
set -eu
layers=$1 shared=$2
mount -t tmpfs layers "$layers"
cd "$layers"
mkdir upper work root
mount -t overlay machine -o lowerdir=/,upperdir=upper,workdir=work root
mount -t proc proc root/proc
mount --rbind /sys root/sys
mount --rbind /dev root/dev
for folder in run tmp; do mount -t tmpfs "$folder" "root/$folder"; done
shift 2
for hidden; do [ ! -d "root$hidden" ] || mount -t tmpfs hidden "root$hidden"; done
mkdir -p root/tmp/shared
mount --bind "$shared" root/tmp/shared
exec chroot root sh -c 'echo ready; exec cat'
"""
ENVIRONMENT = {"PATH": "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin",
               "HOME": "/tmp", "LC_ALL": "C.UTF-8"}


class Machine:
    """Its commands start in a folder that the test sees as `shared`."""

    def __init__(self, holder_pid, shared):
        self.first_pid = int(run("pgrep", "-P", holder_pid).stdout)
        self.shared = shared

    def enter(self, *command):
        return ("nsenter", "--target", self.first_pid, "--mount", "--pid", "--net", "--root",
                "env", "-i", "--chdir=/tmp/shared",
                *(f"{name}={value}" for name, value in ENVIRONMENT.items()), *command)

    def run(self, *command, **options):
        return run(*self.enter(*command), **options)

    def shell(self, script, **options):
        return self.run("sh", "-ec", script, **options).stdout

    def has(self, path):
        return self.run("stat", path, status=None).returncode == 0


@contextlib.contextmanager
def copy_of_this_machine(folder):
    """It has its own processes and network, and neither the checkout nor the build."""
    layers, shared = folder / "layers", folder / "shared"
    layers.mkdir()
    shared.mkdir()
    with started("unshare", "--mount", "--net", "--pid", "--fork", "--kill-child", "sh", "-c",
                 MAKE_MACHINE, "sh", layers, shared, BUILD, ROOT,
                 stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        assert holder.stdout.readline() == b"ready\n"
        machine = Machine(holder.pid, shared)
        machine.run("ip", "link", "set", "lo", "up")
        yield machine


@functools.cache
def git_url():
    """Of a repository whose head is the working tree as it is now."""
    repository = BUILD / "from-git" / "origin.git"
    run("git", "init", "--bare", "--initial-branch=main", repository)
    git = ("git", f"--git-dir={repository}", f"--work-tree={ROOT}", "-c", "user.name=Test",
           "-c", "user.email=test@example.invalid", "-c", "commit.gpgsign=false")
    run(*git, "add", "--all", cwd=ROOT)
    run(*git, "commit", "--allow-empty", "--no-verify", "-m", "The working tree", cwd=ROOT)
    run("git", "config", "--file", repository.with_name("gitconfig"), "safe.directory", "*")
    return repository.as_uri()


def git_environment():
    """An earlier run under sudo may have left the repository to another user."""
    return {**os.environ, "GIT_CONFIG_GLOBAL": str(BUILD / "from-git" / "gitconfig")}


@functools.cache
def build_from_git():
    """The tests' one other build, so it is also the one without BPF. Gives its folder."""
    url, clone = git_url(), BUILD / "from-git" / "sonde"
    if clone.exists():
        run("git", "-C", clone, "fetch", url, "main", env=git_environment())
        run("git", "-C", clone, "reset", "--hard", "FETCH_HEAD", env=git_environment())
    else:
        run("git", "clone", url, clone, env=git_environment())
    folder = clone / "build"
    if not (folder / "build.ninja").exists():
        run("meson", "setup", folder, clone, "-Dbpf=disabled", "-Doptimization=0", "-Ddebug=false",
            env={**os.environ, "CC": "gcc"})
    run("ninja", "-C", folder, timeout=None)
    return folder
