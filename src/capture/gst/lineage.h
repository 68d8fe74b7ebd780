/* Tells which of an element's inputs an output was made from: by the buffer itself, else by its
 * time, else by order. Nothing is attached to the program's buffers. */
#pragma once

#include "capture/gst/graph.h"

/* A buffer that is leaving an element. */
typedef struct {
    Edge *edge;
    const Cargo *cargo;
    int64_t time_ns;
    uint32_t thread_id;
    /* If the element is inside a call that brought it a buffer: where that is. Otherwise NULL. */
    PadLane *lane;
    uint64_t position;
} Departure;

typedef struct {
    Descent descent;
    int64_t arrival_ns; /* when the frame reached the element; 0 if it begins here */
    int64_t ready_ns;   /* when the last input that it needed did; 0 if it needed none */
} Lineage;

Lineage lineage_trace(Graph *graph, const Departure *departure);
