#include "capture/bpf/programs.h"

#include <bpf/bpf.h>
#include <bpf/btf.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/error.h"
#include "capture/bpf/members.h"
#include "capture/bpf/memory_programs.h"
#include "capture/bpf/scheduler_programs.h"
#include "capture/bpf/script_programs.h"
#include "capture/bpf/sources.h"
#include "capture/trace/events.h"
#include "unwind/machine.h"

#define RING_BYTES_PER_CPU (512 << 10)
#define LEAST_RING_BYTES (4 << 20)
#define MOST_RING_BYTES (16 << 20)
/* A ring counts twice as resident memory. A roster's samples alone need this much less of it. */
#define ROSTER_RING_DIVISOR 4

/* With G_MESSAGES_DEBUG=all this shows libbpf's account, the verifier's log included. */
static int log_libbpf(enum libbpf_print_level level, const char *format, va_list arguments)
{
    if (level != LIBBPF_DEBUG)
        g_logv("libbpf", G_LOG_LEVEL_DEBUG, format, arguments);
    return 0;
}

static bool check_kernel(const char *btf_path, GError **error)
{
    /* The ring buffer is the newest feature that is needed, and making one takes the privilege. */
    int fd = bpf_map_create(BPF_MAP_TYPE_RINGBUF, NULL, 0, 0, getpagesize(), NULL);
    if (fd < 0 && errno == ENOSYS)
        return fail(error, ERROR_UNSUPPORTED, "this kernel has no BPF");
    if (fd < 0 && (errno == EPERM || errno == EACCES))
        return fail(error, ERROR_PERMISSION, "no permission to use BPF, which needs root");
    if (fd < 0)
        return fail(error, ERROR_UNSUPPORTED, "this kernel's BPF is older than that of 5.10");
    close(fd);

    if (!btf_path) {
        return access(KERNEL_BTF_PATH, R_OK) == 0 ||
               fail(error, ERROR_UNSUPPORTED,
                    "this kernel has BPF but no BTF; --btf FILE can supply its types");
    }
    struct btf *types = btf__parse(btf_path, NULL);
    int number = errno;
    bool is_kernel = types && btf__find_by_name_kind(types, "task_struct", BTF_KIND_STRUCT) > 0;
    btf__free(types);
    return is_kernel ||
           fail(error, ERROR_INPUT, "cannot read a kernel's BTF from %s: %s", btf_path,
                number == ENOENT || number == EACCES ? g_strerror(number) : "it has none");
}

typedef struct {
    void *start;
    size_t size;
} MappedArray;

static void unmap_array(void *data)
{
    g_autofree MappedArray *array = data;
    munmap(array->start, array->size);
}

GBytes *bpf_programs_map_array(const struct bpf_map *map, GError **error)
{
    size_t size = (size_t)bpf_map__max_entries(map) * bpf_map__value_size(map);
    void *start = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, bpf_map__fd(map), 0);
    if (start == MAP_FAILED) {
        error_set_errno(error, "cannot map a BPF array");
        return NULL;
    }
    MappedArray *array = g_new(MappedArray, 1);
    *array = (MappedArray){start, size};
    return g_bytes_new_with_free_func(start, size, unmap_array, array);
}

static bool mark_targets(BpfPrograms *programs, const Target *target, GError **error)
{
    programs->links.follow_fork = bpf_program__attach(programs->progs.follow_fork);
    if (!programs->links.follow_fork)
        return fail_errno(error, "cannot follow forks with BPF");
    g_autoptr(GBytes) array = bpf_programs_map_array(programs->maps.targets, error);
    if (!array)
        return false;

    /* The second pass finds those born to a parent that the first had yet to mark. */
    uint64_t *bitmap = (uint64_t *)g_bytes_get_data(array, NULL);
    for (int pass = 0; pass < 2; pass++) {
        g_autoptr(GArray) pids = target_list_processes(target);
        for (guint i = 0; i < pids->len; i++) {
            uint32_t pid = g_array_index(pids, int32_t, i) % BPF_PID_LIMIT;
            __atomic_or_fetch(&bitmap[pid / 64], UINT64_C(1) << pid % 64, __ATOMIC_SEQ_CST);
        }
    }
    return true;
}

