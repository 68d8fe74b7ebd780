"""Boots a Debian kernel under QEMU, runs shell scripts in it and brings back what they wrote."""

import base64
import dataclasses
import re
import shutil
from pathlib import Path

from scenario import HOST, TRIPLETS
from support import BUILD, ROOT, SONDE, run

TARBALL = ROOT / "dist" / "sonde-arm64.tar.gz"
BOOT_TIMEOUT_S = 900
MACHINES = {
    "amd64": ("qemu-system-x86_64 -machine q35 -cpu Nehalem", "console=ttyS0 tsc=reliable"),
    "arm64": ("qemu-system-aarch64 -machine virt -cpu max,pauth-impdef=on,sve=off",
              "console=ttyAMA0"),
}
# Time in the guest is counted in instructions, so a busy host cannot skew what is measured there.
CLOCK = "-icount shift=3,sleep=off"
LOADERS = {"amd64": "ld-linux-x86-64.so.2", "arm64": "ld-linux-aarch64.so.1"}
PROGRAM_LIBRARIES = ("libdl.so.2", "libpthread.so.0",
                     "libc.so.6", "libm.so.6", "libgcc_s.so.1", "libstdc++.so.6")
FILES = {
    "etc/passwd": "root:x:0:0::/:/bin/sh\nuser:x:1000:1000::/tmp:/bin/sh\n"
                  "nobody:x:65534:65534::/:/bin/false\n",
    "etc/group": "root:x:0:\nuser:x:1000:\nnogroup:x:65534:\n",
    "etc/nsswitch.conf": "passwd: compat systemd\ngroup: compat systemd\n",  # as on Ubuntu 18.04
}


def fetch(*arguments):
    return Path(run(ROOT / "scripts/fetch-debian", *arguments, timeout=None).stdout.strip())


def copy_into(root, source, path):
    target = root / str(path).lstrip("/")
    target.parent.mkdir(parents=True, exist_ok=True)
    shutil.copy(source, target)


@dataclasses.dataclass(frozen=True)
class Guest:
    architecture: str
    version: str
    release: str
    flavour: str = ""  # of Debian's kernel; by default the one for clouds, which boots fastest
    has_libc: bool = True
    suffix: str = ""

    @property
    def name(self):
        return f"{self.architecture}-{self.version}{self.suffix}"

    @property
    def folder(self):
        """Holds console.log, and under jobs/ what each script wrote."""
        return BUILD / "guests" / self.name

    def prepare(self, scripts, scenarios):
        """Fetches the kernel and packs the file system, with a job for each named script."""
        root = self.folder / "root"
        shutil.rmtree(self.folder, ignore_errors=True)
        for folder in ("bin", "dev", "etc", "proc", "programs", "sys", "tmp"):
            (root / folder).mkdir(parents=True)
        files = {**FILES, **{f"jobs/{name}/script": text for name, text in scripts.items()}}
        for path, text in files.items():
            (root / path).parent.mkdir(parents=True, exist_ok=True)
            (root / path).write_text(text)
        for scenario in scenarios:
            scenario.install(root / "programs", self.architecture)
        self._install_system(root)

        flavour = self.flavour or f"cloud-{self.architecture}"
        kernel = fetch(self.release, self.architecture, "kernel", f"linux-image-{flavour}")
        (self.folder / "vmlinuz").symlink_to(kernel / "vmlinuz")
        run("sh", "-c", "chmod -R a+rX . && find . | cpio -o -H newc -R 0:0 >../initramfs",
            cwd=root)
        shutil.rmtree(root)

    def _install_system(self, root):
        busybox = fetch("bookworm", self.architecture, "packages", "busybox-static")
        copy_into(root, busybox / "bin/busybox", "bin/busybox")
        copy_into(root, Path(__file__).parent / "init", "init")
        if self.architecture == "arm64":
            run("tar", "-xzf", TARBALL, "--strip-components=1", "-C", root)
        else:
            assert HOST == "amd64", "amd64 guests run this machine's own build"
            copy_into(root, SONDE, "bin/sonde")
            copy_into(root, SONDE.with_name("libsonde-heap.so"), "bin/libsonde-heap.so")
            for library in re.findall(r"(/\S+) \(0x", run("ldd", SONDE).stdout):
                copy_into(root, library, library)
        if self.has_libc:
            for name in (LOADERS[self.architecture], *PROGRAM_LIBRARIES):
                found = run(f"{TRIPLETS[self.architecture]}-gcc", f"-print-file-name={name}")
                copy_into(root, found.stdout.strip(), f"lib/{name}")

    def boot(self):
        machine, console = MACHINES[self.architecture]
        log = self.folder / "console.log"
        run(*machine.split(), *CLOCK.split(), "-m", "1G", "-nodefaults", "-display", "none",
            "-no-reboot", "-serial", f"file:{log}", "-kernel", self.folder / "vmlinuz",
            "-initrd", self.folder / "initramfs",
            "-append", f"{console} quiet panic=-1 cryptomgr.notests", timeout=BOOT_TIMEOUT_S)
        (self.folder / "initramfs").unlink()

        text = log.read_text(errors="replace")
        results = re.search(r"results begin.*\n([^ ]*)results end", text)
        assert results, f"{self.name} sent no results. Its console ends:\n{text[-3000:]}"
        archive = self.folder / "jobs.tar.gz"
        archive.write_bytes(base64.b64decode(results[1]))
        (self.folder / "jobs").mkdir()
        run("tar", "-xmzf", archive, "--no-same-owner", "-C", self.folder / "jobs")
        banner = (self.folder / "jobs/dmesg").read_text(errors="replace")
        assert f"Linux version {self.version}." in banner, f"{self.name} booted another kernel"
