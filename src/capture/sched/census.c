#include "capture/sched/census.h"

#include <sys/uio.h>

#include "base/clock.h"
#include "capture/scripts/interpreters.h"
#include "unwind/state.h"

#define MAX_STACK_PIECES 32

struct Census {
    Capture *capture;
    Tracker *tracker;
    bool takes_stacks;
    SleeperLister list_sleepers;
    const void *data;
    GArray *joiners; /* the PIDs of members that are still to be looked at */
};

typedef struct {
    Event event;
    Capture *capture;
    TaskKey task;
    TaskStatus status;
    SchedSleeper sleeper;
    uint32_t switch_count;
    size_t stack_bytes;
    uint8_t stack[];
} Entry;

static void notice_runtime(void *data, const Mapping *mapping, G_GNUC_UNUSED const Frame *frame)
{
    const Entry *entry = data;
    interpreters_notice(entry->capture->interpreters, entry->task.pid, mapping);
}

static Stack add_script_frames(const Entry *entry, const TaskThread *thread, Stack stack)
{
    const Capture *capture = entry->capture;
    const SchedSleeper *sleeper = &entry->sleeper;
    BlockedThread blocked = {&sleeper->state, sleeper->thread_pointer, entry->switch_count};
    ScriptTrace trace;
    if (!interpreters_walk(capture->interpreters, thread, &blocked, &trace))
        return stack;
    return interpreters_merge(capture->interpreters, thread, capture->stacks, stack, &trace);
}

static void handle_entry(void *tracker, const Event *event)
{
    const Entry *entry = (const Entry *)event;
    const SchedSleeper *sleeper = &entry->sleeper;
    if (!(tasks_find(entry->capture->tasks, &entry->task)->process->features & FEATURE_OFF_CPU))
        return;
    if (!sleeper->kernel_count && !sleeper->state.known) {
        tracker_adopt(tracker, &entry->task, &entry->status, NULL);
        return;
    }
    StackBuilder *builder = entry->capture->stacks;
    const TaskThread *thread = tasks_find(entry->capture->tasks, &entry->task);
    stack_builder_begin(builder, thread->process, event->time_ns, sleeper->kernel_addresses,
                        sleeper->kernel_count);
    StackCopy copy = {sleeper->state.registers[ARCH_STACK_POINTER], entry->stack,
                      entry->stack_bytes, 0, NULL};
    StackEnd end = sleeper->state.known ? stack_builder_unwind(builder, sleeper->state, &copy,
                                                               notice_runtime, (void *)entry)
                                        : STACK_KERNEL_ONLY;
    Stack stack = add_script_frames(entry, thread, stack_builder_end(builder, end));
    tracker_adopt(tracker, &entry->task, &entry->status, &stack);
}

/* The file has a system call's number and arguments, if it is in one, and then these two. */
static UnwindState read_registers(const TaskKey *task)
{
    UnwindState state = {.is_interrupted = true};
    g_autofree char *path = g_strdup_printf("/proc/%d/task/%d/syscall", task->pid, task->tid);
    g_autofree char *text = NULL;
    if (!g_file_get_contents(path, &text, NULL, NULL))
        return state;
    g_auto(GStrv) words = g_strsplit(text, " ", -1);
    guint count = g_strv_length(words);
    if (count < 3)
        return state;
    state.registers[ARCH_STACK_POINTER] = g_ascii_strtoull(words[count - 2], NULL, 16);
    state.pc = g_ascii_strtoull(words[count - 1], NULL, 16);
    state.known = state.pc ? UNWIND_BIT(ARCH_STACK_POINTER) : 0;
    return state;
}

/* A read stops at the first piece that is not mapped. */
static size_t read_stack(int32_t tid, uint64_t address, void *bytes)
{
    struct iovec pieces[MAX_STACK_PIECES], all = {bytes, 0};
    for (size_t i = 0; i < MAX_STACK_PIECES; i++) {
        size_t size = STACK_COPY_PIECE_BYTES - address % STACK_COPY_PIECE_BYTES;
        pieces[i] = (struct iovec){GSIZE_TO_POINTER(address), size};
        address += size;
        all.iov_len += size;
    }
    ssize_t size = process_vm_readv(tid, &all, 1, pieces, MAX_STACK_PIECES, 0);
    return MAX(size, 0);
}

