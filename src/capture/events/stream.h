/* One event, opened for sampling on one kind of core: how often it samples, and what. */
#pragma once

#include "capture/events/options.h"
#include "capture/events/spec.h"
#include "capture/perf/events.h"

typedef struct {
    const EventSpec *spec;
    uint32_t serial;
    /* Set by opening. */
    PerfEvents *events;
    uint64_t sample_type;
    uint64_t period; /* what a sample stands for; 0 where each says so itself */
    bool takes_stacks;
    bool hears_outsiders; /* threads that are not the target's may give samples */
    bool lacks_kernel;    /* for want of permission */
} EventStream;

/* True if it is sampled at a frequency unless told otherwise, and false if one by one. */
bool event_is_paced(const EventSpec *spec);

/* Its samples go to the rings of `rings`. */
bool event_stream_open(EventStream *stream, const EventCode *code, const EventOptions *options,
                       Capture *capture, const PerfEvents *rings, GError **error);

/* Gives the sink the event's properties, and any warning about it. */
void event_stream_describe(const EventStream *stream, ProfileType type, Sink *sink);
