/* The samples of `record -e`: how many each event has, and where or with which fields. */
#pragma once

#include "store/events.h"

/* Between the functions of a place, which are innermost first. */
#define EVENT_PLACE_SEPARATOR " < "

/* The samples of one event that agree in what they are grouped by. */
typedef struct {
    char **values; /* printable; one for each of the summary's keys */
    int64_t samples;
    int64_t total;
} EventGroup;

typedef struct {
    const RecordedEvent *event;
    int64_t samples;
    int64_t total;     /* the occurrences, or the nanoseconds, that they stand for */
    GPtrArray *groups; /* EventGroup, largest first; none if the event lacks one of the keys */
} EventShare;

typedef struct {
    char **keys;
    GArray *events; /* EventShare, those with most samples first */
} EventSummary;

/* `keys` name fields; or, where an event has no field of that name, process, pid, thread, tid, cpu,
 * function or place. NULL groups by place. `only` may be NULL. */
EventSummary *event_summary_new(const Filter *filter, const RecordedEvent *only, char *const *keys,
                                GError **error);
void event_summary_free(EventSummary *summary);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(EventSummary, event_summary_free)
