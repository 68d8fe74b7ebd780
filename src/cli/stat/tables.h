/* The rolling tables of `sonde stat`: one of events, and one for each kind of subject. */
#pragma once

#include "cli/stat/output.h"

/* Reads a list such as "cpus,disks" into StatOutput's `subjects`. */
bool stat_tables_parse(const char *list, unsigned *subjects, GError **error);

/* `label` starts each row: a time, or "mean". Without `has_events`, only the system's are drawn. */
void stat_tables_print(StatOutput *output, const StatResult *result, const char *label,
                       bool has_events);
