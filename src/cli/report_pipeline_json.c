#include "cli/report_pipeline.h"

static json_t *share_json(double share)
{
    return share == UNKNOWN ? json_null() : json_real(round(share * 1e4) / 1e4);
}

static json_t *rate_json(double rate)
{
    return rate > 0 ? json_real(round(rate * 1e3) / 1e3) : json_null();
}

static json_t *name_json(const ElementFigures *figures)
{
    return json_text(figures ? figures->element->name : NULL);
}

static json_t *path_json(const ElementFigures *figures)
{
    return json_text(figures ? figures->element->path : NULL);
}

static json_t *add_times(json_t *object, const Times *times)
{
    const struct {
        const char *key;
        int64_t ns;
    } figures[] = {{"min_ns", times->min_ns},          {"mean_ns", times->mean_ns},
                   {"stddev_ns", times->deviation_ns}, {"p50_ns", times->p50_ns},
                   {"p95_ns", times->p95_ns},          {"p99_ns", times->p99_ns},
                   {"max_ns", times->max_ns}};
    for (size_t i = 0; i < G_N_ELEMENTS(figures); i++)
        json_object_set_new(object, figures[i].key,
                            times->count ? json_integer(figures[i].ns) : json_null());
    return object;
}

static json_t *times_json(const Times *times)
{
    return times->count ? add_times(json_pack("{sI}", "count", (json_int_t)times->count), times)
                        : json_null();
}

static json_t *properties_json(const Element *element)
{
    json_t *object = json_object();
    g_auto(GStrv) lines = g_strsplit(element->properties, "\n", -1);
    for (char **line = lines; *line; line++) {
        char *equals = strchr(*line, '=');
        if (!equals)
            continue;
        *equals = '\0';
        json_object_set_new(object, *line, json_text(equals + 1));
    }
    return object;
}

static json_t *element_json(const void *item)
{
    const ElementFigures *figures = item;
    const Element *element = figures->element;
    double cpu_share = element_cpu_share(figures), mean_ns = (double)figures->own.mean_ns;
    bool is_async = figures->manner == WORKS_ASYNCHRONOUSLY;
    json_t *object =
        json_pack("{so so so ss sb sb sI}", "name", name_json(figures), "path", path_json(figures),
                  "factory", json_text(element->factory), "kind", element_kind_name(element->kind),
                  "live", element->flags & ELEMENT_LIVE, "asynchronous", is_async, "buffers",
                  (json_int_t)figures->own.count);
    json_object_update_new(
        add_times(object, &figures->own),
        json_pack(
            "{so so so sI sI so so so}", "cpu_share", share_json(cpu_share), "mean_cpu_ns",
            cpu_share == UNKNOWN ? json_null() : json_integer(whole(cpu_share * mean_ns)),
            "mean_waiting_ns",
            cpu_share == UNKNOWN ? json_null() : json_integer(whole((1 - cpu_share) * mean_ns)),
            "total_clock_wait_ns", (json_int_t)whole(figures->clock_wait_ns), "total_blocked_ns",
            (json_int_t)whole(figures->blocked_ns), "in_to_out", times_json(&figures->transit),
            "service", is_async ? times_json(&figures->work) : json_null(), "properties",
            properties_json(element)));
    return object;
}

static json_t *queue_json(const void *item)
{
    const ElementFigures *queue = item;
    const Levels *levels = &queue->levels;
    bool is_known = levels->all_ns > 0;
    return json_pack("{so so so so so so so so so}", "name", name_json(queue), "path",
                     path_json(queue), "mean_wait_ns",
                     queue->transit.count ? json_integer(queue->transit.mean_ns) : json_null(),
                     "full_share", share_json(queue_full_share(queue)), "empty_share",
                     share_json(queue_empty_share(queue)), "dropped",
                     is_known ? json_integer(levels->dropped) : json_null(), "mean_buffers",
                     is_known ? share_json(levels->buffer_ns / levels->all_ns) : json_null(),
                     "max_buffers", is_known ? json_integer(levels->most_buffers) : json_null(),
                     "wait", times_json(&queue->transit));
}

static json_t *link_json(const void *item)
{
    const LinkFigures *figures = item;
    const PadLink *link = figures->link;
    return json_pack(
        "{so so so so so so so sI sI so so so so so}", "from", name_json(figures->from),
        "from_path", path_json(figures->from), "from_pad", json_text(link->from_pad), "to",
        name_json(figures->to), "to_path", path_json(figures->to), "to_pad",
        json_text(link->to_pad), "caps", json_text(*link->caps ? link->caps : NULL), "buffers",
        (json_int_t)figures->buffers, "bytes", (json_int_t)whole(figures->size_bytes), "fps",
        rate_json(rate_fps(&figures->rate)), "nominal_fps", rate_json(link_frame_rate(link)),
        "bits_per_s", rate_json(round(rate_bits_per_s(&figures->rate))), "interval",
        times_json(&figures->interval), "latency", times_json(&figures->latency));
}

