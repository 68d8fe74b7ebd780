#include "capture/trace/calls.h"

#include "base/clock.h"
#include "capture/governor.h"

#define MAX_STRAYS 65536
/* Detaching is for good, so a thread may spend this long's budget in one burst. */
#define WINDOW_NS NS_PER_S
/* At a kernel function's return, x86 has popped the return address. */
#define KERNEL_RETURN_SLACK_BYTES 8
#ifdef __x86_64__
#define RETURN_ADDRESS_BYTES 8 /* that a return takes off the stack */
#else
#define RETURN_ADDRESS_BYTES 0
#endif

typedef struct Call Call;
struct Call {
    Function *function;
    BpfHit entry;
    uint32_t weight;
    uint32_t depth;
    int64_t inner_ns;
    int64_t seen_ns;    /* it is known to have run until then */
    bool may_have_left; /* by a tail call that has no probes */
    Call *outer;        /* for a stray: another at the same stack pointer */
};

typedef struct {
    uint32_t id;
    TaskKey key; /* with the time of its last hit */
    Call *top;
    /* Calls that the stack pointer has passed, by theirs. Most were jumped out of, but one on
     * another stack may still return. */
    GHashTable *strays;
    int64_t window_start_ns;
    double spent_ns;
    GHashTable *hit_counts; /* in this window, by Function */
} CallingThread;

struct Calls {
    Capture *capture;
    double budget;
    VerdictHandler handle_verdict;
    void *data;
    GHashTable *threads; /* by id */
};

Calls *calls_new(Capture *capture, double budget, VerdictHandler handle, void *data)
{
    Calls *calls = g_new(Calls, 1);
    *calls = (Calls){capture, budget, handle, data, g_hash_table_new(NULL, NULL)};
    return calls;
}

static CallingThread *find_thread(Calls *calls, TaskThread *task, const BpfHit *hit)
{
    uint32_t id = tasks_thread_id(calls->capture->tasks, task);
    CallingThread *thread = g_hash_table_lookup(calls->threads, GUINT_TO_POINTER(id));
    if (!thread) {
        thread = g_new(CallingThread, 1);
        *thread = (CallingThread){.id = id,
                                  .key = {.pid = task->process->pid, .tid = task->tid},
                                  .strays = g_hash_table_new(NULL, NULL),
                                  .window_start_ns = (int64_t)hit->header.time_ns,
                                  .hit_counts = g_hash_table_new(NULL, NULL)};
        g_hash_table_insert(calls->threads, GUINT_TO_POINTER(id), thread);
    }
    thread->key.time_ns = (int64_t)hit->header.time_ns;
    return thread;
}

/* Frees the call, and returns the time that it accounts for in the one around it. */
static int64_t emit(const Calls *calls, const CallingThread *thread, Call *call, int64_t end_ns,
                    SpanFlags flags)
{
    bool is_wait = call->function->probe.origin == ORIGIN_WAIT;
    int64_t start_ns = (int64_t)call->entry.header.time_ns;
    Span span = {.start_ns = start_ns,
                 .duration_ns = MAX(end_ns - start_ns, 0),
                 .argument = is_wait ? (int64_t)call->entry.address : 0,
                 .probe_id = call->function->probe.id,
                 .weight = call->weight,
                 .depth = flags & SPAN_ASYNC ? 0 : MIN(call->depth, UINT16_MAX),
                 .flags = flags | (is_wait ? SPAN_HAS_ARGUMENT : 0)};
    span.self_ns = span.duration_ns - call->inner_ns;
    calls->capture->sink->spans(calls->capture->sink, &(SpanBatch){thread->id, &span, 1});
    int64_t covered_ns = call->inner_ns + call->weight * span.self_ns;
    g_free(call);
    return covered_ns;
}

