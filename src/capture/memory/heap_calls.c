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

typedef struct {
    const char *name;
    Shape shape;
} HeapFunction;

static const HeapFunction heap_functions[] = {
    {"malloc", LIKE_MALLOC},
    {"valloc", LIKE_MALLOC},
    {"pvalloc", LIKE_MALLOC},
    {"calloc", LIKE_CALLOC},
    {"memalign", LIKE_MEMALIGN},
    {"aligned_alloc", LIKE_MEMALIGN},
    {"posix_memalign", LIKE_POSIX_MEMALIGN},
    {"realloc", LIKE_REALLOC},
    {"free", LIKE_FREE},
    {"mmap", LIKE_MMAP},
    {"mmap64", LIKE_MMAP},
    {"mremap", LIKE_MREMAP},
    {"munmap", LIKE_MUNMAP},
    /* jemalloc's own. */
    {"mallocx", LIKE_MALLOC},
    {"rallocx", LIKE_REALLOC},
    {"dallocx", LIKE_FREE},
    {"sdallocx", LIKE_FREE},
    /* C++'s new and delete. */
    {"_Znwm", LIKE_MALLOC},
    {"_Znam", LIKE_MALLOC},
    {"_ZnwmRKSt9nothrow_t", LIKE_MALLOC},
    {"_ZnamRKSt9nothrow_t", LIKE_MALLOC},
    {"_ZnwmSt11align_val_t", LIKE_MALLOC},
    {"_ZnamSt11align_val_t", LIKE_MALLOC},
    {"_ZnwmSt11align_val_tRKSt9nothrow_t", LIKE_MALLOC},
    {"_ZnamSt11align_val_tRKSt9nothrow_t", LIKE_MALLOC},
    {"_ZdlPv", LIKE_FREE},
    {"_ZdaPv", LIKE_FREE},
    {"_ZdlPvm", LIKE_FREE},
    {"_ZdaPvm", LIKE_FREE},
    {"_ZdlPvRKSt9nothrow_t", LIKE_FREE},
    {"_ZdaPvRKSt9nothrow_t", LIKE_FREE},
    {"_ZdlPvSt11align_val_t", LIKE_FREE},
    {"_ZdaPvSt11align_val_t", LIKE_FREE},
    {"_ZdlPvmSt11align_val_t", LIKE_FREE},
    {"_ZdaPvmSt11align_val_t", LIKE_FREE},
    {"_ZdlPvSt11align_val_tRKSt9nothrow_t", LIKE_FREE},
    {"_ZdaPvSt11align_val_tRKSt9nothrow_t", LIKE_FREE},
};

static const char **list_names(void)
{
    const char **names = g_new0(const char *, G_N_ELEMENTS(heap_functions) + 1);
    for (size_t i = 0; i < G_N_ELEMENTS(heap_functions); i++)
        names[i] = heap_functions[i].name;
    return names;
}

static Shape shape_of(const Function *function)
{
    return ((const HeapFunction *)function->purpose)->shape;
}

static int compare_shapes(const void *a, const void *b)
{
    return (int)shape_of(*(Function *const *)a) - (int)shape_of(*(Function *const *)b);
}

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
    Shape shape = shape_of(function);
    function->entry_program_fd = bpf_program__fd(
        g_str_has_prefix(function->name, "_Zn") ? programs->progs.enter_new : entries[shape]);
    function->exit_program_fd = bpf_program__fd(programs->progs.leave_heap);
    function->jump_program_fd = bpf_program__fd(programs->progs.leave_calloc_by_jump);
    function->probe.id = probe_new_id(); /* so the sink does not hear of it */
    prober_keep_sites(function,
                      shape <= LIKE_MUNMAP
                          ? SITE_ENTRY
                          : SITE_ENTRY | SITE_RETURN | (shape == LIKE_CALLOC ? SITE_LEAVES : 0));
}

/* Only an allocator's file is probed: the C++ library's new calls malloc. */
static void prepare(void *data, GPtrArray *functions)
{
    Prober *prober = data;
    bool has_malloc = false;
    for (guint i = functions->len; i--;) {
        Function *function = functions->pdata[i];
        for (size_t row = 0; row < G_N_ELEMENTS(heap_functions); row++) {
            if (g_str_equal(function->name, heap_functions[row].name))
                function->purpose = &heap_functions[row];
        }
        has_malloc |=
            g_str_equal(function->name, "calloc") || g_str_equal(function->name, "malloc");
        if (function->purpose)
            choose_programs(prober->programs, function);
        else
            g_ptr_array_remove_index(functions, i);
    }
    if (has_malloc)
        __atomic_store_n(&prober->has_probed, true, __ATOMIC_RELAXED);
    else
        g_ptr_array_set_size(functions, 0);
    g_ptr_array_sort(functions, compare_shapes);
}

/* A breakpoint costs the same whether or not its call is sampled, so only detaching helps. */
static void charge(Prober *prober, const ProbedCall *call)
{
    ProbedProcess *process = call->process;
    if (prober_spend(prober, call) || process->is_given_up)
        return;
    process->is_given_up = true;
    attacher_give_up(prober->attacher, process->key.pid);
    sink_warn(prober->capture->sink,
              "--heap stopped following process %d, whose probes took over %g%% of its time. Its "
              "figures end there, and what it held then stays in use. Raise --budget, or start it "
              "under 'sonde record --heap'",
              process->key.pid, 100 * prober->options->budget);
}

static bool has_succeeded(const ProbedCall *call)
{
    const BpfCall *record = &call->record;
    switch (shape_of(call->function)) {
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
    return shape_of(call->function) == LIKE_REALLOC && call->record.arguments[0] &&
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
    Shape shape = shape_of(call->function);
    if (shape != LIKE_MUNMAP && !has_succeeded(call))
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
    Shape shape = shape_of(call->function);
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

const CallFamily heap_family = {"--heap",         "heap", list_names, prepare,
                                begins_with_step, charge, apply,      NULL};
