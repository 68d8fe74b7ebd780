#include "cli/event_flags.h"

#include "capture/events/parse.h"

/* As typed: each starts with 'e' for events or 'f' for a filter. */
static GQueue flags = G_QUEUE_INIT;

gboolean event_flags_note(const char *flag, const char *value, G_GNUC_UNUSED void *data,
                          G_GNUC_UNUSED GError **error)
{
    g_queue_push_tail(&flags, g_strconcat(g_str_equal(flag, "--filter") ? "f" : "e", value, NULL));
    return TRUE;
}

GPtrArray *event_flags_read(GError **error)
{
    g_autoptr(GPtrArray) specs = event_specs_new();
    guint first = 0; /* of the last -e */
    while (flags.length) {
        g_autofree char *flag = g_queue_pop_head(&flags);
        first = flag[0] == 'e' ? specs->len : first;
        if (flag[0] == 'e' ? !events_parse("/", flag + 1, specs, error)
                           : !events_add_filter(specs, first, flag + 1, error))
            return NULL;
    }
    return g_steal_pointer(&specs);
}
