/* Keeps a store within its retention, and merges older data to coarser steps. Readers and a journal
 * may be at work meanwhile, and the process may be killed at any moment.
 *
 * Data's age is not read off the clock, which may have been stepped. It is the time that later
 * segments span, with only the short gaps between them. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

/* Each is 0 for no limit. */
typedef struct {
    int64_t age_ns;
    int64_t size_bytes;
} Retention;

/* How long and how large a journal may get, so that expiring one takes a small part of all. */
int64_t upkeep_journal_ns(const Retention *retention);
int64_t upkeep_journal_bytes(const Retention *retention);

/* Removes the oldest segments that are past the retention, but never the newest. Gives the size of
 * the rest, or sets errno and gives -1. */
int64_t upkeep_expire(int folder_fd, const Retention *retention);

/* Is called between blocks, and may take its time. False gives the merge up. */
typedef bool (*MergePause)(void *data);

typedef enum {
    MERGE_NONE_DUE,
    MERGE_DONE,
    MERGE_GIVEN_UP,
    MERGE_FAILED, /* errno says why */
} MergeResult;

/* Makes one merged segment, if one is due. Adds the names of any damaged files that went into it
 * to `damaged`, as new strings. */
MergeResult upkeep_merge(int folder_fd, const Retention *retention, MergePause pause, void *data,
                         GPtrArray *damaged);
