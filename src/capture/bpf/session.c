#include "capture/bpf/session.h"

#include "base/clock.h"
#include "capture/bpf/members.h"
#include "capture/bpf/script_programs.h"
#include "capture/bpf/sources.h"
#include "capture/bpf/stack_finisher.h"

/* For copies of stacks while the sequencer is crowded, so that one slot's burst, such as a starting
 * program's faults, does not cut another's few stacks short. */
#define SLOT_RESERVE_BYTES (1 << 20)

typedef struct {
    BpfListener listener;
    size_t reserve_used_bytes;
    LossCounter lost;
    uint64_t lost_in_kernel;
} Slot;

struct BpfSession {
    Source source;
    Capture *capture;
    BpfPrograms *programs;
    BpfStackReader *reader;
    KernelTables *tables;
    Slot slots[BPF_SLOT_COUNT];
};

BpfPrograms *bpf_session_programs(const BpfSession *session)
{
    return session->programs;
}

void bpf_session_listen(BpfSession *session, BpfSlot slot, const BpfListener *listener)
{
    session->slots[slot].listener = *listener;
}

TaskThread *bpf_session_thread(BpfSession *session, const BpfStackEvent *event)
{
    TaskKey key = {.pid = (int32_t)event->record.pid,
                   .tid = (int32_t)event->record.tid,
                   .time_ns = event->event.time_ns};
    /* A thread gives up its id in the last instructions of its exit. */
    if (key.tid <= 0)
        return NULL;
    Tasks *tasks = session->capture->tasks;
    uint64_t pc = event->record.user_count ? event->frames[0].address : event->state.pc;
    TaskThread *thread = pc ? tasks_find_running(tasks, &key, pc) : tasks_find(tasks, &key);
    BpfSlot slot = event->record.header.slot;
    Feature feature = slot == BPF_SLOT_SAMPLE   ? FEATURE_ON_CPU
                      : slot == BPF_SLOT_SWITCH ? FEATURE_OFF_CPU
                                                : FEATURE_MEMORY;
    return task_process_records(thread->process, feature) ? thread : NULL;
}

Stack bpf_session_stack(BpfSession *session, const TaskThread *thread, const BpfStackEvent *event)
{
    return bpf_stack_finish(session->capture, session->tables, thread, event);
}

static void post_stack(void *data, BpfStackEvent *stack)
{
    BpfSession *session = data;
    Slot *slot = &session->slots[stack->record.header.slot];
    if (sequencer_is_full(session->capture->sequencer)) {
        slot->lost.count++;
        g_free(stack);
        return;
    }
    if (!sequencer_is_crowded(session->capture->sequencer))
        slot->reserve_used_bytes = 0;
    else
        slot->reserve_used_bytes += stack->copy.size + stack->own_stack.size;
    stack->event.handle = slot->listener.handle_stack;
    stack->event.owner = slot->listener.owner;
    sequencer_post(session->capture->sequencer, &stack->event);
}

/* While the sequencer waits for a table, every fault, switch and probed allocation in that code
 * brings a copy of its stack. Those are cut short before they can crowd out the events themselves.
 */
static bool keeps_copy(void *data, BpfSlot slot)
{
    const BpfSession *session = data;
    return !session->slots[slot].listener.comes_in_bursts ||
           session->slots[slot].reserve_used_bytes < SLOT_RESERVE_BYTES ||
           !sequencer_is_crowded(session->capture->sequencer);
}

static void pass_record(void *data, BpfSlot slot, Cursor record)
{
    const BpfListener *listener = &((BpfSession *)data)->slots[slot].listener;
    listener->read_record(listener->owner, record);
}

static void change_features(void *data, const FeatureChange *change)
{
    const BpfSession *session = data;
    if (!bpf_members_change(session->programs, change)) {
        sink_warn(session->capture->sink,
                  "some processes are not profiled: more than %d match at once. Narrow the rules",
                  BPF_MAX_MEMBERS);
    }
}

static bool start(Source *source, G_GNUC_UNUSED GError **error)
{
    BpfSession *session = (BpfSession *)source;
    for (Slot *slot = session->slots; slot < session->slots + BPF_SLOT_COUNT; slot++)
        slot->lost = (LossCounter){slot->listener.loss_source, clock_now_ns(), 0};
    tasks_observe(session->capture->tasks, kernel_tables_observe, session->tables);
    tasks_observe_members(session->capture->tasks,
                          &(MemberObserver){.change_features = change_features, .data = session});
    script_programs_serve(session->programs, session->capture->interpreters);
    capture_wake_on(session->capture, bpf_map__fd(session->programs->maps.ring));
    return true;
}

static void drain(Source *source)
{
    BpfSession *session = (BpfSession *)source;
    bpf_stack_reader_drain(session->reader);
    for (size_t i = 0; i < BPF_SLOT_COUNT; i++) {
        Slot *slot = &session->slots[i];
        uint64_t lost = __atomic_load_n(&session->programs->bss->lost_records[i], __ATOMIC_RELAXED);
        slot->lost.count += (int64_t)(lost - slot->lost_in_kernel);
        slot->lost_in_kernel = lost;
        capture_count_losses(session->capture, &slot->lost, clock_now_ns());
    }
}

static void free_source(Source *source)
{
    BpfSession *session = (BpfSession *)source;
    g_clear_pointer(&session->tables, kernel_tables_free);
    g_clear_pointer(&session->reader, bpf_stack_reader_free);
    g_clear_pointer(&session->programs, sonde_bpf__destroy);
    g_free(session);
}

Source *bpf_session_new(Capture *capture, const BackendOptions *options, GError **error)
{
    BpfSession *session = g_new(BpfSession, 1);
    *session = (BpfSession){
        /* The others have stopped their programs by then, and may want their last records. */
        .source = {.start = start, .drain = drain, .stop = drain, .free = free_source},
        .capture = capture,
        .programs = bpf_programs_load(capture->target, options, error),
    };
    if (session->programs)
        session->tables = kernel_tables_new(session->programs, error);
    if (session->tables) {
        BpfRecordHandlers handlers = {post_stack, pass_record, keeps_copy, session};
        session->reader = bpf_stack_reader_new(session->programs, &handlers, error);
    }
    if (!session->reader) {
        free_source(&session->source);
        return NULL;
    }
    capture->bpf = session;
    return &session->source;
}
