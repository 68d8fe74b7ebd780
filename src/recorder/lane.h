/* A thread that works through frames, one binary's at a time. Frames that wait for the same binary
 * are joined, so a lane that falls behind catches up in larger batches. Any thread may call it. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

typedef struct Lane Lane;

/* `queries`, an array of SymbolQuery, is lent. */
typedef void (*LaneFunction)(void *binary, GArray *queries, void *data);

/* It starts work after `delay_ns`, or once it is waited for. */
Lane *lane_new(LaneFunction function, void *data, int64_t delay_ns);

/* Waits for the batch in progress, and drops the rest. */
void lane_free(Lane *lane);

/* Copies the queries. The function is called even if there are none. */
void lane_push(Lane *lane, void *binary, GArray *queries);

/* Returns true as soon as nothing is left to do, or false at the deadline. */
bool lane_wait(Lane *lane, int64_t deadline_ns);
