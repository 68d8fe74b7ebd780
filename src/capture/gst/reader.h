/* Reads the rings of one process that has the tracer, merged by time. */
#pragma once

#include "capture/channel/listener.h"
#include "capture/gst/loads.h"
#include "capture/gst/rows.h"

/* What the readers of one run share. */
typedef struct {
    Capture *capture;
    TickClock clock;
    Loads *loads;
    Rows rows;
    bool is_agent; /* it joins tracers that have been running */
} PipelineContext;

typedef struct PipelineReader PipelineReader;

/* These are the steps of a ChannelReading. */
PipelineReader *pipeline_reader_new(PipelineContext *context, int32_t pid, Attachment *attachment);
void pipeline_reader_watch(PipelineReader *reader, const uint32_t settings[CHANNEL_SETTINGS]);
ProcessNews pipeline_reader_read(PipelineReader *reader);
void pipeline_reader_free(PipelineReader *reader);
