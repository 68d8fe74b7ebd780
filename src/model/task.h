/* Processes and threads. Their ids count from 1 and, unlike PIDs, are never reused in a recording.
 * PIDs and TIDs are as the recorder's namespace sees them. Strings are borrowed, in any bytes. */
#pragma once

#include <stdint.h>

/* One program run by one process: exec starts another, with the same PID. */
typedef struct {
    uint32_t id;
    int32_t pid;
    int32_t parent_pid;
    int64_t start_ns; /* when it was first seen */
    int64_t end_ns;   /* 0 while it runs */
    const char *name;
    const char *command_line; /* arguments joined by spaces; NULL where unknown */
    /* Labels that only the agent gives; each is NULL where there is none. */
    const char *host;
    const char *container;
    const char *pod;
} Process;

typedef struct {
    uint32_t id;
    uint32_t process_id;
    int32_t tid;
    const char *name;
} Thread;
