/* --stream, --element and --fps. */
#include "base/error.h"
#include "store/occupancy.h"

#define MAX_LISTED 12

/* A name or a path stands for that element, and for all that is inside it. */
static bool is_in_path(const char *path, const char *wanted)
{
    size_t length = strlen(wanted);
    for (const char *at = path; length && (at = strstr(at, wanted)); at++) {
        bool starts = at == path || (*wanted != '/' && at[-1] == '/');
        if (starts && (at[length] == '/' || !at[length]))
            return true;
    }
    return false;
}

static void list_choice(GString *choices, guint position, guint count, const char *name)
{
    if (position < MAX_LISTED)
        g_string_append_printf(choices, "%s%.64s", position ? ", " : "", name);
    else if (position == MAX_LISTED)
        g_string_append_printf(choices, " and %u more", count - MAX_LISTED);
}

static bool fail_choice(const char *option, const char *wanted, const GString *choices,
                        GError **error)
{
    return fail(error, ERROR_INPUT, "nothing matches %s %s. The recording has: %s.", option, wanted,
                choices->len ? choices->str : "no pipeline. Record with --gst");
}

static bool choose_elements(Filter *filter, const char *wanted, GError **error)
{
    const GArray *elements = filter->recording->elements;
    g_autoptr(GString) choices = g_string_new(NULL);
    bool any = false;
    for (guint i = 0; i < elements->len; i++) {
        const Element *element = &g_array_index(elements, Element, i);
        bool matches = is_in_path(element->path, wanted);
        filter->elements[i] |= matches;
        any |= matches;
        list_choice(choices, i, elements->len, element->name);
    }
    return any || fail_choice("--element", wanted, choices, error);
}

static bool is_stream_called(const Recording *recording, const MediaStream *stream,
                             const char *wanted)
{
    const Element *element = recording_element(recording, stream->element_id);
    char number[16];
    g_snprintf(number, sizeof number, "%d", stream->number);
    return g_str_equal(stream->name, wanted) || (element && is_in_path(element->path, wanted)) ||
           (stream->number >= 0 && g_str_equal(number, wanted));
}

/* A stream goes on in the batches that it joins. */
static bool choose_streams(Filter *filter, const char *wanted, GError **error)
{
    const Recording *recording = filter->recording;
    g_autoptr(GString) choices = g_string_new(NULL);
    bool any = false;
    for (guint i = 0; i < recording->streams->len; i++) {
        const MediaStream *stream = &g_array_index(recording->streams, MediaStream, i);
        list_choice(choices, i, recording->streams->len, stream->name);
        if (!is_stream_called(recording, stream, wanted))
            continue;
        any = true;
        for (; stream && !filter->streams[recording_stream_position(recording, stream)];
             stream = recording_stream(recording, stream->joins_id))
            filter->streams[recording_stream_position(recording, stream)] = true;
    }
    return any || fail_choice("--stream", wanted, choices, error);
}

static bool choose_each(Filter *filter, char **items,
                        bool (*choose)(Filter *, const char *, GError **), GError **error)
{
    g_autofree char *list = g_strjoinv(",", items);
    g_auto(GStrv) names = g_strsplit(list, ",", -1);
    filter->narrows = true;
    for (char **name = names; *name; name++) {
        if (!choose(filter, *name, error))
            return false;
    }
    return true;
}

static void note_processes(Filter *filter)
{
    const Recording *recording = filter->recording;
    filter->pids = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < recording->threads->len; i++) {
        uint32_t process_id = g_array_index(recording->threads, Thread, i).process_id;
        if (filter->threads[i]) {
            g_hash_table_add(filter->pids,
                             GINT_TO_POINTER(recording_process(recording, process_id)->pid));
        }
    }
}

static void keep_chosen_stays(const Filter *filter, GArray *stays)
{
    guint kept = 0;
    for (guint i = 0; i < stays->len; i++) {
        const Stay *stay = &g_array_index(stays, Stay, i);
        if (stay->is_chosen && filter_has_element(filter, stay->element))
            g_array_index(stays, Stay, kept++) = *stay;
    }
    g_array_set_size(stays, kept);
}

static bool parse_rate(const char *text, double *fps, GError **error)
{
    char *end;
    *fps = g_ascii_strtod(text, &end);
    if (*end == '/')
        *fps /= g_ascii_strtod(end + 1, &end);
    return (!*end && *fps >= 1e-3 && *fps <= 1e6) ||
           fail(error, ERROR_USAGE,
                "'%s' is not a frame rate. Write --fps 25, 29.97 or 30000/1001.", text);
}

bool filter_narrow_pipelines(Filter *filter, const FilterText *text, GError **error)
{
    const Recording *recording = filter->recording;
    filter->elements = g_new(bool, recording->elements->len);
    for (guint i = 0; i < recording->elements->len; i++)
        filter->elements[i] = !text->elements;
    if (text->fps && !parse_rate(text->fps, &filter->nominal_fps, error))
        return false;
    if (text->processes || text->pids || text->threads)
        note_processes(filter);
    if (!text->elements && !text->streams)
        return true;
    filter->streams = text->streams ? g_new0(bool, recording->streams->len + 1) : NULL;
    if ((text->elements && !choose_each(filter, text->elements, choose_elements, error)) ||
        (text->streams && !choose_each(filter, text->streams, choose_streams, error)))
        return false;
    filter->stays = occupancy_load(filter, error);
    for (guint i = 0; filter->stays && i < filter->stays->len; i++)
        keep_chosen_stays(filter, filter->stays->pdata[i]);
    return filter->stays != NULL;
}
