/* Compares each stream's frame rate with what it should be, link by link. */
#include "analysis/pipeline/steps.h"

/* A stream is behind if it has less than this share of its frames, and lacks a few. */
#define ENOUGH_SHARE 0.97
#define LEAST_MISSING_FRAMES 3

static bool carries_pictures(const Crossing *crossing)
{
    const PadLink *link = crossing->link->link;
    return link_frame_rate(link) > 0 || g_str_has_prefix(link->caps, "video/x-raw");
}

/* Sound comes in buffers of any length, and a container's bytes in any pieces. A rate that the user
 * gives is for the pictures, or where there are none, for what reaches a sink. */
static void set_nominal_rate(Crossing *crossing, double given_fps, bool has_pictures)
{
    const ElementFigures *receiver = crossing->link->to;
    bool is_last = !receiver || receiver->element->kind == ELEMENT_SINK;
    bool is_meant = given_fps > 0 && (has_pictures ? carries_pictures(crossing) : is_last);
    crossing->nominal_fps = is_meant ? given_fps : link_frame_rate(crossing->link->link);
    double due = crossing->nominal_fps * crossing->rate.buffers_ns / 1e9;
    crossing->is_behind =
        crossing->rate.buffers < MIN(ENOUGH_SHARE * due, due - LEAST_MISSING_FRAMES);
}

bool crossing_is_slower(const Crossing *crossing, const Crossing *other)
{
    double fps = rate_fps(&crossing->rate);
    if (!fps || !other)
        return fps > 0;
    if (crossing->is_behind != other->is_behind)
        return crossing->is_behind;
    if (crossing->nominal_fps && other->nominal_fps)
        return fps / crossing->nominal_fps < rate_fps(&other->rate) / other->nominal_fps;
    if (crossing->nominal_fps || other->nominal_fps)
        return crossing->nominal_fps > 0;
    if (carries_pictures(crossing) != carries_pictures(other))
        return carries_pictures(crossing);
    return fps < rate_fps(&other->rate);
}

/* A live source's time is mostly its wait for the next frame. */
static void weigh(StreamFigures *stream, const Portion *portion)
{
    const ElementFigures *figures = portion->element;
    bool has_thread = figures->manner == WORKS_ON_THREAD;
    int64_t count = has_thread ? portion->outputs : portion->calls;
    int64_t mean_ns =
        count ? whole((has_thread ? portion->work_ns : portion->calls_ns) / (double)count) : 0;
    if (mean_ns > stream->heaviest_ns && figures->element->kind != ELEMENT_QUEUE &&
        !(figures->element->flags & (ELEMENT_LIVE | ELEMENT_HIDDEN))) {
        stream->heaviest = figures;
        stream->heaviest_ns = mean_ns;
    }
}

static void mark_first_crossings(const Analysis *analysis)
{
    GArray *crossings = analysis->pipelines->crossings;
    g_autofree bool *is_fed_frames = g_new0(bool, analysis->recording->elements->len);
    for (guint i = 0; i < crossings->len; i++) {
        const Crossing *crossing = &g_array_index(crossings, Crossing, i);
        if (crossing->nominal_fps && crossing->link->to)
            is_fed_frames[position_of(analysis, crossing->link->to)] = true;
    }
    for (guint i = 0; i < crossings->len; i++) {
        Crossing *crossing = &g_array_index(crossings, Crossing, i);
        crossing->is_first =
            crossing->nominal_fps && !is_fed_frames[position_of(analysis, crossing->link->from)];
    }
}

void measure_pace(Analysis *analysis)
{
    Pipelines *pipelines = analysis->pipelines;
    const Recording *recording = analysis->recording;
    Crossing *crossings = (Crossing *)pipelines->crossings->data;
    bool has_pictures = false;
    for (guint i = 0; i < pipelines->crossings->len; i++)
        has_pictures |= carries_pictures(&crossings[i]);
    for (guint i = 0; i < pipelines->crossings->len; i++) {
        Crossing *crossing = &crossings[i];
        set_nominal_rate(crossing, pipelines->filter->nominal_fps, has_pictures);
        if (crossing->thread) {
            ThreadFigures *thread =
                &pipelines->all_threads[recording_thread_position(recording, crossing->thread)];
            thread->is_behind |= crossing->is_behind;
            thread->has_nominal_rate |= crossing->nominal_fps > 0;
        }
        StreamFigures *stream =
            crossing->stream
                ? &pipelines->all_streams[recording_stream_position(recording, crossing->stream)]
                : NULL;
        if (stream && crossing_is_slower(crossing, stream->slowest))
            stream->slowest = crossing;
    }
    mark_first_crossings(analysis);
    for (guint i = 0; i < analysis->by_stream->len; i++) {
        const Portion *portion = &g_array_index(analysis->by_stream, Portion, i);
        weigh(&pipelines->all_streams[portion->position], portion);
    }
}
