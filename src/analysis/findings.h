/* A finding is something that the reader should act on, with its reading and a next step. */
#pragma once

#include "analysis/quality.h"

typedef struct {
    const char *kind; /* fixed, for scripts: "few-samples" */
    char *message;    /* in any bytes */
} Finding;

/* A new array of Finding, which owns the messages. */
GArray *findings_of_profile(const Profile *profile, const Quality *quality);
