#include "agent/levels.h"

struct Levels {
    Sums *held;
    /* Who the threads were in the last report, as tasks of a digest that has nothing else. */
    Digest *names;
    GHashTable *tasks;
};

Levels *levels_new(void)
{
    Levels *levels = g_new(Levels, 1);
    *levels = (Levels){sums_new(), digest_new(0, 0), g_hash_table_new(NULL, NULL)};
    return levels;
}

void levels_free(Levels *levels)
{
    sums_free(levels->held);
    digest_free(levels->names);
    g_hash_table_unref(levels->tasks);
    g_free(levels);
}

void levels_apply(Levels *levels, const StackSum *changes)
{
    sums_add_stack(levels->held, changes);
}

bool levels_hold_any(const Levels *levels)
{
    return g_hash_table_size(levels->held->stacks) > 0;
}

void levels_want_names(const Levels *levels, Namer *namer)
{
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, levels->held->stacks);
    for (const StackSum *sum; g_hash_table_iter_next(&iterator, (void **)&sum, NULL);) {
        if (sum->value > 0)
            namer_want(namer, &sum->stack);
    }
}

static void add_row(Digest *digest, const DigestTask *task, const StackSum *sum,
                    const DigestStack *stack)
{
    digest_add_sample(digest, &(DigestSample){
                                  digest->start_ns,
                                  digest->end_ns - digest->start_ns,
                                  task,
                                  stack ?: digest_stack(digest, NULL, 0, STACK_COMPLETE),
                                  sum->type,
                                  sum->unit,
                                  stack ? sum->count : 0,
                                  stack ? sum->value : 0,
                              });
}

void levels_report(Levels *levels, Digest *digest, Namer *namer, TaskFinder find_task, void *data)
{
    Digest *last_names = levels->names;
    g_autoptr(GHashTable) last_tasks = levels->tasks;
    levels->names = digest_new(0, 0);
    levels->tasks = g_hash_table_new(NULL, NULL);
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, levels->held->stacks);
    for (const StackSum *sum; g_hash_table_iter_next(&iterator, (void **)&sum, NULL);) {
        void *id = GUINT_TO_POINTER(sum->thread_id);
        const DigestTask *last = g_hash_table_lookup(last_tasks, id);
        last = last ? digest_task(digest, last) : NULL;
        const DigestTask *task = find_task(data, digest, sum->thread_id) ?: last;
        if (last && last != task)
            add_row(digest, last, sum, NULL);
        if (task)
            add_row(digest, task, sum,
                    sum->value > 0 ? namer_convert(namer, digest, &sum->stack) : NULL);
        if (task && sum->value > 0)
            g_hash_table_insert(levels->tasks, id, (void *)digest_task(levels->names, task));
        else
            g_hash_table_iter_remove(&iterator);
    }
    digest_free(last_names);
}
