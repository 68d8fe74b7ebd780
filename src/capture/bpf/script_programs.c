#include "capture/bpf/script_programs.h"

#include <bpf/bpf.h>

#include "capture/scripts/interpreters.h"

void script_programs_choose(BpfPrograms *programs, const BackendOptions *options)
{
    programs->rodata->wanted_runtimes = ALL_RUNTIMES & ~options->unwanted_runtimes;
    if (!programs->rodata->wanted_runtimes)
        return;
    bpf_map__set_max_entries(programs->maps.script_processes, SCRIPT_MAX_PROCESSES);
    bpf_map__set_max_entries(programs->maps.script_walks, BPF_SLOT_COUNT);
    bpf_map__set_max_entries(programs->maps.script_caches,
                             (1 << BPF_SENT_FUNCTION_BITS) + BPF_THREAD_HINTS);
}

static bool publish(void *programs, int32_t pid, const ScriptProcess *process)
{
    int fd = bpf_map__fd(((BpfPrograms *)programs)->maps.script_processes);
    return (process ? bpf_map_update_elem(fd, &pid, process, BPF_ANY)
                    : bpf_map_delete_elem(fd, &pid)) == 0;
}

void script_programs_serve(BpfPrograms *programs, Interpreters *interpreters)
{
    interpreters_publish_to(interpreters, publish, programs);
}
