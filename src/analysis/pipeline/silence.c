/* A rate runs from a link's first buffer to its last, so by itself it misses a stall that lasts to
 * the end. */
#include "analysis/pipeline/steps.h"

/* Beyond the usual interval. A pipeline may take a moment to stop. */
#define LEAST_STALL_NS (NS_PER_S / 2)

/* The last time that an element played, as far as its changes of state tell. */
typedef struct {
    int64_t start_ns;
    int64_t end_ns;
    int64_t stopped_ns; /* its latest change to any other state */
} Play;

typedef struct {
    const Analysis *analysis;
    Play *plays; /* by an element's position */
} Plays;

static Play *play_of(const Plays *plays, const Element *element)
{
    return &plays->plays[recording_element_position(plays->analysis->recording, element)];
}

static void note_change(void *data, const PipelineEvent *event)
{
    const Plays *plays = data;
    const StateChange *change = &event->row.state_change;
    if (change->time_ns >= plays->analysis->pipelines->filter->to_ns)
        return;
    Play *play = play_of(plays, event->element);
    int64_t *latest_ns = change->to_state == STATE_PLAYING ? &play->start_ns : &play->stopped_ns;
    *latest_ns = MAX(*latest_ns, change->time_ns);
    if (change->from_state == STATE_PLAYING && change->to_state != STATE_PLAYING)
        play->end_ns = MAX(play->end_ns, change->time_ns);
}

/* For how long after its last buffer both ends played, and its stream had not ended. */
static int64_t silence_ns(const Plays *plays, const LinkFigures *link)
{
    const Analysis *analysis = plays->analysis;
    int64_t from_ns = link->rate.last_ns;
    int64_t to_ns = MIN(analysis->pipelines->filter->to_ns, analysis->recording->end_ns);
    if (link->ended_ns >= from_ns)
        to_ns = MIN(to_ns, link->ended_ns);
    const Element *const ends[] = {link->from->element, link->to->element};
    for (size_t i = 0; i < G_N_ELEMENTS(ends); i++) {
        const Play *play = play_of(plays, ends[i]);
        from_ns = MAX(from_ns, play->start_ns);
        to_ns = MIN(to_ns, ends[i]->end_ns ?: INT64_MAX);
        if (play->stopped_ns > play->start_ns)
            to_ns = MIN(to_ns, play->end_ns);
    }
    return to_ns - from_ns;
}

static void add_stall(Rate *rate, int64_t silent_ns)
{
    double stall_ns = rate->buffers ? (double)silent_ns - rate->buffers_ns / rate->buffers : 0;
    if (stall_ns >= LEAST_STALL_NS)
        rate->bytes_ns = rate->buffers_ns += stall_ns;
}

/* A log has no single buffers, and what pulls them simply stops asking. */
static bool may_stall(const LinkFigures *link)
{
    return link->rate.last_ns && link->to && !link->is_pulled;
}

bool count_final_stalls(Analysis *analysis, GError **error)
{
    Pipelines *pipelines = analysis->pipelines;
    g_autofree Play *all = g_new0(Play, analysis->recording->elements->len);
    Plays plays = {analysis, all};
    if (!pipeline_scan(pipelines->filter, ROWS_STATE_CHANGES, note_change, &plays, error))
        return false;
    for (guint i = 0; i < pipelines->crossings->len; i++) {
        Crossing *crossing = &g_array_index(pipelines->crossings, Crossing, i);
        if (may_stall(crossing->link))
            add_stall(&crossing->rate, silence_ns(&plays, crossing->link));
    }
    for (guint i = 0; i < analysis->recording->links->len; i++) {
        LinkFigures *link = &pipelines->all_links[i];
        if (may_stall(link))
            add_stall(&link->rate, silence_ns(&plays, link));
    }
    return true;
}
