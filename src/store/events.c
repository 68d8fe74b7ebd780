#include "store/events.h"

#include <inttypes.h>

#include "base/text.h"

#define MAX_LISTED 6

static void clear_event(void *event)
{
    g_strfreev(((RecordedEvent *)event)->field_names);
    g_free(((RecordedEvent *)event)->field_kinds);
}

GArray *recorded_events_new(void)
{
    GArray *events = g_array_new(FALSE, FALSE, sizeof(RecordedEvent));
    g_array_set_clear_func(events, clear_event);
    return events;
}

static const char *event_property(const Recording *recording, ProfileType type, const char *key)
{
    g_autofree char *whole_key = event_property_key(type, key);
    return recording_property(recording, whole_key);
}

static void load_fields(RecordedEvent *event, const char *list)
{
    event->field_names = g_strsplit(list ? list : "", " ", MAX_EVENT_FIELDS);
    event->field_count = g_strv_length(event->field_names);
    event->field_kinds = g_malloc0(event->field_count + 1);
    for (guint i = 0; i < event->field_count; i++) {
        char *colon = strrchr(event->field_names[i], ':');
        event->field_kinds[i] = colon ? colon[1] : (char)FIELD_SIGNED;
        if (colon)
            *colon = '\0';
    }
}

void recorded_events_load(Recording *recording)
{
    for (ProfileType type = PROFILE_FIRST_EVENT; type < PROFILE_FIRST_EVENT + MAX_EVENTS; type++) {
        RecordedEvent event = {
            .type = type,
            .name = event_property(recording, type, EVENT_NAME_KEY),
            .filter = event_property(recording, type, EVENT_FILTER_KEY),
            .is_time = event_property(recording, type, EVENT_UNIT_KEY) != NULL,
        };
        if (!event.name)
            return;
        load_fields(&event, event_property(recording, type, EVENT_FIELDS_KEY));
        g_array_append_val(recording->events, event);
    }
}

const RecordedEvent *recording_event(const Recording *recording, int64_t type)
{
    bool exists =
        type >= PROFILE_FIRST_EVENT && type - PROFILE_FIRST_EVENT < recording->events->len;
    return exists ? &g_array_index(recording->events, RecordedEvent, type - PROFILE_FIRST_EVENT)
                  : NULL;
}

const RecordedEvent *recording_event_named(const Recording *recording, const char *name)
{
    for (guint i = 0; i < recording->events->len; i++) {
        const RecordedEvent *event = &g_array_index(recording->events, RecordedEvent, i);
        if (g_str_equal(event->name, name))
            return event;
    }
    return NULL;
}

const char *recording_type_name(const Recording *recording, ProfileType type)
{
    const RecordedEvent *event = recording_event(recording, type);
    return event ? event->name : profile_type_name(type);
}

char *recording_list_events(const Recording *recording)
{
    const GArray *events = recording->events;
    GString *text = g_string_new(NULL);
    for (guint i = 0; i < MIN(events->len, MAX_LISTED); i++) {
        g_string_append_printf(text, "%s%.100s", i ? ", " : "",
                               g_array_index(events, RecordedEvent, i).name);
    }
    if (events->len > MAX_LISTED)
        g_string_append_printf(text, " and %u more", events->len - MAX_LISTED);
    return g_string_free(text, FALSE);
}

bool recording_field_value(const Recording *recording, const RecordedEvent *event, int64_t position,
                           int64_t stored, FieldValue *value)
{
    if (!event || position < 0 || position >= event->field_count)
        return false;
    *value = (FieldValue){.number = stored};
    if (event->field_kinds[position] != FIELD_TEXT)
        return true;
    value->text = recording_text(recording, stored);
    return value->text != NULL;
}

char *event_hit_field(const EventHit *hit, guint position)
{
    FieldValue value = hit->fields[position];
    switch (hit->event->field_kinds[position]) {
    case FIELD_TEXT:
        return text_printable(value.text);
    case FIELD_ADDRESS:
        return g_strdup_printf("0x%" PRIx64, (uint64_t)value.number);
    case FIELD_UNSIGNED:
        return g_strdup_printf("%" PRIu64, (uint64_t)value.number);
    default:
        return g_strdup_printf("%" PRId64, value.number);
    }
}

typedef struct {
    const Filter *filter;
    HitVisitor visit;
    void *data;
    int64_t total;
} Walk;

static bool offer(Walk *walk, const EventHit *hit)
{
    if (!hit->event || !hit->thread || !hit->stack || hit->value < 0 ||
        __builtin_add_overflow(walk->total, hit->value, &walk->total))
        return false;
    if (filter_accepts(walk->filter, hit->time_ns, hit->thread, hit->cpu))
        walk->visit(walk->data, hit);
    return true;
}

static bool walk_samples(Walk *walk, const Batch *batch)
{
    const Recording *recording = walk->filter->recording;
    int64_t *const *columns = batch->columns;
    for (size_t row = 0; row < batch->row_count; row++) {
        if (columns[SAMPLES_TYPE][row] < PROFILE_FIRST_EVENT)
            continue;
        EventHit hit = {columns[SAMPLES_TIME][row],
                        recording_event(recording, columns[SAMPLES_TYPE][row]),
                        recording_thread(recording, columns[SAMPLES_THREAD][row]),
                        recording_stack(recording, columns[SAMPLES_STACK][row]),
                        columns[SAMPLES_CPU][row],
                        columns[SAMPLES_VALUE][row],
                        NULL};
        if (!offer(walk, &hit))
            return false;
    }
    return true;
}

/* A sample's rows lie together in one chunk. */
static bool walk_fields(Walk *walk, const Batch *batch)
{
    const Recording *recording = walk->filter->recording;
    int64_t *const *columns = batch->columns;
    FieldValue fields[MAX_EVENT_FIELDS];
    for (size_t row = 0; row < batch->row_count;) {
        EventHit hit = {columns[FIELDS_TIME][row],
                        recording_event(recording, columns[FIELDS_TYPE][row]),
                        recording_thread(recording, columns[FIELDS_THREAD][row]),
                        recording_stack(recording, columns[FIELDS_STACK][row]),
                        columns[FIELDS_CPU][row],
                        columns[FIELDS_WEIGHT][row],
                        fields};
        size_t count = hit.event ? hit.event->field_count : 0;
        if (!count || count > batch->row_count - row)
            return false;
        for (size_t i = 0; i < count; i++) {
            if (!recording_field_value(recording, hit.event, (int64_t)i,
                                       columns[FIELDS_VALUE][row + i], &fields[i]))
                return false;
        }
        if (!offer(walk, &hit))
            return false;
        row += count;
    }
    return true;
}

bool event_hits_visit(const Filter *filter, bool with_fields, HitVisitor visit, void *data,
                      GError **error)
{
    Walk walk = {filter, visit, data, 0};
    g_autoptr(Scan) scan =
        scan_new(filter->recording, with_fields ? TIMELINE_EVENT_FIELDS : TIMELINE_SAMPLES,
                 filter->from_ns, filter->to_ns);
    const Batch *batch;
    while (scan_next(scan, &batch, error)) {
        if (!batch)
            return true;
        if (!(with_fields ? walk_fields : walk_samples)(&walk, batch))
            return recording_fail_damaged(filter->recording, "an event's sample is invalid", error);
    }
    return false;
}