static BpfSettings choose_settings(const Target *target, const BackendOptions *options)
{
    size_t ring_bytes = (size_t)1 << g_bit_storage(g_get_num_processors() * RING_BYTES_PER_CPU - 1);
    bool is_quiet =
        target->roster && !options->sched.is_on && !options->probes_heap && !options->probes_gpu;
    return (BpfSettings){
        .address_mask = machine_address_mask(),
        .pid_namespace = target->pid_namespace,
        .page_bytes = getpagesize(),
        .ring_bytes = CLAMP(ring_bytes, LEAST_RING_BYTES, MOST_RING_BYTES) /
                      (is_quiet ? ROSTER_RING_DIVISOR : 1),
        .cgroup_id = target->roster ? 0 : target->cgroup_id,
        .has_roster = target->roster != NULL,
        .has_target_bitmap = target->kind == TARGET_COMMAND || target->kind == TARGET_PROCESSES,
    };
}

static void choose_target_programs(BpfPrograms *programs, const BpfSettings *settings)
{
    bpf_program__set_autoload(programs->progs.follow_fork, settings->has_target_bitmap);
    bpf_program__set_autoload(programs->progs.dismiss_at_fork, settings->has_roster);
    bpf_program__set_autoload(programs->progs.dismiss_at_exec, settings->has_roster);
    if (!settings->has_target_bitmap)
        bpf_map__set_max_entries(programs->maps.targets, 1);
    if (!settings->has_roster)
        bpf_map__set_max_entries(programs->maps.members, 1);
}

static void choose_trace_programs(BpfPrograms *programs, const BackendOptions *options)
{
    bpf_program__set_autoload(programs->progs.hit_user, options->traces);
    bpf_program__set_expected_attach_type(programs->progs.hit_user, UPROBE_LINK_ATTACH_TYPE);
    bpf_program__set_autoload(programs->progs.hold_mapper,
                              options->traces || options->probes_heap || options->probes_gpu);
    bpf_program__set_autoload(programs->progs.hit_kernel_entry, options->traces);
    bpf_program__set_autoload(programs->progs.hit_kernel_return, options->traces);
    bpf_program__set_autoload(programs->progs.begin_wait, options->records_waits);
    bpf_program__set_autoload(programs->progs.end_wait, options->records_waits);
    if (!options->records_waits)
        bpf_map__set_max_entries(programs->maps.waiters, 1);
}

static void choose_syscall_programs(BpfPrograms *programs, bool are_wanted)
{
    bpf_program__set_autoload(programs->progs.begin_syscall, are_wanted);
    bpf_program__set_autoload(programs->progs.end_syscall, are_wanted);
    bpf_map__set_autocreate(programs->maps.open_calls, are_wanted);
    bpf_map__set_autocreate(programs->maps.named_files, are_wanted);
    bpf_map__set_autocreate(programs->maps.name_scratches, are_wanted);
}

BpfPrograms *bpf_programs_load(const Target *target, const BackendOptions *options, GError **error)
{
    libbpf_set_print(log_libbpf);
    if (!check_kernel(options->btf_path, error))
        return NULL;

    LIBBPF_OPTS(bpf_object_open_opts, open_options, .btf_custom_path = options->btf_path);
    g_autoptr(BpfPrograms) programs = sonde_bpf__open_opts(&open_options);
    if (!programs) {
        error_set_errno(error, "cannot open the BPF programs");
        return NULL;
    }
    BpfSettings settings = programs->rodata->settings = choose_settings(target, options);
    /* Allocations come in bursts of a megabyte in a few milliseconds, and a lost free is a false
     * leak. So they get room that copies of stacks cannot take. */
    bpf_map__set_max_entries(programs->maps.ring,
                             settings.ring_bytes * (options->probes_heap ? 2 : 1));
    choose_target_programs(programs, &settings);
    bpf_program__set_autoload(programs->progs.sample_cpu, options->samples_cpu);
    choose_trace_programs(programs, options);
    choose_syscall_programs(programs, options->slow_syscall_ns);
    memory_programs_choose(programs, options);
    scheduler_programs_choose(programs, options);
    script_programs_choose(programs, options);
    if (sonde_bpf__load(programs) < 0) {
        error_set_errno(error,
                        "the kernel refused the BPF programs (G_MESSAGES_DEBUG=all shows why)");
        return NULL;
    }
    if ((settings.has_target_bitmap && !mark_targets(programs, target, error)) ||
        (settings.has_roster && !bpf_members_attach(programs, error)))
        return NULL;
    return g_steal_pointer(&programs);
}

bool bpf_try(GError **error)
{
    g_autoptr(BpfPrograms) programs = bpf_programs_load(
        &(Target){.kind = TARGET_MACHINE}, &(BackendOptions){.samples_cpu = true}, error);
    return programs != NULL;
}
