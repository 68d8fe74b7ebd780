/* Everything that a report says, whatever it is rendered as. */
#pragma once

#include "analysis/findings.h"
#include "analysis/hotspots.h"
#include "analysis/tasks.h"

typedef struct {
    const Profile *profile; /* borrowed */
    Quality quality;
    GPtrArray *warnings; /* borrowed strings, in any bytes */
    GArray *findings;    /* Finding */
    CallTree *tree;
    int64_t total;     /* what shares are of */
    GArray *functions; /* HotFunction */
    GArray *paths;     /* HotPath */
    GArray *processes; /* TaskShare */
    GArray *threads;   /* TaskShare */
} Report;

Report *report_new(const Profile *profile, guint path_limit, GError **error);
void report_free(Report *report);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Report, report_free)

/* From 0 to 1. */
static inline double report_share(int64_t part, int64_t whole)
{
    return whole ? (double)part / (double)whole : 0;
}
