/* Loads a recording's dictionaries, trusting nothing in them. */
#include "store/recording_private.h"

#include "base/clock.h"
#include "base/cursor.h"
#include "store/chunk.h"
#include "store/coverage.h"
#include "store/events.h"
#include "store/series_block.h"

/* What a file may unpack to, so that memory stays in proportion to its size. */
#define MAX_NAME_BYTES(size_bytes) ((64 << 20) + 256 * (size_bytes))
#define MAX_ENTRIES(size_bytes) MIN((4 << 20) + 16 * (size_bytes), INT32_MAX / 16)

/* Times lie within 73 years of the clock's zero, so that sums and differences cannot overflow. */
static bool is_time(int64_t time_ns)
{
    return time_ns > -(INT64_C(1) << 61) && time_ns < INT64_C(1) << 61;
}

static int64_t integer_at(sqlite3_stmt *row, int column)
{
    return sqlite3_column_int64(row, column);
}

static const char *text_at(Recording *recording, sqlite3_stmt *row, int column, const char *absent)
{
    const char *text = (const char *)sqlite3_column_text(row, column);
    return text ? g_string_chunk_insert(recording->storage->texts, text) : absent;
}

/* Appends a row whose id, its first member and the statement's first column, must ascend. */
static bool append_in_order(GArray *rows, const void *item, sqlite3_stmt *row)
{
    uint32_t last_id = 0;
    if (rows->len) {
        size_t row_size = g_array_get_element_size(rows);
        memcpy(&last_id, rows->data + (rows->len - 1) * row_size, sizeof last_id);
    }
    g_array_append_vals(rows, item, 1);
    return integer_at(row, 0) > last_id && integer_at(row, 0) <= UINT32_MAX;
}

static bool load_extent(Recording *recording, sqlite3_stmt *row)
{
    recording->start_ns = integer_at(row, 0);
    recording->end_ns = integer_at(row, 1);
    recording->state = integer_at(row, 2)                                  ? RECORDING_FINISHED
                       : recording_is_locked(recording->storage->file->fd) ? RECORDING_IN_PROGRESS
                                                                           : RECORDING_CUT_SHORT;
    recording->storage->last_chunk_id = integer_at(row, 3);
    return is_time(recording->start_ns) && is_time(recording->end_ns) &&
           recording->start_ns <= recording->end_ns;
}

static bool load_anchor(Recording *recording, sqlite3_stmt *row)
{
    ClockAnchor anchor = {integer_at(row, 0), integer_at(row, 1)};
    g_array_append_val(recording->anchors, anchor);
    return is_time(anchor.monotonic_ns) && anchor.realtime_ns >= -NS_PER_S * 86400 &&
           is_time(anchor.realtime_ns / 2);
}

static bool load_property(Recording *recording, sqlite3_stmt *row)
{
    return g_hash_table_insert(recording->properties, (char *)text_at(recording, row, 0, ""),
                               (char *)text_at(recording, row, 1, NULL));
}

static bool load_warning(Recording *recording, sqlite3_stmt *row)
{
    g_ptr_array_add(recording->warnings, (char *)text_at(recording, row, 0, ""));
    return true;
}

static bool load_text(Recording *recording, sqlite3_stmt *row)
{
    g_ptr_array_add(recording->texts, (char *)text_at(recording, row, 1, ""));
    return integer_at(row, 0) == recording->texts->len;
}

static bool load_loss(Recording *recording, sqlite3_stmt *row)
{
    Loss loss = {text_at(recording, row, 0, ""), integer_at(row, 1), integer_at(row, 2),
                 integer_at(row, 3)};
    g_array_append_val(recording->losses, loss);
    return loss.count >= 0;
}

static bool load_process(Recording *recording, sqlite3_stmt *row)
{
    Process process = {
        .id = integer_at(row, 0),
        .pid = sqlite3_column_int(row, 1),
        .parent_pid = sqlite3_column_int(row, 2),
        .start_ns = integer_at(row, 3),
        .end_ns = integer_at(row, 4),
        .name = text_at(recording, row, 5, ""),
        .command_line = text_at(recording, row, 6, NULL),
    };
    return append_in_order(recording->processes, &process, row) && is_time(process.start_ns) &&
           is_time(process.end_ns);
}

