/* Reads the channel of one process that uses libsonde: follows its threads as they come and go, and
 * joins the spans that pass between them. */
#pragma once

#include "capture/channel/listener.h"
#include "capture/probes/registry.h"

/* What all processes' readers share. */
typedef struct {
    Capture *capture;
    const ProbeOptions *options;
    Registry *registry;
    TickClock clock;
} ProbeContext;

typedef struct ProcessReader ProcessReader;

/* Takes the attachment. */
ProcessReader *process_reader_new(ProbeContext *context, int32_t pid, Attachment *attachment);

/* Comes before each advance of the clock: applies the settings, and looks for new threads and for
 * the end of the process. */
void process_reader_watch(ProcessReader *reader, const uint32_t settings[CHANNEL_SETTINGS]);

/* Reads up to the clock's latest anchor. */
ProcessNews process_reader_read(ProcessReader *reader);

/* Reports the spans that are still open, and lets the process go. */
void process_reader_free(ProcessReader *reader);
