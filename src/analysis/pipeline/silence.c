/* A rate runs from a link's first buffer to its last, so by itself it misses a stall that lasts to
 * the end, or one that the chosen time begins in. */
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
    Play *plays;       /* by an element's position */
    bool *has_carried; /* by a link's position: a buffer before the chosen time */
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

/* For how long the chosen time had run before a link's first buffer, unless that ended a pause. */
static int64_t lead_ns(const Analysis *analysis, const LinkFigures *link)
{
    int64_t from_ns = analysis->pipelines->filter->from_ns;
    return from_ns > analysis->recording->start_ns ? MAX(link->rate.first_ns - from_ns, 0) : 0;
}

static void note_earlier_push(void *data, const PipelineEvent *event)
{
    const Plays *plays = data;
    const Push *push = &event->row.push;
    if (push->count && push_arrival_ns(push) < plays->analysis->pipelines->filter->from_ns)
        plays->has_carried[recording_link_position(plays->analysis->recording, event->link)] = true;
}

/* The wait for a link's very first buffer is its start-up. */
static bool find_earlier_pushes(Plays *plays, GError **error)
{
    const Pipelines *pipelines = plays->analysis->pipelines;
    bool is_needed = false;
    for (guint i = 0; i < plays->analysis->recording->links->len; i++)
        is_needed |= lead_ns(plays->analysis, &pipelines->all_links[i]) >= LEAST_STALL_NS;
    Filter earlier = *pipelines->filter;
    earlier.to_ns = earlier.from_ns;
    earlier.from_ns = INT64_MIN;
    return !is_needed || pipeline_scan(&earlier, ROWS_PUSHES, note_earlier_push, plays, error);
}

static void add_stall(Rate *rate, const Rate *steady, int64_t silent_ns)
{
    double stall_ns =
        steady->buffers ? (double)silent_ns - steady->buffers_ns / steady->buffers : 0;
    if (stall_ns >= LEAST_STALL_NS)
        rate->bytes_ns = rate->buffers_ns += stall_ns;
}

/* A log has no single buffers, and what pulls them simply stops asking. */
static bool may_stall(const LinkFigures *link)
{
    return link->rate.last_ns && link->to && !link->is_pulled;
}

static void add_stalls(const Plays *plays, const LinkFigures *link, Rate *rate)
{
    if (!may_stall(link))
        return;
    Rate steady = *rate;
    add_stall(rate, &steady, silence_ns(plays, link));
    if (plays->has_carried[link - plays->analysis->pipelines->all_links])
        add_stall(rate, &steady, lead_ns(plays->analysis, link));
}

bool count_stalls(Analysis *analysis, GError **error)
{
    Pipelines *pipelines = analysis->pipelines;
    g_autofree Play *all = g_new0(Play, analysis->recording->elements->len);
    g_autofree bool *has_carried = g_new0(bool, analysis->recording->links->len);
    Plays plays = {analysis, all, has_carried};
    if (!pipeline_scan(pipelines->filter, ROWS_STATE_CHANGES, note_change, &plays, error) ||
        !find_earlier_pushes(&plays, error))
        return false;
    for (guint i = 0; i < pipelines->crossings->len; i++) {
        Crossing *crossing = &g_array_index(pipelines->crossings, Crossing, i);
        add_stalls(&plays, crossing->link, &crossing->rate);
    }
    for (guint i = 0; i < analysis->recording->links->len; i++) {
        LinkFigures *link = &pipelines->all_links[i];
        add_stalls(&plays, link, &link->rate);
    }
    return true;
}
