/* What the scheduler did with the target's threads, and what interrupted them. The values of the
 * enumerations are stored in recordings. */
#pragma once

#include "model/sample.h"

typedef enum {
    ACTOR_THREAD = 0,
    ACTOR_IDLE = 1,     /* a CPU with nothing to run; `number` is its idle state, or -1 */
    ACTOR_HARD_IRQ = 2, /* `number` is the IRQ's, or -1 for one of the CPU's own */
    ACTOR_SOFT_IRQ = 3,
    ACTOR_TIMER = 4, /* a timeout that expired */
    ACTOR_DEVICE = 5,
    ACTOR_KIND_COUNT,
} ActorKind;

/* The innermost frame of an off-CPU sample is in a BINARY_UNKNOWN with one of these paths. */
#define OFF_CPU_BLOCKED "[blocked]"
#define OFF_CPU_RUNNABLE "[waiting-for-cpu]"
#define OFF_CPU_EITHER "[off-cpu]"

#define ACTOR_NAME_SIZE 32
#define POLICY_UNKNOWN (-1)

/* Whatever held a CPU, woke a thread, interrupted it or served it. A thread becomes another actor
 * when its name or priority changes. */
typedef struct {
    uint32_t id; /* from 1 */
    ActorKind kind;
    int32_t number;     /* a thread's TID, which is 0 if it is outside our PID namespace */
    uint32_t thread_id; /* for a thread of the target; otherwise 0 */
    int32_t policy;     /* a thread's SCHED_*, or POLICY_UNKNOWN */
    int32_t priority;   /* 1 to 99 under SCHED_FIFO and SCHED_RR; otherwise the nice value */
    char name[ACTOR_NAME_SIZE]; /* in any bytes */
} Actor;

typedef enum {
    STATE_UNKNOWN = 0, /* records were lost */
    STATE_RUNNING = 1,
    STATE_WOKEN = 2,     /* waiting for a CPU after a wake-up */
    STATE_PREEMPTED = 3, /* waiting for a CPU that it lost, or yielded */
    STATE_THROTTLED_CGROUP = 4,
    STATE_THROTTLED_REALTIME = 5,
    STATE_SLEEPING = 6,        /* blocked; on the perf back end, for any reason */
    STATE_UNINTERRUPTIBLE = 7, /* blocked inside the kernel */
    STATE_IO_WAIT = 8,         /* blocked on storage */
    STATE_OFF_CPU = 9,         /* blocked or waiting for a CPU: old kernels' perf does not say */
    STATE_COUNT,
} ThreadState;

/* A thread's stretches follow each other without a gap. */
typedef struct {
    int64_t start_ns;
    int64_t duration_ns;
    uint32_t thread_id;
    int32_t cpu; /* where it ran, waited or last ran; -1 where unknown */
    ThreadState state;
    /* While waiting for a CPU, who held it. While blocked, who ended the wait. 0 where unknown. */
    uint32_t actor_id;
    bool is_continued;  /* a long stretch comes in parts, and this is not its last */
    const Stack *stack; /* where it left the CPU; NULL while running, and where unknown */
} Stretch;

typedef enum {
    INTERRUPTION_HARD_IRQ = 0,
    INTERRUPTION_SOFT_IRQ = 1,
    INTERRUPTION_MINOR_FAULT = 2,
    INTERRUPTION_MAJOR_FAULT = 3,
    INTERRUPTION_KIND_COUNT,
} InterruptionKind;

/* Time that the kernel took from a running thread. These nest, and a fault includes any time for
 * which it blocked. */
typedef struct {
    int64_t start_ns;
    int64_t duration_ns;
    uint32_t thread_id;
    int32_t cpu;
    InterruptionKind kind;
    uint32_t actor_id;  /* the IRQ; 0 for a fault */
    uint32_t count;     /* faults that come back to back in one place are joined */
    const Stack *stack; /* a fault's; otherwise NULL */
} Interruption;

/* A request to a block device, from when a thread queued it until it completed. */
typedef struct {
    int64_t start_ns;
    int64_t duration_ns;
    uint32_t thread_id;
    uint32_t device_id; /* an actor */
    uint32_t size_bytes;
    bool is_write; /* anything but a read */
} BlockRequest;

/* A CPU's frequency from this time on. */
typedef struct {
    int64_t time_ns;
    int32_t cpu;
    uint32_t frequency_khz;
} CpuFrequency;

static inline bool thread_state_is_runnable(ThreadState state)
{
    return state >= STATE_WOKEN && state <= STATE_THROTTLED_REALTIME;
}

static inline bool thread_state_is_blocked(ThreadState state)
{
    return state >= STATE_SLEEPING && state <= STATE_IO_WAIT;
}

static inline bool interruption_is_fault(InterruptionKind kind)
{
    return kind == INTERRUPTION_MINOR_FAULT || kind == INTERRUPTION_MAJOR_FAULT;
}

const char *actor_kind_name(ActorKind kind);               /* "thread", "hard-irq", ... */
const char *thread_state_name(ThreadState state);          /* "running", "io-wait", ... */
const char *interruption_kind_name(InterruptionKind kind); /* "hard-irq", "minor-fault", ... */
const char *policy_name(int32_t policy);                   /* "SCHED_FIFO"; NULL if unknown */

/* "camera-hog (tid 812, SCHED_FIFO 10)", "IRQ 24 (eth0)" or "a timer": a new printable string. */
char *actor_describe(const Actor *actor);
