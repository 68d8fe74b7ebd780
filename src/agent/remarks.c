#include "agent/remarks.h"

#include "agent/log.h"
#include "base/clock.h"
#include "base/units.h"

#define MAX_WARNINGS_PER_DIGEST 10
#define MAX_LOGGED_WARNINGS 200 /* in each of these intervals: */
#define LOG_INTERVAL_NS (3600 * NS_PER_S)
#define LOSS_LOG_INTERVAL_NS (60 * NS_PER_S)

struct Remarks {
    GHashTable *losses; /* counts by source, an interned string */
    GPtrArray *warnings;
    GHashTable *properties;

    GHashTable *logged; /* a set of warnings */
    int64_t logged_since_ns;
    int64_t unlogged_loss_count;
    int64_t loss_logged_ns;
};

Remarks *remarks_new(void)
{
    Remarks *remarks = g_new(Remarks, 1);
    *remarks = (Remarks){
        .losses = g_hash_table_new(NULL, NULL),
        .warnings = g_ptr_array_new_with_free_func(g_free),
        .properties = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free),
        .logged = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
        .logged_since_ns = clock_now_ns(),
    };
    return remarks;
}

void remarks_free(Remarks *remarks)
{
    g_hash_table_unref(remarks->losses);
    g_ptr_array_unref(remarks->warnings);
    g_hash_table_unref(remarks->properties);
    g_hash_table_unref(remarks->logged);
    g_free(remarks);
}

void remarks_add_loss(Remarks *remarks, const Loss *loss)
{
    void *source = (void *)g_intern_string(loss->source);
    size_t count = GPOINTER_TO_SIZE(g_hash_table_lookup(remarks->losses, source)) + loss->count;
    g_hash_table_insert(remarks->losses, source, GSIZE_TO_POINTER(count));
}

void remarks_add_warning(Remarks *remarks, const char *message)
{
    if (remarks->warnings->len < MAX_WARNINGS_PER_DIGEST &&
        !g_ptr_array_find_with_equal_func(remarks->warnings, message, g_str_equal, NULL))
        g_ptr_array_add(remarks->warnings, g_strdup(message));
}

void remarks_set_property(Remarks *remarks, const char *key, const char *value)
{
    g_hash_table_insert(remarks->properties, g_strdup(key), g_strdup(value));
}

void remarks_report(Remarks *remarks, Digest *digest, const char *host)
{
    const DigestNote blank = {digest->start_ns, digest->end_ns - digest->start_ns, .host = host};
    DigestNote note = blank;
    note.kind = NOTE_LOSS;
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, remarks->losses);
    for (void *count; g_hash_table_iter_next(&iterator, (void **)&note.key, &count);) {
        note.number = (int64_t)GPOINTER_TO_SIZE(count);
        digest_add_note(digest, &note);
    }
    g_hash_table_remove_all(remarks->losses);

    note = blank;
    note.kind = NOTE_WARNING;
    for (guint i = 0; i < remarks->warnings->len; i++) {
        note.text = remarks->warnings->pdata[i];
        digest_add_note(digest, &note);
    }
    g_ptr_array_set_size(remarks->warnings, 0);

    note.kind = NOTE_PROPERTY;
    g_hash_table_iter_init(&iterator, remarks->properties);
    while (g_hash_table_iter_next(&iterator, (void **)&note.key, (void **)&note.text))
        digest_add_note(digest, &note);
}

void remarks_log(Remarks *remarks, const Digest *digest)
{
    int64_t now_ns = clock_now_ns();
    if (now_ns - remarks->logged_since_ns > LOG_INTERVAL_NS) {
        g_hash_table_remove_all(remarks->logged);
        remarks->logged_since_ns = now_ns;
    }
    const char *source = NULL;
    for (guint i = 0; i < digest->notes->len; i++) {
        const DigestNote *note = &g_array_index(digest->notes, DigestNote, i);
        if (note->kind == NOTE_WARNING &&
            g_hash_table_size(remarks->logged) < MAX_LOGGED_WARNINGS &&
            g_hash_table_add(remarks->logged, g_strdup(note->text)))
            agent_say("warning: %s", note->text);
        if (note->kind == NOTE_LOSS) {
            remarks->unlogged_loss_count += note->number;
            source = note->key;
        }
    }
    if (source &&
        (!remarks->loss_logged_ns || now_ns - remarks->loss_logged_ns > LOSS_LOG_INTERVAL_NS)) {
        agent_say("warning: %s records were lost, the last of them of '%s'. Reports of that time "
                  "say so.",
                  units_count(remarks->unlogged_loss_count).text, source);
        remarks->unlogged_loss_count = 0;
        remarks->loss_logged_ns = now_ns;
    }
}
