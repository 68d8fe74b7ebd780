/* The owners of one process's memory, and what the sink hears of them: each change at once, or sums
 * now and then. It belongs to the sequencer's thread. */
#pragma once

#include "model/sink.h"

/* A thread that allocates one kind of memory from one stack. */
typedef struct MemoryOwner MemoryOwner;
typedef struct MemoryOwners MemoryOwners;

/* With `sums`, the sink hears only from memory_owners_report(). */
MemoryOwners *memory_owners_new(Sink *sink, bool sums);
void memory_owners_free(MemoryOwners *owners);

/* By the change's thread, kind, device and stack. It lasts while it holds memory. */
MemoryOwner *memory_owners_find(MemoryOwners *owners, const MemoryChange *change);

void memory_owners_change(MemoryOwners *owners, MemoryOwner *owner, MemoryAction action,
                          MemoryAmount amount, int64_t time_ns);

/* Every owner gives up all that it holds. */
void memory_owners_empty(MemoryOwners *owners, MemoryAction action, int64_t time_ns);

/* Gives the sink the sums and, if it `restates`, what is held. Forgets those that hold nothing. */
void memory_owners_report(MemoryOwners *owners, int64_t time_ns, bool restates);
