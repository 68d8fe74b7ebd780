#include "store/slices.h"

#include "store/sorted_rows.h"

/* A fault, a soft IRQ inside it and a hard IRQ inside that, with room to spare. */
#define MAX_NESTING 8
/* The kernel wakes a thread while it completes a request, so the two times may cross. */
#define COMPLETION_SLACK_NS 100000
#define MAX_REQUESTS_IN_FLIGHT 1024

/* Follows which interruptions are under way as time advances. */
typedef struct {
    GArray *all;
    guint next;
    const RecordedInterruption *open[MAX_NESTING];
    size_t depth;
} Nesting;

/* The innermost one at the slice's start, or NULL. Ends the slice where that may change. */
static const RecordedInterruption *advance(Nesting *nesting, Slice *slice)
{
    for (;; nesting->next++) {
        while (nesting->depth && nesting->open[nesting->depth - 1]->end_ns <= slice->start_ns)
            nesting->depth--;
        if (nesting->next == nesting->all->len)
            break;
        const RecordedInterruption *next =
            &g_array_index(nesting->all, RecordedInterruption, nesting->next);
        if (next->start_ns > slice->start_ns) {
            slice->end_ns = MIN(slice->end_ns, next->start_ns);
            break;
        }
        if (nesting->depth < MAX_NESTING)
            nesting->open[nesting->depth++] = next;
    }
    const RecordedInterruption *innermost =
        nesting->depth ? nesting->open[nesting->depth - 1] : NULL;
    if (innermost)
        slice->end_ns = MIN(slice->end_ns, innermost->end_ns);
    return innermost;
}

static SliceCause cause_of(ThreadState state, WaitReason reason)
{
    if (thread_state_is_blocked(state)) {
        return reason == WAIT_FAULT                          ? SLICE_PAGE_FAULT
               : reason == WAIT_IO || state == STATE_IO_WAIT ? SLICE_IO
                                                             : SLICE_BLOCKED;
    }
    if (state == STATE_WOKEN || state == STATE_PREEMPTED)
        return SLICE_PREEMPTED;
    if (thread_state_is_runnable(state))
        return SLICE_THROTTLED;
    return state == STATE_RUNNING ? SLICE_RUNNING : SLICE_UNKNOWN;
}

static void apply_stretch(const Schedule *schedule, const RecordedStretch *stretch, Slice *slice)
{
    slice->end_ns = MIN(slice->end_ns, stretch->end_ns);
    slice->stretch = stretch;
    slice->state = stretch->state;
    slice->cpu = stretch->cpu;
    slice->actor = schedule_actor(schedule, stretch->actor_id);
    slice->stack_id = stretch->stack_id;
    if (thread_state_is_blocked(slice->state))
        slice->reason = schedule->wait_reasons[stretch->stack_id];
    slice->cause = cause_of(slice->state, slice->reason);
}

/* Joined faults are taken to be evenly spaced. */
static uint32_t faults_before(const RecordedInterruption *faults, int64_t time_ns)
{
    __int128 length_ns = faults->end_ns - faults->start_ns;
    return ((time_ns - faults->start_ns) * (__int128)faults->count + length_ns - 1) / length_ns;
}

static void apply_interruption(const Schedule *schedule, const RecordedInterruption *interruption,
                               Slice *slice)
{
    bool is_running = slice->state == STATE_RUNNING;
    if (!interruption_is_fault(interruption->kind) && is_running) {
        slice->cause = SLICE_IRQ;
        slice->interruption = interruption;
        slice->actor = schedule_actor(schedule, interruption->actor_id);
    } else if (interruption_is_fault(interruption->kind) &&
               (is_running || thread_state_is_blocked(slice->state))) {
        slice->cause = SLICE_PAGE_FAULT;
        slice->interruption = interruption;
        slice->stack_id = interruption->stack_id ? interruption->stack_id : slice->stack_id;
    }
}

/* Those that began under an IRQ's slice are counted with the next of their own. */
typedef struct {
    const RecordedInterruption *faults;
    uint32_t counted;
} FaultCounter;

static void count_faults(FaultCounter *counter, int64_t from_ns, Slice *slice)
{
    const RecordedInterruption *faults = slice->interruption;
    if (slice->cause != SLICE_PAGE_FAULT || !faults)
        return;
    if (counter->faults != faults)
        *counter = (FaultCounter){faults, faults_before(faults, MAX(from_ns, faults->start_ns))};
    slice->fault_count = faults_before(faults, slice->end_ns) - counter->counted;
    counter->counted += slice->fault_count;
}

void slices_cut(const Schedule *schedule, uint32_t thread_id, int64_t from_ns, int64_t to_ns,
                GArray *slices)
{
    const ThreadSchedule *thread = schedule_thread(schedule, thread_id);
    GArray *stretches = thread->stretches;
    guint position = rows_first_after(stretches, offsetof(RecordedStretch, end_ns), from_ns);
    Nesting nesting = {
        .all = thread->interruptions,
        .next = rows_first_after(thread->interruptions, offsetof(RecordedInterruption, reach_ns),
                                 from_ns),
    };
    FaultCounter counter = {0};
    g_array_set_size(slices, 0);
    for (int64_t now_ns = from_ns; now_ns < to_ns;) {
        Slice slice = {.start_ns = now_ns, .end_ns = to_ns, .cpu = -1};
        const RecordedStretch *stretch =
            position < stretches->len ? &g_array_index(stretches, RecordedStretch, position) : NULL;
        if (stretch && stretch->start_ns > now_ns) {
            slice.end_ns = MIN(to_ns, stretch->start_ns);
        } else if (stretch) {
            apply_stretch(schedule, stretch, &slice);
            const RecordedInterruption *interruption = advance(&nesting, &slice);
            if (interruption)
                apply_interruption(schedule, interruption, &slice);
            count_faults(&counter, from_ns, &slice);
            position += slice.end_ns == stretch->end_ns;
        }
        g_array_append_val(slices, slice);
        now_ns = slice.end_ns;
    }
}

const BlockRequest *slice_request(const Schedule *schedule, uint32_t thread_id, const Slice *slice)
{
    if (!thread_state_is_blocked(slice->state))
        return NULL;
    GArray *requests = schedule_thread(schedule, thread_id)->requests;
    guint end =
        rows_first_after(requests, offsetof(BlockRequest, start_ns), slice->stretch->end_ns);
    const BlockRequest *last = NULL;
    int64_t last_end_ns = slice->stretch->start_ns;
    for (guint i = end - MIN(end, MAX_REQUESTS_IN_FLIGHT); i < end; i++) {
        const BlockRequest *request = &g_array_index(requests, BlockRequest, i);
        int64_t end_ns = request->start_ns + request->duration_ns;
        if (end_ns >= last_end_ns && end_ns <= slice->stretch->end_ns + COMPLETION_SLACK_NS) {
            last = request;
            last_end_ns = end_ns;
        }
    }
    return last;
}
