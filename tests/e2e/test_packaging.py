"""Sonde as users get it: from the .deb or a git URL, on a machine without the checkout."""

import re
import shutil
from pathlib import Path

import pytest

from heap_support import FORMS, figures
from install_support import build_from_git, copy_of_this_machine, git_environment, git_url
from probe_support import span_counts
from support import ROOT, Recording, compile_program, run, sonde, total

pytestmark = pytest.mark.needs_root

PROBED_PROGRAM = """#include <sonde.h>
int main(void)
{
    for (int i = 0; i < 7; i++) {
        SONDE_SCOPE("turn");
    }
}
"""


@pytest.fixture(scope="module")
def package(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    run(ROOT / "scripts" / "package", folder, timeout=None)
    (path,) = folder.glob("sonde_*.deb")
    return path


def install_package(machine, package):
    shutil.copy(package, machine.shared / "sonde.deb")
    machine.run("dpkg", "--install", "--no-triggers", "sonde.deb")


@pytest.fixture(scope="module")
def from_package(package, tmp_path_factory):
    with copy_of_this_machine(tmp_path_factory.mktemp("deb")) as machine:
        machine.shell("rm -rf /usr/local/bin/sonde /usr/local/lib/*/pkgconfig/sonde.pc")
        install_package(machine, package)
        yield machine


@pytest.fixture(scope="module")
def from_git(tmp_path_factory):
    with copy_of_this_machine(tmp_path_factory.mktemp("git")) as machine:
        run("meson", "install", "-C", build_from_git(), "--destdir", machine.shared / "installed")
        machine.shell("cp -r installed/usr/local /usr; rm -r installed; ldconfig")
        yield machine


@pytest.fixture(params=["from_package", "from_git"])
def machine(request):
    machine = request.getfixturevalue(request.param)
    assert not machine.has(ROOT / "meson.build")
    return machine


def record_on(machine, *words):
    machine.run("sonde", "record", "-F", 999, *words)
    return Recording(machine.shared / "recording.sonde")


def test_an_installed_sonde_records_and_reports(machine):
    shutil.copy(compile_program("chain.c", "-O2"), machine.shared)
    stacks = record_on(machine, "--", "./chain").stacks()
    assert total(stacks, "alpha") > 0 and total(stacks, "delta") > 0
    assert "leaf" in machine.shell("sonde report -o report.html; sonde report")
    assert "alpha" in (machine.shared / "report.html").read_text()


def test_an_installed_sonde_finds_its_heap_shim(machine):
    shutil.copy(compile_program("heap.c", "-O2", "-g", "-pthread"), machine.shared)
    assert figures(record_on(machine, "--heap=1", "--", "./heap", "forms"), FORMS) == FORMS


def buffers_of_identity(recording):
    return next(element["buffers"] for element in recording.report()["pipeline"]["elements"]
                if element["factory"] == "identity")


def test_an_installed_sonde_finds_its_tracer_and_the_tracer_finds_sonde(machine):
    pipeline = "gst-launch-1.0 fakesrc num-buffers=25 ! identity ! fakesink"
    assert buffers_of_identity(record_on(machine, "--gst", "--", *pipeline.split())) == 25
    machine.shell("GST_PLUGIN_PATH=$(pkg-config --variable=libdir sonde)/gstreamer-1.0 "
                  f"GST_TRACERS=sonde SONDE_OUTPUT=alone.sonde {pipeline}")
    assert buffers_of_identity(Recording(machine.shared / "alone.sonde")) == 25


def test_a_program_builds_against_the_installed_header_by_pkg_config(machine):
    (machine.shared / "probed.c").write_text(PROBED_PROGRAM)
    machine.shell("gcc probed.c -o probed $(pkg-config --cflags --libs sonde)")
    assert span_counts(record_on(machine, "--", "./probed")) == {"turn": 7}


def test_a_meson_project_gets_libsonde_by_a_wrap():
    Path("subprojects").mkdir()
    Path("subprojects/sonde.wrap").write_text(
        f"[wrap-git]\nurl = {git_url()}\nrevision = head\n[provide]\ndependency_names = sonde\n")
    Path("probed.c").write_text(PROBED_PROGRAM)
    Path("meson.build").write_text(
        "project('probed', 'c')\n"
        "sonde = dependency('sonde', default_options: ['libraries_only=true'])\n"
        "executable('probed', 'probed.c', dependencies: sonde)\n")
    run("meson", "setup", "build", "--force-fallback-for=sonde", env=git_environment())
    run("ninja", "-C", "build", "probed")
    sonde("record", "--", "build/probed")
    assert span_counts(Recording(Path("recording.sonde"))) == {"turn": 7}


def test_the_package_depends_on_what_is_linked_and_recommends_what_is_loaded(package, from_package):
    def field(name):
        relations = run("dpkg-deb", "--field", package, name).stdout
        return [relation.split()[0] for relation in re.split("[,|]", relations)]

    def owners(libraries):
        folder = run("gcc", "-print-multiarch").stdout.strip()
        patterns = [f"*/lib/{folder}/{name}{'*' * name.endswith('.')}" for name in libraries]
        found = run("dpkg-query", "--search", *patterns)
        return {line.split(":")[0] for line in found.stdout.splitlines()}

    linked = re.findall(r"NEEDED +(\S+)", from_package.shell("objdump -p /usr/bin/sonde"))
    assert owners(linked) == set(field("Depends"))
    loaded = {name for path in (ROOT / "src").rglob("*.c")
              for name in re.findall(r'(?<!: )dlopen\("(\S+?)"', path.read_text())}
    assert len(loaded) >= 3 and owners(loaded - {"libcuda.so.1"}) <= set(field("Recommends"))
    assert ".debug_info" not in from_package.shell("objdump -h /usr/bin/sonde")


def test_an_upgrade_and_a_removal_keep_the_users_files_and_a_purge_does_not(package, tmp_path):
    link = "/etc/systemd/system/multi-user.target.wants/sonde-agent.service"
    with copy_of_this_machine(tmp_path) as machine:
        machine.shell(f"rm -rf {link} /etc/sonde /var/lib/sonde")
        install_package(machine, package)
        assert not machine.has(link)
        machine.shell("systemctl enable sonde-agent; echo '# mine' >>/etc/sonde/agent.yaml; "
                      "mkdir /var/lib/sonde; touch /var/lib/sonde/slice")
        install_package(machine, package)
        assert machine.has(link)
        machine.run("dpkg", "--remove", "--no-triggers", "sonde")
        assert not machine.has("/usr/bin/sonde") and machine.has("/var/lib/sonde/slice")
        assert machine.shell("cat /etc/sonde/agent.yaml").endswith("# mine\n")
        machine.run("dpkg", "--purge", "--no-triggers", "sonde")
        assert not any(map(machine.has, (link, "/etc/sonde", "/var/lib/sonde")))


def test_systemd_finds_no_fault_in_the_unit(from_package):
    result = from_package.run("systemd-analyze", "verify", "--man=no", "sonde-agent.service")
    assert "sonde" not in result.stderr
