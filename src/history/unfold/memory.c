/* A history has what each process held at each report, and a recording has changes. */
#include "history/unfold/unfolding.h"

#include "base/clock.h"
#include "history/row_index.h"
#include "store/sorted_rows.h"

/* A process that has not been reported for this long, and for half its own interval, is no longer
 * followed. Nor are those of a host that has been silent for longer than a flush may lag. */
#define LEAST_SILENCE_NS (100 * NS_PER_MS)
#define LEAST_HOST_SILENCE_NS (10 * NS_PER_S)

/* Who holds something, as a recording's rows name that. */
typedef struct {
    int64_t kind, device, thread_id, stack_id;
} Owner;

typedef struct {
    int64_t time_ns; /* of its report */
    int64_t interval_ns;
    int64_t process_id;
    Owner owner;
    MemoryAmount amount;
} Level;

typedef struct {
    Owner owner;
    MemoryAmount held;
    MemoryAmount reported;
} Account;

static void add_row(Unfolding *unfolding, int64_t time_ns, MemoryAction action, const Owner *owner,
                    MemoryAmount amount)
{
    if (amount.count || amount.bytes) {
        store_writer_append_row(unfolding->writer, TIMELINE_MEMORY,
                                (int64_t[]){time_ns, action, owner->kind, owner->device,
                                            owner->thread_id, owner->stack_id, amount.count,
                                            amount.bytes});
    }
}

static Level level_of(Unfolding *unfolding, const DigestSample *sample)
{
    bool is_host = sample->type == PROFILE_MEM_ALLOC || sample->type == PROFILE_MEM_INUSE;
    int64_t start_ns = unfolded_time_ns(unfolding, sample->time_ns);
    Owner owner = {is_host ? MEMORY_HEAP : MEMORY_DEVICE,
                   is_host ? MEMORY_NO_DEVICE : MAX(sample->unit, MEMORY_NO_DEVICE),
                   unfolded_thread_id(unfolding, sample->task, start_ns),
                   unfolded_stack_id(unfolding->stacks, sample->stack)};
    return (Level){unfolded_time_ns(unfolding, sample->time_ns + sample->interval_ns),
                   sample->interval_ns,
                   unfolded_process(unfolding, sample->task, start_ns)->id,
                   owner,
                   {sample->count, sample->value}};
}

static int compare_levels(const void *left, const void *right)
{
    const Level *a = left, *b = right;
    return rows_compare_times(&a->process_id, &b->process_id)
               ?: rows_compare_times(&a->owner.kind, &b->owner.kind) ?: rows_compare_times(a, b);
}

static void settle(Unfolding *unfolding, GArray *accounts, int64_t time_ns, bool is_opening)
{
    FOR_EACH_ROW (Account, account, accounts) {
        MemoryAmount change = account->reported;
        memory_amount_add(&change, account->held, -1);
        add_row(unfolding, time_ns, is_opening ? MEMORY_HELD : MEMORY_GREW, &account->owner,
                (MemoryAmount){MAX(change.count, 0), MAX(change.bytes, 0)});
        add_row(unfolding, time_ns, MEMORY_SHRANK, &account->owner,
                (MemoryAmount){MAX(-change.count, 0), MAX(-change.bytes, 0)});
        account->held = account->reported;
        account->reported = (MemoryAmount){0};
    }
}

/* The reports of one process on one kind of memory. What it held in the first step did not grow
 * then, and what it held at its last report counts as freed if that is not the range's last. */
static void follow(Unfolding *unfolding, const Level *first, const Level *end, int64_t host_end_ns)
{
    g_autoptr(GArray) accounts = g_array_new(FALSE, TRUE, sizeof(Account));
    g_auto(PairTable) numbers = {0};
    int64_t start_ns = unfolded_time_ns(unfolding, unfolding->digest->start_ns);
    bool was_there = first->time_ns - start_ns <= MAX(unfolding->step_ns, first->interval_ns);
    for (const Level *level = first; level < end; level++) {
        const Owner *owner = &level->owner;
        uint32_t *number =
            ROW_INDEX_CLAIM(&numbers, owner->device, owner->thread_id, owner->stack_id);
        if (!*number)
            *number = g_array_append_vals(accounts, &(Account){.owner = *owner}, 1)->len;
        memory_amount_add(&g_array_index(accounts, Account, *number - 1).reported, level->amount,
                          1);
        if (level + 1 == end || level[1].time_ns != level->time_ns)
            settle(unfolding, accounts, level->time_ns,
                   was_there && level->time_ns == first->time_ns);
    }
    /* One that holds nothing is no longer reported. */
    bool holds = false;
    FOR_EACH_ROW (Account, account, accounts)
        holds |= account->held.bytes > 0;
    const Level *last = end - 1;
    int64_t host_silence_ns = unfolded_time_ns(unfolding, unfolding->digest->end_ns) - host_end_ns;
    if (!holds || (host_end_ns - last->time_ns < MAX(last->interval_ns / 2, LEAST_SILENCE_NS) &&
                   (host_silence_ns - LEAST_HOST_SILENCE_NS) / 2 < last->interval_ns))
        return;
    settle(unfolding, accounts, last->time_ns + 1, false);
}

/* When the process's host was last heard of. */
static int64_t host_end_ns(const Unfolding *unfolding, GHashTable *lasts, int64_t process_id)
{
    const Process *process = &g_array_index(unfolding->processes, Process, process_id - 1);
    const DigestNote *last = g_hash_table_lookup(lasts, process->host ?: "");
    return unfolded_time_ns(unfolding,
                            last ? last->time_ns + last->interval_ns : unfolding->digest->end_ns);
}

static void follow_all(Unfolding *unfolding, GArray *levels)
{
    g_autoptr(GHashTable) lasts = g_hash_table_new(g_str_hash, g_str_equal);
    FOR_EACH_ROW (DigestNote, note, unfolding->digest->notes) {
        const DigestNote *last = g_hash_table_lookup(lasts, note->host);
        if (note->kind == NOTE_COVERED && (!last || last->time_ns < note->time_ns))
            g_hash_table_insert(lasts, (char *)note->host, note);
    }
    g_array_sort(levels, compare_levels);
    const Level *all = (const Level *)levels->data;
    for (guint first = 0, end = 0; first < levels->len; first = end) {
        while (end < levels->len && all[end].process_id == all[first].process_id &&
               all[end].owner.kind == all[first].owner.kind)
            end++;
        follow(unfolding, all + first, all + end,
               host_end_ns(unfolding, lasts, all[first].process_id));
    }
}

void unfold_memory(Unfolding *unfolding)
{
    g_autoptr(GArray) levels = g_array_new(FALSE, FALSE, sizeof(Level));
    const GPtrArray *samples = unfolding->digest->samples;
    for (guint i = 0; i < samples->len; i++) {
        const DigestSample *sample = samples->pdata[i];
        if (!profile_type_is_memory(sample->type))
            continue;
        Level level = level_of(unfolding, sample);
        if (profile_type_is_level(sample->type))
            g_array_append_val(levels, level);
        else
            add_row(unfolding, unfolded_time_ns(unfolding, sample->time_ns), MEMORY_SUMMED,
                    &level.owner, level.amount);
    }
    follow_all(unfolding, levels);
}
