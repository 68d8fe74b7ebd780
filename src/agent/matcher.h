/* Decides what is recorded of a running process, from the rules and what /proc says of it. */
#pragma once

#include "agent/settings.h"
#include "model/feature.h"

/* It owns its strings, which are NULL where there is none. */
typedef struct {
    uint32_t features; /* those that rules enabled and whose global switches are on */
    /* Only with some feature. */
    char *name; /* if a rule rewrote it */
    char *container;
    char *pod;
    char *command_line; /* as it may be stored */
} Verdict;

void verdict_clear(Verdict *verdict);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Verdict, verdict_clear)

/* Any thread may call it. A kernel thread, and a process that has gone, get no feature. */
Verdict matcher_judge(const AgentSettings *settings, int32_t pid);

/* When this changes, a process may get another verdict though it is as it was: it has new tags. */
uint32_t matcher_version(const AgentSettings *settings);
