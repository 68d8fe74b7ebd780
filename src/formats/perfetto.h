/* Writes a Perfetto trace packet by packet. Private to formats/.
 *
 * Perfetto sorts events by time, and keeps the file's order among those of equal time. So events
 * may be written in any order, but that at one time and on one track an end must come before the
 * next beginning, and an outer beginning before an inner one. */
#pragma once

#include <stdio.h>

#include "formats/perfetto.pb-c.h"
#include "store/filter.h"
#include "store/pair_table.h"

#define TRACE_MAX_NOTES 5

typedef struct {
    const Filter *filter;
    const Recording *recording;
    FILE *stream;
    GByteArray *scratch;
    GHashTable *name_ids;
    PairTable task_tracks; /* by PID and TID */
    uint32_t last_track;
} Trace;

/* What a click on an event shows. */
typedef struct {
    const char *name;
    const char *text; /* printable; if NULL, the number is the value */
    int64_t number;
} Note;

typedef struct {
    Perfetto__Event__Type type;
    int64_t time_ns;
    uint32_t track;
    uint32_t name_id;
    int64_t value;            /* a counter's */
    const double *real_value; /* in its place, unless NULL */
    uint64_t arrow_from;      /* an arrow's id, or 0 */
    uint64_t arrow_to;
    Note notes[TRACE_MAX_NOTES];
    size_t note_count;
} TraceEvent;

/* These take names in any bytes. A parent of 0 is the trace itself. */
uint32_t trace_name_id(Trace *trace, const char *name);
uint32_t trace_new_track(Trace *trace, uint32_t parent, const char *name, bool is_counter);

/* Of a thread that the filter accepts. */
uint32_t trace_thread_track(Trace *trace, const Thread *thread);
uint32_t trace_process_track(Trace *trace, const Thread *thread);

void trace_put_event(Trace *trace, const TraceEvent *event);

/* Writes a beginning and its end, or an instant if they coincide. */
void trace_put_slice(Trace *trace, TraceEvent *beginning, int64_t end_ns);

void trace_put_interned(Trace *trace, Perfetto__Interned *interned);
void trace_put_sample(Trace *trace, int64_t time_ns, Perfetto__Sample *sample);

static inline void trace_note(TraceEvent *event, Note note)
{
    event->notes[event->note_count++] = note;
}

/* The parts of a trace. A new one is a file, and a call in write_perfetto(). */
bool trace_add_events(Trace *trace, GError **error);
bool trace_add_pipelines(Trace *trace, GError **error);
bool trace_add_memory(Trace *trace, GError **error);
bool trace_add_probes(Trace *trace, GError **error);
bool trace_add_readings(Trace *trace, GError **error);
bool trace_add_samples(Trace *trace, GError **error);
bool trace_add_schedule(Trace *trace, GError **error);