static bool load_labels(Recording *recording, sqlite3_stmt *row)
{
    Process *process = (Process *)recording_process(recording, integer_at(row, 0));
    if (!process)
        return false;
    process->host = text_at(recording, row, 1, NULL);
    process->container = text_at(recording, row, 2, NULL);
    process->pod = text_at(recording, row, 3, NULL);
    return true;
}

static bool load_thread(Recording *recording, sqlite3_stmt *row)
{
    Thread thread = {integer_at(row, 0), integer_at(row, 1), sqlite3_column_int(row, 2),
                     text_at(recording, row, 3, "")};
    return append_in_order(recording->threads, &thread, row) &&
           recording_process(recording, integer_at(row, 1));
}

static bool load_probe(Recording *recording, sqlite3_stmt *row)
{
    Probe probe = {
        .id = integer_at(row, 0),
        .kind = integer_at(row, 1),
        .origin = integer_at(row, 2),
        .name = text_at(recording, row, 3, ""),
        .file = text_at(recording, row, 4, NULL),
        .line = integer_at(row, 5),
        .level = integer_at(row, 6),
        .deadline_ns = integer_at(row, 7),
        .sample_period = integer_at(row, 8),
        .cost_ns = integer_at(row, 9),
        .governed = integer_at(row, 10),
        .governed_ns = integer_at(row, 11),
    };
    return append_in_order(recording->probes, &probe, row) && probe.deadline_ns >= 0 &&
           probe.cost_ns >= 0 && is_time(probe.governed_ns);
}

static bool load_element(Recording *recording, sqlite3_stmt *row)
{
    Element element = {
        .id = integer_at(row, 0),
        .parent_id = integer_at(row, 1),
        .pid = sqlite3_column_int(row, 2),
        .kind = integer_at(row, 3),
        .flags = integer_at(row, 4),
        .end_ns = integer_at(row, 5),
        .name = text_at(recording, row, 6, ""),
        .path = text_at(recording, row, 7, ""),
        .factory = text_at(recording, row, 8, ""),
        .properties = text_at(recording, row, 9, ""),
    };
    return append_in_order(recording->elements, &element, row);
}

static bool load_link(Recording *recording, sqlite3_stmt *row)
{
    PadLink link = {integer_at(row, 0),
                    integer_at(row, 1),
                    integer_at(row, 2),
                    text_at(recording, row, 3, ""),
                    text_at(recording, row, 4, ""),
                    text_at(recording, row, 5, "")};
    return append_in_order(recording->links, &link, row) &&
           recording_find_row(recording->elements, link.from_id) &&
           (!link.to_id || recording_find_row(recording->elements, link.to_id));
}

static bool load_stream(Recording *recording, sqlite3_stmt *row)
{
    MediaStream stream = {integer_at(row, 0), integer_at(row, 1), integer_at(row, 2),
                          sqlite3_column_int(row, 3), text_at(recording, row, 4, "")};
    return append_in_order(recording->streams, &stream, row);
}

static bool load_binary(Recording *recording, sqlite3_stmt *row)
{
    RecordedBinary binary = {integer_at(row, 0), integer_at(row, 1), text_at(recording, row, 2, ""),
                             text_at(recording, row, 3, NULL)};
    return append_in_order(recording->binaries, &binary, row);
}

static bool load_name_block(Recording *recording, sqlite3_stmt *row)
{
    RecordingStorage *storage = recording->storage;
    const void *data = sqlite3_column_blob(row, 1);
    g_autoptr(GBytes) block =
        chunk_decompress(data, sqlite3_column_bytes(row, 1), RECORDING_MAX_NAME_BLOCK_BYTES);
    if (!block || integer_at(row, 0) != recording->names->len + 1)
        return false;
    Cursor cursor = cursor_over_bytes(block);
    while (cursor_remaining(&cursor)) {
        const char *name = cursor_string(&cursor);
        if (strlen(name) > RECORDING_MAX_NAME_BYTES)
            return false;
        g_ptr_array_add(recording->names, g_string_chunk_insert(storage->texts, name));
    }
    storage->unpacked_name_bytes += (int64_t)cursor.size;
    return !cursor.failed && storage->unpacked_name_bytes <= MAX_NAME_BYTES(storage->size_bytes) &&
           recording->names->len <= MAX_ENTRIES(storage->size_bytes);
}

static bool load_series_block(Recording *recording, sqlite3_stmt *row)
{
    const void *data = sqlite3_column_blob(row, 0);
    return series_block_load(data, sqlite3_column_bytes(row, 0), recording->series);
}

