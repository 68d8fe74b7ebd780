#include "cli/serve_api.h"

#include "base/error.h"
#include "base/text.h"
#include "cli/viewer_data.h"
#include "cli/viewer_history.h"
#include "net/http.h"
#include "view/page.h"
#include "view/profile.h"
#include "view/timeline.h"

#define PREFIX "/api/v1/"
#define LABELS "process", "host", "container", "pod"
#define SIDE(name) name, name "_process", name "_host", name "_container", name "_pod"
#define FILTERS LABELS, "pid", "thread", "cpu", "element", "stream", "from", "to", "step"
#define WINDOW "from_ns", "to_ns", "width", "first_track", "track_count"
#define DEFAULT_WIDTH 1000
#define MAX_WIDTH 10000
#define DEFAULT_MISS_LIMIT 2000

typedef struct {
    Api *api;
    const Request *request;
    const Reader *wanted; /* a history's, with the request's choices */
    /* Of the recording, or of the part of a history. */
    const Filter *filter;
    ProfileType type;
    Tracks **tracks;
} Call;

static char *parameter(const Request *request, const char *name)
{
    char **values = g_hash_table_lookup(request->parameters, name);
    return values ? *values : NULL;
}

/* Replaces each list that the request has under its name after the prefix. */
static void take_lists(FilterText *text, const Request *request, const char *prefix)
{
    const struct {
        const char *name;
        char ***values;
    } lists[] = {{"process", &text->processes}, {"pid", &text->pids},
                 {"thread", &text->threads},    {"cpu", &text->cpus},
                 {"host", &text->hosts},        {"element", &text->elements},
                 {"stream", &text->streams},    {"container", &text->containers},
                 {"pod", &text->pods}};
    for (size_t i = 0; i < G_N_ELEMENTS(lists); i++) {
        g_autofree char *name = g_strconcat(prefix, lists[i].name, NULL);
        char **values = g_hash_table_lookup(request->parameters, name);
        for (char **value = values; value && *value; value++)
            text_restore(*value);
        *lists[i].values = values ?: *lists[i].values;
    }
}

/* Leaves *number alone if the request has none. */
static bool read_number(const Call *call, const char *name, int64_t least, int64_t most,
                        int64_t *number, GError **error)
{
    const char *text = parameter(call->request, name);
    return !text || g_ascii_string_to_signed(text, 10, least, most, number, NULL) ||
           fail(error, ERROR_USAGE,
                "%s takes a whole number from %" G_GINT64_FORMAT " to %" G_GINT64_FORMAT ".", name,
                least, most);
}

static json_t *get_info(const Call *call, GError **error)
{
    return viewer_info(call->filter, call->type, error);
}

static json_t *get_report(const Call *call, GError **error)
{
    int64_t limit = G_MAXUINT;
    return read_number(call, "limit", 1, G_MAXUINT, &limit, error)
               ? viewer_report(call->filter, call->type, limit, error)
               : NULL;
}

static json_t *get_profile(const Call *call, GError **error)
{
    g_autoptr(Profile) profile = profile_query_any(call->filter, call->type, error);
    return profile ? view_profile(profile, VIEW_FULL_DETAIL, false, error) : NULL;
}

static json_t *get_why(const Call *call, GError **error)
{
    WhyOptions options = {.span = parameter(call->request, "span")};
    int64_t limit = DEFAULT_MISS_LIMIT;
    if (!command_read_duration("deadline", parameter(call->request, "deadline"),
                               &options.deadline_ns, error) ||
        !command_read_duration("period", parameter(call->request, "period"), &options.period_ns,
                               error) ||
        !read_number(call, "limit", 0, G_MAXUINT, &limit, error))
        return NULL;
    return viewer_why(call->filter, &options, limit);
}

static json_t *get_timeline(const Call *call, GError **error)
{
    const Tracks *tracks = *call->tracks = *call->tracks ?: tracks_load(call->filter, error);
    if (!tracks)
        return NULL;
    int64_t origin_ns = tracks->origin_ns, most_ns = call->filter->recording->end_ns - origin_ns;
    int64_t from_ns = tracks->from_ns - origin_ns, to_ns = tracks->to_ns - origin_ns;
    int64_t width = DEFAULT_WIDTH, first = 0, count = tracks->all->len;
    if (!read_number(call, "from_ns", 0, most_ns, &from_ns, error) ||
        !read_number(call, "to_ns", from_ns, most_ns, &to_ns, error) ||
        !read_number(call, "width", 1, MAX_WIDTH, &width, error) ||
        !read_number(call, "first_track", 0, G_MAXINT, &first, error) ||
        !read_number(call, "track_count", 0, G_MAXINT, &count, error))
        return NULL;
    return view_timeline(tracks,
                         &(TimelineWindow){origin_ns + from_ns, origin_ns + MAX(from_ns, to_ns),
                                           width, first, count});
}

static json_t *get_history(const Call *call, GError **error)
{
    Api *api = call->api;
    g_autoptr(GError) fault = NULL;
    json_t *extent =
        api_open_history(api, &fault) ? viewer_extent(api->reader->history, &fault) : NULL;
    if (extent || fault->code == ERROR_INPUT)
        return extent ?: viewer_no_extent(api->name, fault->message);
    g_propagate_error(error, g_steal_pointer(&fault));
    return NULL;
}

static json_t *get_catalog(const Call *call, GError **error)
{
    return viewer_catalog(call->wanted, call->api->parts, error);
}

