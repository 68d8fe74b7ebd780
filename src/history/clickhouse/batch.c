#include "history/clickhouse/batch.h"

#include <inttypes.h>

#include "base/random.h"
#include "history/clickhouse/schema.h"
#include "history/row_index.h"
#include "history/rows.h"

#define MAX_STACKS_PER_ROW 256 /* which bounds the memory of the server's blocks */

typedef struct Batch Batch;

/* Rows name its entries by a hash of their content, which is the same on every host. */
typedef struct {
    const char *table;
    void (*put)(Batch *batch, GString *row, const void *entry);
    GHashTable *ids;     /* by entry */
    GHashTable *entries; /* by id */
} Dictionary;

struct Batch {
    Link *link;
    const Digest *digest;
    uint64_t attempt;
    GHashTable *days; /* a set: those of its rows */
    Dictionary tasks, series, stacks, frames;
};

static void put_int32(GString *row, int64_t number)
{
    g_string_append_len(row, (const char *)&(int32_t){(int32_t)number}, sizeof(int32_t));
}

static void put_int64(GString *row, uint64_t number)
{
    g_string_append_len(row, (const char *)&number, sizeof number);
}

static void put_length(GString *row, size_t length)
{
    for (; length >= 0x80; length >>= 7)
        g_string_append_c(row, (char)(length | 0x80));
    g_string_append_c(row, (char)length);
}

static void put_text(GString *row, const char *text)
{
    put_length(row, strlen(text));
    g_string_append(row, text);
}

/* It frees the bytes. */
static uint64_t hash_of(GString *bytes)
{
    g_autoptr(GChecksum) checksum = g_checksum_new(G_CHECKSUM_SHA256);
    g_checksum_update(checksum, (const guchar *)bytes->str, (gssize)bytes->len);
    g_string_free(bytes, TRUE);
    uint64_t words[4];
    g_checksum_get_digest(checksum, (guint8 *)words, &(gsize){sizeof words});
    return words[0];
}

static uint64_t id_of(Batch *batch, Dictionary *dictionary, const void *entry)
{
    void *id = g_hash_table_lookup(dictionary->ids, entry);
    if (!id) {
        GString *content = g_string_new(NULL);
        dictionary->put(batch, content, entry);
        id = GSIZE_TO_POINTER(hash_of(content));
        g_hash_table_insert(dictionary->ids, (void *)entry, id);
        g_hash_table_insert(dictionary->entries, id, (void *)entry);
    }
    return GPOINTER_TO_SIZE(id);
}

static void put_labels(GString *row, const DigestTask *task)
{
    put_text(row, task->host);
    put_text(row, task->process);
    put_text(row, task->container);
    put_text(row, task->pod);
}

static void put_task(G_GNUC_UNUSED Batch *batch, GString *row, const void *entry)
{
    const DigestTask *task = entry;
    put_labels(row, task);
    put_text(row, task->command_line);
    put_text(row, task->thread);
    put_int32(row, task->pid);
    put_int32(row, task->tid);
}

static void put_series(G_GNUC_UNUSED Batch *batch, GString *row, const void *entry)
{
    const MetricSeries *series = entry;
    put_text(row, series->metric.name);
    put_text(row, series->metric.unit);
    put_text(row, series->subject.instance);
    put_text(row, series->subject.label);
    put_int32(row, series->metric.kind);
    put_int32(row, series->metric.exponent);
    put_int32(row, series->subject.kind);
    put_int32(row, series->cpu);
}

static void put_frame(G_GNUC_UNUSED Batch *batch, GString *row, const void *entry)
{
    const DigestFrame *frame = entry;
    put_text(row, frame->binary);
    put_text(row, frame->function);
    put_text(row, frame->file);
    put_int32(row, frame->kind);
    put_int32(row, frame->level);
    put_int32(row, frame->is_inlined);
}

static void put_stack(Batch *batch, GString *row, const void *entry)
{
    const DigestStack *stack = entry;
    put_int32(row, stack->end);
    put_length(row, stack->frame_count);
    for (uint32_t i = 0; i < stack->frame_count; i++)
        put_int64(row, id_of(batch, &batch->frames, stack->frames[i]));
}

/* As in a folder, a row counts at its middle, or at the edge of its flush if that lies outside. */
static void put_when(Batch *batch, GString *row, Window window)
{
    int64_t at_ns = MIN(window_middle_ns(window), batch->digest->end_ns - 1);
    at_ns = MAX(MAX(at_ns, batch->digest->start_ns), 0);
    g_hash_table_add(batch->days, GSIZE_TO_POINTER(at_ns / NS_PER_DAY));
    put_int32(row, at_ns / NS_PER_DAY);
    put_int32(row, at_ns / NS_PER_HOUR);
    put_int64(row, at_ns);
    put_int64(row, window.time_ns);
    put_int64(row, window.interval_ns);
    put_int64(row, batch->attempt);
}

