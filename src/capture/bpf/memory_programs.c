#include "capture/bpf/memory_programs.h"

#include "capture/trace/events.h"

static void choose_uprobes(struct bpf_program *const *programs, size_t count, bool are_wanted)
{
    for (size_t i = 0; i < count; i++) {
        bpf_program__set_autoload(programs[i], are_wanted);
        bpf_program__set_expected_attach_type(programs[i], UPROBE_LINK_ATTACH_TYPE);
    }
}

void memory_programs_choose(BpfPrograms *programs, const BackendOptions *options)
{
    struct bpf_program *const heap[] = {
        programs->progs.enter_malloc,   programs->progs.enter_calloc,
        programs->progs.enter_memalign, programs->progs.enter_posix_memalign,
        programs->progs.enter_realloc,  programs->progs.enter_mmap,
        programs->progs.enter_free,     programs->progs.leave_heap,
        programs->progs.enter_new,      programs->progs.leave_calloc_by_jump,
    };
    struct bpf_program *const gpu[] = {programs->progs.enter_gpu_call,
                                       programs->progs.enter_gpu_allocation,
                                       programs->progs.enter_gpu_launch, programs->progs.leave_gpu};
    choose_uprobes(heap, G_N_ELEMENTS(heap), options->probes_heap);
    choose_uprobes(gpu, G_N_ELEMENTS(gpu), options->probes_gpu);
    bpf_program__set_autoload(programs->progs.take_marked_stack, options->marks_heap);
    if (!options->probes_heap && !options->probes_gpu)
        bpf_map__set_max_entries(programs->maps.memory_calls, 1);
}
