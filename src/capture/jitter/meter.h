/* The measuring process of `sonde jitter`. It has a thread on each chosen CPU, which sleeps until
 * each period and notes how late it woke. It ends by itself, and with its parent. */
#pragma once

#include <glib.h>
#include <sched.h>
#include <stdbool.h>
#include <stdint.h>

#define METER_PROCESS_NAME "sonde-jitter"
#define METER_RING_SIZE 65536

typedef struct {
    cpu_set_t cpus;
    int priority; /* under SCHED_FIFO; 0 for an ordinary thread */
    int64_t period_ns;
    int64_t deadline_ns;
    int64_t duration_ns;
} MeterOptions;

typedef struct {
    int64_t due_ns;
    int64_t woke_ns;
} WakeUp;

/* One thread's results, in memory that both processes share. */
typedef struct {
    int32_t cpu;
    int32_t tid;
    int pinning_errno; /* 0 where it was granted */
    int priority_errno;
    uint64_t count; /* atomic; wake-up N is in the ring at N modulo its size */
    WakeUp ring[METER_RING_SIZE];
} MeterThread;

typedef struct {
    int locking_errno;
    MeterThread threads[];
} MeterBoard;

typedef struct {
    MeterOptions options;
    int32_t pid; /* 0 once it has ended */
    int socket;
    guint thread_count;
    MeterBoard *board;
} Meter;

/* Forks the process, which gets ready and waits. Call it before starting threads. */
Meter *meter_new(const MeterOptions *options, GError **error);
void meter_free(Meter *meter);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Meter, meter_free)

void meter_start(Meter *meter);
bool meter_has_ended(Meter *meter);

/* Ends it now. Its results stay. */
void meter_stop(Meter *meter);
