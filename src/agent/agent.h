/* The continuous agent: it records what its rules choose, and at each flush gives a digest to its
 * outlets. One thread calls it. */
#pragma once

#include "agent/settings_source.h"

typedef struct Agent Agent;

/* Borrows the flags. */
Agent *agent_start(const AgentFlags *flags, GError **error);

/* Stores what is left. */
void agent_free(Agent *agent);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Agent, agent_free)

/* When agent_work() next has something to do; at most a second from now. */
int64_t agent_due_ns(const Agent *agent);

/* Flushes if that is due, and takes up changed settings; `rereads` is for SIGHUP. It fails only if
 * recording has stopped and cannot be started again. */
bool agent_work(Agent *agent, bool rereads, GError **error);