static void pop(const Calls *calls, CallingThread *thread, int64_t end_ns, SpanFlags flags)
{
    Call *call = thread->top;
    thread->top = call->outer;
    int64_t covered_ns = emit(calls, thread, call, end_ns, flags);
    if (thread->top) {
        thread->top->inner_ns += covered_ns;
        thread->top->seen_ns = MAX(thread->top->seen_ns, end_ns);
    }
}

/* Records lost meanwhile may have held its true end, and the entry of the call that ends now. */
static bool is_in_doubt(const Call *call, const BpfHit *hit)
{
    return call->entry.losses != hit->losses;
}

static void pop_at(const Calls *calls, CallingThread *thread, const BpfHit *hit)
{
    if (is_in_doubt(thread->top, hit))
        pop(calls, thread, thread->top->seen_ns, SPAN_OPEN);
    else
        pop(calls, thread, (int64_t)hit->header.time_ns, 0);
}

static void warn_of_tail_call(const Calls *calls, const Call *call)
{
    sink_warn(calls->capture->sink,
              "%s made tail calls that hid its end, so those spans are open. Trace its caller or "
              "its callee, or compile with -fno-optimize-sibling-calls",
              call->function->name);
}

/* Ends the strays that `hit` returns from, and gives up on the others at its stack pointer. */
static void end_strays(const Calls *calls, const CallingThread *thread, Call *call,
                       const SharedSite *site, const BpfHit *hit)
{
    for (Call *next; call; call = next) {
        next = call->outer;
        if (site && call->entry.return_address == hit->return_address && !is_in_doubt(call, hit) &&
            function_contains(call->function, site->offset))
            emit(calls, thread, call, (int64_t)hit->header.time_ns, SPAN_ASYNC);
        else
            emit(calls, thread, call, call->seen_ns, SPAN_OPEN);
    }
}

static Call *take_strays(CallingThread *thread, uint64_t stack_pointer)
{
    void *call = NULL;
    g_hash_table_steal_extended(thread->strays, GSIZE_TO_POINTER(stack_pointer), NULL, &call);
    return call;
}

static void end_all_strays(const Calls *calls, CallingThread *thread)
{
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, thread->strays);
    for (void *call; g_hash_table_iter_next(&iterator, NULL, &call);)
        end_strays(calls, thread, call, NULL, NULL);
    g_hash_table_remove_all(thread->strays);
}

static bool is_in_kernel(const Call *call)
{
    return call->function->probe.origin != ORIGIN_UPROBE;
}

/* The innermost call is no longer where the thread is. */
static void abandon(const Calls *calls, CallingThread *thread)
{
    Call *call = thread->top;
    if (call->may_have_left)
        warn_of_tail_call(calls, call);
    if (call->may_have_left || is_in_kernel(call)) {
        pop(calls, thread, call->seen_ns, SPAN_OPEN);
        return;
    }
    thread->top = call->outer;
    if (thread->top) {
        thread->top->inner_ns += call->inner_ns;
        thread->top->seen_ns = MAX(thread->top->seen_ns, call->seen_ns);
    }
    if (g_hash_table_size(thread->strays) == MAX_STRAYS)
        end_all_strays(calls, thread);
    call->outer = take_strays(thread, call->entry.stack_pointer);
    g_hash_table_insert(thread->strays, GSIZE_TO_POINTER(call->entry.stack_pointer), call);
}

static void judge(const Calls *calls, CallingThread *thread)
{
    guint count;
    g_autofree Function **functions =
        (Function **)g_hash_table_get_keys_as_array(thread->hit_counts, &count);
    g_autofree ProbeLoad *loads = g_new(ProbeLoad, count);
    for (guint i = 0; i < count; i++) {
        const Probe *probe = &functions[i]->probe;
        size_t hits = GPOINTER_TO_SIZE(g_hash_table_lookup(thread->hit_counts, functions[i]));
        /* A breakpoint costs as much whether or not its hit is recorded. */
        loads[i] = (ProbeLoad){i, probe->sample_period, (double)hits / 2, (double)probe->cost_ns,
                               probe->origin == ORIGIN_WAIT ? 0 : (double)probe->cost_ns};
    }
    governor_judge(calls->budget, MAX(thread->key.time_ns - thread->window_start_ns, WINDOW_NS),
                   loads, count);
    for (const ProbeLoad *load = loads; load < loads + count; load++) {
        if (load->period > functions[load->probe]->probe.sample_period)
            calls->handle_verdict(calls->data, functions[load->probe], load->period);
    }
    g_hash_table_remove_all(thread->hit_counts);
    thread->spent_ns = 0;
    thread->window_start_ns = thread->key.time_ns;
}

