/* The allocator's functions, as uprobes see them. */
#include <sys/mman.h>

#include "capture/memory/estimate.h"
#include "capture/memory/prober.h"

/* In the order of attaching: nothing is counted before its release and its inner calls are known.
 */
typedef enum {
    LIKE_FREE,
    LIKE_MUNMAP,
    LIKE_REALLOC,
    LIKE_MALLOC,
    LIKE_CALLOC,
    LIKE_MEMALIGN,
    LIKE_POSIX_MEMALIGN,
    LIKE_MMAP,
    LIKE_MREMAP,
} Shape;

static const KnownFunction heap_functions[] = {
    {"malloc", LIKE_MALLOC, 0},
    {"valloc", LIKE_MALLOC, 0},
    {"pvalloc", LIKE_MALLOC, 0},
    {"calloc", LIKE_CALLOC, 0},
    {"memalign", LIKE_MEMALIGN, 0},
    {"aligned_alloc", LIKE_MEMALIGN, 0},
    {"posix_memalign", LIKE_POSIX_MEMALIGN, 0},
    {"realloc", LIKE_REALLOC, 0},
    {"free", LIKE_FREE, 0},
    {"mmap", LIKE_MMAP, 0},
    {"mmap64", LIKE_MMAP, 0},
    {"mremap", LIKE_MREMAP, 0},
    {"munmap", LIKE_MUNMAP, 0},
    /* jemalloc's own. */
    {"mallocx", LIKE_MALLOC, 0},
    {"rallocx", LIKE_REALLOC, 0},
    {"dallocx", LIKE_FREE, 0},
    {"sdallocx", LIKE_FREE, 0},
    /* C++'s new and delete. */
    {"_Znwm", LIKE_MALLOC, 0},
    {"_Znam", LIKE_MALLOC, 0},
    {"_ZnwmRKSt9nothrow_t", LIKE_MALLOC, 0},
    {"_ZnamRKSt9nothrow_t", LIKE_MALLOC, 0},
    {"_ZnwmSt11align_val_t", LIKE_MALLOC, 0},
    {"_ZnamSt11align_val_t", LIKE_MALLOC, 0},
    {"_ZnwmSt11align_val_tRKSt9nothrow_t", LIKE_MALLOC, 0},
    {"_ZnamSt11align_val_tRKSt9nothrow_t", LIKE_MALLOC, 0},
    {"_ZdlPv", LIKE_FREE, 0},
    {"_ZdaPv", LIKE_FREE, 0},
    {"_ZdlPvm", LIKE_FREE, 0},
    {"_ZdaPvm", LIKE_FREE, 0},
    {"_ZdlPvRKSt9nothrow_t", LIKE_FREE, 0},
    {"_ZdaPvRKSt9nothrow_t", LIKE_FREE, 0},
    {"_ZdlPvSt11align_val_t", LIKE_FREE, 0},
    {"_ZdaPvSt11align_val_t", LIKE_FREE, 0},
    {"_ZdlPvmSt11align_val_t", LIKE_FREE, 0},
    {"_ZdaPvmSt11align_val_t", LIKE_FREE, 0},
    {"_ZdlPvSt11align_val_tRKSt9nothrow_t", LIKE_FREE, 0},
    {"_ZdaPvSt11align_val_tRKSt9nothrow_t", LIKE_FREE, 0},
    {0},
};

static void choose_programs(const BpfPrograms *programs, Function *function)
{
    struct bpf_program *const entries[] = {
        [LIKE_FREE] = programs->progs.enter_free,
        [LIKE_MUNMAP] = programs->progs.enter_free,
        [LIKE_REALLOC] = programs->progs.enter_realloc,
        [LIKE_MALLOC] = programs->progs.enter_malloc,
        [LIKE_CALLOC] = programs->progs.enter_calloc,
        [LIKE_MEMALIGN] = programs->progs.enter_memalign,
        [LIKE_POSIX_MEMALIGN] = programs->progs.enter_posix_memalign,
        [LIKE_MMAP] = programs->progs.enter_mmap,
        [LIKE_MREMAP] = programs->progs.enter_mmap,
    };
    Shape shape = prober_shape_of(function);
    function->entry_program_fd = bpf_program__fd(
        g_str_has_prefix(function->name, "_Zn") ? programs->progs.enter_new : entries[shape]);
    function->exit_program_fd = bpf_program__fd(programs->progs.leave_heap);
    function->jump_program_fd = bpf_program__fd(programs->progs.leave_calloc_by_jump);
    prober_keep_sites(function,
                      shape <= LIKE_MUNMAP
                          ? SITE_ENTRY
                          : SITE_ENTRY | SITE_RETURN | (shape == LIKE_CALLOC ? SITE_LEAVES : 0));
}

