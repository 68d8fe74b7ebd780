/* A planted /proc and /sys, and the counters that read it a second at a time. */
#pragma once

#include "analysis/system/summary.h"
#include "capture/system/counters.h"

typedef struct {
    char *root;
    SystemCounters *counters;
    GArray *pids;
    int64_t now_ns;
    SystemSummary *last;  /* of the last round alone */
    SystemSummary *whole; /* of all rounds */
} SystemTree;

SystemTree *tree_new(void);
void tree_free(SystemTree *tree);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(SystemTree, tree_free)

/* Writes a file in place, as the kernel's change, and makes its folders. */
void tree_write(SystemTree *tree, const char *path, const char *format, ...) G_GNUC_PRINTF(3, 4);
void tree_link(SystemTree *tree, const char *path, const char *text);
void tree_remove(SystemTree *tree, const char *path);

/* Takes the next round, a second after the last. */
void tree_read(SystemTree *tree);

/* By "SUBJECT DESCRIPTION", with a task's TID last: "disk disk.reads sda", "thread task.cpu 101".
 * NULL if there is none. */
const SeriesSummary *tree_find(const SystemSummary *summary, const char *name);

#define assert_reads(tree, name, value)                                                            \
    g_assert_cmpfloat_with_epsilon(series_summary_mean(tree_find((tree)->last, name)), value, 1e-6)
#define assert_absent(tree, name) g_assert_null(tree_find((tree)->last, name))
