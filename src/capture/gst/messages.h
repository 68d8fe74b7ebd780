/* Applies what the tracer tells of elements and links to a graph. Any of it may be false. */
#pragma once

#include "capture/channel/ring_reader.h"
#include "capture/gst/graph.h"

/* Adds a RECORD_TEXT to the text of a thread's next message. */
void messages_add_text(GByteArray *text, const RingRecord *record);

/* Applies a RECORD_MESSAGE, and empties the text. */
void messages_apply(Graph *graph, GByteArray *text, const RingRecord *record, int64_t now_ns);

/* A time from the target as one that sums of a few cannot overflow; NO_TIME if it is none. */
int64_t target_time_ns(uint64_t word);
