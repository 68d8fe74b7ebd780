/* Sums pushes, queue levels and readings into figures. */
#include "analysis/pipeline/steps.h"

typedef struct {
    Analysis *analysis;
    TimesSet times;
    PairTable crossings; /* these three give positions from 1 */
    PairTable by_thread;
    PairTable by_stream;
    int64_t *carried_ns; /* by element: work before its pulls, which goes to its next push */
} Counter;

static Portion *portion_of(const Counter *counter, PairTable *table, GArray *portions,
                           guint position, ElementFigures *element)
{
    uint32_t *number = pair_table_claim(table, position, position_of(counter->analysis, element));
    if (!*number)
        *number = g_array_append_vals(portions, &(Portion){element, .position = position}, 1)->len;
    return &g_array_index(portions, Portion, *number - 1);
}

static Portion *thread_portion(Counter *counter, const PipelineEvent *event,
                               ElementFigures *element)
{
    guint position = recording_thread_position(counter->analysis->recording, event->thread);
    return portion_of(counter, &counter->by_thread, counter->analysis->by_thread, position,
                      element);
}

static Portion *stream_portion(Counter *counter, const PipelineEvent *event,
                               ElementFigures *element)
{
    guint position = recording_stream_position(counter->analysis->recording, event->stream);
    return portion_of(counter, &counter->by_stream, counter->analysis->by_stream, position,
                      element);
}

static LinkFigures *link_of(const Counter *counter, const PipelineEvent *event)
{
    const Analysis *analysis = counter->analysis;
    return &analysis->pipelines
                ->all_links[recording_link_position(analysis->recording, event->link)];
}

static Crossing *crossing_of(Counter *counter, LinkFigures *link, const MediaStream *stream)
{
    GArray *crossings = counter->analysis->pipelines->crossings;
    uint32_t *number =
        pair_table_claim(&counter->crossings, link->link->id, stream ? stream->id : 0);
    if (!*number)
        *number = g_array_append_vals(crossings, &(Crossing){link, .stream = stream}, 1)->len;
    return &g_array_index(crossings, Crossing, *number - 1);
}

/* Returns the time since the last buffer, or -1 if a pause lies between. */
static int64_t advance(Rate *rate, const Push *push)
{
    int64_t now_ns = push_arrival_ns(push), interval_ns = now_ns - rate->last_ns;
    bool counts = rate->last_ns && interval_ns >= 0 && !(push->flags & PUSH_RESUMED);
    if (!rate->last_ns && !(push->flags & PUSH_RESUMED))
        rate->first_ns = now_ns;
    rate->last_ns = MAX(rate->last_ns, now_ns);
    if (!counts)
        return -1;
    rate->buffers += (double)push->count;
    rate->size_bytes += (double)push->size_bytes;
    rate->bytes_ns = rate->buffers_ns += (double)interval_ns;
    return interval_ns;
}

static void count_crossing(Counter *counter, const PipelineEvent *event)
{
    const Push *push = &event->row.push;
    LinkFigures *link = link_of(counter, event);
    link->is_pulled = push->flags & PUSH_PULLED;
    link->buffers += push->count;
    link->size_bytes += (double)push->size_bytes;
    link->callee_ns += (double)(push->own_ns + push->wait_ns);
    int64_t interval_ns = advance(&link->rate, push);
    if (interval_ns >= 0)
        times_add(&counter->times, &link->interval, interval_ns, push->count);
    Crossing *crossing = crossing_of(counter, link, event->stream);
    crossing->thread = event->thread;
    crossing->buffers += push->count;
    advance(&crossing->rate, push);
    if (push->transit_ns >= 0)
        times_add(&counter->times, &link->from->transit, push->transit_ns, 1);
    int64_t latency_ns = push_arrival_ns(push) - push->origin_ns;
    if (!push->origin_ns || latency_ns < 0)
        return;
    times_add(&counter->times, &link->latency, latency_ns, 1);
    if (event->stream && event->receiver->kind == ELEMENT_SINK) {
        const Analysis *analysis = counter->analysis;
        guint position = recording_stream_position(analysis->recording, event->stream);
        times_add(&counter->times, &analysis->pipelines->all_streams[position].latency, latency_ns,
                  1);
    }
}

