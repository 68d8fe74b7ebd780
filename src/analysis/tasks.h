/* A profile's weight by process and by thread. Results borrow from the recording. */
#pragma once

#include "store/profile.h"

/* More than this many processes or threads of one name make a single row. */
#define TASKS_MAX_LISTED_APART 8

typedef struct {
    const char *process; /* in any bytes, as is `thread` */
    const char *thread;  /* NULL in a row of processes */
    guint members;       /* if over 1, the ids say nothing */
    int32_t pid;
    int32_t tid;
    int64_t weight;
    /* Each is NULL unless all members have that label. */
    const char *host;
    const char *container;
    const char *pod;
} TaskShare;

/* Each gives TaskShares by falling weight. */
GArray *tasks_by_process(const Profile *profile);
GArray *tasks_by_thread(const Profile *profile);
