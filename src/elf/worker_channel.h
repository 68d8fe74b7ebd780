/* Messages between a worker and its parent: a 32-bit size, which any descriptors ride on, and then
 * that many bytes. Failures set errno: ETIMEDOUT, EPIPE if the peer is gone, or EMSGSIZE. */
#pragma once

#include <stdbool.h>

#include "elf/worker.h"

#define WORKER_CHANNEL_FD 0 /* in the worker */
#define WORKER_NO_DEADLINE INT64_MAX

bool worker_channel_send(int channel, const WorkerRequest *message, int64_t deadline_ns);

typedef struct {
    int fds[WORKER_MAX_DESCRIPTORS];
    size_t count;
} WorkerDescriptors;

/* With `descriptors` NULL, any that were sent are discarded. */
GBytes *worker_channel_receive(int channel, WorkerDescriptors *descriptors, int64_t deadline_ns);
