#include "capture/bpf/scheduler_programs.h"

#include <bpf/bpf.h>

#include "base/descriptor.h"
#include "base/error.h"

#define MAX_REMEMBERED_THREADS 16384
#define MAX_REQUESTS_IN_FLIGHT 4096

static bool is_essential(const struct bpf_program *program)
{
    return g_str_has_prefix(bpf_program__name(program), "wait_");
}

static bool is_for_timeline(const struct bpf_program *program)
{
    return g_str_has_prefix(bpf_program__name(program), "sched_");
}

/* Typed pointers need the kernel's own BTF, and bpf_task_pt_regs() came in 5.15. */
static void choose_access(BpfPrograms *programs, const BackendOptions *options)
{
    bool is_typed =
        !options->btf_path && !programs->rodata->settings.cgroup_id &&
        libbpf_probe_bpf_helper(BPF_PROG_TYPE_RAW_TRACEPOINT, BPF_FUNC_task_pt_regs, NULL) == 1;
    bpf_program__set_autoload(programs->progs.wait_switch, !is_typed);
    bpf_program__set_autoload(programs->progs.wait_waking, !is_typed);
    bpf_program__set_autoload(programs->progs.wait_switch_typed, is_typed);
    bpf_program__set_autoload(programs->progs.wait_waking_typed, is_typed);
}

void scheduler_programs_choose(BpfPrograms *programs, const BackendOptions *options)
{
    const SchedOptions *sched = &options->sched;
    programs->rodata->sched_settings = (SchedSettings){sched->has_timeline, sched->takes_stacks};
    struct bpf_program *program;
    bpf_object__for_each_program(program, programs->obj)
    {
        if (is_essential(program) ? sched->is_on : is_for_timeline(program) && sched->has_timeline)
            bpf_program__set_autoload(program, true);
    }
    if (sched->is_on)
        choose_access(programs, options);
    /* An iterator is found by the kernel's own BTF. */
    bpf_program__set_autoload(programs->progs.list_sleepers,
                              sched->is_on && sched->takes_stacks && !options->btf_path);
    bpf_map__set_max_entries(programs->maps.cpu_states, MAX(libbpf_num_possible_cpus(), 1));
    if (sched->has_timeline) {
        bpf_map__set_max_entries(programs->maps.thread_memories, MAX_REMEMBERED_THREADS);
        bpf_map__set_max_entries(programs->maps.request_owners, MAX_REQUESTS_IN_FLIGHT);
    }
}

static void destroy_link(void *link)
{
    bpf_link__destroy(link);
}

/* Of two forms of one program, the older is attached if it fits, and otherwise the other. */
static struct bpf_link *attach(const BpfPrograms *programs, const struct bpf_program *program)
{
    g_autofree char *name = g_strconcat(bpf_program__name(program), "_older", NULL);
    const struct bpf_program *older = bpf_object__find_program_by_name(programs->obj, name);
    struct bpf_link *link = older ? bpf_program__attach(older) : NULL;
    return link ? link : bpf_program__attach(program);
}

/* An interrupt whose start was seen and whose end was not would seem to go on, so ends go first. */
GPtrArray *scheduler_programs_attach(const BpfPrograms *programs, GError **error)
{
    g_autoptr(GPtrArray) links = g_ptr_array_new_with_free_func(destroy_link);
    for (int takes_ends = 1; takes_ends >= 0; takes_ends--) {
        struct bpf_program *program;
        bpf_object__for_each_program(program, programs->obj)
        {
            const char *name = bpf_program__name(program);
            bool is_end = g_str_has_suffix(name, "_exit") || g_str_has_suffix(name, "_complete");
            if (!bpf_program__autoload(program) || is_end != takes_ends ||
                bpf_program__type(program) == BPF_PROG_TYPE_PERF_EVENT ||
                !(is_essential(program) || is_for_timeline(program)) ||
                g_str_has_suffix(name, "_older"))
                continue;
            struct bpf_link *link = attach(programs, program);
            if (link) {
                g_ptr_array_add(links, link);
            } else if (is_essential(program) || errno != ENOENT) {
                error_set_errno(error, "cannot attach to %s", bpf_program__section_name(program));
                return NULL;
            }
        }
    }
    return g_steal_pointer(&links);
}

GArray *scheduler_programs_list_sleepers(const BpfPrograms *programs)
{
    GArray *sleepers = g_array_new(FALSE, FALSE, sizeof(SchedSleeper));
    const struct bpf_program *program = programs->progs.list_sleepers;
    struct bpf_link *link = bpf_program__autoload(program) ? bpf_program__attach(program) : NULL;
    if (!link)
        return sleepers;
    g_auto(Descriptor) list = bpf_iter_create(bpf_link__fd(link));
    SchedSleeper sleeper;
    for (ssize_t filled = 0, size;
         (size = read(list, (char *)&sleeper + filled, sizeof sleeper - filled)) > 0;) {
        filled = (filled + size) % (ssize_t)sizeof sleeper;
        if (filled == 0)
            g_array_append_val(sleepers, sleeper);
    }
    bpf_link__destroy(link);
    return sleepers;
}