static void put_head(Batch *batch, GString *row, Window window, const DigestTask *task)
{
    put_when(batch, row, window);
    put_labels(row, task);
    put_int64(row, id_of(batch, &batch->tasks, task));
}

/* A line is the hash of all that rows must share to be summed, if ids do not matter. */
static void put_line(GString *row, const DigestTask *task, const char *name,
                     const int64_t traits[4])
{
    GString *content = g_string_new(NULL);
    put_labels(content, task);
    put_text(content, task->thread);
    put_text(content, name);
    g_string_append_len(content, (const char *)traits, 4 * sizeof *traits);
    put_int64(row, hash_of(content));
}

/* What each CPU sample is worth, which saves a reader their amounts; or 0. */
static int64_t period_of(const DigestSample *sample)
{
    bool is_even =
        sample->type == PROFILE_CPU && sample->count && sample->value % sample->count == 0;
    return is_even ? sample->value / sample->count : 0;
}

static void put_samples(Batch *batch, GString *row, const DigestSample *const *samples, guint count)
{
    const DigestSample *first = samples[0];
    int64_t period_ns = period_of(first), total = 0;
    for (guint i = 0; i < count; i++) {
        period_ns = period_of(samples[i]) == period_ns ? period_ns : 0;
        total += samples[i]->value;
    }
    put_head(batch, row, (Window){first->time_ns, first->interval_ns}, first->task);
    put_line(row, first->task, "", (int64_t[4]){first->type, first->unit, period_ns});
    put_int32(row, first->type);
    put_int32(row, first->unit);
    put_int64(row, period_ns);
    put_int64(row, total);
    put_length(row, count);
    for (guint i = 0; i < count; i++) {
        const DigestStack *stack = samples[i]->stack;
        g_hash_table_insert(batch->stacks.entries, GSIZE_TO_POINTER(stack->hash), (void *)stack);
        put_int64(row, stack->hash);
    }
    put_length(row, count);
    for (guint i = 0; i < count; i++)
        put_int64(row, samples[i]->count);
    put_length(row, count);
    for (guint i = 0; i < count; i++)
        put_int64(row, samples[i]->value);
}

/* Samples that differ only in their stacks and amounts share a row. */
static void put_all_samples(Batch *batch, GString *rows)
{
    g_auto(PairTable) numbers = {0};
    g_autoptr(GPtrArray) groups = g_ptr_array_new_with_free_func((GDestroyNotify)g_ptr_array_unref);
    for (guint i = 0; i < batch->digest->samples->len; i++) {
        DigestSample *sample = batch->digest->samples->pdata[i];
        uint32_t *number = ROW_INDEX_CLAIM(&numbers, (intptr_t)sample->task, sample->type,
                                           sample->unit, sample->time_ns, sample->interval_ns);
        if (!*number || ((GPtrArray *)groups->pdata[*number - 1])->len == MAX_STACKS_PER_ROW) {
            g_ptr_array_add(groups, g_ptr_array_new());
            *number = groups->len;
        }
        g_ptr_array_add(groups->pdata[*number - 1], sample);
    }
    for (guint i = 0; i < groups->len; i++) {
        const GPtrArray *group = groups->pdata[i];
        put_samples(batch, rows, (const DigestSample *const *)group->pdata, group->len);
    }
}

static void put_all_spans(Batch *batch, GString *rows)
{
    for (guint i = 0; i < batch->digest->spans->len; i++) {
        const DigestSpans *spans = batch->digest->spans->pdata[i];
        put_head(batch, rows, (Window){spans->time_ns, spans->interval_ns}, spans->task);
        put_line(rows, spans->task, spans->name,
                 (int64_t[4]){spans->origin, spans->deadline_ns, digest_spans_are_late(spans),
                              digest_duration_class(spans->total_ns / MAX(spans->count, 1))});
        put_text(rows, spans->name);
        put_int32(rows, spans->origin);
        put_int64(rows, spans->deadline_ns);
        put_int64(rows, spans->count);
        put_int64(rows, spans->total_ns);
        put_int64(rows, spans->self_ns);
        put_int64(rows, spans->max_ns);
    }
}

static void put_all_readings(Batch *batch, GString *rows)
{
    FOR_EACH_ROW (DigestReading, reading, batch->digest->readings) {
        put_head(batch, rows, (Window){reading->time_ns, reading->duration_ns}, reading->task);
        put_int64(rows, id_of(batch, &batch->series, reading->series));
        put_int32(rows, reading->series->metric.kind);
        put_int64(rows, reading->amount);
        put_int64(rows, reading->base);
    }
}

static void put_all_notes(Batch *batch, GString *rows)
{
    FOR_EACH_ROW (DigestNote, note, batch->digest->notes) {
        put_when(batch, rows, (Window){note->time_ns, note->interval_ns});
        put_text(rows, note->host);
        put_int32(rows, note->kind);
        put_text(rows, note->key);
        put_text(rows, note->text);
        put_int64(rows, note->number);
    }
}

