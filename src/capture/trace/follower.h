/* Holds a launched command, and each process that it starts, whenever that has new code: after a
 * fork, an exec, or the mapping of a library. So probes are in place before the first call.
 *
 * It uses ptrace on main threads alone, from a thread of its own; if we die, the kernel lets them
 * all go. A process is let go for good at its first signal but SIGCHLD, so as to delay no more. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "capture/bpf/programs.h"
#include "model/sink.h"

typedef struct Follower Follower;

/* Called on the follower's thread while the process is held. False lets it go for good. The first
 * call is for the command, once the libraries that it is linked with are mapped. */
typedef bool (*FollowerVisitor)(void *data, int32_t pid);

typedef struct {
    int32_t command_pid; /* which has not run exec yet */
    BpfPrograms *programs;
    double budget; /* the share of time that processes may be held, past an allowance */
    Sink *sink;
    FollowerVisitor visit;
    void *data;
} FollowerOptions;

/* NULL, with errno set, if ptrace is refused. */
Follower *follower_new(const FollowerOptions *options);
void follower_free(Follower *follower);

/* Returns after the first visit, or once there will be none. Call it once. */
void follower_wait_for_command(Follower *follower);

/* Whether the process has been or will be held for all the code that it has mapped so far. */
bool follower_is_in_time(const Follower *follower, int32_t pid);
