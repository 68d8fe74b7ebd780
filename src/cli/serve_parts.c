#include "cli/serve_parts.h"

#include "base/clock.h"

#define MAX_PARTS 4
#define MAX_STACK_NODES 4000000 /* in all parts but the latest */
/* A host that was cut off sends its past late, and that moves neither end of the history. */
#define TRUSTED_NS (30 * NS_PER_S)

/* What a range's catalog came to. */
typedef struct {
    int64_t from_ns;
    int64_t to_ns;
    uint64_t sum; /* 0 if unknown */
} Mark;

typedef struct {
    HistoryPart part;
    char *key;
    Mark mark;
    int64_t checked_ns;
} Entry;

struct Parts {
    GPtrArray *entries; /* Entry, the latest first */
    Mark latest;
};

static void entry_free(void *data)
{
    Entry *entry = data;
    g_clear_pointer(&entry->part.tracks, tracks_free);
    reader_clear(&entry->part.reader);
    g_free(entry->key);
    g_free(entry);
}

Parts *parts_new(void)
{
    Parts *parts = g_new0(Parts, 1);
    parts->entries = g_ptr_array_new_with_free_func(entry_free);
    return parts;
}

void parts_free(Parts *parts)
{
    g_ptr_array_unref(parts->entries);
    g_free(parts);
}

/* The query's range lies within the history's, so a range that grows or expires gets a new key. */
static char *key_of(const Reader *wanted, const HistoryQuery *query)
{
    const FilterText *text = &wanted->filter_text;
    char **lists[] = {text->hosts,   text->processes, text->containers, text->pods,   text->pids,
                      text->threads, text->cpus,      text->elements,   text->streams};
    GString *key = g_string_new(NULL);
    g_string_printf(key, "%" G_GINT64_FORMAT " %" G_GINT64_FORMAT " %d %s", query->from_ns,
                    query->to_ns, text->to != NULL, wanted->step ?: "chosen");
    for (size_t i = 0; i < G_N_ELEMENTS(lists); i++) {
        for (char **item = lists[i]; item && *item; item++)
            g_string_append_printf(key, " %zu %zu %s", i, strlen(*item), *item);
    }
    return g_string_free(key, FALSE);
}

static bool is_of_range(const Mark *mark, const HistoryQuery *query)
{
    return mark->from_ns == query->from_ns && mark->to_ns == query->to_ns;
}

static Entry *read_entry(const Parts *parts, const Reader *wanted, GError **error)
{
    Reader reader = *wanted;
    bool is_read = reader_reopen(&reader, error);
    Entry *entry = g_new(Entry, 1);
    *entry = (Entry){
        {.reader = {.recording = reader.recording,
                    .filter = reader.filter,
                    .type = reader.type,
                    .query = reader.query}},
        key_of(wanted, &reader.query),
        {reader.query.from_ns, reader.query.to_ns,
         is_of_range(&parts->latest, &reader.query) ? parts->latest.sum : 0},
        clock_now_ns(),
    };
    if (!is_read)
        g_clear_pointer(&entry, entry_free);
    return entry;
}

static void trim(GPtrArray *entries)
{
    guint kept = 1;
    for (size_t nodes = 0; kept < MIN(entries->len, MAX_PARTS); kept++) {
        nodes += ((Entry *)entries->pdata[kept])->part.reader.recording->stacks->len;
        if (nodes > MAX_STACK_NODES)
            break;
    }
    g_ptr_array_set_size(entries, (int)kept);
}

HistoryPart *parts_get(Parts *parts, const Reader *wanted, GError **error)
{
    g_auto(HistoryQuery) query = {0};
    if (!history_query_parse(&query, wanted->history, &wanted->filter_text, error))
        return NULL;
    g_autofree char *key = key_of(wanted, &query);
    Entry *entry = NULL;
    for (guint i = 0; i < parts->entries->len && !entry; i++) {
        if (g_str_equal(((Entry *)parts->entries->pdata[i])->key, key))
            entry = g_ptr_array_steal_index(parts->entries, i);
    }
    if (entry && clock_now_ns() - entry->checked_ns > TRUSTED_NS)
        g_clear_pointer(&entry, entry_free);
    entry = entry ?: read_entry(parts, wanted, error);
    if (!entry)
        return NULL;
    g_ptr_array_insert(parts->entries, 0, entry);
    trim(parts->entries);
    return &entry->part;
}

void parts_check(Parts *parts, const HistoryQuery *query, const HistoryCatalog *catalog)
{
    uint64_t sum = 1 + catalog->services->len;
    for (guint i = 0; i < catalog->services->len; i++)
        sum += (uint64_t)g_array_index(catalog->services, HistoryService, i).cpu_ns;
    for (guint i = 0; i < catalog->steps->len; i++)
        sum += (uint64_t)g_array_index(catalog->steps, HistoryStep, i).interval_ns;
    parts->latest = (Mark){query->from_ns, query->to_ns, sum};
    for (guint i = parts->entries->len; i-- > 0;) {
        Entry *entry = parts->entries->pdata[i];
        if (is_of_range(&entry->mark, query) && entry->mark.sum == sum)
            entry->checked_ns = clock_now_ns();
        else if (is_of_range(&entry->mark, query) ||
                 (!entry->mark.sum && entry->mark.from_ns < query->to_ns &&
                  entry->mark.to_ns > query->from_ns))
            g_ptr_array_remove_index(parts->entries, i);
    }
}
