#include "unwind/tables.h"

#include "base/clock.h"
#include "elf/worker.h"
#include "unwind/canvas.h"
#include "unwind/service.h"

#define BUILD_TIMEOUT_NS (10 * NS_PER_S)
#define MAX_ROWS (2 << 20) /* 8 MB; past that, the tables start afresh */
#define TIDYINGS_PER_SWEEP 100
#define MAX_FAILED_FILES 4096
#define MAX_FAILURES 2 /* a worker may also die of another file, or be killed */

struct UnwindTables {
    Sink *warnings;
    Worker *worker;
    RuleSet *rules;
    GHashTable *chunks;   /* a set of UnwindChunk, by key */
    GHashTable *failures; /* counts, by binary id */
    size_t row_count;
    uint32_t age; /* in tidyings */
};

static guint hash_key(const void *key)
{
    return *(const uint64_t *)key * 0x9e3779b97f4a7c15 >> 32;
}

UnwindTables *unwind_tables_new(Sink *warnings)
{
    UnwindTables *tables = g_new0(UnwindTables, 1);
    tables->warnings = warnings;
    tables->worker = worker_new(UNWIND_SERVICE);
    tables->rules = rule_set_new(UNWIND_MAX_RULES);
    tables->chunks = g_hash_table_new_full(hash_key, g_int64_equal, g_free, NULL);
    tables->failures = g_hash_table_new(NULL, NULL);
    return tables;
}

void unwind_tables_free(UnwindTables *tables)
{
    g_hash_table_unref(tables->failures);
    g_hash_table_unref(tables->chunks);
    rule_set_free(tables->rules);
    worker_free(tables->worker);
    g_free(tables);
}

static UnwindChunk *chunk_new(uint32_t row_count)
{
    UnwindChunk *chunk = g_malloc0(sizeof(UnwindChunk) + row_count * sizeof(UnwindRow));
    chunk->row_count = row_count;
    return chunk;
}

/* The step copes with any rule, so only the rows' order and rule numbers need checking. */
static UnwindChunk *decode_chunk(UnwindTables *tables, GBytes *reply)
{
    Cursor cursor = cursor_over_bytes(reply);
    uint32_t rule_count = cursor_u32(&cursor), row_count = cursor_u32(&cursor);
    if (rule_count > CANVAS_MAX_RULES || row_count == 0 || row_count > UNWIND_CHUNK_BYTES ||
        cursor_remaining(&cursor) !=
            rule_count * sizeof(UnwindRule) + row_count * sizeof(UnwindRow))
        return NULL;

    uint16_t numbers[CANVAS_MAX_RULES];
    for (uint32_t i = 0; i < rule_count; i++) {
        UnwindRule rule;
        cursor_copy(&cursor, &rule, sizeof rule);
        numbers[i] = rule_set_add(tables->rules, &rule);
    }
    if (rule_set_count(tables->rules) == UNWIND_MAX_RULES) {
        sink_warn(tables->warnings,
                  "the table of %d distinct unwind rules is full, so some stacks through code that "
                  "first runs from now on are truncated. Starting Sonde again empties it",
                  UNWIND_MAX_RULES);
    }

    g_autofree UnwindChunk *chunk = chunk_new(row_count);
    cursor_copy(&cursor, chunk->rows, row_count * sizeof(UnwindRow));
    for (UnwindRow *row = chunk->rows; row < chunk->rows + row_count; row++) {
        bool is_in_order = row == chunk->rows ? row->offset == 0 : row->offset > row[-1].offset;
        if (!is_in_order || row->rule >= rule_count)
            return NULL;
        row->rule = numbers[row->rule];
    }
    return g_steal_pointer(&chunk);
}

static UnwindChunk *build_chunk(UnwindTables *tables, const Binary *binary, uint32_t number)
{
    TableRequest message = {binary->id, number};
    WorkerRequest request = {&message, sizeof message, &binary->fd, 1, BUILD_TIMEOUT_NS};
    void *id = GUINT_TO_POINTER(binary->id);
    guint failures = GPOINTER_TO_UINT(g_hash_table_lookup(tables->failures, id));

    while (binary->fd >= 0 && failures < MAX_FAILURES) {
        g_autoptr(GError) error = NULL;
        g_autoptr(GBytes) reply = worker_call(tables->worker, &request, &error);
        UnwindChunk *chunk = reply ? decode_chunk(tables, reply) : NULL;
        if (chunk)
            return chunk;
        g_hash_table_insert(tables->failures, id, GUINT_TO_POINTER(++failures));
        if (failures == MAX_FAILURES) {
            sink_warn(tables->warnings,
                      "cannot read the unwind tables of %s (%s), so stacks through it "
                      "follow frame pointers",
                      binary->path, error ? error->message : "they are malformed");
        }
    }
    return chunk_new(1);
}

const UnwindChunk *unwind_tables_chunk(UnwindTables *tables, const Frame *frame)
{
    uint32_t number = frame->offset >> UNWIND_CHUNK_BITS;
    uint64_t key = (uint64_t)frame->binary->id << 32 | number;
    UnwindChunk *chunk = g_hash_table_lookup(tables->chunks, &key);
    if (chunk) {
        chunk->used_age = tables->age;
        return chunk;
    }

    if (tables->row_count > MAX_ROWS) {
        g_hash_table_remove_all(tables->chunks);
        tables->row_count = 0;
    }
    chunk = build_chunk(tables, frame->binary, number);
    chunk->key = key;
    chunk->used_age = tables->age;
    tables->row_count += chunk->row_count;
    g_hash_table_add(tables->chunks, chunk);
    return chunk;
}

const RuleSet *unwind_tables_rules(const UnwindTables *tables)
{
    return tables->rules;
}

const UnwindRule *unwind_tables_find(UnwindTables *tables, const Frame *frame)
{
    const UnwindRule *rules = rule_set_rules(tables->rules);
    if (frame->binary->kind != BINARY_ELF)
        return &rules[0];

    const UnwindChunk *chunk = unwind_tables_chunk(tables, frame);
    uint16_t offset = frame->offset % UNWIND_CHUNK_BYTES;
    uint32_t low = 0;
    for (uint32_t count = chunk->row_count; count > 1; count -= count / 2) {
        if (chunk->rows[low + count / 2].offset <= offset)
            low += count / 2;
    }
    return &rules[chunk->rows[low].rule];
}

static gboolean is_unused(void *key, G_GNUC_UNUSED void *value, void *data)
{
    UnwindTables *tables = data;
    const UnwindChunk *chunk = key;
    bool is_old = tables->age - chunk->used_age > TIDYINGS_PER_SWEEP;
    tables->row_count -= is_old ? chunk->row_count : 0;
    return is_old;
}

void unwind_tables_tidy(UnwindTables *tables)
{
    worker_rest(tables->worker);
    if (++tables->age % TIDYINGS_PER_SWEEP == 0)
        g_hash_table_foreach_remove(tables->chunks, is_unused, tables);
    if (g_hash_table_size(tables->failures) > MAX_FAILED_FILES)
        g_hash_table_remove_all(tables->failures);
}
