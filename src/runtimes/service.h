/* The worker service that looks for runtimes in a binary; capture/scripts/inspector.c is its
 * client.
 *
 * A request is a mask of the RuntimeIds to look for (32 bits) and the path, with the file's
 * descriptor. The reply is an Inspection, or empty if there is none. */
#pragma once

#include "runtimes/runtime.h"

#define RUNTIME_SERVICE "runtimes"
#define INSPECTION_MAX_SEGMENTS 4

typedef struct {
    uint64_t runtime; /* a RuntimeId */
    struct {
        uint64_t offset;
        uint64_t size_bytes;
        uint64_t address;
    } code[INSPECTION_MAX_SEGMENTS];
    RuntimeFacts facts;
} Inspection;

int runtime_service_run(void);
