/* Decides when an attacher looks at a process: before new code runs in a launched command and its
 * children, and soon after it is mapped in all others. */
#pragma once

#include "capture/source.h"
#include "capture/trace/attacher.h"

typedef struct Watcher Watcher;

/* Call it as a source starts. It borrows both, and attaches to running targets before it returns.
 * A process can have only one follower, so a recording has only one watcher. */
Watcher *watcher_new(Capture *capture, Attacher *attacher, double budget, GError **error);

/* Call it before freeing the attacher, once the sequencer has run dry. */
void watcher_free(Watcher *watcher);

/* Waits until a launched command has its first probes. If that fails, the command is killed before
 * any of its own code has run. */
bool watcher_meet_command(Watcher *watcher, GError **error);
