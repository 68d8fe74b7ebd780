/* Gathers pushes, so that the sink is not called for each. */
#pragma once

#include "model/sink.h"

#define ROWS_BATCH 512

typedef struct {
    Sink *sink;
    uint32_t frame_probe_id; /* 0 until a frame has ended */
    bool has_seen_buffer;
    size_t push_count;
    Push pushes[ROWS_BATCH];
} Rows;

void rows_flush(Rows *rows);

/* Where the next one is to be written. */
static inline Push *rows_next_push(Rows *rows)
{
    if (rows->push_count == ROWS_BATCH)
        rows_flush(rows);
    return &rows->pushes[rows->push_count++];
}

/* Adds the span of a frame's trip, which began on one thread and ended with a push to a sink. */
void rows_add_trip(Rows *rows, uint32_t first_thread_id, const Push *last);