/* A breakpoint costs the same whether or not its call is sampled, so only detaching helps. */
static void charge(Prober *prober, const ProbedCall *call)
{
    ProbedProcess *process = call->process;
    if (prober_spend(prober, call) || process->is_given_up)
        return;
    process->is_given_up = true;
    attacher_give_up(prober->attacher, process->key.pid);
    if (!prober->capture->target->roster)
        sink_set_number(prober->capture->sink, HEAP_INCOMPLETE_PROPERTY, 1);
    sink_warn(
        prober->capture->sink,
        "%s stopped following process %d, whose probes took over %g%% of its time. Its "
        "figures end there, and what it held then %s",
        prober->name, process->key.pid, 100 * prober->options->budget,
        target_wording(prober->capture->target,
                       "stays in use. Raise --budget, or start it under 'sonde record --heap'",
                       "counts as freed. Start it under 'sonde record' to see its heap"));
}

static bool has_succeeded(const ProbedCall *call)
{
    const BpfCall *record = &call->record;
    switch (prober_shape_of(call->function)) {
    case LIKE_POSIX_MEMALIGN:
        return (int)record->result == 0;
    case LIKE_MMAP:
    case LIKE_MREMAP:
        return (void *)record->result != MAP_FAILED;
    default:
        return record->result != 0;
    }
}

/* A realloc to no bytes only frees. */
static bool begins_with_step(const ProbedCall *call)
{
    return prober_shape_of(call->function) == LIKE_REALLOC && call->record.arguments[0] &&
           (has_succeeded(call) || !call->record.arguments[1]);
}

static void add_block(Prober *prober, const ProbedCall *call, BlockEvent event, uint64_t size_bytes)
{
    bool is_heap = event.space == SPACE_HEAP;
    double probability = is_heap ? (double)size_bytes / prober->options->heap_interval_bytes : 1;
    memory_table_add(prober->table, &event,
                     &(MemoryChange){.kind = is_heap ? MEMORY_HEAP : MEMORY_MAPPED,
                                     .device = MEMORY_NO_DEVICE,
                                     .thread_id = call->thread_id,
                                     .amount = memory_estimate(size_bytes, probability),
                                     .stack = probed_call_stack(call)},
                     0);
}

static void apply_mapping(Prober *prober, const ProbedCall *call, int64_t time_ns)
{
    const uint64_t *arguments = call->record.arguments;
    BlockEvent old = {call->process->id, SPACE_MAPPED, arguments[0],
                      (int64_t)call->record.entered_ns};
    BlockEvent new = {call->process->id, SPACE_MAPPED, call->record.result, time_ns};
    Shape shape = prober_shape_of(call->function);
    /* munmap is seen only as it begins, but fails for little else. */
    if (shape == LIKE_MUNMAP ? arguments[0] % getpagesize() != 0 : !has_succeeded(call))
        return;
    if (shape == LIKE_MMAP && arguments[3] & MAP_ANONYMOUS && (int)arguments[2] != PROT_NONE)
        add_block(prober, call, new, arguments[1]);
    else if ((shape != LIKE_MMAP || arguments[3] & MAP_FIXED) &&
             memory_table_unmap(prober->table, &old, arguments[1]) && shape == LIKE_MREMAP)
        add_block(prober, call, new, arguments[2]);
}

static void apply(Prober *prober, const ProbedCall *call, int64_t time_ns)
{
    const BpfCall *record = &call->record;
    const uint64_t *arguments = record->arguments;
    Shape shape = prober_shape_of(call->function);
    BlockEvent event = {call->process->id, SPACE_HEAP, arguments[0], time_ns};
    if (shape == LIKE_FREE || call->is_entry) {
        memory_table_release(prober->table, &event);
    } else if (shape == LIKE_MUNMAP || shape >= LIKE_MMAP) {
        apply_mapping(prober, call, time_ns);
    } else if (has_succeeded(call) && !(record->flags & CALL_IS_PASSED_OVER)) {
        event.address = shape == LIKE_POSIX_MEMALIGN ? record->outputs[0] : record->result;
        add_block(prober, call, event,
                  shape == LIKE_MALLOC           ? arguments[0]
                  : shape == LIKE_CALLOC         ? arguments[0] * arguments[1]
                  : shape == LIKE_POSIX_MEMALIGN ? arguments[2]
                                                 : arguments[1]);
    }
}

/* Only an allocator's file is probed: the C++ library's new calls malloc. */
const CallFamily heap_family = {"--heap",         "heap", heap_functions, "malloc", choose_programs,
                                begins_with_step, charge, apply,          NULL};
