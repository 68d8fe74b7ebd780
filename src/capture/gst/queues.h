/* Follows what queues hold by counting buffers in and out, since asking one takes its lock. A
 * buffer is in a queue from the moment that it is offered, even if the sender then has to wait. */
#pragma once

#include "capture/gst/graph.h"

/* Call it when a lane has changed. `dropped` is how many buffers were found missing. */
void queue_note_level(Graph *graph, Node *queue, PadLane *lane, int64_t now_ns, int64_t dropped);

/* The arrival that is now leaving on a link, or NULL if none is known. */
const Arrival *queue_take(Graph *graph, const Edge *edge, const Cargo *cargo, int64_t now_ns);

/* The stream's end has come out on a link, so whatever is still pending was dropped. */
void queue_finish_lane(Graph *graph, const Edge *edge, int64_t now_ns);

/* A flush has emptied a lane. */
void queue_flush_lane(Graph *graph, Node *queue, PadLane *lane, int64_t now_ns);

/* Ends the level's last stretch. Any other element is left alone. */
void queue_stop(Graph *graph, Node *node, int64_t now_ns);
