#include "analysis/pipeline/steps.h"

static Pipelines *allocate(const Filter *filter)
{
    const Recording *recording = filter->recording;
    Pipelines *pipelines = g_new(Pipelines, 1);
    *pipelines = (Pipelines){
        .filter = filter,
        .all_elements = g_new0(ElementFigures, recording->elements->len),
        .all_links = g_new0(LinkFigures, recording->links->len),
        .all_streams = g_new0(StreamFigures, recording->streams->len),
        .all_threads = g_new0(ThreadFigures, recording->threads->len),
        .crossings = g_array_new(FALSE, FALSE, sizeof(Crossing)),
        .elements = g_ptr_array_new(),
        .queues = g_ptr_array_new(),
        .links = g_ptr_array_new(),
        .streams = g_ptr_array_new(),
        .threads = g_ptr_array_new(),
        .cores = g_array_new(FALSE, FALSE, sizeof(CoreFigures)),
        .verdicts = g_array_new(FALSE, FALSE, sizeof(Verdict)),
    };
    return pipelines;
}

static void name_figures(const Analysis *analysis)
{
    const Recording *recording = analysis->recording;
    Pipelines *pipelines = analysis->pipelines;
    for (guint i = 0; i < recording->elements->len; i++) {
        ElementFigures *figures = &pipelines->all_elements[i];
        figures->element = &g_array_index(recording->elements, Element, i);
        figures->pipeline = recording_pipeline_of(recording, figures->element);
    }
    for (guint i = 0; i < recording->links->len; i++) {
        LinkFigures *figures = &pipelines->all_links[i];
        figures->link = &g_array_index(recording->links, PadLink, i);
        const Element *receiver = recording_element(recording, figures->link->to_id);
        figures->from = figures_of(analysis, recording_element(recording, figures->link->from_id));
        figures->to = receiver ? figures_of(analysis, receiver) : NULL;
    }
    for (guint i = 0; i < recording->streams->len; i++)
        pipelines->all_streams[i].stream = &g_array_index(recording->streams, MediaStream, i);
    for (guint i = 0; i < recording->threads->len; i++)
        pipelines->all_threads[i].thread = &g_array_index(recording->threads, Thread, i);
}

static void add_link(GPtrArray **links, LinkFigures *link)
{
    *links = *links ? *links : g_ptr_array_new();
    g_ptr_array_add(*links, link);
}

static void connect_elements(const Analysis *analysis)
{
    for (guint i = 0; i < analysis->recording->links->len; i++) {
        LinkFigures *link = &analysis->pipelines->all_links[i];
        if (!link->buffers && !link->size_bytes && !link->latency.count && !link->interval.count)
            continue;
        add_link(&analysis->outputs[position_of(analysis, link->from)], link);
        if (link->to)
            add_link(&analysis->inputs[position_of(analysis, link->to)], link);
    }
}

static void list_element(const Analysis *analysis, ElementFigures *figures)
{
    Pipelines *pipelines = analysis->pipelines;
    const GPtrArray *outputs = analysis->outputs[position_of(analysis, figures)];
    bool is_chosen = filter_has_element(pipelines->filter, figures->element);
    bool has_levels = figures->levels.all_ns > 0 && !pipelines->filter->streams;
    if (is_chosen && (figures->own.count || figures->transit.count || figures->unfinished_ns))
        g_ptr_array_add(pipelines->elements, figures);
    if (is_chosen && figures->element->kind == ELEMENT_QUEUE &&
        (figures->own.count || figures->transit.count || has_levels))
        g_ptr_array_add(pipelines->queues, figures);
    for (guint i = 0; outputs && i < outputs->len; i++) {
        LinkFigures *link = outputs->pdata[i];
        if (is_chosen || (link->to && filter_has_element(pipelines->filter, link->to->element)))
            g_ptr_array_add(pipelines->links, link);
    }
}

/* Lists an element and then, branch by branch, those that it was the last to feed. */
static void list_from(const Analysis *analysis, guint start, int *inputs_left)
{
    g_autoptr(GArray) ready = g_array_new(FALSE, FALSE, sizeof(guint));
    g_array_append_val(ready, start);
    while (ready->len) {
        guint position = g_array_index(ready, guint, ready->len - 1);
        g_array_set_size(ready, ready->len - 1);
        inputs_left[position] = -1;
        list_element(analysis, &analysis->pipelines->all_elements[position]);
        const GPtrArray *outputs = analysis->outputs[position];
        for (guint i = outputs ? outputs->len : 0; i--;) {
            const ElementFigures *next = ((LinkFigures *)outputs->pdata[i])->to;
            if (next && --inputs_left[position_of(analysis, next)] == 0)
                g_array_append_vals(ready, &(guint){position_of(analysis, next)}, 1);
        }
    }
}

static int compare_paths(const void *a, const void *b)
{
    return strverscmp((*(ElementFigures *const *)a)->element->path,
                      (*(ElementFigures *const *)b)->element->path);
}

/* What lies on a cycle never has all its inputs listed, and comes last. */
static void list_downstream(const Analysis *analysis)
{
    guint count = analysis->recording->elements->len;
    g_autofree int *inputs_left = g_new(int, count);
    g_autoptr(GPtrArray) by_path = g_ptr_array_sized_new(count);
    for (guint i = 0; i < count; i++) {
        inputs_left[i] = analysis->inputs[i] ? (int)analysis->inputs[i]->len : 0;
        g_ptr_array_add(by_path, &analysis->pipelines->all_elements[i]);
    }
    g_ptr_array_sort(by_path, compare_paths);
    for (int pass = 0; pass < 2; pass++) {
        for (guint i = 0; i < count; i++) {
            guint position = position_of(analysis, by_path->pdata[i]);
            if (pass ? inputs_left[position] >= 0 : inputs_left[position] == 0)
                list_from(analysis, position, inputs_left);
        }
    }
}

