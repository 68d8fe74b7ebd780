/* Decides when attachers look at a process: before new code runs in a launched command and its
 * children, and soon after it is mapped in all others. A process can have only one follower, so all
 * sources of uprobes share one watcher. */
#pragma once

#include "capture/source.h"
#include "capture/trace/attacher.h"

/* Sets capture->watcher. It needs the bpf back end, and comes after the sources that use it: as it
 * starts, it attaches to running targets. */
Source *watcher_new(Capture *capture, double budget);

/* Call it as a source starts. It borrows the attacher. */
void watcher_add(Watcher *watcher, Attacher *attacher);

/* Call it once a launched command has been let go: that waits for its probes. If this fails, the
 * command is killed before any of its own code has run. */
bool watcher_meet_command(Watcher *watcher, GError **error);
