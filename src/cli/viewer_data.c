#include "cli/viewer_data.h"

#include "cli/report_section.h"
#include "cli/why_output.h"
#include "view/page.h"
#include "view/profile.h"
#include "view/timeline.h"

#define MAX_FILE_BYTES 20000000
#define LEAST_DETAIL 100
#define DETAIL_PER_ROW 400
#define DETAIL_PER_MISS 100
#define MAX_EVENT_TYPES 8
#define PATH_COUNT 15
/* Explaining takes some hundred bytes for each span. */
#define MAX_EXPLAINED_SPANS 3000000

static ProfileType next_type(ProfileType type)
{
    return type + 1 == PROFILE_TYPE_COUNT ? PROFILE_FIRST_EVENT : type + 1;
}

/* A new array of the Profiles that have anything. */
static GPtrArray *query_profiles(const Filter *filter, ProfileType chosen, GError **error)
{
    g_autoptr(GPtrArray) profiles = g_ptr_array_new_with_free_func((GDestroyNotify)profile_free);
    for (ProfileType type = 0;
         type < PROFILE_FIRST_EVENT || recording_event(filter->recording, type);
         type = next_type(type)) {
        if (type >= PROFILE_FIRST_EVENT + MAX_EVENT_TYPES && type != chosen)
            continue;
        Profile *profile = profile_query_any(filter, type, error);
        if (!profile)
            return NULL;
        if (profile->entries->len)
            g_ptr_array_insert(profiles, type == chosen ? 0 : -1, profile);
        else
            profile_free(profile);
    }
    return g_steal_pointer(&profiles);
}

static json_t *info_json(const Filter *filter, const GPtrArray *profiles)
{
    const Recording *recording = filter->recording;
    json_t *types = json_array();
    for (guint i = 0; i < profiles->len; i++)
        json_array_append_new(types, json_text(profile_name(profiles->pdata[i])));
    return json_pack(
        "{ss so sI sI so}", "sonde_version", SONDE_VERSION, "title",
        json_text(recording_subject(recording)), "from_ns",
        (json_int_t)(MAX(filter->from_ns, recording->start_ns) - recording->start_ns), "to_ns",
        (json_int_t)(MIN(filter->to_ns, recording->end_ns) - recording->start_ns), "types", types);
}

json_t *viewer_info(const Filter *filter, ProfileType type, GError **error)
{
    g_autoptr(GPtrArray) profiles = query_profiles(filter, type, error);
    return profiles ? info_json(filter, profiles) : NULL;
}

/* Cuts every list of objects, and says whether any was longer. */
// NOLINTNEXTLINE(misc-no-recursion)
static bool cut_lists(json_t *value, guint row_limit)
{
    bool is_cut = false;
    for (; json_array_size(value) > row_limit && json_is_object(json_array_get(value, 0));
         is_cut = true)
        json_array_remove(value, json_array_size(value) - 1);
    for (size_t i = 0; i < json_array_size(value); i++)
        is_cut |= cut_lists(json_array_get(value, i), row_limit);
    for (void *member = json_object_iter(value); member;
         member = json_object_iter_next(value, member))
        is_cut |= cut_lists(json_object_iter_value(member), row_limit);
    return is_cut;
}

json_t *viewer_report(const Filter *filter, ProfileType type, guint row_limit, GError **error)
{
    g_autoptr(Profile) profile = profile_query_any(filter, type, error);
    g_autoptr(Report) report = profile ? report_new(profile, PATH_COUNT, error) : NULL;
    json_t *root = report ? report_to_json(report) : NULL;
    if (root && cut_lists(root, row_limit))
        json_object_set_new(root, "summarised", json_true());
    return root;
}

static bool count_span(void *count, G_GNUC_UNUSED const Batch *batch, G_GNUC_UNUSED size_t row)
{
    return ++*(int64_t *)count <= MAX_EXPLAINED_SPANS;
}

json_t *viewer_why(const Filter *filter, const WhyOptions *options, guint miss_limit)
{
    int64_t count = 0;
    bool is_summed = recording_is_summed(filter->recording);
    if (!is_summed)
        filter_each_row(filter, TIMELINE_SPANS, count_span, &count, NULL);
    g_autoptr(GError) error = NULL;
    g_autoptr(Why) why =
        count && count <= MAX_EXPLAINED_SPANS ? why_new(filter, options, &error) : NULL;
    if (why)
        return why_to_json(why, miss_limit);
    const char *note =
        error ? error->message
        : is_summed
            ? "An agent keeps only sums. 'sonde record --sched' and 'sonde why' explain a miss."
        : count ? "There are too many spans to explain here. 'sonde why --span NAME' does it."
                : NULL;
    return json_pack("{si si s[] s[o*] s[]}", "total", 0, "late_count", 0, "spans", "notes",
                     note ? json_text(note) : NULL, "late");
}

/* What is worked out once, however often the page is summarised further. */
typedef struct {
    GPtrArray *profiles;
    Tracks *tracks;
    json_t *data;
} Draft;

static void draft_clear(Draft *draft)
{
    g_clear_pointer(&draft->profiles, g_ptr_array_unref);
    g_clear_pointer(&draft->tracks, tracks_free);
    json_decref(draft->data);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Draft, draft_clear)

static bool set_detail(Draft *draft, const Filter *filter, guint detail, GError **error)
{
    json_t *profiles = json_array(), *report = json_object_get(draft->data, "report");
    json_object_set_new(draft->data, "profiles", profiles);
    for (guint i = 0; i < draft->profiles->len; i++) {
        if (json_array_append_new(profiles,
                                  view_profile(draft->profiles->pdata[i], detail, true, error)) < 0)
            return false;
    }
    json_object_set_new(draft->data, "timeline", view_whole_timeline(draft->tracks, detail));
    json_object_set_new(draft->data, "why",
                        viewer_why(filter, &(WhyOptions){0}, detail / DETAIL_PER_MISS));
    if (cut_lists(report, detail / DETAIL_PER_ROW + 1))
        json_object_set_new(report, "summarised", json_true());
    return true;
}

static GBytes *render(const Draft *draft, const Recording *recording)
{
    char *text;
    size_t size;
    FILE *stream = open_memstream(&text, &size);
    view_page_write(recording_subject(recording), draft->data, stream);
    (void)fclose(stream);
    return g_bytes_new_with_free_func(text, size, free, text);
}

bool viewer_write_file(const Reader *reader, const char *path, GError **error)
{
    const Filter *filter = reader->filter;
    g_auto(Draft) draft = {.profiles = query_profiles(filter, reader->type, error)};
    draft.tracks = draft.profiles ? tracks_load(filter, error) : NULL;
    json_t *report = draft.tracks ? viewer_report(filter, reader->type, G_MAXUINT, error) : NULL;
    if (!report)
        return false;
    draft.data = json_pack("{so so}", "info", info_json(filter, draft.profiles), "report", report);
    g_autoptr(GBytes) page = NULL;
    for (guint detail = VIEW_FULL_DETAIL;
         !page || (g_bytes_get_size(page) > MAX_FILE_BYTES && detail >= LEAST_DETAIL);
         detail /= 2) {
        if (!set_detail(&draft, filter, detail, error))
            return false;
        g_bytes_unref(page);
        page = render(&draft, reader->recording);
    }
    FILE *stream = reader_open_output(reader, path, error);
    if (stream)
        (void)fwrite(g_bytes_get_data(page, NULL), 1, g_bytes_get_size(page), stream);
    return stream && reader_close_output(stream, path, error);
}
