/* A bounded queue of byte strings in a folder, one file each, named SEQUENCE-ID.batch. A file is
 * whole and on disk before it has that name. What the disk refuses waits in memory.
 *
 * It has no lock of its own. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

typedef struct {
    uint64_t sequence;
    uint64_t id; /* random */
    int64_t size_bytes;
    GBytes *unsaved; /* NULL once it is on disk */
    bool is_held;    /* it is in use, and is not to be dropped */
    /* For the spool's user. */
    bool has_failed;
    int strike_count;
    int64_t due_us;
} SpoolEntry;

typedef struct {
    char *path;
    GQueue entries; /* SpoolEntry, oldest first */
    uint64_t next_sequence;
    int64_t max_bytes;
    int64_t saved_bytes; /* in whole blocks */
    int64_t unsaved_bytes;
} Spool;

/* Makes the folder, or finds what an earlier run left in it. */
Spool *spool_open(const char *path, int64_t max_bytes, GError **error);
void spool_free(Spool *spool);

/* Adds an entry in memory. */
void spool_add(Spool *spool, GBytes *bytes);

/* Moves all that is in memory to the disk, or as much as that takes. */
bool spool_save(Spool *spool, GError **error);

/* Drops the oldest until the rest fit, on disk and in memory, and counts them. The newest stays. */
int spool_trim(Spool *spool);

GBytes *spool_read(const Spool *spool, const SpoolEntry *entry, GError **error);
void spool_remove(Spool *spool, SpoolEntry *entry);
