/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */

/* The scheduler's events, as BPF programs send them and as the perf back end restates its own. */
#pragma once

#include "wire/bpf.h"

typedef enum {
    SCHED_ACTOR_NONE,
    SCHED_ACTOR_THREAD,
    SCHED_ACTOR_IDLE,
    SCHED_ACTOR_HARD_IRQ,
    SCHED_ACTOR_SOFT_IRQ,
    SCHED_ACTOR_TIMER,
    SCHED_ACTOR_DEVICE,
} SchedActorKind;

/* In place of an IRQ's number, for those that x86 gives none. */
enum {
    SCHED_IRQ_LOCAL_TIMER = -1,
    SCHED_IRQ_FUNCTION_CALL = -2,
    SCHED_IRQ_WORK = -3,
    SCHED_IRQ_PLATFORM = -4,
    SCHED_IRQ_THERMAL = -5,
};

/* Of a thread outside the target, this is all that ever leaves the kernel. */
typedef struct {
    int32_t pid;    /* 0 unless it is a thread of the target */
    int32_t number; /* a TID, an IRQ or an idle state */
    uint8_t kind;
    int8_t policy;
    int16_t priority; /* on the kernel's scale: 99 less a real-time one, or 120 plus nice */
    char name[28];    /* padded with NULs */
} SchedActor;
_Static_assert(sizeof(SchedActor) == 40, "shared layout");

/* Why a thread is off its CPU. */
typedef enum {
    SCHED_WAIT_UNKNOWN,
    SCHED_WAIT_CPU,
    SCHED_WAIT_CGROUP_QUOTA,
    SCHED_WAIT_REALTIME_QUOTA,
    SCHED_WAIT_SLEEP,
    SCHED_WAIT_UNINTERRUPTIBLE,
    SCHED_WAIT_IO,
} SchedWait;

typedef enum {
    SCHED_SWITCH,    /* `subject` leaves the CPU to `other`, for `wait` */
    SCHED_WAKE,      /* `other` wakes `subject`, which then has `wait` on `cpu` */
    SCHED_MIGRATION, /* `subject`, waiting for a CPU that `other` holds, moves to `cpu` */
    SCHED_RELEASE,   /* `quota` throttles no longer */
    /* `other` has interrupted `subject` since `start_ns`; with SCHED_WAIT_CPU, a target waits too
     */
    SCHED_INTERRUPT,
    SCHED_MINOR_FAULT, /* of `subject`, since `start_ns`, with the stack taken at `stack_ns` */
    SCHED_MAJOR_FAULT,
    SCHED_READ, /* `other` has served `amount` bytes, which `subject` asked for at `start_ns` */
    SCHED_WRITE,
    SCHED_FREQUENCY, /* `cpu` runs at `amount` kHz */
} SchedRecordKind;

typedef struct {
    BpfRecordHeader header;
    uint8_t kind;
    uint8_t wait;
    uint16_t cpu;
    uint32_t amount;
    union {
        uint64_t start_ns;
        uint64_t quota; /* tells apart what throttles; 0 where its end will not be seen */
    };
    uint64_t stack_ns;
    SchedActor subject;
    SchedActor other;
} SchedRecord;
_Static_assert(sizeof(SchedRecord) == 120, "shared layout");

/* Set before loading. */
typedef struct {
    uint32_t has_timeline; /* otherwise nothing is sent about others than the target */
    uint32_t takes_stacks;
} SchedSettings;

/* A thread that was blocked when recording began. */
typedef struct {
    int32_t tid;
    uint32_t kernel_count;
    UnwindState state;       /* nothing is known if it has no user stack */
    uint64_t thread_pointer; /* 0 if it is not known */
    uint64_t kernel_addresses[BPF_MAX_KERNEL_FRAMES];
} SchedSleeper;
