/* What the kernel offers, and what it allows this user. Each is tried where it can be. */
#include <inttypes.h>
#include <linux/capability.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/descriptor.h"
#include "base/error.h"
#include "capture/bpf/sources.h"
#include "capture/perf/open.h"
#include "capture/procfs.h"
#include "doctor/check.h"
#include "symbols/kernel_symbols.h"

#define USE_SUDO "Run sonde with sudo."

static const struct {
    int bit;
    const char *name;
    const char *use;
} capabilities[] = {
    {CAP_SYS_ADMIN, "SYS_ADMIN", "BPF, uprobes and tracepoints"},
    {CAP_SYS_PTRACE, "SYS_PTRACE", "other users' processes"},
    {CAP_SYSLOG, "SYSLOG", "the kernel's names"},
    {CAP_IPC_LOCK, "IPC_LOCK", "large sample buffers"},
    {CAP_SYS_NICE, "SYS_NICE", "jitter's real-time threads"},
};

static void examine_capabilities(GArray *checks)
{
    struct __user_cap_data_struct held[_LINUX_CAPABILITY_U32S_3] = {0};
    syscall(SYS_capget, &(struct __user_cap_header_struct){_LINUX_CAPABILITY_VERSION_3, 0}, held);
    g_autoptr(GString) missing = g_string_new(NULL);
    g_autoptr(GString) flags = g_string_new("Start this container with");
    for (size_t i = 0; i < G_N_ELEMENTS(capabilities); i++) {
        if (held[CAP_TO_INDEX(capabilities[i].bit)].effective & CAP_TO_MASK(capabilities[i].bit))
            continue;
        g_string_append_printf(missing, "%sCAP_%s (%s)", missing->len ? ", " : "",
                               capabilities[i].name, capabilities[i].use);
        g_string_append_printf(flags, " --cap-add %s", capabilities[i].name);
    }
    if (missing->len) {
        check_add(checks, "capabilities", HEALTH_LIMITED, geteuid() ? USE_SUDO : flags->str,
                  "user %u lacks %s", geteuid(), missing->str);
    } else {
        check_add(checks, "capabilities", HEALTH_OK, NULL, "user %u has all that are needed",
                  geteuid());
    }
}

/* Opens an event on ourselves. Returns 0 or errno. */
static int try_event(uint32_t type, uint64_t config, bool with_kernel)
{
    struct perf_event_attr attributes = {.type = type,
                                         .config = config,
                                         .disabled = true,
                                         .exclude_kernel = !with_kernel,
                                         .exclude_hv = !with_kernel};
    g_auto(Descriptor) fd = perf_open(&attributes, 0, -1, -1, 0);
    return fd < 0 ? errno : 0;
}

/* False if perf events are refused altogether. */
static bool examine_perf_events(GArray *checks)
{
    const char *const name = "perf-events";
    const char *const allow = "Run sonde with sudo, or: sudo sysctl kernel.perf_event_paranoid=1";
    int64_t paranoid = procfs_kernel_setting("perf_event_paranoid", 2);
    int number = try_event(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK, false);
    if (number == EACCES || number == EPERM) {
        bool is_setting = geteuid() != 0 && paranoid > 2;
        check_add(checks, name, HEALTH_BROKEN,
                  is_setting ? allow
                             : "Allow perf_event_open in the seccomp or LSM policy. In Docker, "
                               "--cap-add SYS_ADMIN does.",
                  "refused, so nothing can be sampled (perf_event_paranoid is %" PRId64 ")",
                  paranoid);
    } else if (number) {
        check_add(checks, name, HEALTH_BROKEN, "Use a kernel with CONFIG_PERF_EVENTS=y.",
                  "nothing can be sampled: %s", g_strerror(number));
    } else if (try_event(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK, true)) {
        check_add(
            checks, name, HEALTH_LIMITED, allow,
            "user space only: no kernel frames or off-CPU stacks (perf_event_paranoid is %" PRId64
            ")",
            paranoid);
    } else {
        check_add(checks, name, HEALTH_OK, NULL,
                  "user space and the kernel can be sampled (perf_event_paranoid is %" PRId64 ")",
                  paranoid);
    }
    return !number;
}

