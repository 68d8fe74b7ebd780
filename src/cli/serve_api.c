#include "cli/serve_api.h"

#include "base/error.h"
#include "cli/viewer_data.h"
#include "view/page.h"
#include "view/profile.h"
#include "view/timeline.h"

#define PREFIX "/api/v1/"
#define FILTERS "process", "pid", "thread", "cpu", "host", "element", "stream", "from", "to"
#define DEFAULT_WIDTH 1000
#define MAX_WIDTH 10000
#define DEFAULT_MISS_LIMIT 2000

typedef struct {
    Api *api;
    const Request *request;
    const Filter *filter;
    ProfileType type;
} Call;

static char *parameter(const Request *request, const char *name)
{
    char **values = g_hash_table_lookup(request->parameters, name);
    return values ? *values : NULL;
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
    Api *api = call->api;
    api->tracks = api->tracks ? api->tracks : tracks_load(api->reader->filter, error);
    if (!api->tracks)
        return NULL;
    int64_t origin_ns = api->tracks->origin_ns,
            most_ns = api->reader->recording->end_ns - origin_ns;
    int64_t from_ns = api->tracks->from_ns - origin_ns, to_ns = api->tracks->to_ns - origin_ns;
    int64_t width = DEFAULT_WIDTH, first = 0, count = api->tracks->all->len;
    if (!read_number(call, "from_ns", 0, most_ns, &from_ns, error) ||
        !read_number(call, "to_ns", from_ns, most_ns, &to_ns, error) ||
        !read_number(call, "width", 1, MAX_WIDTH, &width, error) ||
        !read_number(call, "first_track", 0, G_MAXINT, &first, error) ||
        !read_number(call, "track_count", 0, G_MAXINT, &count, error))
        return NULL;
    return view_timeline(api->tracks,
                         &(TimelineWindow){origin_ns + from_ns, origin_ns + MAX(from_ns, to_ns),
                                           width, first, count});
}

typedef struct {
    const char *path;
    json_t *(*get)(const Call *call, GError **error);
    const char *parameters[16];
} Route;

static const Route routes[] = {
    {PREFIX "info", get_info, {FILTERS}},
    {PREFIX "report", get_report, {FILTERS, "type", "limit"}},
    {PREFIX "profile", get_profile, {FILTERS, "type"}},
    {PREFIX "why", get_why, {FILTERS, "span", "deadline", "period", "limit"}},
    {PREFIX "timeline", get_timeline, {"from_ns", "to_ns", "width", "first_track", "track_count"}},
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

static Filter *request_filter(const Reader *reader, const Request *request, GError **error)
{
    FilterText text = reader->filter_text;
    const struct {
        const char *name;
        char ***values;
    } lists[] = {{"process", &text.processes}, {"pid", &text.pids},   {"thread", &text.threads},
                 {"cpu", &text.cpus},          {"host", &text.hosts}, {"element", &text.elements},
                 {"stream", &text.streams}};
    for (size_t i = 0; i < G_N_ELEMENTS(lists); i++)
        g_hash_table_lookup_extended(request->parameters, lists[i].name, NULL,
                                     (void **)lists[i].values);
    text.from = parameter(request, "from") ? parameter(request, "from") : text.from;
    text.to = parameter(request, "to") ? parameter(request, "to") : text.to;
    Filter *filter = filter_new(reader->recording, &text, error);
    if (filter)
        filter->stack_aliases = reader->filter->stack_aliases;
    return filter;
}

static json_t *follow(Api *api, const Route *route, const Request *request, GError **error)
{
    const Reader *reader = api->reader;
    Call call = {api, request, reader->filter, reader->type};
    const char *type = parameter(request, "type");
    if (!check_parameters(route, request, error) ||
        (type && !reader_find_type(reader->recording, type, &call.type, error)))
        return NULL;
    if (route->get == get_timeline)
        return route->get(&call, error);
    g_autoptr(Filter) filter = request_filter(reader, request, error);
    if (!filter)
        return NULL;
    call.filter = filter;
    json_t *answer = route->get(&call, error);
    filter->stack_aliases = NULL; /* they are the reader's */
    return answer;
}

const char *api_handle(void *data, const Request *request, FILE *body, GError **error)
{
    Api *api = data;
    if (g_str_equal(request->path, "/")) {
        view_page_write(recording_subject(api->reader->recording), NULL, body);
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