static bool name_at(const Recording *recording, sqlite3_stmt *row, int column, const char **name)
{
    uint64_t id = integer_at(row, column);
    *name = id && id <= recording->names->len ? recording->names->pdata[id - 1] : NULL;
    return *name || !id;
}

/* Reads a function, file and line from three columns. */
static bool add_frame_name(Recording *recording, RecordedFrame *frame, sqlite3_stmt *row, int first)
{
    FrameName name = {.line = integer_at(row, first + 2)};
    if (!name_at(recording, row, first, &name.function) ||
        !name_at(recording, row, first + 1, &name.file))
        return false;
    if (name.function) {
        g_array_append_val(recording->storage->frame_names, name);
        frame->naming.name_count++;
    }
    return frame->naming.name_count <= RECORDING_MAX_NAMES_PER_FRAME;
}

/* A frame comes as one row, or as one for each of its inlined functions. Its names are gathered
 * outermost first, and link_frame_names() turns them around. */
static bool load_frame(Recording *recording, sqlite3_stmt *row)
{
    GArray *frames = recording->frames;
    if (integer_at(row, 0) == frames->len + 1) {
        bool has_address = sqlite3_column_type(row, 3) != SQLITE_NULL;
        RecordedFrame frame = {
            .id = frames->len + 1,
            .binary = recording_binary(recording, integer_at(row, 1)),
            .offset = integer_at(row, 2),
            .naming.level = integer_at(row, 4),
        };
        frame.naming.address = has_address ? frame.offset + (uint64_t)integer_at(row, 3) : 0;
        if (!frame.binary || !name_at(recording, row, 5, &frame.naming.symbol) ||
            !add_frame_name(recording, &frame, row, 6))
            return false;
        g_array_append_val(frames, frame);
    }
    return frames->len && integer_at(row, 0) == frames->len &&
           add_frame_name(recording, &g_array_index(frames, RecordedFrame, frames->len - 1), row,
                          9);
}

static void link_frame_names(Recording *recording)
{
    size_t position = 0;
    for (guint i = 0; i < recording->frames->len; i++) {
        FrameNaming *naming = &g_array_index(recording->frames, RecordedFrame, i).naming;
        if (!naming->name_count)
            continue;
        FrameName *names = &g_array_index(recording->storage->frame_names, FrameName, position);
        for (size_t low = 0, high = naming->name_count - 1; low < high; low++, high--) {
            FrameName outer = names[low];
            names[low] = names[high];
            names[high] = outer;
        }
        naming->names = names;
        position += naming->name_count;
    }
}

static bool load_home(Recording *recording, sqlite3_stmt *row)
{
    const RecordedFrame *frame = recording_frame(recording, integer_at(row, 0));
    uint64_t depth = integer_at(row, 1);
    if (!frame || depth >= frame->naming.name_count)
        return false;
    FrameName *names = (FrameName *)frame->naming.names;
    return name_at(recording, row, 2, &names[frame->naming.name_count - 1 - depth].home);
}

typedef struct {
    const char *name;
    const char *sql;
    bool (*load_row)(Recording *recording, sqlite3_stmt *row);
} Dictionary;

static const Dictionary dictionaries[] = {
    {"recording",
     "SELECT start_ns, end_ns, finished, (SELECT max(id) FROM main.chunks) FROM main.recording",
     load_extent},
    {"anchors", "SELECT * FROM main.anchors", load_anchor},
    {"properties", "SELECT * FROM main.properties", load_property},
    {"warnings", "SELECT message FROM main.warnings", load_warning},
    {"losses", "SELECT source, start_ns, end_ns, count FROM main.losses", load_loss},
    {"processes", "SELECT * FROM main.processes", load_process},
    {"labels", "SELECT * FROM main.labels", load_labels},
    {"threads", "SELECT * FROM main.threads", load_thread},
    {"probes", "SELECT * FROM main.probes", load_probe},
    {"elements", "SELECT * FROM main.elements", load_element},
    {"links", "SELECT * FROM main.links", load_link},
    {"streams", "SELECT * FROM main.streams", load_stream},
    {"binaries", "SELECT * FROM main.binaries", load_binary},
    {"texts", "SELECT * FROM main.texts", load_text},
    {"name_blocks", "SELECT * FROM main.name_blocks", load_name_block},
    {"series_blocks", "SELECT data FROM main.series_blocks", load_series_block},
    {"frames",
     "SELECT f.*, i.function_id, i.file_id, i.line FROM main.frames f "
     "LEFT JOIN main.inlines i ON frame_id = id ORDER BY id, depth",
     load_frame},
};

