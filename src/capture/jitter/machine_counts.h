/* The kernel's running totals of interrupts, TCP retransmits and dropped packets. */
#pragma once

#include "model/sink.h"

typedef struct MachineCounts MachineCounts;

/* `proc` is where procfs is. What cannot be read is left out. */
MachineCounts *machine_counts_read(const char *proc);
void machine_counts_free(MachineCounts *counts);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(MachineCounts, machine_counts_free)

/* Gives the sink what was counted in between, as the properties that docs/recording.md lists. */
void machine_counts_store(const MachineCounts *before, const MachineCounts *after, Sink *sink);
