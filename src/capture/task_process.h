/* One entry of the task registry (tasks.h): a process and its threads. */
#pragma once

#include "capture/address_space.h"
#include "capture/roster.h"
#include "model/sink.h"

#define TASK_NAME_SIZE 16

/* How a JVM's time is shared with its agent; see java/cover.h. */
typedef struct {
    int64_t since_ns;        /* 0 until the agent samples */
    int64_t kernel_until_ns; /* the kernel's samples have been passed on whole up to here */
    int64_t left_over_ns;
    uint32_t max_depth;
} JavaCover;

typedef struct TaskProcess TaskProcess;
struct TaskProcess {
    uint32_t id; /* 0 until the sink has heard of it */
    int32_t pid;
    int32_t parent_pid;
    int64_t start_ns;
    int64_t end_ns;
    int64_t adopted_ns; /* when /proc was last read for it, or 0 */
    char name[TASK_NAME_SIZE];
    char *command_line;
    int command_line_attempts;
    uint32_t features;   /* what is recorded of it: all, unless there is a roster */
    Member *member;      /* its entry there, or NULL */
    bool is_held;        /* our own code, before a launched command's exec: not to be recorded */
    bool is_loading;     /* after an exec record, until the new program is seen to run */
    GHashTable *threads; /* by TID */
    int live_threads;
    AddressSpace *space;
    Root *root;
    Binary *jit;
    JavaCover java;
    TaskProcess *previous; /* what had this PID before */
};

typedef struct {
    uint32_t id; /* 0 until the sink has heard of it */
    int32_t tid;
    int64_t end_ns;
    char name[TASK_NAME_SIZE];
    TaskProcess *process;
    uint32_t attachment;        /* the perf back end's: which attachment's samples count */
    uint32_t switch_attachment; /* likewise, for context switches */
    bool is_end_announced;
} TaskThread;

TaskProcess *task_process_new(int32_t pid, const char *name, int64_t start_ns);

/* Also frees those before it. */
void task_process_free(TaskProcess *process);

static inline bool task_process_records(const TaskProcess *process, Feature feature)
{
    return !process->is_held && process->features & feature;
}

TaskThread *task_process_thread(const TaskProcess *process, int32_t tid); /* or NULL */

/* Replaces any ended thread of that TID; a live one is returned as it is. */
TaskThread *task_process_add_thread(TaskProcess *process, int32_t tid, const char *name);

void task_thread_end(TaskThread *thread, int64_t time_ns);

/* The binary that stands for the process's generated code. */
Binary *task_process_jit(TaskProcess *process, int32_t tid);

/* Looks for the command line if it is still missing, and returns true on finding it. */
bool task_process_learn_command_line(TaskProcess *process, int32_t tid);

/* These describe it to the sink, again, if it has an id. */
void task_process_announce(const TaskProcess *process, Sink *sink);
void task_thread_announce(const TaskThread *thread, Sink *sink);

/* Tells the sink, once, that the thread has ended, if it or its process has. */
void task_thread_announce_end(TaskThread *thread, Sink *sink);
