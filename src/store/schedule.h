/* Reads the scheduler's timelines into memory, thread by thread and in time order, so that any
 * interval of a thread is found by bisection. All of it belongs to the Schedule. */
#pragma once

#include "store/recording.h"

/* A Stretch, with its parts joined. */
typedef struct {
    int64_t start_ns;
    int64_t end_ns;
    uint32_t actor_id;
    uint32_t stack_id; /* 0 for none */
    int32_t cpu;
    uint8_t state; /* ThreadState */
    bool is_continued;
} RecordedStretch;

typedef struct {
    int64_t start_ns;
    int64_t end_ns;
    int64_t reach_ns; /* the latest end of this and all before it */
    uint32_t actor_id;
    uint32_t stack_id;
    uint32_t count;
    int16_t cpu;
    uint8_t kind; /* InterruptionKind */
} RecordedInterruption;

/* Each array is in order of start. Every id in them is sound, or 0. */
typedef struct {
    const Thread *thread;
    GArray *stretches;     /* RecordedStretch; they never overlap */
    GArray *interruptions; /* RecordedInterruption; an outer one comes before those inside it */
    GArray *requests;      /* BlockRequest */
} ThreadSchedule;

typedef struct {
    const Recording *recording; /* borrowed */
    GArray *actors;             /* Actor; the one with id N is at N - 1 */
    GArray *threads;            /* ThreadSchedule, by position in recording->threads */
    GArray *frequencies;        /* CpuFrequency, in time order, from the recording's start */
    uint8_t *wait_reasons;      /* WaitReason, by stack id */
} Schedule;

/* True if it was recorded with --sched. */
bool recording_has_schedule(const Recording *recording);

/* Loads all that touches a range of time. */
Schedule *schedule_load(const Recording *recording, int64_t from_ns, int64_t to_ns, GError **error);
void schedule_free(Schedule *schedule);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Schedule, schedule_free)

/* Each gives NULL if there is none. */
const ThreadSchedule *schedule_thread(const Schedule *schedule, int64_t thread_id);

static inline const Actor *schedule_actor(const Schedule *schedule, int64_t id)
{
    bool exists = id >= 1 && id <= schedule->actors->len;
    return exists ? &g_array_index(schedule->actors, Actor, id - 1) : NULL;
}

/* Only the actors, as a new array like Schedule's. */
GArray *schedule_load_actors(const Recording *recording, GError **error);
