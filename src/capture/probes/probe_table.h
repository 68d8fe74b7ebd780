/* One process's probes, by their numbers in its channel, and the governing of its threads. */
#pragma once

#include "capture/probes/registry.h"

typedef struct {
    uint32_t id; /* the probe's; 0 if it is not recorded */
    uint8_t kind;
    bool is_known;
    bool is_governed;
    uint64_t calls; /* by the thread being read, since it was last charged */
} ProbeSlot;

typedef struct {
    Registry *registry;
    const ProbeOptions *options;
    int32_t pid;
    ProbeChannel *channel;
    GArray *slots;     /* ProbeSlot */
    GPtrArray *probes; /* Probe, likewise by number */
    GArray *called;    /* the numbers of the slots that have calls */
    uint32_t functions_seen;
} ProbeTable;

void probe_table_init(ProbeTable *table, Registry *registry, const ProbeOptions *options,
                      int32_t pid, ProbeChannel *channel);
void probe_table_clear(ProbeTable *table);

/* Lifts all that a recorder has sampled or switched off. */
void probe_table_reset_controls(ProbeTable *table);

/* Switches off the new functions that --trace does not match, ahead of their records. */
void probe_table_filter_functions(ProbeTable *table);

ProbeSlot *probe_table_learn(ProbeTable *table, uint32_t number);

/* Valid until the next call. */
static inline ProbeSlot *probe_table_slot(ProbeTable *table, uint32_t number)
{
    ProbeSlot *slots = (ProbeSlot *)table->slots->data;
    if (G_LIKELY(number < table->slots->len && slots[number].is_known))
        return &slots[number];
    return probe_table_learn(table, number);
}

static inline void probe_table_count(ProbeTable *table, uint32_t number, ProbeSlot *slot,
                                     uint32_t weight)
{
    if (!slot->is_governed)
        return;
    if (!slot->calls)
        g_array_append_vals(table->called, &(uint32_t){number}, 1);
    slot->calls += weight;
}

/* What one thread has spent since it was last judged. All zeros but for the start, at first. */
typedef struct {
    int64_t start_ns;
    double spent_ns;
    GHashTable *calls; /* counts by number */
} GovernorWindow;

/* Charges the calls counted so far to a thread, and judges it if that is due. */
void probe_table_govern(ProbeTable *table, GovernorWindow *window, int64_t now_ns);

void governor_window_clear(GovernorWindow *window);
