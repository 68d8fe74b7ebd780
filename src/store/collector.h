/* The writer's sink: turns what sources observe into rows and chunks in memory. Any thread may call
 * it. Private to store/. */
#pragma once

#include "store/writer.h"

typedef struct Collector Collector;

Collector *collector_new(void);
void collector_free(Collector *collector);

Sink *collector_sink(Collector *collector);

/* Before any stack: remembers that many times more of them, in up to 12 MB for each time. */
void collector_scale_memory(Collector *collector, size_t factor);
void collector_append(Collector *collector, TimelineId timeline, const Batch *batch);
StoreTotals collector_totals(Collector *collector);

/* Hands over all that has arrived as a queue of changes, and the new frames as StoredFrames. */
GByteArray *collector_take(Collector *collector, GArray **new_frames);

/* See store_writer_warning(). */
const char *collector_warning(Collector *collector, size_t index);

/* As the writer's functions of these names. */
uint32_t collector_stack_id(Collector *collector, const Stack *stack);
uint32_t collector_text_id(Collector *collector, const char *text);
void collector_append_row(Collector *collector, TimelineId timeline, const int64_t *values);
