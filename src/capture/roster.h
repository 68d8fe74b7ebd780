/* The processes that a recorder is to follow now, each with its own features. One thread decides
 * who is on it, and the recorder tells that one which processes have changed. Any thread may call
 * it. It outlives its recorders, of which it has one at a time. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

#include "model/feature.h"

/* Its strings are NULL where there is none. */
typedef struct {
    uint32_t features;
    uint64_t program; /* the procfs_program() that was judged; no other is ever looked into */
    char *name;       /* in place of the kernel's */
    char *container;
    char *pod;
    char *command_line;
} Member;

void member_unref(Member *member);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Member, member_unref)

typedef struct Roster Roster;

Roster *roster_new(void);
void roster_free(Roster *roster);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Roster, roster_free)

/* Copies the member. NULL, or one without features, takes the process off. */
void roster_put(Roster *roster, int32_t pid, const Member *member);

/* A new reference, or NULL. */
Member *roster_find(Roster *roster, int32_t pid);

/* Those with any of the features: a new array of int32_t. */
GArray *roster_list(Roster *roster, uint32_t features);

/* For the recorder: a descriptor that becomes readable at a change, and a new array of the PIDs
 * that have changed since the last call. */
int roster_change_descriptor(const Roster *roster);
GArray *roster_take_changes(Roster *roster);

/* For the recorder: a process should be judged again, since it is new, has run exec or has been
 * renamed. Hints are saved up until they are sent. */
#define ROSTER_EVERYONE 0
void roster_hint(Roster *roster, int32_t pid);
void roster_send_hints(Roster *roster);

/* A new array of the hinted PIDs, which is empty if the deadline came first. */
GArray *roster_wait_for_hints(Roster *roster, int64_t deadline_ns);
