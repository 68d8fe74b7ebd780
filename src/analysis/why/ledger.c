#include "analysis/why/ledger.h"

Entry *ledger_add(Ledger *ledger, const char *name, int64_t ns, int64_t count)
{
    if (!ledger->entries) {
        ledger->entries = g_ptr_array_new_with_free_func(g_free);
        ledger->by_name = g_hash_table_new(NULL, NULL);
    }
    Entry *entry = g_hash_table_lookup(ledger->by_name, name);
    if (!entry) {
        entry = g_new0(Entry, 1);
        entry->name = name;
        g_ptr_array_add(ledger->entries, entry);
        g_hash_table_insert(ledger->by_name, (char *)name, entry);
    }
    entry->ns += ns;
    entry->count += count;
    ledger->ns += ns;
    ledger->count += count;
    return entry;
}

void ledger_add_all(Ledger *ledger, const Ledger *other)
{
    for (guint i = 0; i < ledger_length(other); i++) {
        const Entry *entry = other->entries->pdata[i];
        ledger_add(ledger, entry->name, entry->ns, entry->count);
    }
}

const Entry *ledger_find(const Ledger *ledger, const char *name)
{
    return ledger->entries ? g_hash_table_lookup(ledger->by_name, name) : NULL;
}

int64_t ledger_ns(const Ledger *ledger, const char *name)
{
    const Entry *entry = ledger_find(ledger, name);
    return entry ? entry->ns : 0;
}

const Entry *ledger_most_grown(const Ledger *ledger, const Ledger *usual, double scale,
                               double *growth_ns)
{
    const Entry *most = NULL;
    *growth_ns = 0;
    for (guint i = 0; i < ledger_length(ledger); i++) {
        const Entry *entry = ledger->entries->pdata[i];
        double grown_ns = (double)entry->ns - scale * (double)ledger_ns(usual, entry->name);
        if (!most || grown_ns > *growth_ns) {
            most = entry;
            *growth_ns = grown_ns;
        }
    }
    return most;
}

void ledger_clear(Ledger *ledger)
{
    if (ledger->entries) {
        g_ptr_array_unref(ledger->entries);
        g_hash_table_unref(ledger->by_name);
    }
    *ledger = (Ledger){0};
}
