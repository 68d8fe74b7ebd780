#include "store/wait_reason.h"

#include "store/labels.h"

typedef struct {
    const char *part; /* of a function's name */
    WaitReason reason;
} Sign;

static const Sign kernel_signs[] = {
    {"handle_mm_fault", WAIT_FAULT},
    {"page_fault", WAIT_FAULT},
    {"do_user_addr_fault", WAIT_FAULT},
    {"io_schedule", WAIT_IO},
    {"fsync", WAIT_IO},
    {"balance_dirty_pages", WAIT_IO},
    {"jbd2_", WAIT_IO},
    {"futex", WAIT_FUTEX},
    {"mutex_lock", WAIT_LOCK},
    {"rwsem_down", WAIT_LOCK},
    {"sys_flock", WAIT_LOCK},
    {"fcntl_setlk", WAIT_LOCK},
    {"semtimedop", WAIT_CONDITION},
    {"nanosleep", WAIT_SLEEP},
    {"timerfd_read", WAIT_SLEEP},
    {"sys_pause", WAIT_SLEEP},
    {"sigsuspend", WAIT_SLEEP},
    {"sigtimedwait", WAIT_SLEEP},
    {"ep_poll", WAIT_EVENT},
    {"epoll_", WAIT_EVENT},
    {"sys_poll", WAIT_EVENT},
    {"sys_select", WAIT_EVENT},
    {"pipe_", WAIT_EVENT},
    {"sock_", WAIT_EVENT},
    {"accept", WAIT_EVENT},
    {"sys_connect", WAIT_EVENT},
    {"sys_recv", WAIT_EVENT},
    {"sys_send", WAIT_EVENT},
    {"tty_", WAIT_EVENT},
    {"eventfd_", WAIT_EVENT},
    {"do_wait", WAIT_EVENT},
    {NULL, WAIT_UNKNOWN},
};

/* For stacks without kernel names, and to tell the uses of a futex apart. */
static const Sign libc_signs[] = {
    {"pthread_cond_", WAIT_CONDITION},
    {"sem_wait", WAIT_CONDITION},
    {"sem_timedwait", WAIT_CONDITION},
    {"sem_clockwait", WAIT_CONDITION},
    {"barrier_wait", WAIT_CONDITION},
    {"join", WAIT_CONDITION},
    {"pthread_mutex_", WAIT_LOCK},
    {"pthread_rwlock_", WAIT_LOCK},
    {"lll_lock_wait", WAIT_LOCK},
    {"nanosleep", WAIT_SLEEP},
    {"poll", WAIT_EVENT},
    {"select", WAIT_EVENT},
    {NULL, WAIT_UNKNOWN},
};

static WaitReason reason_of_frame(const RecordedFrame *frame)
{
    const Sign *signs = frame->binary->kind == BINARY_KERNEL ? kernel_signs : libc_signs;
    if (signs == libc_signs && !binary_is_libc(frame->binary))
        return WAIT_UNKNOWN;
    for (size_t i = frame->naming.name_count; i-- > 0;) {
        for (const Sign *sign = signs; sign->part; sign++) {
            if (strstr(frame->naming.names[i].function, sign->part))
                return sign->reason;
        }
    }
    return WAIT_UNKNOWN;
}

/* The outermost sign decides: a lock taken inside fsync() is part of the I/O. Only a page fault
 * overrides it, since one can happen inside any call. */
uint8_t *wait_reasons_new(const Recording *recording)
{
    g_autofree uint8_t *by_frame = g_new0(uint8_t, recording->frames->len + 1);
    for (guint id = 1; id <= recording->frames->len; id++)
        by_frame[id] = reason_of_frame(recording_frame(recording, id));

    uint8_t *reasons = g_new0(uint8_t, recording->stacks->len + 1);
    for (guint id = 1; id <= recording->stacks->len; id++) {
        const RecordedStack *stack = recording_stack(recording, id);
        uint8_t outer = reasons[stack->caller_id], own = by_frame[stack->frame_id];
        reasons[id] = outer == WAIT_UNKNOWN || own == WAIT_FAULT ? own : outer;
    }
    return reasons;
}