/* A call is two hits. More than one at once stand for one sampled call. */
static void charge(const Calls *calls, CallingThread *thread, Function *function, size_t hits)
{
    if (__atomic_load_n(&function->is_over_budget, __ATOMIC_RELAXED))
        return;
    size_t before = GPOINTER_TO_SIZE(g_hash_table_lookup(thread->hit_counts, function));
    g_hash_table_insert(thread->hit_counts, function, GSIZE_TO_POINTER(before + hits));
    thread->spent_ns += (double)function->probe.cost_ns * (hits > 1 ? 1 : 0.5);
    if (thread->key.time_ns - thread->window_start_ns >= WINDOW_NS ||
        thread->spent_ns > calls->budget * WINDOW_NS)
        judge(calls, thread);
}

static void push(CallingThread *thread, Function *function, const BpfHit *hit, uint32_t weight)
{
    int64_t detached_ns = __atomic_load_n(&function->detached_ns, __ATOMIC_RELAXED);
    if (!function->probe.id || (detached_ns && (int64_t)hit->header.time_ns > detached_ns))
        return;
    Call *call = g_new(Call, 1);
    *call = (Call){.function = function,
                   .entry = *hit,
                   .weight = weight,
                   .depth = thread->top ? thread->top->depth + 1 : 0,
                   .seen_ns = (int64_t)hit->header.time_ns,
                   .outer = thread->top};
    thread->top = call;
}

/* Whether the site is in code that the call runs in its own frame. */
static bool is_within(const Call *call, const SharedSite *site, const BpfHit *hit)
{
    return call && call->entry.stack_pointer == hit->stack_pointer &&
           call->entry.return_address == hit->return_address &&
           function_contains(call->function, site->offset);
}

/* Whether it has left by a tail call, and will be seen to end where it returns to. */
static bool will_land(const Call *call)
{
    const Site *sites = (const Site *)call->function->sites->data;
    for (guint i = 0; call->may_have_left && i < call->function->sites->len; i++) {
        if (sites[i].roles & SITE_LANDING &&
            sites[i].offset - sites[0].offset == call->entry.return_address - call->entry.address)
            return true;
    }
    return false;
}

static void abandon_beneath(const Calls *calls, CallingThread *thread, uint64_t stack_pointer)
{
    while (thread->top &&
           (is_in_kernel(thread->top) || thread->top->entry.stack_pointer < stack_pointer))
        abandon(calls, thread);
}

static void land(const Calls *calls, CallingThread *thread, const BpfHit *hit)
{
    uint64_t stack_pointer = hit->stack_pointer - RETURN_ADDRESS_BYTES;
    abandon_beneath(calls, thread, stack_pointer);
    while (thread->top && thread->top->may_have_left &&
           thread->top->entry.stack_pointer == stack_pointer &&
           thread->top->entry.return_address == hit->address)
        pop_at(calls, thread, hit);
}

static void enter(const Calls *calls, CallingThread *thread, const SharedSite *site,
                  const BpfHit *hit)
{
    while (thread->top && thread->top->entry.stack_pointer == hit->stack_pointer) {
        bool is_same = thread->top->function == site->entered;
        bool is_callee =
            is_within(thread->top, site, hit) ||
            (thread->top->entry.return_address == hit->return_address && will_land(thread->top));
        if (is_callee && !is_same)
            break; /* a tail call */
        if (is_within(thread->top, site, hit) && site->entered->traits & FUNCTION_LOOPS_TO_ENTRY)
            return;
        abandon(calls, thread);
    }
    end_strays(calls, thread, take_strays(thread, hit->stack_pointer), NULL, NULL);
    push(thread, site->entered, hit, 1);
}