/* It needs the frames' names to be linked. */
static const Dictionary homes = {"homes", "SELECT * FROM main.homes", load_home};

static bool load_dictionary(Recording *recording, const Dictionary *dictionary, GError **error)
{
    const StoreFile *file = recording->storage->file;
    g_autofree char *sql = schema_redirect(file->database, dictionary->sql);
    g_autoptr(sqlite3_stmt) row = database_prepare(file->database, sql);
    int result;
    /* Every row takes some bytes, unless pages have been linked in more than once. */
    int64_t rows_left = store_file_size_bytes(file);
    while ((result = sqlite3_step(row)) == SQLITE_ROW) {
        if (rows_left-- == 0 || !dictionary->load_row(recording, row)) {
            g_autofree char *reason =
                g_strdup_printf("a row of '%s' is invalid or past a limit", dictionary->name);
            return store_file_fail_damaged(file, reason, error);
        }
    }
    return result == SQLITE_DONE || store_file_fail_reading(file, error);
}

/* A caller precedes its callees, so the tree can have no cycle. */
static bool load_stack(Recording *recording, const Batch *batch, size_t row)
{
    int64_t caller_id = batch->columns[STACKS_CALLER][row];
    int64_t frame_id = batch->columns[STACKS_FRAME][row];
    const RecordedStack *caller = recording_stack(recording, caller_id);
    RecordedStack stack = {
        .caller_id = caller_id,
        .frame_id = frame_id,
        .depth = caller ? caller->depth + 1 : 0,
        .end = caller ? caller->end : MIN((uint64_t)batch->columns[STACKS_END][row], UINT8_MAX),
    };
    g_array_append_val(recording->stacks, stack);
    return (caller ? recording_frame(recording, frame_id) != NULL : !caller_id && !frame_id) &&
           batch->columns[STACKS_ID][row] == recording->stacks->len &&
           stack.depth <= RECORDING_MAX_STACK_DEPTH &&
           recording->stacks->len <= MAX_ENTRIES(recording->storage->size_bytes);
}

static bool load_stacks(Recording *recording, GError **error)
{
    g_autoptr(Scan) scan = scan_new(recording, TIMELINE_STACKS, INT64_MIN, INT64_MAX);
    const Batch *batch;
    while (scan_next(scan, &batch, error)) {
        if (!batch)
            return true;
        for (size_t row = 0; row < batch->row_count; row++) {
            if (!load_stack(recording, batch, row))
                return recording_fail_damaged(recording, "a stack is invalid or too deep", error);
        }
    }
    return false;
}

/* A scan skips rows inside SQLite, where pages that are linked in many times could hold it for
 * ever. This check notices such a page at its second visit. */
static bool check_chunk_pages(const StoreFile *file, GError **error)
{
    g_autoptr(sqlite3_stmt) check = database_prepare(file->database, "PRAGMA quick_check(chunks)");
    if (sqlite3_step(check) != SQLITE_ROW)
        return store_file_fail_reading(file, error);
    return g_strcmp0((const char *)sqlite3_column_text(check, 0), "ok") == 0 ||
           store_file_fail_damaged(file, "its pages are inconsistent", error);
}

bool recording_load(Recording *recording, GError **error)
{
    /* One transaction, since a recorder may be adding to the file. */
    const StoreFile *file = recording->storage->file;
    if (!database_execute(file->database, "BEGIN"))
        return store_file_fail_reading(file, error);
    recording->state = RECORDING_CUT_SHORT;
    for (size_t i = 0; i < G_N_ELEMENTS(dictionaries); i++) {
        if (!load_dictionary(recording, &dictionaries[i], error))
            return false;
    }
    if (!recording->anchors->len)
        return store_file_fail_damaged(file, "it ends before its first commit", error);
    link_frame_names(recording);
    recorded_events_load(recording);
    return load_dictionary(recording, &homes, error) && check_chunk_pages(file, error) &&
           load_stacks(recording, error) && coverage_load(recording, error) &&
           (database_execute(file->database, "COMMIT") || store_file_fail_reading(file, error));
}
