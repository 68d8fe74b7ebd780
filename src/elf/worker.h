/* Targets control their files, so those are parsed in a worker: this program run again as
 * `sonde --worker SERVICE`, unprivileged and resource-limited, and handed descriptors.
 *
 * A Worker belongs to one thread at a time. Its replies are as untrusted as the files. */
#pragma once

#include <glib.h>
#include <stdint.h>

#include "base/cursor.h"

#define WORKER_FLAG "--worker"
#define WORKER_MAX_DESCRIPTORS 4

typedef struct Worker Worker;

/* The process starts with the first call, and again with the call after one that failed. */
Worker *worker_new(const char *service);
void worker_free(Worker *worker);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Worker, worker_free)

typedef struct {
    const void *data;
    size_t size;
    const int *fds; /* lent: the worker gets its own copies */
    size_t fd_count;
    int64_t timeout_ns;
} WorkerRequest;

/* Returns the reply, or NULL if the worker died or took too long; it is then gone, with whatever
 * it had cached. */
GBytes *worker_call(Worker *worker, const WorkerRequest *request, GError **error);

/* Call it every few seconds. It ends a process that is no longer called, to give its memory back. A
 * start is dear, so it waits longer with one that was needed again. */
void worker_rest(Worker *worker);

/* Makes the call in progress and all later ones fail at once. Any thread may call it. */
void worker_cancel(Worker *worker);

/* The PIDs of all the workers that are running, a new array of int32_t. Any thread may call it. */
GArray *worker_list_processes(void);

/* The worker's side. The handler owns the descriptors, and appends its answer to `reply`. */
typedef void (*WorkerHandler)(Cursor *request, const int *fds, size_t fd_count, GByteArray *reply);

/* Drops privileges, then serves until the parent is gone. Returns the exit status. */
int worker_serve(WorkerHandler handler);

/* The same as the user who ran Sonde or sudo, for a service that reads nothing of a target's. */
int worker_serve_as_user(WorkerHandler handler);
