/* A recording's pipelines: looks up their parts, and reads their rows. */
#pragma once

#include "store/filter.h"

/* Each gives NULL if there is none. */
const Element *recording_element(const Recording *recording, int64_t id);
const PadLink *recording_link(const Recording *recording, int64_t id);
const MediaStream *recording_stream(const Recording *recording, int64_t id);

/* A file may claim any parents, so no more bins than this are followed. */
#define MAX_BIN_DEPTH 64

/* An element's outermost bin, or NULL if it is in none. */
const Element *recording_pipeline_of(const Recording *recording, const Element *element);

/* Where one of these lies in the recording's array, to index others beside that. */
static inline guint recording_element_position(const Recording *recording, const Element *element)
{
    return element - (const Element *)recording->elements->data;
}

static inline guint recording_link_position(const Recording *recording, const PadLink *link)
{
    return link - (const PadLink *)recording->links->data;
}

static inline guint recording_stream_position(const Recording *recording, const MediaStream *stream)
{
    return stream - (const MediaStream *)recording->streams->data;
}

/* A row with what its ids stand for. What it does not name is NULL. */
typedef struct {
    PipelineRow row;
    const Thread *thread;
    const Element *element;
    const PadLink *link;
    const MediaStream *stream;
    const Element *sender; /* these two are the link's; the receiver may be unknown */
    const Element *receiver;
    bool is_chosen; /* by the filter's time, tasks and streams; its elements are for the caller */
} PipelineEvent;

/* Of a Push. */
static inline const Element *event_caller(const PipelineEvent *event)
{
    return event->row.push.flags & PUSH_PULLED ? event->receiver : event->sender;
}

static inline const Element *event_callee(const PipelineEvent *event)
{
    return event->row.push.flags & PUSH_PULLED ? event->sender : event->receiver;
}

typedef void (*PipelineVisitor)(void *data, const PipelineEvent *event);

/* Visits the rows of a kind that reach into the filter's window, and maybe others, roughly in the
 * order of their ends. Their times and amounts are checked, so that sums of a few cannot overflow.
 */
bool pipeline_scan(const Filter *filter, RowsKind kind, PipelineVisitor visit, void *data,
                   GError **error);

static inline bool filter_has_element(const Filter *filter, const Element *element)
{
    return !(element->flags & ELEMENT_HIDDEN) &&
           filter->elements[recording_element_position(filter->recording, element)];
}

/* Applies --stream, --element and --fps, once the filter's threads and window are set. */
bool filter_narrow_pipelines(Filter *filter, const FilterText *text, GError **error);
