/* The block requests that took longest. */
#pragma once

#include "store/filter.h"
#include "store/schedule.h"

#define MAX_SLOW_REQUESTS 100

typedef struct {
    BlockRequest request;
    const Thread *thread;
    char device[ACTOR_NAME_SIZE]; /* in any bytes */
    GPtrArray *place; /* where its thread waited as it ended, as in a WaitPlace; or empty */
} SlowRequest;

typedef struct {
    int64_t count; /* of all that the filter accepts */
    int64_t median_ns;
    GArray *slowest; /* SlowRequest, slowest first */
} SlowRequests;

SlowRequests slow_requests_find(const Filter *filter, const Schedule *schedule);