static Entry *examine(const TaskKey *task, bool takes_stacks, const SchedSleeper *sleeper)
{
    g_autofree Entry *entry =
        g_malloc(sizeof(Entry) + (size_t)MAX_STACK_PIECES * STACK_COPY_PIECE_BYTES);
    *entry = (Entry){.task = *task};
    if (!procfs_read_status(task->pid, task->tid, &entry->status) || entry->status.is_dead)
        return NULL;
    if (takes_stacks && entry->status.state != 'R') {
        entry->sleeper = sleeper ? *sleeper : (SchedSleeper){.state = read_registers(task)};
        entry->switch_count = sleeper ? procfs_count_switches(task->tid) : 0;
        const UnwindState *state = &entry->sleeper.state;
        if (state->known)
            entry->stack_bytes =
                read_stack(task->tid, state->registers[ARCH_STACK_POINTER], entry->stack);
    }
    size_t size = sizeof *entry + entry->stack_bytes;
    return g_realloc(g_steal_pointer(&entry), size);
}

static void take(const Census *census, const GArray *pids, int64_t time_ns)
{
    Capture *capture = census->capture;
    g_autoptr(GArray) sleepers = census->list_sleepers ? census->list_sleepers(census->data) : NULL;
    g_autoptr(GHashTable) by_tid = g_hash_table_new(NULL, NULL);
    for (guint i = 0; sleepers && i < sleepers->len; i++) {
        SchedSleeper *sleeper = &g_array_index(sleepers, SchedSleeper, i);
        g_hash_table_insert(by_tid, GINT_TO_POINTER(sleeper->tid), sleeper);
    }
    for (guint i = 0; i < pids->len; i++) {
        TaskKey task = {.pid = g_array_index(pids, int32_t, i), .time_ns = time_ns};
        if (!target_admits(capture->target, task.pid, FEATURE_OFF_CPU))
            continue;
        g_autoptr(GArray) tids = procfs_list_threads(task.pid);
        for (guint j = 0; j < tids->len; j++) {
            task.tid = g_array_index(tids, int32_t, j);
            Entry *entry = examine(&task, census->takes_stacks,
                                   g_hash_table_lookup(by_tid, GINT_TO_POINTER(task.tid)));
            if (!entry)
                continue;
            /* Its stack is left out of the backlog, or many threads would crowd out events. */
            entry->event = (Event){task.time_ns, sizeof *entry, handle_entry, census->tracker};
            entry->capture = capture;
            sequencer_post(capture->sequencer, &entry->event);
        }
    }
}

static void take_joiners(void *owner, G_GNUC_UNUSED const Event *event)
{
    Census *census = owner;
    take(census, census->joiners, clock_now_ns());
    g_array_set_size(census->joiners, 0);
}

/* Listing sleepers visits every thread of the machine, so those that join together share it. */
static void change_features(void *data, const FeatureChange *change)
{
    Census *census = data;
    if (!(change->gained & FEATURE_OFF_CPU))
        return;
    if (!census->joiners->len)
        sequencer_post_tick(census->capture->sequencer, &(int64_t){0}, 0, take_joiners, census);
    g_array_append_val(census->joiners, change->process->pid);
}

Census *census_start(Capture *capture, Tracker *tracker, bool takes_stacks,
                     SleeperLister list_sleepers, const void *data)
{
    Census *census = g_new(Census, 1);
    *census =
        (Census){capture,       tracker, takes_stacks,
                 list_sleepers, data,    .joiners = g_array_new(FALSE, FALSE, sizeof(int32_t))};
    tasks_observe_members(capture->tasks,
                          &(MemberObserver){.change_features = change_features, .data = census});
    g_autoptr(GArray) pids =
        capture->target->roster ? NULL : target_list_processes(capture->target);
    if (pids)
        take(census, pids, tracker_start_ns(tracker));
    return census;
}

void census_free(Census *census)
{
    g_array_unref(census->joiners);
    g_free(census);
}
