#include "capture/memory/sorter.h"

typedef struct {
    GList link;
    int64_t time_ns;
} Held;

struct Sorter {
    uint32_t length;
    int64_t interval_ns;
    SorterOutput output;
    void *data;
    GQueue held; /* in order; an item is nearly always among the latest */
    int64_t left_ns;
    SorterCounts counts;
};

Sorter *sorter_new(uint32_t length, int64_t interval_ns, SorterOutput output, void *data)
{
    Sorter *sorter = g_new(Sorter, 1);
    *sorter = (Sorter){length, interval_ns, output, data, .left_ns = INT64_MIN};
    return sorter;
}

static void let_out(Sorter *sorter)
{
    g_autofree Held *held = (Held *)g_queue_pop_head_link(&sorter->held);
    sorter->counts.time_backtracked += held->time_ns < sorter->left_ns;
    sorter->left_ns = MAX(sorter->left_ns, held->time_ns);
    sorter->output(sorter->data, held->time_ns, held->link.data);
}

void sorter_free(Sorter *sorter)
{
    while (sorter->held.length)
        let_out(sorter);
    g_free(sorter);
}

void sorter_add(Sorter *sorter, int64_t time_ns, void *item)
{
    GList *before = sorter->held.tail;
    while (before && ((Held *)before)->time_ns > time_ns)
        before = before->prev;
    Held *held = g_new(Held, 1);
    *held = (Held){{.data = item}, time_ns};
    g_queue_insert_after_link(&sorter->held, before, &held->link);
    if (sorter->held.length > sorter->length) {
        sorter->counts.dequeued_by_length++;
        let_out(sorter);
    }
}

void sorter_advance(Sorter *sorter, int64_t now_ns)
{
    while (sorter->held.length &&
           ((Held *)sorter->held.head)->time_ns <= now_ns - sorter->interval_ns) {
        sorter->counts.dequeued_by_interval++;
        let_out(sorter);
    }
}

SorterCounts sorter_counts(const Sorter *sorter)
{
    SorterCounts counts = sorter->counts;
    counts.pending = sorter->held.length;
    return counts;
}