static void examine_pmu(GArray *checks, bool may_open)
{
    if (!may_open) {
        check_add(checks, "pmu", HEALTH_BROKEN, "See perf-events.", "cannot be tried");
    } else if (try_event(PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES, false)) {
        check_add(checks, "pmu", HEALTH_ABSENT,
                  "In a virtual machine, turn on its PMU (QEMU: -cpu host,pmu=on).",
                  "no hardware counters, so no cycles, IPC or cache misses");
    } else {
        check_add(checks, "pmu", HEALTH_OK, NULL, "cycles can be counted; see 'sonde stat --list'");
    }
}

static void examine_kernel_names(GArray *checks)
{
    int64_t restriction = procfs_kernel_setting("kptr_restrict", 0);
    g_autoptr(KernelSymbols) symbols = kernel_symbols_read("/proc", NULL);
    const char *remedy =
        restriction >= 2 ? "sudo sysctl kernel.kptr_restrict=1, and run sonde with sudo."
        : geteuid()      ? "Run sonde with sudo, or: sudo sysctl kernel.kptr_restrict=0 "
                           "kernel.perf_event_paranoid=1"
                    : "Use a kernel with CONFIG_KALLSYMS=y, and give this container CAP_SYSLOG.";
    check_add(checks, "kernel-symbols", symbols ? HEALTH_OK : HEALTH_BROKEN,
              symbols ? NULL : remedy, "kernel frames %s (kptr_restrict is %" PRId64 ")",
              symbols ? "have names" : "have no names", restriction);
}

static void examine_bpf(GArray *checks)
{
    g_autoptr(GError) error = NULL;
    bool has_btf = access(KERNEL_BTF_PATH, F_OK) == 0;
    if (bpf_try(&error)) {
        check_add(checks, "bpf", HEALTH_OK, NULL, "the kernel accepts Sonde's programs");
    } else {
        check_add(checks, "bpf", HEALTH_BROKEN,
                  error->code == ERROR_PERMISSION ? USE_SUDO
                  : has_btf                       ? NULL
                            : "Use Linux 5.10 or later with CONFIG_BPF_SYSCALL=y, and see btf.",
                  "%s. The perf back end works without it, but has no script frames, uprobes or "
                  "--syscalls",
                  error->message);
    }
    check_add(checks, "btf", has_btf ? HEALTH_OK : HEALTH_BROKEN,
              has_btf ? NULL
                      : "Use a kernel with CONFIG_DEBUG_INFO_BTF=y. Or make a file with 'pahole "
                        "--btf_encode_detached FILE vmlinux', and give it to 'record --btf'.",
              has_btf ? "the kernel describes its types"
                      : "the kernel does not describe its types, which BPF needs");
}

static void examine_probes(GArray *checks, const char *name, const char *pmu, const char *use,
                           const char *option)
{
    g_autofree char *path = g_strconcat("/sys/bus/event_source/devices/", pmu, NULL);
    g_autofree char *remedy = g_strdup_printf("Use Linux 4.17 or later with %s=y.", option);
    bool exists = access(path, F_OK) == 0;
    check_add(checks, name, exists ? HEALTH_OK : HEALTH_BROKEN, exists ? NULL : remedy,
              "the kernel has %s; with BPF, they serve %s", exists ? "them" : "none", use);
}

void examine_kernel(GArray *checks)
{
    struct utsname system;
    uname(&system);
    check_add(checks, "kernel", HEALTH_OK, NULL, "Linux %s on %s", system.release, system.machine);
    examine_capabilities(checks);
    examine_pmu(checks, examine_perf_events(checks));
    examine_kernel_names(checks);
    examine_bpf(checks);
    examine_probes(checks, "uprobes", "uprobe", "--trace, --gpu and --heap -p",
                   "CONFIG_UPROBE_EVENTS");
    examine_probes(checks, "kprobes", "kprobe", "--trace kernel:GLOB", "CONFIG_KPROBE_EVENTS");
}
