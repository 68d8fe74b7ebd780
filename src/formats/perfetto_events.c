/* Each hit of a tracepoint, as an instant on its thread with its fields. */
#include "base/text.h"
#include "formats/perfetto.h"
#include "store/events.h"

static void put_hit(void *trace, const EventHit *hit)
{
    g_autoptr(GString) fields = g_string_new(NULL);
    for (guint i = 0; i < hit->event->field_count; i++) {
        g_autofree char *name = text_printable(hit->event->field_names[i]);
        g_autofree char *value = event_hit_field(hit, i);
        g_string_append_printf(fields, "%s%s=%s", i ? " " : "", name, value);
    }
    TraceEvent event = {.time_ns = hit->time_ns,
                        .track = trace_thread_track(trace, hit->thread),
                        .name_id = trace_name_id(trace, hit->event->name)};
    trace_note(&event, (Note){"fields", fields->str, 0});
    trace_put_slice(trace, &event, hit->time_ns);
}

bool trace_add_events(Trace *trace, GError **error)
{
    return event_hits_visit(trace->filter, true, put_hit, trace, error);
}
