/* The events that a recording sampled with -e, and their samples' fields. */
#pragma once

#include "model/event.h"
#include "store/filter.h"

typedef struct {
    ProfileType type;
    const char *name;   /* in any bytes, as are the next two */
    const char *filter; /* NULL for none */
    char **field_names;
    char *field_kinds; /* a FieldKind for each */
    guint field_count;
    bool is_time; /* its samples' values are nanoseconds, and not occurrences */
} RecordedEvent;

/* For recording_open(), which calls the second once the properties are loaded. */
GArray *recorded_events_new(void);
void recorded_events_load(Recording *recording);

/* Each gives NULL if there is none. */
const RecordedEvent *recording_event(const Recording *recording, int64_t type);
const RecordedEvent *recording_event_named(const Recording *recording, const char *name);

/* As --type takes it: "cpu", "off-cpu" or an event's name. */
const char *recording_type_name(const Recording *recording, ProfileType type);

/* "cycles, page-faults and 12 more": a new string in any bytes. */
char *recording_list_events(const Recording *recording);

/* False if the event has no such field, or the recording no such text. */
bool recording_field_value(const Recording *recording, const RecordedEvent *event, int64_t position,
                           int64_t stored, FieldValue *value);

/* One sample of an event. */
typedef struct {
    int64_t time_ns;
    const RecordedEvent *event;
    const Thread *thread;
    const RecordedStack *stack;
    int64_t cpu;
    int64_t value;
    const FieldValue *fields; /* NULL unless they were asked for */
} EventHit;

/* One of its fields, as a new printable string. */
char *event_hit_field(const EventHit *hit, guint position);

/* Visits the samples that the filter accepts; `with_fields`, only those that have fields. The sum
 * of their values does not overflow. */
typedef void (*HitVisitor)(void *data, const EventHit *hit);
bool event_hits_visit(const Filter *filter, bool with_fields, HitVisitor visit, void *data,
                      GError **error);
