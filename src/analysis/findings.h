/* A finding is something that the reader should act on, with its reading and a next step. */
#pragma once

#include "analysis/quality.h"

typedef struct {
    const char *kind; /* fixed, for scripts: "few-samples" */
    char *message;    /* in any bytes */
} Finding;

/* A new array of Finding, which owns the messages. */
GArray *findings_new(void);
void findings_add(GArray *findings, const char *kind, const char *format, ...) G_GNUC_PRINTF(3, 4);

/* Beside probes, a lack of samples is no fault. */
void findings_add_profile(GArray *findings, const Profile *profile, const Quality *quality,
                          bool has_probes);
