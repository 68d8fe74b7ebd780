#include "store/recording_private.h"

#include <stdlib.h>

#include "base/clock.h"
#include "base/units.h"
#include "base/wall_time.h"
#include "store/chunk.h"
#include "store/events.h"

/* A scan refuses a file that unpacks to more rows than this. Real timelines take a byte or more
 * for each row. */
#define MAX_ROWS(size_bytes) ((16 << 20) + 64 * (size_bytes))

Recording *recording_open(const char *path, GError **error)
{
    StoreFile *file = store_file_open(path, error);
    return file ? recording_of_file(file, error) : NULL;
}

Recording *recording_of_file(StoreFile *file, GError **error)
{
    RecordingStorage *storage = g_new(RecordingStorage, 1);
    *storage = (RecordingStorage){
        .file = file,
        .size_bytes = store_file_size_bytes(file),
        .texts = g_string_chunk_new(1 << 16),
        .frame_names = g_array_new(FALSE, FALSE, sizeof(FrameName)),
    };
    g_autoptr(Recording) recording = g_new(Recording, 1);
    *recording = (Recording){
        .path = file->path,
        .anchors = g_array_new(FALSE, FALSE, sizeof(ClockAnchor)),
        .properties = g_hash_table_new(g_str_hash, g_str_equal),
        .warnings = g_ptr_array_new(),
        .losses = g_array_new(FALSE, FALSE, sizeof(Loss)),
        .processes = g_array_new(FALSE, FALSE, sizeof(Process)),
        .threads = g_array_new(FALSE, FALSE, sizeof(Thread)),
        .probes = g_array_new(FALSE, FALSE, sizeof(Probe)),
        .elements = g_array_new(FALSE, FALSE, sizeof(Element)),
        .links = g_array_new(FALSE, FALSE, sizeof(PadLink)),
        .streams = g_array_new(FALSE, FALSE, sizeof(MediaStream)),
        .binaries = g_array_new(FALSE, FALSE, sizeof(RecordedBinary)),
        .names = g_ptr_array_new(),
        .texts = g_ptr_array_new(),
        .frames = g_array_new(FALSE, FALSE, sizeof(RecordedFrame)),
        .stacks = g_array_new(FALSE, FALSE, sizeof(RecordedStack)),
        .series = g_ptr_array_new(),
        .events = recorded_events_new(),
        .coverage = g_array_new(FALSE, FALSE, sizeof(Coverage)),
        .storage = storage,
    };
    return recording_load(recording, error) ? g_steal_pointer(&recording) : NULL;
}

void recording_free(Recording *recording)
{
    g_array_unref(recording->anchors);
    g_hash_table_unref(recording->properties);
    g_ptr_array_unref(recording->warnings);
    g_array_unref(recording->losses);
    g_array_unref(recording->processes);
    g_array_unref(recording->threads);
    g_array_unref(recording->probes);
    g_array_unref(recording->elements);
    g_array_unref(recording->links);
    g_array_unref(recording->streams);
    g_array_unref(recording->binaries);
    g_ptr_array_unref(recording->names);
    g_ptr_array_unref(recording->texts);
    g_array_unref(recording->frames);
    g_array_unref(recording->stacks);
    g_ptr_array_unref(recording->series);
    g_array_unref(recording->events);
    g_array_unref(recording->coverage);
    g_array_unref(recording->storage->frame_names);
    g_string_chunk_free(recording->storage->texts);
    store_file_free(recording->storage->file);
    g_free(recording->storage);
    g_free(recording);
}

const char *recording_property(const Recording *recording, const char *key)
{
    return g_hash_table_lookup(recording->properties, key);
}

/* Each dictionary's rows start with a 32-bit id. */
static int compare_id(const void *wanted, const void *row)
{
    int64_t left = *(const int64_t *)wanted, right = *(const uint32_t *)row;
    return (left > right) - (left < right);
}

const void *recording_find_row(GArray *rows, int64_t id)
{
    size_t row_size = g_array_get_element_size(rows);
    return rows->len ? bsearch(&id, rows->data, rows->len, row_size, compare_id) : NULL;
}

const Process *recording_process(const Recording *recording, int64_t id)
{
    return recording_find_row(recording->processes, id);
}

const Thread *recording_thread(const Recording *recording, int64_t id)
{
    return recording_find_row(recording->threads, id);
}

const Probe *recording_probe(const Recording *recording, int64_t id)
{
    return recording_find_row(recording->probes, id);
}

const RecordedBinary *recording_binary(const Recording *recording, int64_t id)
{
    return recording_find_row(recording->binaries, id);
}

