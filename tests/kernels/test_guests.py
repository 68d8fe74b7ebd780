"""The known-answer scenarios on other kernels, and what needs a kernel's settings changed."""

import pytest

from guest import Guest
from job import RECORD, Job, scenario_job
from scenarios import SCENARIOS
from support import total

BACKENDS = ("bpf", "perf")
AMD64 = Guest("amd64", "6.1", "bookworm")
ARM64 = Guest("arm64", "6.1", "bookworm")
GUESTS = (
    Guest("amd64", "5.10", "bullseye"),
    AMD64,
    Guest("amd64", "6.12", "trixie"),
    Guest("arm64", "5.10", "bullseye"),
    ARM64,
    Guest("arm64", "6.12", "trixie", flavour="arm64-16k", suffix="-16k"),
)
NO_LIBC = Guest("arm64", "5.10", "bullseye", has_libc=False, suffix="-no-libc")
CHAIN, OUTSIDER = SCENARIOS["gcc-O2"], SCENARIOS["clang-O2"]
HIDE_BTF = """
    cp /sys/kernel/btf/vmlinux /tmp/vmlinux.btf
    mount -t tmpfs tmpfs /sys/kernel/btf
    trap 'umount /sys/kernel/btf' EXIT"""


def setting(name, value):
    """Shell that changes a kernel setting until the end of the job."""
    path = f"/proc/sys/kernel/{name}"
    return f'trap "echo $(cat {path}) >{path}" EXIT\necho {value} >{path}'


def in_guests(name, *lines, guests=(AMD64,), scenarios=(CHAIN,)):
    jobs = [Job(guest, name, "\n".join(lines), scenarios) for guest in guests]
    return pytest.mark.parametrize("job", jobs, ids=[job.guest.name for job in jobs])


def on_each_back_end(name, script, guest=AMD64, scenarios=(CHAIN,)):
    return pytest.mark.parametrize("job, chosen", [
        pytest.param(Job(guest, f"{name}-{backend}",
                         f"RECORD='{RECORD} --backend {backend}'\n{script}", scenarios),
                     backend, id=f"{guest.name}-{backend}")
        for backend in BACKENDS])


@pytest.mark.parametrize("job, chosen", [
    pytest.param(scenario_job(guest, scenario, backend), backend,
                 id=f"{guest.name}-{backend}-{scenario.name}")
    for guest in GUESTS for backend in BACKENDS for scenario in SCENARIOS.values()
    if guest.architecture in scenario.architectures])
def test_stacks_are_the_planted_ones(outcome, chosen):
    outcome.judge(chosen)


@in_guests("features", "grep -h -m1 -e Features -e KernelPageSize /proc/cpuinfo /proc/self/smaps",
           guests=GUESTS[3:], scenarios=())
def test_the_guest_has_the_features_that_it_is_meant_to_test(outcome, job):
    assert "paca" in outcome.stdout.split()
    assert f" {16 if job.guest.suffix else 4} kB" in outcome.stdout


@in_guests("ordinary-user", setting("perf_event_paranoid", 2),
           f"su user -c '{RECORD} -- ./gcc-O2'", guests=(AMD64, ARM64))
def test_an_ordinary_user_gets_user_stacks_by_perf_events(outcome):
    outcome.judge("perf")
    assert not any(stack.kernel for stack in outcome.stacks)


@in_guests("refused-user", setting("perf_event_paranoid", 3), f"su user -c '{RECORD} -- ./gcc-O2'")
def test_a_refused_user_is_told_the_remedy(outcome):
    assert outcome.status == 125
    assert "perf_event_paranoid is 3" in outcome.stderr and "sudo" in outcome.stderr


@on_each_back_end("hidden-symbols", f"{setting('kptr_restrict', 2)}\n$RECORD -- ./gcc-O2")
def test_hidden_kernel_symbols_give_a_warning_and_user_stacks(outcome, chosen):
    outcome.judge(chosen)
    assert "kptr_restrict" in outcome.stderr
    assert any("kptr_restrict" in warning for warning in outcome.capture["warnings"])


@on_each_back_end("all", "mkfifo gate\n./gcc-O2 >gate &\n$RECORD -a -- cat gate")
def test_recording_everything_finds_a_process_that_sonde_did_not_start(outcome, chosen):
    outcome.judge(chosen)


@on_each_back_end("cgroup", """
    group=/sys/fs/cgroup/job-$$
    mkdir $group
    mkfifo gate
    sh -c "echo 0 >$group/cgroup.procs; ./gcc-O2 >gate" &
    until grep -q . $group/cgroup.procs; do sleep 0.01; done
    $RECORD --cgroup $group -- sh -c './clang-O2 & cat gate; wait'""", scenarios=(CHAIN, OUTSIDER))
def test_recording_a_cgroup_leaves_out_other_processes(outcome, chosen):
    outcome.judge(chosen)
    assert total(stack for stack in outcome.stacks if stack.process == OUTSIDER.name) == 0


@in_guests("no-btf", HIDE_BTF, f"{RECORD} -- ./gcc-O2", guests=(ARM64,))
def test_without_btf_perf_events_are_chosen_and_the_reason_given(outcome):
    outcome.judge("perf")
    assert "BTF" in outcome.stderr and "--btf" in outcome.stderr


@in_guests("btf-file", HIDE_BTF, f"{RECORD} --btf /tmp/vmlinux.btf -- ./gcc-O2", guests=(ARM64,))
def test_a_btf_file_stands_in_for_the_kernels(outcome):
    outcome.judge("bpf")


@on_each_back_end("tarball", """
    test -z "$(find /lib -name 'libc.*' -o -name 'ld-*')"
    $RECORD --user user -- ./static
    sonde report""", guest=NO_LIBC, scenarios=(SCENARIOS["static"],))
def test_the_tarball_records_and_reports_with_no_library_installed(outcome, chosen):
    outcome.judge(chosen)
    assert "alpha" in outcome.stdout
