/* Writes one recording. Any thread may feed its sink and give names; one thread seals and commits.
 *
 * The cycle is seal, name the new frames, commit: so each commit holds the names of its frames,
 * and the disk is never waited for with a lock held. */
#pragma once

#include "store/recording.h"

typedef struct StoreWriter StoreWriter;

/* Creates the recording, which starts at `start_ns`. An existing file is kept as PATH.old. */
StoreWriter *store_writer_create(const char *path, int64_t start_ns, GError **error);

/* The same in memory, for store_writer_read_back(). `name` stands for its path. */
StoreWriter *store_writer_create_in_memory(const char *name, int64_t start_ns, GError **error);

/* Commits and finishes such a recording, and hands it over. The writer can then only be freed. */
Recording *store_writer_read_back(StoreWriter *writer, GError **error);

/* Opens a finished recording in order to add names to it. */
StoreWriter *store_writer_reopen(const char *path, GError **error);

Sink *store_writer_sink(StoreWriter *writer);

/* See collector_scale_memory(). */
void store_writer_scale_memory(StoreWriter *writer, size_t factor);

/* For a recording of another time: says what the wall clock read at its start, in place of ours. */
void store_writer_set_wall_clock(StoreWriter *writer, int64_t start_ns, int64_t realtime_ns);

/* Buffers any number of rows, like a call to the sink. The batch has all the timeline's columns. */
void store_writer_append(StoreWriter *writer, TimelineId timeline, const Batch *batch);

/* The same for one row, and the ids that its columns may need. */
void store_writer_append_row(StoreWriter *writer, TimelineId timeline, const int64_t *values);
uint32_t store_writer_stack_id(StoreWriter *writer, const Stack *stack);
uint32_t store_writer_text_id(StoreWriter *writer, const char *text);

typedef struct {
    uint32_t id;
    Frame frame; /* its binary lives as long as the writer */
} StoredFrame;

/* Marks all that the sink has received for the next commit, and the recording as reaching
 * `end_ns`. Returns the frames first seen since the last seal, a new array of StoredFrame. */
GArray *store_writer_seal(StoreWriter *writer, int64_t end_ns);

/* These copy their arguments into the next commit. A naming replaces an earlier one unless that
 * has a higher level. Ids are those of Binary and StoredFrame, or of a reopened file's rows. */
void store_writer_set_build_id(StoreWriter *writer, uint32_t binary_id, const char *build_id);
void store_writer_name_frame(StoreWriter *writer, uint32_t frame_id, const FrameNaming *naming);

/* After a failure, such as a full disk, the file keeps the earlier commits and takes no more. */
bool store_writer_commit(StoreWriter *writer, GError **error);

/* What the sink has received so far. */
typedef struct {
    int64_t samples;
    int64_t truncated;
    int64_t waits;  /* off-CPU samples, which the two above leave out */
    int64_t events; /* likewise, samples of `record -e` */
    int64_t spans;
    int64_t allocations; /* those that were recorded, not an estimate of all */
    int64_t lost;
    int64_t size_bytes; /* on disk, as of the last commit */
} StoreTotals;
StoreTotals store_writer_totals(StoreWriter *writer);

/* The warnings that the sink has received, in order; NULL past the last. The writer owns them. */
const char *store_writer_warning(StoreWriter *writer, size_t index);

/* Commits what is sealed or named, marks the recording as finished, and makes it a single file. */
bool store_writer_finish(StoreWriter *writer, GError **error);

/* Moves a finished recording. An existing file is kept as PATH.old. */
bool store_writer_rename(StoreWriter *writer, const char *path, GError **error);

/* Removes a finished recording, and puts back the file that it had displaced. */
void store_writer_withdraw(StoreWriter *writer);

void store_writer_free(StoreWriter *writer);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(StoreWriter, store_writer_free)
