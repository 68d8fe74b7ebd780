#include "model/pipeline.h"

#include <glib.h>

#define VALUES(type) (sizeof(type) / sizeof(int64_t))
#define AT(type, member) (offsetof(type, member) / sizeof(int64_t))

const RowsLayout rows_layouts[ROWS_KIND_COUNT] = {
    [ROWS_PUSHES] = {VALUES(Push), .duration = AT(Push, duration_ns), .thread = AT(Push, thread_id),
                     .link = AT(Push, link_id)},
    [ROWS_BUFFER_DETAILS] = {VALUES(BufferDetails), .link = AT(BufferDetails, link_id)},
    [ROWS_QUEUE_LEVELS] = {VALUES(QueueLevel), .duration = AT(QueueLevel, duration_ns),
                           .element = AT(QueueLevel, element_id)},
    [ROWS_STATE_CHANGES] = {VALUES(StateChange), .element = AT(StateChange, element_id)},
    [ROWS_READINGS] = {VALUES(PipelineReading), .duration = AT(PipelineReading, duration_ns)},
    [ROWS_THREAD_LOADS] = {VALUES(ThreadLoad), .duration = AT(ThreadLoad, duration_ns),
                           .thread = AT(ThreadLoad, thread_id)},
};

uint32_t pipeline_new_id(void)
{
    static uint32_t last_id;
    return __atomic_add_fetch(&last_id, 1, __ATOMIC_RELAXED);
}

uint32_t pipeline_part_id(const PipelinePart *part)
{
    return part->kind == PART_ELEMENT ? part->element.id
           : part->kind == PART_LINK  ? part->link.id
                                      : part->stream.id;
}

double link_frame_rate(const PadLink *link)
{
    static const char field[] = " framerate=(fraction)";
    const char *found = strstr(link->caps, field);
    if (!found)
        return 0;
    char *slash;
    gint64 frames = g_ascii_strtoll(found + strlen(field), &slash, 10);
    gint64 seconds = *slash == '/' ? g_ascii_strtoll(slash + 1, NULL, 10) : 0;
    bool is_rate = frames > 0 && seconds > 0 && frames <= INT32_MAX && seconds <= INT32_MAX;
    return is_rate ? (double)frames / (double)seconds : 0;
}

Manner element_manner(ElementKind kind, const WorkCounts *counts)
{
    if (kind == ELEMENT_QUEUE || 2 * counts->own_thread_outputs <= counts->outputs)
        return WORKS_IN_CALLS;
    return counts->pushed_inputs && kind != ELEMENT_AGGREGATOR ? WORKS_ASYNCHRONOUSLY
                                                               : WORKS_ON_THREAD;
}

const char *element_kind_name(ElementKind kind)
{
    static const char *const names[ELEMENT_KIND_COUNT] = {"filter",  "source",     "sink", "queue",
                                                          "demuxer", "aggregator", "bin"};
    return (unsigned)kind < ELEMENT_KIND_COUNT ? names[kind] : "unknown";
}

const char *element_state_name(int state)
{
    static const char *const names[] = {"unknown", "null", "ready", "paused", "playing"};
    return names[(unsigned)state < G_N_ELEMENTS(names) ? state : 0];
}

const char *measure_name(PipelineMeasure measure)
{
    static const char *const names[MEASURE_COUNT] = {"own-time", "transit", "latency",  "interval",
                                                     "buffers",  "bytes",   "core-busy"};
    return (unsigned)measure < MEASURE_COUNT ? names[measure] : "unknown";
}
