/* CUDA's functions, as uprobes see them: which calls count, their spans, and the governor. */
#include "capture/memory/gpu_memory.h"

typedef struct {
    GpuProcess *process;
    GHashTable *hits; /* by Function, of those that the governor may detach */
} State;

static bool may_leave_unseen(const Function *function)
{
    for (guint i = 0; i < function->sites->len; i++) {
        if (g_array_index(function->sites, Site, i).roles & SITE_LEAVES)
            return true;
    }
    return false;
}

/* No exception passes through this C interface, so a function that ends in a tail call can have
 * the kernel's return probe. */
static void choose_programs(const BpfPrograms *programs, Function *function)
{
    CudaShape shape = prober_shape_of(function);
    bool has_stack =
        cuda_shape_allocates(shape) || shape == CUDA_POOL_CREATE || shape == CUDA_PRIMARY_RELEASE;
    function->entry_program_fd =
        bpf_program__fd(shape == CUDA_LAUNCH ? programs->progs.enter_gpu_launch
                        : has_stack          ? programs->progs.enter_gpu_allocation
                                             : programs->progs.enter_gpu_call);
    function->exit_program_fd = bpf_program__fd(programs->progs.leave_gpu);
    function->has_return_probe = shape != CUDA_LAUNCH && may_leave_unseen(function);
    function->probe.origin = ORIGIN_GPU;
    prober_keep_sites(function, shape == CUDA_LAUNCH || function->has_return_probe
                                    ? SITE_ENTRY
                                    : SITE_ENTRY | SITE_RETURN);
}

/* Its environment is read at its first call, while it most likely lives. */
static State *state_of(const Prober *prober, ProbedProcess *process)
{
    if (!process->state) {
        State *state = process->state = g_new(State, 1);
        *state = (State){
            gpu_process_new(process->key.pid, prober->capture->target->kind == TARGET_COMMAND),
            g_hash_table_new(NULL, NULL)};
    }
    return process->state;
}

static void free_state(void *data)
{
    g_autofree State *state = data;
    gpu_process_free(state->process);
    g_hash_table_unref(state->hits);
}

static Function *find_busiest(GHashTable *hits)
{
    Function *busiest = NULL;
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, hits);
    for (void *function, *count, *most = NULL;
         g_hash_table_iter_next(&iterator, &function, &count);) {
        if (GPOINTER_TO_SIZE(count) > GPOINTER_TO_SIZE(most)) {
            most = count;
            busiest = function;
        }
    }
    return busiest;
}

/* Waits and launches are detached one by one. Memory's probes stay, since one missed call would
 * leave its figures wrong. */
static void charge(Prober *prober, const ProbedCall *call)
{
    GHashTable *hits = state_of(prober, call->process)->hits;
    if (prober_shape_of(call->function) < CUDA_WAIT ||
        __atomic_load_n(&call->function->is_over_budget, __ATOMIC_RELAXED))
        return;
    size_t count = GPOINTER_TO_SIZE(g_hash_table_lookup(hits, call->function)) + call->record.hits;
    g_hash_table_insert(hits, call->function, GSIZE_TO_POINTER(count));
    if (prober_spend(prober, call))
        return;
    Function *busiest = find_busiest(hits);
    g_hash_table_remove_all(hits);
    call->process->credit_ns = PROBER_ALLOWANCE_NS / 10;
    __atomic_store_n(&busiest->is_over_budget, true, __ATOMIC_RELAXED);
    attacher_detach(prober->attacher, busiest);
    sink_warn(prober->capture->sink,
              "%s stopped recording %s, since probes took over %g%% of a process's time. Its "
              "later calls are missing%s",
              prober->name, busiest->name, 100 * prober->options->budget,
              target_wording(prober->capture->target, ". Raise --budget to keep them", ""));
}

static bool begins_with_step(G_GNUC_UNUSED const ProbedCall *call)
{
    return false;
}

/* False for a call around one of its own kind, such as the runtime's around the driver's. */
static bool counts(const GpuCall *call, int64_t *last_ns)
{
    bool is_innermost = *last_ns < (int64_t)call->call->record.entered_ns;
    *last_ns = call->time_ns;
    return is_innermost;
}

static void add_span(const GpuCall *call, bool has_size, uint64_t size_bytes)
{
    Sink *sink = call->prober->capture->sink;
    Function *function = call->call->function;
    if (!function->is_described)
        sink->probe(sink, &function->probe);
    function->is_described = true;
    int64_t start_ns = (int64_t)call->call->record.entered_ns;
    Span span = {.start_ns = start_ns,
                 .duration_ns = call->time_ns - start_ns,
                 .self_ns = call->time_ns - start_ns,
                 .argument = has_size ? (int64_t)MIN(size_bytes, INT64_MAX) : 0,
                 .probe_id = function->probe.id,
                 .weight = 1,
                 .flags = has_size ? SPAN_HAS_ARGUMENT : 0};
    sink->spans(sink, &(SpanBatch){call->call->thread_id, &span, 1});
}

static void add_launch(const GpuCall *call)
{
    Sink *sink = call->prober->capture->sink;
    sink->sample(sink, &(Sample){.type = PROFILE_GPU_LAUNCH,
                                 .time_ns = (int64_t)call->call->record.entered_ns,
                                 .thread_id = call->call->thread_id,
                                 .cpu = -1,
                                 .count = 1,
                                 .value = 1,
                                 .stack = call->stack});
}

/* A stack ends in the CUDA function. */
static Stack with_function(const ProbedCall *call, GArray *frames)
{
    Stack callers = probed_call_stack(call);
    Frame entry = {call->function->binary, g_array_index(call->function->sites, Site, 0).offset};
    g_array_append_val(frames, entry);
    g_array_append_vals(frames, callers.frames, callers.frame_count);
    return (Stack){(const Frame *)frames->data, frames->len, callers.end};
}

static void apply(Prober *prober, const ProbedCall *probed, int64_t time_ns)
{
    g_autoptr(GArray) frames = g_array_new(FALSE, FALSE, sizeof(Frame));
    GpuProcess *process = state_of(prober, probed->process)->process;
    GpuCall call = {prober,
                    probed,
                    probed->function->purpose,
                    process,
                    gpu_process_thread(process, probed->thread_id),
                    time_ns,
                    with_function(probed, frames)};
    CudaShape shape = call.function->shape;
    bool is_release = shape <= CUDA_RELEASE;
    if (shape == CUDA_LAUNCH) {
        add_launch(&call);
    } else if (shape == CUDA_WAIT) {
        if (counts(&call, &call.thread->wait_ns))
            add_span(&call, call.function->argument,
                     probed->record.arguments[call.function->argument]);
    } else if (cuda_shape_allocates(shape)) {
        if (counts(&call, &call.thread->allocation_ns)) {
            add_span(&call, true, gpu_call_size_bytes(&call));
            gpu_memory_allocate(&call);
        }
    } else {
        if (is_release && counts(&call, &call.thread->release_ns))
            add_span(&call, false, 0);
        if (gpu_call_has_succeeded(&probed->record))
            gpu_memory_apply(&call);
    }
}

const CallFamily gpu_family = {"--gpu",          "gpu",  cuda_functions, NULL,      choose_programs,
                               begins_with_step, charge, apply,          free_state};
