/* What tasks.c shares with task_members.c. */
#pragma once

#include "capture/binaries.h"
#include "capture/tasks.h"

#define MAX_OBSERVERS 10

struct Tasks {
    Sink *sink;
    Roster *roster; /* or NULL */
    Binaries *binaries;
    GHashTable *processes; /* the latest TaskProcess of each PID */
    uint32_t last_process_id;
    uint32_t last_thread_id;
    int64_t swept_ns;
    int64_t files_swept_ns;
    struct {
        TasksObserver notify;
        void *data;
    } observers[MAX_OBSERVERS];
    size_t observer_count;
    MemberObserver member_observers[MAX_OBSERVERS];
    size_t member_observer_count;

    GMutex lock;         /* over what follows, which other threads read */
    GHashTable *running; /* a set of PIDs; NULL until there has been one */
};

static inline TaskProcess *tasks_latest(const Tasks *tasks, int32_t pid)
{
    return g_hash_table_lookup(tasks->processes, GINT_TO_POINTER(pid));
}

TaskProcess *tasks_begin_process(Tasks *tasks, int32_t pid, const char *name, int64_t time_ns);
void tasks_end_process(Tasks *tasks, TaskProcess *process, int64_t time_ns);

/* Reads its threads from /proc, and its mappings if it may be looked into. */
void tasks_read_process(Tasks *tasks, TaskProcess *process, int64_t time_ns);

void tasks_forget_the_ended(Tasks *tasks, int64_t now_ns);

/* These tell the observers. */
void tasks_notify(const Tasks *tasks, int32_t pid, const Mapping *mapping);
void tasks_notify_features(const Tasks *tasks, TaskProcess *process, uint32_t before,
                           uint32_t after, int64_t time_ns);
void tasks_notify_thread(const Tasks *tasks, const TaskThread *thread);

/* Ends a member that lives on, and takes its features, so that its later events are dropped. */
void tasks_dismiss(Tasks *tasks, TaskProcess *process, int64_t time_ns);
