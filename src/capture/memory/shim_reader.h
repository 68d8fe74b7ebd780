/* Reads one process's heap channel. It merges the threads' rings by time, so that no free comes
 * before its allocation, and hands the records to the sequencer in batches. When that is behind,
 * they wait in the rings. */
#pragma once

#include "capture/channel/listener.h"
#include "capture/memory/shim_records.h"

/* What all readers share. */
typedef struct {
    ShimContext context;
    TickClock clock;
    size_t queued_records;  /* atomic */
    bool is_sequencer_done; /* so batches are applied at once */
} ShimReading;

typedef struct ShimReader ShimReader;

/* The steps of a ChannelReading. */
ShimReader *shim_reader_new(ShimReading *reading, int32_t pid, Attachment *attachment);
void shim_reader_watch(ShimReader *reader, const uint32_t settings[CHANNEL_SETTINGS]);
ProcessNews shim_reader_read(ShimReader *reader);
void shim_reader_free(ShimReader *reader);
