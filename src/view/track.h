/* A row of the timeline, held in memory so that any stretch of it is found by bisection. */
#pragma once

#include <glib.h>
#include <stdint.h>

typedef struct __attribute__((packed, aligned(4))) {
    int64_t start_ns;
    int64_t end_ns;
    uint32_t label; /* a position among the timeline's labels */
} TrackItem;

typedef struct {
    int64_t time_ns;
    double value; /* from then on */
} TrackPoint;

typedef enum {
    TRACK_COUNTER,
    TRACK_BUFFERS,
    TRACK_STATES,
    TRACK_SAMPLES,
    TRACK_SPANS,
    TRACK_ASYNC_SPANS,
} TrackKind;

typedef struct {
    TrackKind kind;
    char *group; /* printable, as is the next */
    char *name;
    const char *unit; /* a counter's */
    int64_t rank;     /* lower ones come first */
    GPtrArray *lanes; /* arrays of TrackItem, each in order and without overlaps */
    GArray *points;   /* a counter's, in order */
    GArray *loose;    /* items that wait for view_track_finish() to give them lanes */
    int64_t left_out; /* items for which there was no lane */
} Track;

/* Copies the texts, which may be in any bytes. */
Track *view_track_new(TrackKind kind, const char *group, const char *name, int64_t rank);
void view_track_free(Track *track);

/* Items come roughly in order. */
void view_track_add_to_lane(Track *track, guint lane, TrackItem item);
void view_track_add_loose(Track *track, TrackItem item);
void view_track_add_point(Track *track, int64_t time_ns, double value);

/* A value for some time only. Unless the next begins about then, the counter falls to 0. */
void view_track_add_level(Track *track, int64_t start_ns, int64_t end_ns, double value);

/* Sorts all that was added. */
void view_track_finish(Track *track);
