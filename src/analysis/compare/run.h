/* One recording, or a part of one, analysed for `check` or `diff`. */
#pragma once

#include "analysis/compare/figures.h"

typedef struct {
    Recording *recording;
    Filter *filter;
    Profile *profile;
    Report *report;
    CallTree *tree; /* with functions by name */
    Figures *figures;
} Run;

/* Takes the recording and the filter, also on failure. */
Run *run_new(Recording *recording, Filter *filter, ProfileType type, GError **error);
void run_free(Run *run);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Run, run_free)

/* Why none of its figures can be trusted, as a new phrase; or NULL. */
char *run_doubt(const Run *run);