static void mark_namesakes(const GPtrArray *elements)
{
    g_autoptr(GHashTable) by_name = g_hash_table_new(g_str_hash, g_str_equal);
    for (guint i = 0; i < elements->len; i++) {
        ElementFigures *figures = elements->pdata[i];
        ElementFigures *namesake = g_hash_table_lookup(by_name, figures->element->name);
        if (namesake)
            namesake->has_namesake = figures->has_namesake = true;
        else
            g_hash_table_insert(by_name, (char *)figures->element->name, figures);
    }
}

static int compare_streams(const void *a, const void *b)
{
    return strverscmp((*(StreamFigures *const *)a)->stream->name,
                      (*(StreamFigures *const *)b)->stream->name);
}

static int compare_threads(const void *a, const void *b)
{
    const ThreadFigures *left = *(ThreadFigures *const *)a, *right = *(ThreadFigures *const *)b;
    double left_ns = MAX(left->busy_ns, left->cpu_ns),
           right_ns = MAX(right->busy_ns, right->cpu_ns);
    return (left_ns < right_ns) - (left_ns > right_ns);
}

static void list_streams_and_threads(const Analysis *analysis)
{
    Pipelines *pipelines = analysis->pipelines;
    for (guint i = 0; i < analysis->recording->streams->len; i++) {
        if (pipelines->all_streams[i].slowest || pipelines->all_streams[i].latency.count)
            g_ptr_array_add(pipelines->streams, &pipelines->all_streams[i]);
    }
    for (guint i = 0; i < analysis->recording->threads->len; i++) {
        if (pipelines->all_threads[i].driver || pipelines->all_threads[i].cpu_ns)
            g_ptr_array_add(pipelines->threads, &pipelines->all_threads[i]);
    }
    g_ptr_array_sort(pipelines->streams, compare_streams);
    g_ptr_array_sort(pipelines->threads, compare_threads);
}

static bool analyse(Analysis *analysis, GError **error)
{
    name_figures(analysis);
    if (!tally_rows(analysis, error) || !count_stalls(analysis, error) ||
        !measure_cpu(analysis, error))
        return false;
    connect_elements(analysis);
    measure_pace(analysis);
    reach_verdicts(analysis);
    list_downstream(analysis);
    mark_namesakes(analysis->pipelines->elements);
    list_streams_and_threads(analysis);
    return true;
}

Pipelines *pipelines_new(const Filter *filter, GError **error)
{
    const Recording *recording = filter->recording;
    guint element_count = recording->elements->len;
    g_autoptr(Pipelines) pipelines = allocate(filter);
    g_autoptr(GArray) by_thread = g_array_new(FALSE, FALSE, sizeof(Portion));
    g_autoptr(GArray) by_stream = g_array_new(FALSE, FALSE, sizeof(Portion));
    g_autofree Cycles *cycles = g_new0(Cycles, recording->threads->len);
    g_autofree GPtrArray **inputs = g_new0(GPtrArray *, element_count);
    g_autofree GPtrArray **outputs = g_new0(GPtrArray *, element_count);
    Analysis analysis = {pipelines, recording, by_thread, by_stream, cycles, inputs, outputs};
    bool is_done = !element_count || analyse(&analysis, error);
    for (guint i = 0; i < element_count; i++) {
        g_clear_pointer(&inputs[i], g_ptr_array_unref);
        g_clear_pointer(&outputs[i], g_ptr_array_unref);
    }
    return is_done ? g_steal_pointer(&pipelines) : NULL;
}

void pipelines_free(Pipelines *pipelines)
{
    g_free(pipelines->all_elements);
    g_free(pipelines->all_links);
    g_free(pipelines->all_streams);
    g_free(pipelines->all_threads);
    g_array_unref(pipelines->crossings);
    g_ptr_array_unref(pipelines->elements);
    g_ptr_array_unref(pipelines->queues);
    g_ptr_array_unref(pipelines->links);
    g_ptr_array_unref(pipelines->streams);
    g_ptr_array_unref(pipelines->threads);
    g_array_unref(pipelines->cores);
    g_array_unref(pipelines->verdicts);
    g_free(pipelines);
}

const ElementFigures *pipelines_bottleneck(const Pipelines *pipelines)
{
    for (guint i = 0; i < pipelines->verdicts->len; i++) {
        const Verdict *verdict = &g_array_index(pipelines->verdicts, Verdict, i);
        if (verdict->bottleneck)
            return verdict->bottleneck;
    }
    return NULL;
}

bool pipelines_deliver_nothing(const Pipelines *pipelines)
{
    const Filter *filter = pipelines->filter;
    bool has_sink = false;
    for (guint i = 0; i < filter->recording->links->len; i++) {
        const LinkFigures *link = &pipelines->all_links[i];
        bool ends_in_sink = link->to && link->to->element->kind == ELEMENT_SINK;
        if (ends_in_sink && (link->buffers || link->to->element->flags & ELEMENT_HIDDEN))
            return false;
        has_sink |= ends_in_sink;
    }
    return has_sink && pipelines->links->len && !filter->streams && !filter->pids &&
           !recording_is_imported(filter->recording);
}

const LinkFigures *pipelines_find_dry_link(const Pipelines *pipelines)
{
    const Recording *recording = pipelines->filter->recording;
    for (guint i = 0; recording_is_imported(recording) && i < recording->links->len; i++) {
        const LinkFigures *link = &pipelines->all_links[i];
        if (link->rate.buffers_ns > 0 && !link->rate.buffers)
            return link;
    }
    return NULL;
}
