/* Keeps uprobes on the target's processes, each with events of its own, on a thread of its own. Any
 * thread may call it. */
#pragma once

#include "capture/target.h"
#include "capture/trace/catalog.h"

typedef struct Attacher Attacher;

/* Borrows all. */
Attacher *attacher_new(const Target *target, Catalog *catalog, Sink *sink);

/* Attaches to what a process has mapped, before returning. Fails past the limit of functions. */
bool attacher_attach(Attacher *attacher, int32_t pid, GError **error);

/* The same, but a file that is past the limit is left out with a warning. */
void attacher_attach_or_warn(Attacher *attacher, int32_t pid);

/* Does that soon, for a process that is new, has ended or has mapped something. `is_late` if the
 * new code may be running already, which gives a warning if it has matches. */
void attacher_notify(Attacher *attacher, int32_t pid, bool is_late);

/* Whether the process has mapped code that may need ptrace for itself. */
bool attacher_sees_ptrace(Attacher *attacher, int32_t pid);

/* Detaches a function soon, and describes it to the sink again if it was still attached. */
void attacher_detach(Attacher *attacher, Function *function);

/* Detaches all from one process soon, for as long as that lives. */
void attacher_give_up(Attacher *attacher, int32_t pid);

/* Adds its events to `fds`, for the caller to close. */
void attacher_free(Attacher *attacher, GArray *fds);