static void count_call(Counter *counter, const PipelineEvent *event)
{
    const Push *push = &event->row.push;
    ElementFigures *callee = figures_of(counter->analysis, event_callee(event));
    double own_ns = (double)push->own_ns;
    if (push->flags & PUSH_UNFINISHED) {
        callee->unfinished_ns = MAX(callee->unfinished_ns, push->own_ns);
        return;
    }
    callee->calls_ns += own_ns;
    callee->drain_ns += push->flags & PUSH_DRAINED ? own_ns : 0;
    thread_portion(counter, event, callee)->calls_ns += own_ns;
    if (!push->count)
        return;
    times_add(&counter->times, &callee->calls, push->own_ns, push->count);
    *(push->flags & PUSH_CLOCKED ? &callee->clock_wait_ns : &callee->blocked_ns) +=
        (double)push->wait_ns;
    callee->clocked_buffers += push->flags & PUSH_CLOCKED ? push->count : 0;
    callee->habits.pushed_inputs += !(push->flags & PUSH_PULLED);
    if (event->stream) {
        Portion *portion = stream_portion(counter, event, callee);
        portion->calls_ns += own_ns;
        portion->calls += push->count;
    }
}

static void count_work(Counter *counter, const PipelineEvent *event)
{
    const Push *push = &event->row.push;
    ElementFigures *caller = figures_of(counter->analysis, event_caller(event));
    bool is_output = push_is_output(push, caller->element->kind);
    caller->habits.outputs += is_output;
    if (!(push->flags & PUSH_OUTERMOST))
        return;
    int64_t *carried_ns = &counter->carried_ns[position_of(counter->analysis, caller)];
    *carried_ns = MIN(*carried_ns + push->work_ns, INT64_C(1) << 60);
    caller->work_ns += (double)push->work_ns;
    thread_portion(counter, event, caller)->work_ns += (double)push->work_ns;
    if (!is_output)
        return;
    caller->habits.own_thread_outputs++;
    times_add(&counter->times, &caller->work, *carried_ns, push->count);
    if (event->stream) {
        Portion *portion = stream_portion(counter, event, caller);
        portion->work_ns += (double)*carried_ns;
        portion->outputs += push->count;
    }
    *carried_ns = 0;
}

/* A call comes after those inside it. The work that an event causes is a cycle apart. */
static void count_cycle(Counter *counter, const PipelineEvent *event)
{
    const Push *push = &event->row.push;
    Analysis *analysis = counter->analysis;
    guint position = recording_thread_position(analysis->recording, event->thread);
    Cycles *cycles = &analysis->cycles[position];
    ThreadFigures *thread = &analysis->pipelines->all_threads[position];
    cycles->next_calls_ns += event_callee(event)->kind == ELEMENT_QUEUE ? 0 : (double)push->own_ns;
    if (!(push->flags & PUSH_OUTERMOST))
        return;
    if (!push->count) {
        cycles->all_ns += cycles->next_calls_ns;
        cycles->calls_ns += cycles->next_calls_ns;
        cycles->last_ns =
            MIN(cycles->last_ns + MIN(whole(cycles->next_calls_ns), push->duration_ns),
                push->start_ns + push->duration_ns);
        cycles->next_calls_ns = 0;
        return;
    }
    const ElementFigures *driver = figures_of(analysis, event_caller(event));
    if (thread->driver == driver && !(push->flags & PUSH_RESUMED)) {
        cycles->all_ns += (double)(push->start_ns - cycles->last_ns);
        cycles->calls_ns += cycles->last_calls_ns;
        cycles->work_ns += (double)push->work_ns;
    }
    thread->driver = driver;
    cycles->last_ns = push->start_ns;
    cycles->last_calls_ns = cycles->next_calls_ns;
    cycles->next_calls_ns = 0;
}

