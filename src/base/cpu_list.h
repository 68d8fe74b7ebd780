/* Lists of CPUs as people and the kernel write them: "0,2-3". */
#pragma once

#include <glib.h>
#include <stdbool.h>

typedef struct {
    guint64 first;
    guint64 last; /* at most INT_MAX */
} CpuRange;

/* Appends to `ranges`, an array of CpuRange. */
bool cpu_list_parse(const char *list, GArray *ranges, GError **error);
