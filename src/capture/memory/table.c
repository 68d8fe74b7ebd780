#include "capture/memory/table.h"

#include <unistd.h>

#include "base/units.h"
#include "capture/memory/owners.h"

/* No block is larger, and this keeps what a target claims from overflowing a sum. */
#define MAX_BLOCK_BYTES (INT64_C(1) << 44)
#define TIDYING_INTERVAL_NS NS_PER_S

typedef struct {
    MemoryOwners *owners;
    GHashTable *blocks; /* a set of all but ranges */
    GSequence *ranges;  /* by address; they do not overlap */
} Account;

typedef struct {
    GList age; /* a link of the table's queue, whose data is the Account */
    uint64_t address;
    MemorySpace space;
    MemoryOwner *owner;
    MemoryAmount amount;
    int64_t time_ns;
    uint64_t context;
} LiveBlock;

struct MemoryTable {
    Capture *capture;
    const MemoryOptions *options;
    const char *flag;
    GHashTable *accounts; /* by process id */
    GQueue ages;          /* of all blocks, oldest first */
    bool has_evicted;
    int64_t reported_ns;
    int64_t restated_ns;
};

static guint hash_block(const void *block)
{
    return ((const LiveBlock *)block)->address * UINT64_C(0x9e3779b97f4a7c15) >> 32;
}

static gboolean blocks_equal(const void *a, const void *b)
{
    const LiveBlock *left = a, *right = b;
    return left->address == right->address && left->space == right->space;
}

static int compare_addresses(const void *a, const void *b, G_GNUC_UNUSED void *data)
{
    uint64_t left = ((const LiveBlock *)a)->address, right = ((const LiveBlock *)b)->address;
    return (left > right) - (left < right);
}

static void free_account(void *data)
{
    g_autofree Account *account = data;
    g_hash_table_unref(account->blocks);
    g_sequence_free(account->ranges);
    memory_owners_free(account->owners);
}

static Account *find_account(const MemoryTable *table, uint32_t process_id)
{
    return g_hash_table_lookup(table->accounts, GUINT_TO_POINTER(process_id));
}

static Account *open_account(MemoryTable *table, uint32_t process_id)
{
    Account *account = find_account(table, process_id);
    if (!account) {
        account = g_new(Account, 1);
        *account = (Account){
            memory_owners_new(table->capture->sink, table->options->report_interval_ns != 0),
            g_hash_table_new_full(hash_block, blocks_equal, g_free, NULL), g_sequence_new(g_free)};
        g_hash_table_insert(table->accounts, GUINT_TO_POINTER(process_id), account);
    }
    return account;
}

static void remove_block(MemoryTable *table, LiveBlock *block, MemoryAction action, int64_t time_ns)
{
    Account *account = block->age.data;
    memory_owners_change(account->owners, block->owner, action, block->amount, time_ns);
    g_queue_unlink(&table->ages, &block->age);
    if (block->space == SPACE_MAPPED)
        g_sequence_remove(g_sequence_lookup(account->ranges, block, compare_addresses, NULL));
    else
        g_hash_table_remove(account->blocks, block);
}

static void insert_block(MemoryTable *table, Account *account, LiveBlock contents)
{
    LiveBlock *block = g_new(LiveBlock, 1);
    *block = contents;
    block->age = (GList){.data = account};
    g_queue_push_tail_link(&table->ages, &block->age);
    if (block->space == SPACE_MAPPED)
        g_sequence_insert_sorted(account->ranges, block, compare_addresses, NULL);
    else
        g_hash_table_add(account->blocks, block);
}

static void evict_the_oldest(MemoryTable *table, int64_t time_ns)
{
    uint32_t limit = table->options->allocated_addresses_lru_len;
    if (table->ages.length > limit && !table->has_evicted) {
        table->has_evicted = true;
        sink_warn(table->capture->sink,
                  "%s follows at most %s live blocks. The oldest were evicted and count as freed, "
                  "so memory in use is too low",
                  table->flag, units_count(limit).text);
    }
    while (table->ages.length > limit)
        remove_block(table, (LiveBlock *)table->ages.head, MEMORY_EVICTED, time_ns);
}

/* The last part of a range to go takes its count along. */
static void cut_range(MemoryTable *table, LiveBlock *range, uint64_t start, uint64_t end,
                      int64_t time_ns)
{
    Account *account = range->age.data;
    uint64_t range_end = range->address + range->amount.bytes;
    int64_t head_bytes = start > range->address ? (int64_t)(start - range->address) : 0;
    int64_t tail_bytes = end < range_end ? (int64_t)(range_end - end) : 0;
    if (!head_bytes && !tail_bytes) {
        remove_block(table, range, MEMORY_FREED, time_ns);
        return;
    }
    memory_owners_change(account->owners, range->owner, MEMORY_FREED,
                         (MemoryAmount){0, range->amount.bytes - head_bytes - tail_bytes}, time_ns);
    if (head_bytes && tail_bytes) {
        insert_block(
            table, account,
            (LiveBlock){
                .address = end, SPACE_MAPPED, range->owner, {0, tail_bytes}, range->time_ns, 0});
    }
    range->address = head_bytes ? range->address : end;
    range->amount.bytes = head_bytes ?: tail_bytes;
}