static json_t *add_pace(json_t *object, const Crossing *slowest)
{
    json_object_set_new(object, "fps", rate_json(slowest ? rate_fps(&slowest->rate) : 0));
    json_object_set_new(object, "nominal_fps", rate_json(slowest ? slowest->nominal_fps : 0));
    json_object_set_new(object, "behind", json_boolean(slowest && slowest->is_behind));
    return object;
}

static json_t *stream_json(const void *item)
{
    const StreamFigures *figures = item;
    int32_t number = figures->stream->number;
    return add_pace(json_pack("{so so sI so so so}", "name", json_text(figures->stream->name),
                              "number", number < 0 ? json_null() : json_integer(number), "frames",
                              (json_int_t)(figures->slowest ? figures->slowest->buffers
                                                            : figures->latency.count),
                              "latency", times_json(&figures->latency), "heaviest",
                              name_json(figures->heaviest), "heaviest_mean_ns",
                              figures->heaviest ? json_integer(figures->heaviest_ns) : json_null()),
                    figures->slowest);
}

static json_t *thread_json(const void *item)
{
    const ThreadFigures *figures = item;
    return json_pack("{so si so so so so}", "name", json_text(figures->thread->name), "tid",
                     figures->thread->tid, "driver", name_json(figures->driver), "busiest",
                     name_json(figures->busiest), "busy_share", share_json(figures->busy_share),
                     "cpu_share", share_json(figures->cpu_share));
}

static json_t *list_json(const GPtrArray *items, json_t *(*item_json)(const void *item))
{
    json_t *list = json_array();
    for (guint i = 0; i < items->len; i++)
        json_array_append_new(list, item_json(items->pdata[i]));
    return list;
}

static json_t *verdicts_json(const GArray *verdicts)
{
    static const char *const kinds[] = {
        [VERDICT_KEEPS_UP] = "keeps-up",      [VERDICT_FLAT_OUT] = "flat-out",
        [VERDICT_UNEVEN] = "slow-frames",     [VERDICT_UNEXPLAINED] = "unexplained",
        [VERDICT_STARVED] = "starved-source", [VERDICT_SLOW_ELEMENT] = "slow-element"};
    json_t *list = json_array();
    for (guint i = 0; i < verdicts->len; i++) {
        const Verdict *verdict = &g_array_index(verdicts, Verdict, i);
        json_t *object = json_pack(
            "{so ss so so so so}", "pipeline",
            json_text(verdict->pipeline ? verdict->pipeline->name : NULL), "kind",
            kinds[verdict->kind], "bottleneck", name_json(verdict->bottleneck), "bottleneck_path",
            path_json(verdict->bottleneck), "full_queue", name_json(verdict->full_queue),
            "empty_queue", name_json(verdict->empty_queue));
        json_array_append_new(list, add_pace(object, verdict->slowest));
    }
    return list;
}

static json_t *cores_json(const GArray *cores)
{
    json_t *list = json_array();
    for (guint i = 0; i < cores->len; i++) {
        const CoreFigures *core = &g_array_index(cores, CoreFigures, i);
        json_array_append_new(list, json_pack("{si so}", "cpu", core->cpu, "busy_share",
                                              share_json(core->busy_share)));
    }
    return list;
}

/* What no log of another tracer tells. */
static void clear_unlogged(json_t *pipeline)
{
    static const char *const keys[][2] = {{"elements", "factory"},
                                          {"elements", "live"},
                                          {"elements", "asynchronous"},
                                          {"elements", "total_clock_wait_ns"},
                                          {"elements", "total_blocked_ns"},
                                          {"queues", "dropped"},
                                          {"links", "buffers"},
                                          {"links", "bytes"}};
    for (size_t i = 0; i < G_N_ELEMENTS(keys); i++) {
        json_t *rows = json_object_get(pipeline, keys[i][0]);
        for (size_t row = 0; row < json_array_size(rows); row++)
            json_object_set_new(json_array_get(rows, row), keys[i][1], json_null());
    }
    json_array_clear(json_object_get(pipeline, "verdicts"));
}

void report_add_pipeline_json(const Report *report, json_t *root)
{
    const Pipelines *pipelines = report->pipelines;
    if (!report_has_pipelines(report))
        return;
    const GArray *verdicts = pipelines->verdicts;
    json_t *object = json_pack("{so}", "bottleneck", name_json(pipelines_bottleneck(pipelines)));
    add_pace(object, verdicts->len ? g_array_index(verdicts, Verdict, 0).slowest : NULL);
    json_object_set_new(object, "verdicts", verdicts_json(verdicts));
    json_object_set_new(object, "elements", list_json(pipelines->elements, element_json));
    json_object_set_new(object, "queues", list_json(pipelines->queues, queue_json));
    json_object_set_new(object, "links", list_json(pipelines->links, link_json));
    json_object_set_new(object, "streams", list_json(pipelines->streams, stream_json));
    json_object_set_new(object, "threads", list_json(pipelines->threads, thread_json));
    json_object_set_new(object, "cores", cores_json(pipelines->cores));
    if (recording_is_imported(report->profile->recording))
        clear_unlogged(object);
    json_object_set_new(root, "pipeline", object);
}
