/* A source that finds the channels of one injected library and reads them, on a thread of its own
 * so as to keep up with a busy target. It needs no privilege. */
#pragma once

#include "capture/channel/attachment.h"
#include "capture/channel/tick_clock.h"
#include "capture/source.h"

typedef enum {
    PROCESS_HAD_RECORDS = 1,
    PROCESS_AWAITS_SEQUENCER = 2, /* for a thread's id */
    PROCESS_IS_DONE = 4,          /* it has gone, and all has been read */
} ProcessNews;

/* What is particular to the library. No two calls overlap. */
typedef struct {
    const char *name; /* these three as in its ChannelKind */
    const char *variable;
    size_t size_bytes;
    const char *subject;   /* "probes", for messages and the thread's name */
    bool is_slow;          /* its rings take seconds to fill, so they are read less often */
    bool is_by_invitation; /* the library records only for whoever launched it, so is not sought */
    Feature feature;       /* that a roster's member needs; 0 for any of FEATURES_OF_PROFILES */

    /* Once the sink exists and the clock runs. May be NULL. */
    void (*start)(void *data);
    /* Makes a process's reader, which takes the attachment. */
    void *(*open)(void *data, int32_t pid, Attachment *attachment);
    /* Comes before each advance of the clock, and applies the settings. */
    void (*watch)(void *reader, const uint32_t settings[CHANNEL_SETTINGS]);
    /* Reads up to the clock's latest anchor. */
    ProcessNews (*read)(void *reader);
    void (*close)(void *reader);
    /* Comes last, also if it never started. */
    void (*free)(void *data);
} ChannelReading;

/* Takes `data`, even if it fails. It runs `clock`, which is zeroed and may lie in `data`. */
Source *listener_new(Capture *capture, const ChannelReading *reading, void *data, TickClock *clock,
                     const uint32_t settings[CHANNEL_SETTINGS], GError **error);

/* Any thread may call these. */
void listener_set(Source *source, unsigned setting, uint32_t value);
void listener_search_now(Source *source);
bool listener_has_heard(Source *source);
