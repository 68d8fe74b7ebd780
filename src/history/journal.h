/* Appends an agent's digests to its store. One thread uses a journal at a time. */
#pragma once

#include "history/upkeep.h"
#include "model/digest.h"

/* Encoded digests that wait for the disk take at most this much memory. */
#define JOURNAL_MAX_PENDING_BYTES (8 << 20)

typedef struct Journal Journal;

typedef struct {
    int64_t written_count; /* these three count digests */
    int64_t dropped_count;
    int64_t pending_count;
    int64_t written_bytes;
    int64_t file_count; /* that it has begun */
} JournalTotals;

/* Creates the store in a data folder if need be. Gives a descriptor of it, or -1. */
int journal_open_store(const char *data_path, GError **error);

/* It keeps its own descriptor of the store. */
Journal *journal_new(int folder_fd);
void journal_free(Journal *journal);

/* Encodes a digest, to be written later; or drops it and gives false, if too much is pending. The
 * retention says how long a file may get. */
bool journal_add(Journal *journal, const Digest *digest, const Retention *retention);

/* Writes what is pending. Sets errno on failure, and keeps the rest for the next call. */
bool journal_write(Journal *journal);

JournalTotals journal_totals(const Journal *journal);
