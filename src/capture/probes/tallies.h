/* Reports one thread's branch and case counts, as what was added since they were last reported. */
#pragma once

#include "capture/probes/probe_table.h"

/* All zeros at first. */
typedef struct {
    uint64_t *reported;   /* the count of each slot of the thread's table */
    GHashTable *overflow; /* a set of TallySlot: what came as records */
} Tallies;

/* Takes the table's present counts as already reported. The table may be NULL, here and below. */
void tallies_skip(Tallies *tallies, const TallyTable *table);

/* Counts a value that came as a record. True if it is time to report, to bound memory. */
bool tallies_add(Tallies *tallies, uint32_t number, int64_t value);

/* `stamp` has the time and the thread. */
void tallies_report(Tallies *tallies, const TallyTable *table, ProbeTable *probes, Tally stamp,
                    Sink *sink);

void tallies_clear(Tallies *tallies);
