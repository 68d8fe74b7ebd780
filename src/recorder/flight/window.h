/* A sink that holds only the recent past, in bounded memory. */
#pragma once

#include "recorder/flight/slice.h"
#include "store/writer.h"

#define WINDOW_MAX_BYTES (64 << 20)

/* All that a window holds. Descriptions are immutable, and counted with g_atomic_rc_box. */
typedef struct {
    int64_t since_ns; /* nothing that came after this has been let go */
    GPtrArray *slices;
    GHashTable *processes; /* these four by id */
    GHashTable *threads;
    GHashTable *probes;
    GHashTable *actors;
    GHashTable *pipeline_parts; /* likewise */
    GHashTable *properties;
    GPtrArray *warnings;
} WindowContents;

void window_contents_clear(WindowContents *contents);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(WindowContents, window_contents_clear)

typedef struct Window Window;

/* Called with the window locked, for each span that has missed its deadline. */
typedef void (*MissHandler)(void *data, const Probe *probe, const Span *span);

/* Holds what came in the last `duration_ns`, or less if that takes over WINDOW_MAX_BYTES. Probes
 * without a deadline get `deadline_ns`. */
Window *window_new(int64_t duration_ns, int64_t deadline_ns, MissHandler on_miss, void *data);
void window_free(Window *window);

Sink *window_sink(Window *window);

/* A copy that shares the events, so it is quick to take. */
WindowContents window_copy(Window *window);

/* As store_writer_warning() and store_writer_totals(). */
const char *window_warning(Window *window, size_t index);
StoreTotals window_totals(Window *window);