static bool cut_ranges(MemoryTable *table, Account *account, const BlockEvent *event,
                       uint64_t size_bytes, int64_t newest_ns)
{
    uint64_t page_mask = getpagesize() - 1;
    uint64_t end = event->address + ((MIN(size_bytes, MAX_BLOCK_BYTES) + page_mask) & ~page_mask);
    GSequenceIter *next = g_sequence_iter_prev(g_sequence_search(
        account->ranges, &(LiveBlock){.address = event->address}, compare_addresses, NULL));
    bool has_cut = false;
    while (!g_sequence_iter_is_end(next) && ((LiveBlock *)g_sequence_get(next))->address < end) {
        LiveBlock *range = g_sequence_get(next);
        next = g_sequence_iter_next(next);
        if (range->address + range->amount.bytes > event->address && range->time_ns <= newest_ns) {
            cut_range(table, range, event->address, end, event->time_ns);
            has_cut = true;
        }
    }
    return has_cut;
}

static LiveBlock *find_block(const Account *account, const BlockEvent *event)
{
    return g_hash_table_lookup(account->blocks,
                               &(LiveBlock){.address = event->address, .space = event->space});
}

void memory_table_add(MemoryTable *table, const BlockEvent *event, const MemoryChange *change,
                      uint64_t context)
{
    Account *account = open_account(table, event->process_id);
    MemoryAmount amount = {change->amount.count,
                           (int64_t)MIN((uint64_t)change->amount.bytes, MAX_BLOCK_BYTES)};
    bool is_live = change->action == MEMORY_ALLOCATED;
    if (is_live && event->space == SPACE_MAPPED) {
        if (!amount.bytes || event->address > UINT64_MAX - 2 * MAX_BLOCK_BYTES)
            return;
        cut_ranges(table, account, event, amount.bytes, INT64_MAX);
    }
    LiveBlock *old = is_live ? find_block(account, event) : NULL;
    if (old)
        remove_block(table, old, MEMORY_FREED, event->time_ns);

    MemoryOwner *owner = memory_owners_find(account->owners, change);
    memory_owners_change(account->owners, owner, change->action, amount, event->time_ns);
    if (is_live) {
        insert_block(
            table, account,
            (LiveBlock){
                .address = event->address, event->space, owner, amount, event->time_ns, context});
        evict_the_oldest(table, event->time_ns);
    }
}

void memory_table_release(MemoryTable *table, const BlockEvent *event)
{
    Account *account = find_account(table, event->process_id);
    LiveBlock *block = account ? find_block(account, event) : NULL;
    if (block && block->time_ns <= event->time_ns)
        remove_block(table, block, MEMORY_FREED, event->time_ns);
}

bool memory_table_unmap(MemoryTable *table, const BlockEvent *event, uint64_t size_bytes)
{
    Account *account = find_account(table, event->process_id);
    bool has_cut = account && cut_ranges(table, account, event, size_bytes, event->time_ns);
    evict_the_oldest(table, event->time_ns);
    return has_cut;
}

void memory_table_release_context(MemoryTable *table, const BlockEvent *event, uint64_t context)
{
    Account *account = find_account(table, event->process_id);
    g_autoptr(GList) blocks = account && context ? g_hash_table_get_keys(account->blocks) : NULL;
    for (const GList *link = blocks; link; link = link->next) {
        LiveBlock *block = link->data;
        if (block->context == context && block->time_ns <= event->time_ns)
            remove_block(table, block, MEMORY_FREED, event->time_ns);
    }
}

static void unlink_block(void *block, void *table)
{
    g_queue_unlink(&((MemoryTable *)table)->ages, &((LiveBlock *)block)->age);
}

void memory_table_end_process(MemoryTable *table, uint32_t process_id, int64_t time_ns,
                              bool has_exited)
{
    Account *account = find_account(table, process_id);
    if (!account)
        return;
    memory_owners_report(account->owners, time_ns - 1, false);
    memory_owners_empty(account->owners, has_exited ? MEMORY_EXITED : MEMORY_FREED, time_ns);
    memory_owners_report(account->owners, time_ns, false);
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, account->blocks);
    for (void *block; g_hash_table_iter_next(&iterator, &block, NULL);)
        unlink_block(block, table);
    g_sequence_foreach(account->ranges, unlink_block, table);
    g_hash_table_remove(table->accounts, GUINT_TO_POINTER(process_id));
}

static void report(MemoryTable *table, int64_t time_ns, bool restates)
{
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, table->accounts);
    for (Account *account; g_hash_table_iter_next(&iterator, NULL, (void **)&account);)
        memory_owners_report(account->owners, time_ns, restates);
    table->reported_ns = time_ns;
    table->restated_ns = restates ? time_ns : table->restated_ns;
}

void memory_table_tick(MemoryTable *table, int64_t time_ns)
{
    const MemoryOptions *options = table->options;
    bool restates = options->restate_interval_ns &&
                    time_ns - table->restated_ns >= options->restate_interval_ns;
    if (restates ||
        time_ns - table->reported_ns >= (options->report_interval_ns ?: TIDYING_INTERVAL_NS))
        report(table, time_ns, restates);
}

MemoryTable *memory_table_new(Capture *capture, const MemoryOptions *options, const char *flag)
{
    MemoryTable *table = g_new(MemoryTable, 1);
    *table =
        (MemoryTable){capture, options, flag, g_hash_table_new_full(NULL, NULL, NULL, free_account),
                      .reported_ns = clock_now_ns()};
    return table;
}

void memory_table_free(MemoryTable *table, int64_t end_ns)
{
    report(table, end_ns, table->options->restate_interval_ns != 0);
    g_hash_table_unref(table->accounts);
    g_free(table);
}