static void read_known_id(void *known, Cursor *row)
{
    g_hash_table_add(known, GSIZE_TO_POINTER(cursor_u64(row)));
}

/* Asking the server, rather than remembering, stays right whatever happens to its tables. */
static bool put_missing(Batch *batch, const Dictionary *dictionary, int64_t day, GString *rows,
                        GError **error)
{
    g_autoptr(GArray) ids = g_array_new(FALSE, FALSE, sizeof(uint64_t));
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, dictionary->entries);
    for (void *id; g_hash_table_iter_next(&iterator, &id, NULL);)
        g_array_append_vals(ids, &(uint64_t){GPOINTER_TO_SIZE(id)}, 1);
    g_autoptr(GHashTable) known = g_hash_table_new(NULL, NULL);
    g_autofree char *source = g_strconcat("id FROM $.", dictionary->table, NULL);
    g_autofree char *condition = g_strdup_printf("day = %" PRId64, day);
    if (!link_select_ids(batch->link, read_known_id, known, source, condition, ids, error))
        return false;
    FOR_EACH_ROW (uint64_t, id, ids) {
        if (g_hash_table_contains(known, GSIZE_TO_POINTER(*id)))
            continue;
        put_int32(rows, day);
        put_int64(rows, *id);
        dictionary->put(batch, rows,
                        g_hash_table_lookup(dictionary->entries, GSIZE_TO_POINTER(*id)));
    }
    return true;
}

static bool send_missing(Batch *batch, const Dictionary *dictionary, int64_t day, GError **error)
{
    g_autoptr(GString) rows = g_string_new(NULL);
    return put_missing(batch, dictionary, day, rows, error) &&
           link_insert(batch->link, dictionary->table, rows, error);
}

/* Each day has its own names, so that it can be dropped whole. A stack follows its frames. */
static bool send_names(Batch *batch, GError **error)
{
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, batch->days);
    for (void *key; g_hash_table_iter_next(&iterator, &key, NULL);) {
        int64_t day = (int64_t)GPOINTER_TO_SIZE(key);
        g_autoptr(GString) stacks = g_string_new(NULL);
        if (!send_missing(batch, &batch->tasks, day, error) ||
            !send_missing(batch, &batch->series, day, error) ||
            !put_missing(batch, &batch->stacks, day, stacks, error) ||
            !send_missing(batch, &batch->frames, day, error) ||
            !link_insert(batch->link, batch->stacks.table, stacks, error))
            return false;
    }
    return true;
}

/* The names go first: that asks every shard, so an attempt that cannot succeed leaves no rows. */
static bool send_rows(Batch *batch, GError **error)
{
    g_autoptr(GString) samples = g_string_new(NULL), spans = g_string_new(NULL);
    g_autoptr(GString) readings = g_string_new(NULL), notes = g_string_new(NULL);
    put_all_samples(batch, samples);
    put_all_spans(batch, spans);
    put_all_readings(batch, readings);
    put_all_notes(batch, notes);
    return send_names(batch, error) && link_insert(batch->link, "samples", samples, error) &&
           link_insert(batch->link, "spans", spans, error) &&
           link_insert(batch->link, "readings", readings, error) &&
           link_insert(batch->link, "notes", notes, error);
}

static bool commit(const Batch *batch, uint64_t id, GError **error)
{
    g_autoptr(GString) row = g_string_new(NULL);
    put_int32(row, MAX(batch->digest->end_ns, 0) / NS_PER_DAY);
    put_int64(row, batch->digest->start_ns);
    put_int64(row, batch->digest->end_ns);
    put_int64(row, id);
    put_int64(row, batch->attempt);
    return link_insert(batch->link, "batches", row, error);
}

bool batch_send(Link *link, uint64_t id, const Digest *digest, GError **error)
{
    g_autoptr(GHashTable) days = g_hash_table_new(NULL, NULL);
    Batch batch = {
        .link = link,
        .digest = digest,
        .attempt = random_id(),
        .days = days,
        .tasks = {.table = "tasks", .put = put_task},
        .series = {.table = "series", .put = put_series},
        .stacks = {.table = "stacks", .put = put_stack},
        .frames = {.table = "frames", .put = put_frame},
    };
    Dictionary *dictionaries[] = {&batch.tasks, &batch.series, &batch.stacks, &batch.frames};
    for (size_t i = 0; i < G_N_ELEMENTS(dictionaries); i++) {
        dictionaries[i]->ids = g_hash_table_new(NULL, NULL);
        dictionaries[i]->entries = g_hash_table_new(NULL, NULL);
    }
    bool is_stored = send_rows(&batch, error) && commit(&batch, id, error);
    for (size_t i = 0; i < G_N_ELEMENTS(dictionaries); i++) {
        g_hash_table_unref(dictionaries[i]->ids);
        g_hash_table_unref(dictionaries[i]->entries);
    }
    return is_stored;
}
