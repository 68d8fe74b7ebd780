#include "store/writer.h"

#include "base/clock.h"
#include "model/script.h"
#include "store/changes.h"
#include "store/chunk.h"
#include "store/collector.h"
#include "store/recording_private.h"

struct StoreWriter {
    StoreFile *file;
    Collector *collector;
    bool reopened;
    bool has_other_clock;
    /* Later rows would refer to those of a failed commit, so a failure is final. */
    GError *failure;

    GMutex lock;          /* guards the rest */
    GByteArray *changes;  /* sealed rows and namings, in the order given */
    GArray *offsets;      /* uint64_t, for each sealed frame */
    GHashTable *name_ids; /* every name in the recording */
    uint32_t last_name_id;
    GByteArray *name_block; /* names that are not yet in `changes` */
    uint32_t name_block_first_id;
    int64_t size_bytes;
};

static StoreWriter *writer_new(void)
{
    StoreWriter *writer = g_new(StoreWriter, 1);
    *writer = (StoreWriter){
        .collector = collector_new(),
        .changes = g_byte_array_new(),
        .offsets = g_array_new(FALSE, FALSE, sizeof(uint64_t)),
        .name_ids = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
        .name_block = g_byte_array_new(),
    };
    g_mutex_init(&writer->lock);
    return writer;
}

void store_writer_free(StoreWriter *writer)
{
    g_clear_pointer(&writer->file, store_file_free);
    collector_free(writer->collector);
    g_clear_error(&writer->failure);
    g_byte_array_unref(writer->changes);
    g_array_unref(writer->offsets);
    g_hash_table_unref(writer->name_ids);
    g_byte_array_unref(writer->name_block);
    g_mutex_clear(&writer->lock);
    g_free(writer);
}

static void add_anchor(StoreWriter *writer, int64_t time_ns)
{
    int64_t wall_ahead_ns = clock_read_ns(CLOCK_REALTIME) - clock_now_ns();
    changes_add(writer->changes, CHANGE_ANCHOR, INTEGER(time_ns), INTEGER(time_ns + wall_ahead_ns));
}

static StoreWriter *begin(StoreFile *file, int64_t start_ns, GError **error)
{
    if (!file)
        return NULL;
    g_autoptr(StoreWriter) writer = writer_new();
    writer->file = file;
    g_autofree char *boot_id = NULL;
    if (g_file_get_contents("/proc/sys/kernel/random/boot_id", &boot_id, NULL, NULL))
        g_strchomp(boot_id);
    changes_add(writer->changes, CHANGE_RECORDING, INTEGER(start_ns), text_or_null(boot_id));
    add_anchor(writer, start_ns);
    return store_writer_commit(writer, error) ? g_steal_pointer(&writer) : NULL;
}

StoreWriter *store_writer_create(const char *path, int64_t start_ns, GError **error)
{
    return begin(store_file_create(path, error), start_ns, error);
}

StoreWriter *store_writer_create_in_memory(const char *name, int64_t start_ns, GError **error)
{
    return begin(store_file_create_in_memory(name, error), start_ns, error);
}

Recording *store_writer_read_back(StoreWriter *writer, GError **error)
{
    changes_add(writer->changes, CHANGE_FINISHED, INTEGER(1));
    return store_writer_commit(writer, error)
               ? recording_of_file(g_steal_pointer(&writer->file), error)
               : NULL;
}

StoreWriter *store_writer_reopen(const char *path, GError **error)
{
    Recording *recording = recording_open(path, error);
    if (!recording)
        return NULL;
    g_autoptr(StoreWriter) writer = writer_new();
    writer->reopened = true;
    for (guint i = 0; i < recording->names->len; i++) {
        g_hash_table_insert(writer->name_ids, g_strdup(recording->names->pdata[i]),
                            GUINT_TO_POINTER(++writer->last_name_id));
    }
    for (guint id = 1; id <= recording->frames->len; id++)
        g_array_append_vals(writer->offsets, &recording_frame(recording, id)->offset, 1);
    recording_free(recording);

    writer->file = store_file_reopen(path, error);
    return writer->file ? g_steal_pointer(&writer) : NULL;
}

void store_writer_scale_memory(StoreWriter *writer, size_t factor)
{
    collector_scale_memory(writer->collector, factor);
}

Sink *store_writer_sink(StoreWriter *writer)
{
    return collector_sink(writer->collector);
}