void calls_hit_site(Calls *calls, TaskThread *task, const SharedSite *site, const BpfHit *hit)
{
    CallingThread *thread = find_thread(calls, task, hit);
    if (site->roles & SITE_LANDING)
        land(calls, thread, hit);
    abandon_beneath(calls, thread, hit->stack_pointer);
    if (site->entered)
        enter(calls, thread, site, hit);

    for (Call *call = thread->top; site->roles & SITE_LEAVES && is_within(call, site, hit);
         call = call->outer) {
        call->may_have_left = true;
        call->seen_ns = (int64_t)hit->header.time_ns;
    }
    if (site->roles & SITE_RETURN) {
        while (is_within(thread->top, site, hit))
            pop_at(calls, thread, hit);
        end_strays(calls, thread, take_strays(thread, hit->stack_pointer), site, hit);
    }
    for (guint i = 0; i < site->functions->len; i++)
        charge(calls, thread, site->functions->pdata[i], 1);
}

void calls_enter_kernel(Calls *calls, TaskThread *task, Function *function, const BpfHit *hit,
                        uint32_t weight)
{
    CallingThread *thread = find_thread(calls, task, hit);
    while (thread->top && is_in_kernel(thread->top) && thread->top->function == function &&
           thread->top->entry.stack_pointer == hit->stack_pointer)
        abandon(calls, thread);
    push(thread, function, hit, weight);
    charge(calls, thread, function, 2 * (size_t)weight);
}

void calls_leave_kernel(Calls *calls, TaskThread *task, const BpfHit *hit)
{
    CallingThread *thread = find_thread(calls, task, hit);
    const Call *call = thread->top;
    while (call && is_in_kernel(call) &&
           hit->stack_pointer - call->entry.stack_pointer > KERNEL_RETURN_SLACK_BYTES)
        call = call->outer;
    if (!call || !is_in_kernel(call))
        return;
    while (thread->top != call)
        abandon(calls, thread);
    pop_at(calls, thread, hit);
}

/* 0 while it runs. */
static int64_t find_end_ns(const Calls *calls, const CallingThread *thread)
{
    const TaskThread *task = tasks_find(calls->capture->tasks, &thread->key);
    if (task->id != thread->id)
        return thread->key.time_ns;
    return task->end_ns ? task->end_ns : task->process->end_ns;
}

static void close_thread(const Calls *calls, CallingThread *thread, int64_t end_ns)
{
    while (thread->top) {
        const Call *call = thread->top;
        bool is_watched = !__atomic_load_n(&call->function->detached_ns, __ATOMIC_RELAXED);
        if (call->may_have_left)
            abandon(calls, thread);
        else
            pop(calls, thread, is_watched ? end_ns : call->seen_ns, SPAN_OPEN);
    }
    end_all_strays(calls, thread);
    g_hash_table_unref(thread->strays);
    g_hash_table_unref(thread->hit_counts);
    g_free(thread);
}

static void close_threads(Calls *calls, int64_t default_end_ns)
{
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, calls->threads);
    for (void *thread; g_hash_table_iter_next(&iterator, NULL, &thread);) {
        int64_t end_ns = find_end_ns(calls, thread) ?: default_end_ns;
        if (end_ns) {
            close_thread(calls, thread, end_ns);
            g_hash_table_iter_remove(&iterator);
        }
    }
}

void calls_sweep(Calls *calls)
{
    close_threads(calls, 0);
}

void calls_free(Calls *calls, int64_t end_ns)
{
    close_threads(calls, end_ns);
    g_hash_table_unref(calls->threads);
    g_free(calls);
}
