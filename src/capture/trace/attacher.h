/* Keeps uprobes on the target's processes, each with events of its own, on a thread of its own. Any
 * thread may call it. */
#pragma once

#include "capture/target.h"
#include "capture/trace/catalog.h"

typedef struct Attacher Attacher;

/* Borrows all. */
Attacher *attacher_new(const Target *target, Catalog *catalog, int program_fd, Sink *sink);

/* Attaches to what a process has mapped, before returning. Fails past the limit of functions. */
bool attacher_attach(Attacher *attacher, int32_t pid, GError **error);

/* Does the same soon, for a process that is new, has ended or has mapped something. */
void attacher_notify(Attacher *attacher, int32_t pid);

/* Detaches a function soon, and describes it to the sink again if it was still attached. */
void attacher_detach(Attacher *attacher, Function *function);

/* Adds its events to `fds`, for the caller to close. */
void attacher_free(Attacher *attacher, GArray *fds);