void store_writer_set_wall_clock(StoreWriter *writer, int64_t start_ns, int64_t realtime_ns)
{
    g_mutex_lock(&writer->lock);
    writer->has_other_clock = true;
    changes_add(writer->changes, CHANGE_CLEAR_ANCHORS, INTEGER(start_ns));
    changes_add(writer->changes, CHANGE_ANCHOR, INTEGER(start_ns), INTEGER(realtime_ns));
    g_mutex_unlock(&writer->lock);
}

void store_writer_append(StoreWriter *writer, TimelineId timeline, const Batch *batch)
{
    collector_append(writer->collector, timeline, batch);
}

void store_writer_append_row(StoreWriter *writer, TimelineId timeline, const int64_t *values)
{
    collector_append_row(writer->collector, timeline, values);
}

uint32_t store_writer_stack_id(StoreWriter *writer, const Stack *stack)
{
    return collector_stack_id(writer->collector, stack);
}

uint32_t store_writer_text_id(StoreWriter *writer, const char *text)
{
    return collector_text_id(writer->collector, text);
}

void store_writer_set_build_id(StoreWriter *writer, uint32_t binary_id, const char *build_id)
{
    g_mutex_lock(&writer->lock);
    changes_add(writer->changes, CHANGE_BUILD_ID,
                text_or_null(build_id && *build_id ? build_id : NULL), INTEGER(binary_id));
    g_mutex_unlock(&writer->lock);
}

static void flush_names(StoreWriter *writer)
{
    if (!writer->name_block->len)
        return;
    g_autoptr(GBytes) block = chunk_compress(writer->name_block->data, writer->name_block->len);
    changes_add(writer->changes, CHANGE_NAME_BLOCK, INTEGER(writer->name_block_first_id),
                BLOB(block));
    g_byte_array_set_size(writer->name_block, 0);
}

/* 0 stands for no name. */
static uint32_t intern_name(StoreWriter *writer, const char *text)
{
    if (!text)
        return 0;
    size_t length = strnlen(text, RECORDING_MAX_NAME_BYTES);
    g_autofree char *name = g_strndup(text, length);
    uint32_t id = GPOINTER_TO_UINT(g_hash_table_lookup(writer->name_ids, name));
    if (id)
        return id;

    id = ++writer->last_name_id;
    if (writer->name_block->len + length + 1 > RECORDING_MAX_NAME_BLOCK_BYTES)
        flush_names(writer);
    if (!writer->name_block->len)
        writer->name_block_first_id = id;
    g_byte_array_append(writer->name_block, (const uint8_t *)name, length + 1);
    g_hash_table_insert(writer->name_ids, g_steal_pointer(&name), GUINT_TO_POINTER(id));
    return id;
}

static void add_homes(StoreWriter *writer, uint32_t frame_id, const FrameNaming *naming)
{
    Value id = INTEGER(frame_id), level = INTEGER(naming->level);
    changes_add(writer->changes, CHANGE_CLEAR_HOMES, id, level);
    for (size_t depth = 0; depth < MIN(naming->name_count, RECORDING_MAX_NAMES_PER_FRAME);
         depth++) {
        const FrameName *name = &naming->names[naming->name_count - 1 - depth];
        if (name->home && g_strcmp0(name->home, name->file) != 0) {
            uint32_t home_id = intern_name(writer, name->home);
            changes_add(writer->changes, CHANGE_HOME, id, level, INTEGER(depth), INTEGER(home_id));
        }
    }
}

static void add_naming(StoreWriter *writer, uint32_t frame_id, const FrameNaming *naming)
{
    Value id = INTEGER(frame_id), level = INTEGER(naming->level);
    uint64_t offset = g_array_index(writer->offsets, uint64_t, frame_id - 1);
    Value bias = {.integer = (int64_t)(naming->address - offset), .is_null = !naming->address};
    size_t count = naming->name_count;
    FrameName outer = count ? naming->names[count - 1] : (FrameName){0};
    uint32_t symbol_id = intern_name(writer, naming->symbol);
    uint32_t function_id = intern_name(writer, outer.function);
    uint32_t file_id = intern_name(writer, outer.file);

    changes_add(writer->changes, CHANGE_CLEAR_INLINES, id, level);
    changes_add(writer->changes, CHANGE_NAMING, id, level, bias, INTEGER(symbol_id),
                INTEGER(function_id), INTEGER(file_id), INTEGER(outer.line));
    for (size_t depth = 1; depth < MIN(count, RECORDING_MAX_NAMES_PER_FRAME); depth++) {
        const FrameName *name = &naming->names[count - 1 - depth];
        function_id = intern_name(writer, name->function);
        file_id = intern_name(writer, name->file);
        changes_add(writer->changes, CHANGE_INLINE, id, level, INTEGER(depth), INTEGER(function_id),
                    INTEGER(file_id), INTEGER(name->line));
    }
    if (naming->level == NAMING_SOURCE)
        add_homes(writer, frame_id, naming);
}

