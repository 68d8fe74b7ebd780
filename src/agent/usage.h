/* What this process and its workers use. */
#pragma once

#include <stdint.h>

typedef struct {
    int64_t cpu_ns;         /* since the start, with children that have ended */
    int64_t resident_bytes; /* a worker's pages of files are this process's too, and left out */
    int64_t descriptor_count;
} Usage;

Usage usage_read(void);