static json_t *get_diff(const Call *call, GError **error)
{
    const Request *request = call->request;
    const char *ranges[] = {parameter(request, "before"), parameter(request, "after")};
    Reader sides[] = {*call->wanted, *call->wanted};
    for (int i = 0; i < 2; i++) {
        sides[i].type_name = parameter(request, "type") ?: sides[i].type_name;
        take_lists(&sides[i].filter_text, request, i ? "after_" : "before_");
    }
    return viewer_diff(sides, ranges, parameter(request, "per"), error);
}

typedef struct {
    const char *path;
    json_t *(*get)(const Call *call, GError **error);
    bool needs_history;
    const char *parameters[32];
} Route;

static const Route routes[] = {
    {PREFIX "info", get_info, false, {FILTERS}},
    {PREFIX "report", get_report, false, {FILTERS, "type", "limit"}},
    {PREFIX "profile", get_profile, false, {FILTERS, "type"}},
    {PREFIX "why", get_why, false, {FILTERS, "span", "deadline", "period", "limit"}},
    {PREFIX "timeline", get_timeline, false, {FILTERS, WINDOW}},
    {PREFIX "history", get_history, true, {0}},
    {PREFIX "catalog", get_catalog, true, {LABELS, "from", "to", "step"}},
    {PREFIX "diff", get_diff, true, {FILTERS, SIDE("before"), SIDE("after"), "type", "per"}},
};

static bool check_parameters(const Route *route, const Request *request, GError **error)
{
    GHashTableIter names;
    void *name;
    for (g_hash_table_iter_init(&names, request->parameters);
         g_hash_table_iter_next(&names, &name, NULL);) {
        if (!g_strv_contains(route->parameters, name))
            return fail(error, ERROR_USAGE, "%s has no parameter '%.64s'.", route->path,
                        (const char *)name);
    }
    return true;
}

/* It borrows from both. */
static FilterText request_filters(const Reader *reader, const Request *request)
{
    FilterText text = reader->filter_text;
    take_lists(&text, request, "");
    text.from = parameter(request, "from") ? parameter(request, "from") : text.from;
    text.to = parameter(request, "to") ? parameter(request, "to") : text.to;
    return text;
}

static json_t *answer_from(const Reader *reader, const Route *route, Call *call, GError **error)
{
    const char *type = parameter(call->request, "type");
    call->type = reader->type;
    return !type || reader_find_type(reader->recording, type, &call->type, error)
               ? route->get(call, error)
               : NULL;
}

static bool has_filters(const Request *request)
{
    static const char *const names[] = {FILTERS};
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
        if (parameter(request, names[i]))
            return true;
    }
    return false;
}

static json_t *follow_in_recording(Api *api, const Route *route, const Request *request,
                                   GError **error)
{
    const Reader *reader = api->reader;
    if (route->needs_history || parameter(request, "step")) {
        error_set(error, ERROR_USAGE, "%s goes with an agent's data folder or a URL.",
                  route->needs_history ? route->path : "step");
        return NULL;
    }
    Call call = {api, request, .filter = reader->filter, .tracks = &api->tracks};
    if (!has_filters(request))
        return answer_from(reader, route, &call, error);
    FilterText text = request_filters(reader, request);
    g_autoptr(Filter) filter = filter_new(reader->recording, &text, error);
    if (!filter)
        return NULL;
    g_autoptr(Tracks) tracks = NULL;
    filter->stack_aliases = reader->filter->stack_aliases;
    call.filter = filter;
    call.tracks = &tracks;
    json_t *answer = answer_from(reader, route, &call, error);
    filter->stack_aliases = NULL; /* they are the reader's */
    return answer;
}

static json_t *follow_in_history(Api *api, const Route *route, const Request *request,
                                 GError **error)
{
    if (route->get != get_history && !api_open_history(api, error))
        return NULL;
    Reader wanted = *api->reader;
    wanted.filter_text = request_filters(api->reader, request);
    wanted.step = parameter(request, "step") ?: wanted.step;
    Call call = {api, request, .wanted = &wanted};
    if (route->needs_history)
        return route->get(&call, error);
    HistoryPart *part = parts_get(api->parts, &wanted, error);
    if (!part)
        return NULL;
    call.filter = part->reader.filter;
    call.tracks = &part->tracks;
    return answer_from(&part->reader, route, &call, error);
}

static json_t *follow(Api *api, const Route *route, const Request *request, GError **error)
{
    if (!check_parameters(route, request, error))
        return NULL;
    return (api->location ? follow_in_history : follow_in_recording)(api, route, request, error);
}

void api_init(Api *api, Reader *reader, const char *location)
{
    *api = (Api){.reader = reader, .location = location};
    if (location) {
        api->name = http_is_url(location) ? http_shown_url(location) : g_strdup(location);
        api->parts = parts_new();
    }
}

void api_clear(Api *api)
{
    g_clear_pointer(&api->tracks, tracks_free);
    g_clear_pointer(&api->parts, parts_free);
    g_free(api->name);
}

bool api_open_history(Api *api, GError **error)
{
    api->reader->history = api->reader->history ?: history_open(api->location, error);
    return api->reader->history != NULL;
}

const char *api_handle(void *data, const Request *request, FILE *body, GError **error)
{
    Api *api = data;
    if (g_str_equal(request->path, "/")) {
        json_auto_t *history =
            api->name ? viewer_history_page(api->name, &api->reader->filter_text) : NULL;
        view_page_write(api->name ?: recording_subject(api->reader->recording), history, body);
        return "text/html; charset=utf-8";
    }
    for (size_t i = 0; i < G_N_ELEMENTS(routes); i++) {
        json_auto_t *answer = g_str_equal(request->path, routes[i].path)
                                  ? follow(api, &routes[i], request, error)
                                  : NULL;
        if (answer) {
            json_dumpf(answer, body, JSON_COMPACT | JSON_REAL_PRECISION(6));
            return "application/json";
        }
    }
    return NULL;
}