static void name_script_frame(StoreWriter *writer, const StoredFrame *stored)
{
    FrameName name = script_frame_name(&stored->frame);
    if (!g_str_equal(name.function, SCRIPT_UNKNOWN_FUNCTION))
        add_naming(writer, stored->id,
                   &(FrameNaming){NAMING_SOURCE, .names = &name, .name_count = 1});
}

GArray *store_writer_seal(StoreWriter *writer, int64_t end_ns)
{
    GArray *frames;
    g_autoptr(GByteArray) changes = collector_take(writer->collector, &frames);
    g_mutex_lock(&writer->lock);
    g_byte_array_append(writer->changes, changes->data, changes->len);
    changes_add(writer->changes, CHANGE_END, INTEGER(end_ns));
    if (!writer->reopened && !writer->has_other_clock)
        add_anchor(writer, end_ns);
    for (guint i = 0; i < frames->len; i++) {
        const StoredFrame *stored = &g_array_index(frames, StoredFrame, i);
        g_array_append_val(writer->offsets, stored->frame.offset);
        if (stored->frame.binary->kind == BINARY_SCRIPT)
            name_script_frame(writer, stored);
    }
    g_mutex_unlock(&writer->lock);
    return frames;
}

void store_writer_name_frame(StoreWriter *writer, uint32_t frame_id, const FrameNaming *naming)
{
    g_mutex_lock(&writer->lock);
    g_assert(frame_id >= 1 && frame_id <= writer->offsets->len);
    add_naming(writer, frame_id, naming);
    g_mutex_unlock(&writer->lock);
}

static void write_changes(StoreWriter *writer, const GByteArray *changes)
{
    sqlite3 *database = writer->file->database;
    int result = sqlite3_exec(database, "BEGIN IMMEDIATE", NULL, NULL, NULL);
    if (result == SQLITE_OK)
        result = changes_apply(changes, database);
    if (result == SQLITE_OK)
        result = sqlite3_exec(database, "COMMIT", NULL, NULL, NULL);
    if (result != SQLITE_OK) {
        store_file_fail_writing(writer->file, result, &writer->failure);
        database_execute(database, "ROLLBACK");
    }
}

static void measure(StoreWriter *writer)
{
    int64_t size_bytes = store_file_size_bytes(writer->file);
    g_mutex_lock(&writer->lock);
    writer->size_bytes = size_bytes;
    g_mutex_unlock(&writer->lock);
}

bool store_writer_commit(StoreWriter *writer, GError **error)
{
    g_mutex_lock(&writer->lock);
    flush_names(writer);
    g_autoptr(GByteArray) changes = writer->changes;
    writer->changes = g_byte_array_new();
    g_mutex_unlock(&writer->lock);

    if (!writer->failure)
        write_changes(writer, changes);
    measure(writer);
    if (writer->failure)
        g_propagate_error(error, g_error_copy(writer->failure));
    return !writer->failure;
}

const char *store_writer_warning(StoreWriter *writer, size_t index)
{
    return collector_warning(writer->collector, index);
}

StoreTotals store_writer_totals(StoreWriter *writer)
{
    StoreTotals totals = collector_totals(writer->collector);
    g_mutex_lock(&writer->lock);
    totals.size_bytes = writer->size_bytes;
    g_mutex_unlock(&writer->lock);
    return totals;
}

bool store_writer_rename(StoreWriter *writer, const char *path, GError **error)
{
    return store_file_rename(writer->file, path, error);
}

void store_writer_withdraw(StoreWriter *writer)
{
    store_file_withdraw(writer->file);
}

bool store_writer_finish(StoreWriter *writer, GError **error)
{
    /* Adding names to a recording that was cut short does not make it whole. */
    g_mutex_lock(&writer->lock);
    if (!writer->reopened)
        changes_add(writer->changes, CHANGE_FINISHED, INTEGER(1));
    g_mutex_unlock(&writer->lock);
    if (!store_writer_commit(writer, error))
        return false;
    store_file_consolidate(writer->file);
    measure(writer);
    return true;
}
