/* What the GStreamer tracer writes to its channel. It only reports calls; the recorder pairs them,
 * and follows each frame from thread to thread.
 *
 * A pad that hands over buffers is known by its slot, which is a record's subject. An element is
 * known by its address. Each is told before its first use, and its end before either is reused. */
#pragma once

#include "wire/channel.h"

#define PIPELINE_CHANNEL_NAME "sonde-gst"
/* That of a tracer that waits for an agent, which therefore takes none that a recorder wants. */
#define PIPELINE_AGENT_CHANNEL_NAME "sonde-gst-agent"
#define PIPELINE_CHANNEL_VARIABLE "SONDE_GST_CHANNEL"

/* The tracer gives this to the `sonde record` that it starts itself. */
#define PIPELINE_STARTED_FLAG "started-by-tracer"

#define PIPELINE_SLOTS 65536
#define PIPELINE_TEXT_LIMIT 8192

enum {
    /* 0 for off. Each reader that joins has a value of its own, and all is told again for it. */
    PIPELINE_SETTING_ON,
};

/* The measures that cost something extra. All others come from the same records. */
enum {
    WANTS_CPU = 1 << 0,
    WANTS_QUEUE_LEVELS = 1 << 1,
    WANTS_BUFFER_DETAILS = 1 << 2,
};

typedef struct {
    Channel channel;
    uint32_t wants; /* set before the first record */
} PipelineChannel;

enum {
    /* A cargo is three words: its address, its PTS, and its size with its count above that. */
    RECORD_PUSH = RECORD_FIRST_OWN_TYPE, /* cargo */
    RECORD_PULL,
    RECORD_EVENT,  /* an PadEventKind */
    RECORD_RETURN, /* from any of those three; for a pull that succeeded, with cargo */
    /* The time between these, of one subject, is no element's. The second may never come. */
    RECORD_HOLD,
    RECORD_RELEASE,
    /* PTS, DTS, duration, offset, end offset, size, and flags with the reference count above. */
    RECORD_DETAILS,
    RECORD_TEXT,    /* the next message's text, piece by piece; the subject counts the pieces */
    RECORD_MESSAGE, /* the subject is a MessageKind */
};

#define CARGO_COUNT_SHIFT 48

typedef enum {
    PAD_EVENT_OTHER,
    PAD_EVENT_FLUSHED,
    PAD_EVENT_END_OF_STREAM,
} PadEventKind;

/* Each lists its words, and then the strings of its text, which end with NULs. */
typedef enum {
    MESSAGE_ELEMENT,     /* address, its bin's, TracedKind, is hidden; name, factory */
    MESSAGE_ELEMENT_END, /* address */
    MESSAGE_PROPERTY,    /* address, is at its default; name, value */
    MESSAGE_STATE,       /* address, from, to, result */
    MESSAGE_BASE_TIME,   /* address, the CLOCK_MONOTONIC time at which running time was 0 */
    MESSAGE_LATENCY,     /* address, the latency that it adds before it renders */
    MESSAGE_LINK,        /* slot, the sender's address, the receiver's; the names of their pads */
    MESSAGE_LINK_END,    /* slot */
    MESSAGE_CAPS,        /* slot; caps */
    MESSAGE_SEGMENT, /* slot, the PTS at its start, the running time there, rate in millionths */
    MESSAGE_WARNING, /* text */
    MESSAGE_KIND_COUNT,
} MessageKind;

typedef enum {
    TRACED_FILTER,
    TRACED_SOURCE,
    TRACED_SINK,
    TRACED_QUEUE,
    TRACED_DEMUXER,
    TRACED_AGGREGATOR,
    TRACED_BIN,
} TracedKind;
