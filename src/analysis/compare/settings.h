/* What differs between two sides besides their figures. Each side is an array of Run. */
#pragma once

#include "analysis/compare/run.h"

/* Its strings are printable. A value is NULL where it is not set. */
typedef struct {
    char *element; /* NULL for the environment */
    char *name;
    char *before;
    char *after;
} SettingChange;

/* New arrays of SettingChange: of the machine and the recorder, and of pipelines' elements. An
 * element that only one side has is a change of its "factory". */
GArray *settings_compare_environments(const GPtrArray *before, const GPtrArray *after);
GArray *settings_compare_elements(const GPtrArray *before, const GPtrArray *after);
