/* How much of a process is in memory. */
#pragma once

#include <stdint.h>

typedef struct {
    int64_t all_bytes;
    int64_t private_bytes; /* without the pages of files and of shared memory */
} Resident;

/* A PID of 0 is this process. One that has gone has nothing. */
Resident resident_read(int32_t pid);
