/* The target's processes and threads as of the event being handled: their ids, names and mappings.
 * It belongs to the sequencer's thread, so use it only from an event's handler.
 *
 * The sink hears of a process or thread when its id is first asked for. */
#pragma once

#include "capture/procfs.h"
#include "capture/task_process.h"

typedef struct Tasks Tasks;

/* Names a thread at a time. */
typedef struct {
    int32_t pid;
    int32_t tid;
    int64_t time_ns;
    /* Optional, for a task that we had no record of and that may be gone from /proc. */
    const char *process_name;
    const char *thread_name;
} TaskKey;

Tasks *tasks_new(Sink *sink);
void tasks_free(Tasks *tasks);

/* Never NULL: an unknown task is adopted from /proc. One that has ended, or run exec, is still
 * found for a few seconds. The result is valid while the current event is handled. */
TaskThread *tasks_find(Tasks *tasks, const TaskKey *key);

/* True if the process was heard of, and so is or lately was a target. It adopts nothing. */
bool tasks_knows(const Tasks *tasks, int32_t pid);

/* Like tasks_find(), for a thread that is at `pc`. If no code is known there, /proc is read again:
 * the kernel stops reporting on a process that runs a set-user-ID program, and never reports
 * mremap. */
TaskThread *tasks_find_running(Tasks *tasks, const TaskKey *key, uint64_t pc);

/* NULL unless it is known and has not ended. */
const TaskProcess *tasks_live_process(const Tasks *tasks, int32_t pid);

/* The thread's id in the recording, good for ever. */
uint32_t tasks_thread_id(Tasks *tasks, TaskThread *thread);

/* Reads a process's threads and mappings from /proc, again if it is known. */
TaskProcess *tasks_adopt(Tasks *tasks, int32_t pid, int64_t time_ns);

/* Notes a launched process that has yet to run exec. */
void tasks_hold(Tasks *tasks, int32_t pid, int64_t time_ns);

/* Reads all live processes again, after records of them were lost. */
void tasks_resynchronise(Tasks *tasks, int64_t time_ns);

/* The PIDs of those that have not ended, a new array of int32_t; NULL if none has ever been known.
 * Unlike the rest, any thread may call it. */
GArray *tasks_list_running(Tasks *tasks);

/* What the kernel reports. */
void tasks_forked(Tasks *tasks, const TaskKey *parent, const TaskKey *child);
void tasks_executed(Tasks *tasks, const TaskKey *key, const char *name);
void tasks_renamed(Tasks *tasks, const TaskKey *key, const char *name);
void tasks_mapped(Tasks *tasks, const TaskKey *key, const MappedRegion *region);
void tasks_exited(Tasks *tasks, const TaskKey *key);

/* Tells a copy of the mappings, such as the kernel's, of a new mapping; or, with NULL, that the
 * process is new, has ended or has run exec. */
typedef void (*TasksObserver)(void *data, int32_t pid, const Mapping *mapping);
void tasks_observe(Tasks *tasks, TasksObserver observer, void *data);

/* With a roster, which this borrows, nothing is adopted: only members are known, and only those
 * with FEATURES_OF_PROFILES have mappings. tasks_find() gives any other as an ended process without
 * features. Call it before all else. */
void tasks_use_roster(Tasks *tasks, Roster *roster);
bool tasks_has_roster(const Tasks *tasks);

/* Brings one process in line with the roster, if there is one. Whoever found a process on the
 * roster from another thread calls it first, since that event may come before the roster's own. */
void tasks_follow_roster(Tasks *tasks, int32_t pid, int64_t time_ns);

/* Call it every few seconds, so that ended processes and their files are let go. */
void tasks_tidy(Tasks *tasks, int64_t now_ns);

/* The roster is ahead of events. False if it shows that the process's memory is out of bounds by
 * now, or is another program's. */
bool tasks_may_read(const Tasks *tasks, const TaskProcess *process);

/* A member that ends loses all its features. */
typedef struct {
    TaskProcess *process;
    uint32_t gained;
    uint32_t lost;
    uint32_t features; /* from now on */
    int64_t time_ns;
} FeatureChange;

typedef struct {
    void (*change_features)(void *data, const FeatureChange *change);
    /* A thread of a member has begun or ended, maybe not for the first time. May be NULL. */
    void (*change_thread)(void *data, const TaskThread *thread);
    /* The same for a new thread, but on the drain thread and ahead of the events before it, which
     * may take as long as the thread lives. May be NULL. */
    void (*expect_thread)(void *data, int32_t pid, int32_t tid);
    void *data;
} MemberObserver;

/* Without a roster, it hears nothing. */
void tasks_observe_members(Tasks *tasks, const MemberObserver *observer);

/* For the drain thread: tells those observers, and changes nothing. */
void tasks_expect_thread(const Tasks *tasks, int32_t pid, int32_t tid);
