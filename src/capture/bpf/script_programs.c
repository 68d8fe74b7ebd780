#include "capture/bpf/script_programs.h"

#include <bpf/bpf.h>

#include "capture/scripts/interpreters.h"

void script_programs_choose(BpfPrograms *programs, const BackendOptions *options)
{
    programs->rodata->wanted_runtimes = ALL_RUNTIMES & ~options->unwanted_runtimes;
    bool is_any_wanted = programs->rodata->wanted_runtimes != 0;
    bpf_map__set_autocreate(programs->maps.script_processes, is_any_wanted);
    bpf_map__set_autocreate(programs->maps.script_walks, is_any_wanted);
    bpf_map__set_autocreate(programs->maps.script_caches, is_any_wanted);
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
