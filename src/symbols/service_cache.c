#include "symbols/service_cache.h"

#include <malloc.h>

#include "base/resident.h"

enum {
    MAX_ENTRIES = 256,
    HEAP_BUDGET_BYTES = 18 << 20,
    /* What cannot be given back may fill the budget alone, and work still needs room. */
    HEAP_HEADROOM_BYTES = 6 << 20,
};

static GQueue entries = G_QUEUE_INIT; /* the last used first */
static int64_t heap_limit_bytes = HEAP_BUDGET_BYTES;

static void drop_oldest(void)
{
    CacheEntry *entry = g_queue_pop_tail(&entries);
    g_clear_pointer(&entry->resolver, resolver_free);
    g_clear_pointer(&entry->perf_map, perf_map_free);
    g_free(entry);
}

CacheEntry *service_cache_use(uint32_t key)
{
    GList *link = entries.head;
    while (link && ((CacheEntry *)link->data)->key != key)
        link = link->next;
    if (link) {
        g_queue_unlink(&entries, link);
        g_queue_push_head_link(&entries, link);
        return link->data;
    }
    if (entries.length == MAX_ENTRIES)
        drop_oldest();
    CacheEntry *entry = g_new0(CacheEntry, 1);
    entry->key = key;
    g_queue_push_head(&entries, entry);
    return entry;
}

static bool is_over_budget(void)
{
    malloc_trim(0);
    return resident_read(0).private_bytes > HEAP_BUDGET_BYTES;
}

void service_cache_shrink(void)
{
    Resolver *current = ((CacheEntry *)g_queue_peek_head(&entries))->resolver;
    if (current)
        resolver_trim(current);
    if (resident_read(0).private_bytes <= heap_limit_bytes)
        return;
    while (entries.length > 1 && is_over_budget())
        drop_oldest();
    if (current && is_over_budget())
        resolver_forget_sources(current);
    malloc_trim(0);
    heap_limit_bytes = MAX(HEAP_BUDGET_BYTES, resident_read(0).private_bytes + HEAP_HEADROOM_BYTES);
}