static void count_push(void *data, const PipelineEvent *event)
{
    if (event->row.push.flags & PUSH_ENDED)
        link_of(data, event)->ended_ns = event->row.push.start_ns;
    if (!event->is_chosen)
        return;
    if (event->row.push.count)
        count_crossing(data, event);
    count_call(data, event);
    count_work(data, event);
    count_cycle(data, event);
}

static void count_level(void *data, const PipelineEvent *event)
{
    const Analysis *analysis = ((Counter *)data)->analysis;
    const Filter *filter = analysis->pipelines->filter;
    const QueueLevel *level = &event->row.level;
    if (!event->is_chosen)
        return;
    Levels *levels = &figures_of(analysis, event->element)->levels;
    int64_t end_ns = level->start_ns + level->duration_ns;
    double ns = (double)(MIN(end_ns, filter->to_ns) - MAX(level->start_ns, filter->from_ns));
    levels->all_ns += ns;
    levels->full_ns += level->is_full ? ns : 0;
    levels->empty_ns += level->buffers ? 0 : ns;
    levels->buffer_ns += ns * (double)level->buffers;
    levels->most_buffers = MAX(levels->most_buffers, level->buffers);
    levels->dropped += end_ns < filter->to_ns ? level->dropped : 0;
}

static void count_link_reading(Counter *counter, LinkFigures *link, const PipelineReading *reading)
{
    Crossing *crossing = crossing_of(counter, link, NULL);
    if (reading->measure == MEASURE_BUFFERS) {
        link->rate.buffers += (double)reading->value;
        link->rate.buffers_ns += (double)reading->duration_ns;
        link->buffers = crossing->buffers = whole(link->rate.buffers);
    } else if (reading->measure == MEASURE_BYTES) {
        link->size_bytes = link->rate.size_bytes += (double)reading->value;
        link->rate.bytes_ns += (double)reading->duration_ns;
    } else {
        times_add(&counter->times,
                  reading->measure == MEASURE_LATENCY ? &link->latency : &link->interval,
                  reading->value, 1);
    }
    crossing->rate = link->rate;
}

static void count_reading(void *data, const PipelineEvent *event)
{
    Counter *counter = data;
    const PipelineReading *reading = &event->row.reading;
    if (event->is_chosen && event->link)
        count_link_reading(counter, link_of(counter, event), reading);
    if (!event->is_chosen || !event->element)
        return;
    ElementFigures *figures = figures_of(counter->analysis, event->element);
    bool is_own = reading->measure == MEASURE_OWN_TIME;
    times_add(&counter->times, is_own ? &figures->calls : &figures->transit, reading->value, 1);
    figures->calls_ns += is_own ? (double)reading->value : 0;
}

/* An encoder that looks ahead does its last frames' work when the stream ends. */
static void choose_own_time(ElementFigures *figures)
{
    figures->manner = element_manner(figures->element->kind, &figures->habits);
    figures->own = figures->manner == WORKS_ON_THREAD ? figures->work : figures->calls;
    if (figures->manner != WORKS_ON_THREAD && figures->own.count)
        figures->own.mean_ns =
            whole(figures->own.moments.mean + figures->drain_ns / (double)figures->own.count);
}

bool tally_rows(Analysis *analysis, GError **error)
{
    const Filter *filter = analysis->pipelines->filter;
    guint element_count = analysis->recording->elements->len;
    g_autofree int64_t *carried_ns = g_new0(int64_t, element_count);
    Counter counter = {analysis, .carried_ns = carried_ns};
    bool is_read = pipeline_scan(filter, ROWS_PUSHES, count_push, &counter, error) &&
                   pipeline_scan(filter, ROWS_QUEUE_LEVELS, count_level, &counter, error) &&
                   pipeline_scan(filter, ROWS_READINGS, count_reading, &counter, error);
    times_finish(&counter.times);
    pair_table_clear(&counter.crossings);
    pair_table_clear(&counter.by_thread);
    pair_table_clear(&counter.by_stream);
    for (guint i = 0; i < element_count; i++)
        choose_own_time(&analysis->pipelines->all_elements[i]);
    return is_read;
}
