#include "capture/channel/thread_ticket.h"

#include "base/clock.h"

struct ThreadTicket {
    uint32_t thread_id;
};

typedef struct {
    Event event;
    ThreadTicket *ticket;
    int32_t pid;
    int32_t tid;
    char process_name[TASK_NAME_SIZE];
    char thread_name[TASK_NAME_SIZE];
} Question;

static void answer(void *owner, const Event *event)
{
    Tasks *tasks = ((Capture *)owner)->tasks;
    const Question *question = (const Question *)event;
    TaskKey key = {.pid = question->pid,
                   .tid = question->tid,
                   .time_ns = event->time_ns,
                   .process_name = *question->process_name ? question->process_name : NULL,
                   .thread_name = question->thread_name};
    tasks_follow_roster(tasks, key.pid, key.time_ns);
    shared_release(question->ticket->thread_id, tasks_thread_id(tasks, tasks_find(tasks, &key)));
    thread_ticket_free(question->ticket);
}

/* A target in a PID namespace of its own knows its threads by other numbers than we do. One that
 * has ended can no longer be looked up, and counts as the main thread. */
int32_t ring_thread_id(int32_t pid, const ChannelHeader *header, const Ring *ring)
{
    int32_t inner_pid = shared_load(header->pid), inner_tid = shared_load(ring->tid);
    if (inner_tid <= 0 || inner_tid == inner_pid)
        return pid;
    if (pid == inner_pid)
        return inner_tid;
    g_autoptr(GArray) tids = procfs_list_threads(pid);
    for (guint i = tids->len; i--;) {
        if (procfs_innermost_pid(g_array_index(tids, int32_t, i)) == inner_tid)
            return g_array_index(tids, int32_t, i);
    }
    return pid;
}

ThreadTicket *thread_ticket_for(Capture *capture, const TaskKey *key)
{
    ThreadTicket *ticket = g_atomic_rc_box_new0(ThreadTicket);
    Question *question = g_new(Question, 1);
    *question = (Question){.event = {.time_ns = key->time_ns,
                                     .size_bytes = sizeof *question,
                                     .handle = answer,
                                     .owner = capture},
                           .ticket = g_atomic_rc_box_acquire(ticket),
                           .pid = key->pid,
                           .tid = key->tid};
    g_strlcpy(question->process_name, key->process_name ?: "", TASK_NAME_SIZE);
    g_strlcpy(question->thread_name, key->thread_name ?: "", TASK_NAME_SIZE);
    sequencer_post(capture->sequencer, &question->event);
    return ticket;
}

ThreadTicket *thread_ticket_new(Capture *capture, int32_t pid, const ChannelHeader *header,
                                const Ring *ring, int64_t earliest_ns)
{
    int64_t opened_ns = shared_load(ring->opened_ns), now_ns = clock_now_ns();
    char process_name[TASK_NAME_SIZE] = {0}, thread_name[TASK_NAME_SIZE] = {0};
    memcpy(process_name, header->process_name, TASK_NAME_SIZE - 1);
    memcpy(thread_name, ring->thread_name, TASK_NAME_SIZE - 1);
    return thread_ticket_for(capture, &(TaskKey){pid, ring_thread_id(pid, header, ring),
                                                 CLAMP(opened_ns, earliest_ns, now_ns),
                                                 process_name, thread_name});
}

void thread_ticket_free(ThreadTicket *ticket)
{
    g_atomic_rc_box_release(ticket);
}

uint32_t thread_ticket_id(const ThreadTicket *ticket)
{
    return shared_acquire(ticket->thread_id);
}
