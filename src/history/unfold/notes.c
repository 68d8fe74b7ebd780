/* The hosts, when their agents ran, and what those had to say. */
#include "history/unfold/unfolding.h"

#define MAX_WARNINGS 20

static void add_host(Unfolding *unfolding, const char *host)
{
    g_hash_table_add(unfolding->hosts, (char *)host);
}

/* Where processes are chosen, a host that had none of them does not count. */
static void find_hosts(Unfolding *unfolding)
{
    const Digest *digest = unfolding->digest;
    const HistoryQuery *query = unfolding->query;
    for (guint i = 0; i < digest->samples->len; i++)
        add_host(unfolding, ((const DigestSample *)digest->samples->pdata[i])->task->host);
    for (guint i = 0; i < digest->spans->len; i++)
        add_host(unfolding, ((const DigestSpans *)digest->spans->pdata[i])->task->host);
    FOR_EACH_ROW (DigestReading, reading, digest->readings) {
        if (series_is_of_task(reading->series))
            add_host(unfolding, reading->task->host);
    }
    if (g_hash_table_size(unfolding->hosts) &&
        (query->processes || query->containers || query->pods))
        return;
    FOR_EACH_ROW (DigestReading, reading, digest->readings)
        add_host(unfolding, reading->task->host);
    FOR_EACH_ROW (DigestNote, note, digest->notes) {
        if (note->kind == NOTE_COVERED)
            add_host(unfolding, note->host);
    }
}

static bool is_about(const Unfolding *unfolding, const DigestNote *note, NoteKind kind)
{
    return note->kind == kind &&
           (!*note->host || g_hash_table_contains(unfolding->hosts, note->host));
}

static void add_times(Unfolding *unfolding)
{
    FOR_EACH_ROW (DigestNote, note, unfolding->digest->notes) {
        int64_t start_ns = unfolded_time_ns(unfolding, note->time_ns);
        int64_t end_ns = unfolded_time_ns(unfolding, note->time_ns + note->interval_ns);
        if (is_about(unfolding, note, NOTE_LOSS) && note->number > 0)
            unfolding->sink->loss(unfolding->sink,
                                  &(Loss){note->key, start_ns, end_ns, note->number});
        if (!is_about(unfolding, note, NOTE_COVERED))
            continue;
        int64_t row[] = {start_ns, end_ns - start_ns,
                         store_writer_text_id(unfolding->writer, note->host), note->number};
        store_writer_append_row(unfolding->writer, TIMELINE_COVERAGE, row);
    }
}

/* The latest come first, after any that are about the history itself. */
static void add_warnings(Unfolding *unfolding)
{
    const GArray *notes = unfolding->digest->notes;
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    bool has_hosts = g_hash_table_size(unfolding->hosts) > 1;
    FOR_EACH_ROW (DigestNote, note, notes) {
        if (note->kind == NOTE_WARNING && !*note->host)
            sink_warn(unfolding->sink, "%s", note->text);
    }
    for (guint i = notes->len; i-- > 0;) {
        const DigestNote *note = &g_array_index(notes, DigestNote, i);
        if (is_about(unfolding, note, NOTE_WARNING) && *note->host &&
            g_hash_table_add(seen, (char *)note->text) && g_hash_table_size(seen) <= MAX_WARNINGS)
            sink_warn(unfolding->sink, "%s%s%s", has_hosts ? note->host : "", has_hosts ? ": " : "",
                      note->text);
    }
    if (g_hash_table_size(seen) > MAX_WARNINGS)
        sink_warn(unfolding->sink, "and %u more warnings; a shorter time shows them",
                  g_hash_table_size(seen) - MAX_WARNINGS);
}

/* These would make readers take the recording for what it is not. */
static bool is_reserved(const char *key)
{
    static const char *const keys[] = {"command",
                                       "exit_status",
                                       "host",
                                       "sched",
                                       IMPORT_FORMAT_PROPERTY,
                                       DEFAULT_TYPE_PROPERTY,
                                       "frequency_hz",
                                       LOWEST_FREQUENCY_PROPERTY,
                                       HOSTS_LEFT_OUT_PROPERTY,
                                       NULL};
    return g_strv_contains(keys, key) || g_str_has_prefix(key, "samples_");
}

static bool is_queue_count(const char *key)
{
    static const char *const counts[] = {"dequeued_by_length",
                                         "dequeued_by_interval",
                                         "time_backtracked",
                                         "overwritten",
                                         "pending",
                                         NULL};
    return (g_str_has_prefix(key, "heap_") || g_str_has_prefix(key, "gpu_")) &&
           g_strv_contains(counts, strchr(key, '_') + 1);
}

/* Of one that differed, between hosts or over time: the higher if it is a threshold or one of the
 * memory queue's counts, else none. */
static const char *reconcile(const char *key, const char *first, const char *second)
{
    if (first == second || !first)
        return first;
    if (!g_str_equal(key, "min_block_ns") && !g_str_equal(key, "heap_interval_bytes") &&
        !is_queue_count(key))
        return NULL;
    return g_ascii_strtoll(first, NULL, 10) > g_ascii_strtoll(second, NULL, 10) ? first : second;
}

static void add_properties(Unfolding *unfolding)
{
    g_autoptr(GHashTable) values = g_hash_table_new(NULL, NULL);
    FOR_EACH_ROW (DigestNote, note, unfolding->digest->notes) {
        void *known;
        if (!is_about(unfolding, note, NOTE_PROPERTY) || is_reserved(note->key))
            continue;
        if (!g_hash_table_lookup_extended(values, note->key, NULL, &known))
            known = (char *)note->text;
        g_hash_table_insert(values, (char *)note->key,
                            (char *)reconcile(note->key, known, note->text));
    }
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, values);
    for (void *key, *value; g_hash_table_iter_next(&iterator, &key, &value);) {
        if (value)
            unfolding->sink->property(unfolding->sink, key, value);
    }
    g_autofree char **hosts = (char **)g_hash_table_get_keys_as_array(unfolding->hosts, NULL);
    if (hosts[0] && !hosts[1])
        unfolding->sink->property(unfolding->sink, "host", hosts[0]);
}

/* What was stored may be coarser than what was asked for. */
static int64_t find_step_ns(const Unfolding *unfolding)
{
    const Digest *digest = unfolding->digest;
    int64_t length_ns = digest->end_ns - digest->start_ns, step_ns = unfolding->query->step_ns;
    for (guint i = 0; !unfolding->query->sums_stacks_whole && i < digest->samples->len; i++)
        step_ns = MAX(step_ns, ((const DigestSample *)digest->samples->pdata[i])->interval_ns);
    FOR_EACH_ROW (DigestNote, note, digest->notes) {
        if (is_about(unfolding, note, NOTE_COVERED))
            step_ns = MAX(step_ns, note->interval_ns);
    }
    return unfolding->query->step_ns ? MIN(step_ns, length_ns) : length_ns;
}

void unfold_notes(Unfolding *unfolding)
{
    find_hosts(unfolding);
    add_times(unfolding);
    add_warnings(unfolding);
    add_properties(unfolding);
    unfolding->step_ns = find_step_ns(unfolding);
    sink_set_number(unfolding->sink, STEP_PROPERTY, unfolding->step_ns);
}