int64_t recording_realtime_ns(const Recording *recording, int64_t time_ns)
{
    const ClockAnchor *anchors = (const ClockAnchor *)recording->anchors->data;
    guint i = recording->anchors->len - 1;
    while (i > 0 && anchors[i].monotonic_ns > time_ns)
        i--;
    return anchors[i].realtime_ns + (time_ns - anchors[i].monotonic_ns);
}

char *recording_wall_time(const Recording *recording, int64_t time_ns)
{
    g_autoptr(GDateTime) date =
        g_date_time_new_from_unix_utc(recording_realtime_ns(recording, time_ns) / NS_PER_S);
    return g_date_time_format_iso8601(date);
}

char *recording_moment(const Recording *recording, int64_t time_ns)
{
    return recording_is_summed(recording)
               ? wall_time_local(recording_realtime_ns(recording, time_ns))
               : g_strdup(units_duration(time_ns - recording->start_ns).text);
}

const char *recording_subject(const Recording *recording)
{
    const char *command = recording_property(recording, "command");
    const char *target = recording_property(recording, "target");
    return command ? command : target ? target : recording->path;
}

const char *recording_state_warning(const Recording *recording)
{
    static const char *const warnings[] = {
        [RECORDING_FINISHED] = NULL,
        [RECORDING_IN_PROGRESS] = "the recording is still being written; this is what it holds so "
                                  "far",
        [RECORDING_CUT_SHORT] = "the recording was cut short (sonde was killed, or the disk "
                                "filled); its last moments are missing",
    };
    return warnings[recording->state];
}

bool recording_fail_damaged(const Recording *recording, const char *reason, GError **error)
{
    return store_file_fail_damaged(recording->storage->file, reason, error);
}

struct Scan {
    const Recording *recording;
    sqlite3_stmt *chunks;
    Batch *batch;
    int64_t rows_left;
};

#define CHUNKS_IN_RANGE                                                                            \
    "main.chunks WHERE timeline = ? AND last_key >= ? AND first_key <= ? AND +id <= ?"

static Scan *scan_by(const Recording *recording, TimelineId timeline, int64_t first_key,
                     int64_t last_key, const char *query)
{
    const RecordingStorage *storage = recording->storage;
    Scan *scan = g_new(Scan, 1);
    *scan = (Scan){
        .recording = recording,
        .chunks = database_prepare(storage->file->database, query),
        .batch = batch_new(&timelines[timeline]),
        .rows_left = MAX_ROWS(storage->size_bytes),
    };
    sqlite3_bind_text(scan->chunks, 1, timelines[timeline].name, -1, NULL);
    sqlite3_bind_int64(scan->chunks, 2, first_key);
    sqlite3_bind_int64(scan->chunks, 3, last_key);
    sqlite3_bind_int64(scan->chunks, 4, storage->last_chunk_id);
    return scan;
}

Scan *scan_new(const Recording *recording, TimelineId timeline, int64_t first_key, int64_t last_key)
{
    return scan_by(recording, timeline, first_key, last_key,
                   "SELECT data, id FROM " CHUNKS_IN_RANGE " ORDER BY last_key");
}

Scan *scan_new_as_written(const Recording *recording, TimelineId timeline, int64_t first_key,
                          int64_t last_key)
{
    return scan_by(recording, timeline, first_key, last_key,
                   "SELECT data, id FROM main.chunks WHERE id IN (SELECT id FROM " CHUNKS_IN_RANGE
                   ") ORDER BY id");
}

bool scan_next(Scan *scan, const Batch **batch, GError **error)
{
    *batch = NULL;
    int result = sqlite3_step(scan->chunks);
    if (result != SQLITE_ROW)
        return result == SQLITE_DONE ||
               store_file_fail_reading(scan->recording->storage->file, error);

    const void *data = sqlite3_column_blob(scan->chunks, 0);
    if (!chunk_decode(data, sqlite3_column_bytes(scan->chunks, 0), scan->batch))
        return recording_fail_damaged(scan->recording, "a chunk is malformed or too large", error);
    scan->rows_left -= (int64_t)scan->batch->row_count;
    if (scan->rows_left < 0)
        return recording_fail_damaged(scan->recording, "too many rows for its size", error);
    *batch = scan->batch;
    return true;
}

int64_t scan_chunk_id(const Scan *scan)
{
    return sqlite3_column_int64(scan->chunks, 1);
}

void scan_free(Scan *scan)
{
    sqlite3_finalize(scan->chunks);
    batch_free(scan->batch);
    g_free(scan);
}
