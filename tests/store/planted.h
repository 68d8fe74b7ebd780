/* Plants recordings whose content a test knows, through the real writer. */
#pragma once

#include "base/clock.h"
#include "store/recording.h"
#include "store/writer.h"

#define PLANTED_START_NS (1000 * NS_PER_S)

typedef struct {
    char *folder;
    char *path;
    StoreWriter *writer;
    Sink *sink;
    Binary *program;
    Binary *kernel;
    GPtrArray *labels; /* a frame's offset is 0x1000 plus its label's position here */
    int64_t now_ns;    /* each sample advances it by a millisecond */
} Planted;

/* Starts a recording with process 1 ("app", PID 100) and its thread 1 ("main", TID 100). */
Planted *planted_new(void);
void planted_free(Planted *planted);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Planted, planted_free)

/* Adds CPU samples of a millisecond each. `stack` is root first: "main work>inlined k:read", where
 * spaces part frames, ">" leads to an inlined function, "k:" is the kernel and "?" has no name. */
void planted_add(Planted *planted, uint32_t thread_id, const char *stack, StackEnd end, int count);

void planted_commit(Planted *planted);

/* Finishes and closes the recording, and opens it for reading. */
Recording *planted_finish(Planted *planted);
