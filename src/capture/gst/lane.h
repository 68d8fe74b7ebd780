/* The buffers that have reached one pad of an element, in order. Those that have not come out of it
 * yet are pending; some that have are kept for a while. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

#define NO_TIME INT64_MIN

/* A buffer or a list of them. */
typedef struct {
    uint64_t address;
    int64_t pts_ns; /* or NO_TIME, like the next */
    int64_t
        running_ns; /* by its segment, which an element that shifts timestamps leaves the same */
    int64_t size_bytes;
    int64_t count;
} Cargo;

/* Where a frame comes from. */
typedef struct {
    int64_t origin_ns; /* 0 if it began before we joined, or is no frame */
    uint32_t thread_id;
    uint32_t stream_id;
} Descent;

typedef struct {
    Cargo cargo;
    Descent descent;
    int64_t time_ns;
    int64_t batch_origin_ns; /* that of the aggregator's output that took it, or 0 */
    bool is_taken;
    bool was_pulled;
} Arrival;

typedef struct {
    char *pad;
    int32_t number; /* 3 for sink_3; otherwise -1 */
    int link_count; /* of those that feed it */
    Arrival *ring;
    uint64_t capacity; /* a power of two */
    uint64_t limit;    /* of the capacity */
    uint64_t first;    /* positions, which only grow: of the oldest that is pending */
    uint64_t end;
    int64_t buffers; /* pending */
    int64_t size_bytes;
    int64_t newest_in_ns; /* the greatest running times, or NO_TIME */
    int64_t newest_out_ns;
    int64_t first_in_ns; /* the running time of the first that was seen */
    bool is_full;        /* these two as a queue's */
    bool is_in_step;     /* one that was seen to arrive has left, so none older is inside */
} PadLane;

/* Capacities are powers of two. */
PadLane *pad_lane_new(const char *pad, uint64_t capacity, uint64_t limit);
void pad_lane_free(PadLane *lane);

/* 3 for "sink_3" with the prefix "sink_"; otherwise -1. */
int32_t pad_number(const char *pad, const char *prefix);

static inline Arrival *pad_lane_at(const PadLane *lane, uint64_t position)
{
    return &lane->ring[position & (lane->capacity - 1)];
}

/* The position of the oldest that is still kept. */
static inline uint64_t pad_lane_oldest(const PadLane *lane)
{
    return lane->end - MIN(lane->end, lane->capacity);
}

/* Adds one at `end`. Returns how many pending buffers it pushed out, at the limit. */
int64_t pad_lane_add(PadLane *lane, const Arrival *arrival);

/* Marks one as having come out, unless it has already or is no longer kept. */
void pad_lane_take(PadLane *lane, uint64_t position);

/* Takes a part of a pending list, or all of it if the part has as many buffers. */
void pad_lane_take_part(PadLane *lane, uint64_t position, const Cargo *part);

/* Takes all before a position. Returns how many buffers were pending there. */
int64_t pad_lane_take_before(PadLane *lane, uint64_t position);
