#include "agent/sums.h"

/* Further late spans are still counted exactly, but lose their own times. */
#define MAX_LONE_SPANS 100

static guint hash_stack_sum(const void *key)
{
    const StackSum *sum = key;
    return stack_hash(&sum->stack) + sum->thread_id * 0x9e3779b1 + sum->unit * 31 + sum->type;
}

static gboolean stack_sums_equal(const void *first, const void *second)
{
    const StackSum *a = first, *b = second;
    return a->type == b->type && a->thread_id == b->thread_id && a->unit == b->unit &&
           stacks_equal(&a->stack, &b->stack);
}

static void free_stack_sum(void *sum)
{
    stack_free(((StackSum *)sum)->copy);
    g_free(sum);
}

static guint hash_span_sum(const void *key)
{
    const SpanSum *sum = key;
    return (sum->thread_id * 0x9e3779b1 + sum->probe_id) * 0x85ebca6b + sum->duration_class +
           (guint)sum->late_start_ns;
}

static bool is_late(const SpanSum *sum)
{
    return sum->deadline_ns && sum->max_ns > sum->deadline_ns;
}

static gboolean span_sums_equal(const void *first, const void *second)
{
    const SpanSum *a = first, *b = second;
    return a->thread_id == b->thread_id && a->probe_id == b->probe_id &&
           a->duration_class == b->duration_class && a->late_start_ns == b->late_start_ns &&
           a->deadline_ns == b->deadline_ns && is_late(a) == is_late(b);
}

Sums *sums_new(void)
{
    Sums *sums = g_new(Sums, 1);
    *sums = (Sums){g_hash_table_new_full(hash_stack_sum, stack_sums_equal, free_stack_sum, NULL),
                   g_hash_table_new_full(hash_span_sum, span_sums_equal, g_free, NULL), 0};
    return sums;
}

void sums_free(Sums *sums)
{
    g_hash_table_unref(sums->stacks);
    g_hash_table_unref(sums->spans);
    g_free(sums);
}

StackSum *sums_add_stack(Sums *sums, const StackSum *addend)
{
    StackSum *sum = g_hash_table_lookup(sums->stacks, addend);
    if (sum) {
        sum->count += addend->count;
        sum->value += addend->value;
        return sum;
    }
    sum = g_new(StackSum, 1);
    *sum = *addend;
    sum->copy = stack_copy(&addend->stack);
    sum->stack = *sum->copy;
    g_hash_table_add(sums->stacks, sum);
    return sum;
}

/* A target chooses its spans' weights and durations, so sums stop short of overflowing. */
static void add_product(int64_t *sum, int64_t duration_ns, int64_t weight)
{
    *sum = MIN(*sum + MIN(duration_ns, INT64_MAX / 4 / weight) * weight, INT64_MAX / 4);
}

void sums_add_span(Sums *sums, uint32_t thread_id, const Span *span, int64_t deadline_ns)
{
    SpanSum key = {thread_id, span->probe_id, digest_duration_class(span->duration_ns),
                   .deadline_ns = deadline_ns, .max_ns = span->duration_ns};
    if (is_late(&key) && span->weight == 1 && sums->lone_span_count < MAX_LONE_SPANS) {
        key.late_start_ns = span->start_ns;
        sums->lone_span_count++;
    }
    SpanSum *sum = g_hash_table_lookup(sums->spans, &key);
    if (!sum) {
        sum = g_new(SpanSum, 1);
        *sum = key;
        g_hash_table_add(sums->spans, sum);
    }
    int64_t weight = MAX(span->weight, 1);
    sum->count += weight;
    add_product(&sum->total_ns, span->duration_ns, weight);
    add_product(&sum->self_ns, span->self_ns, weight);
    sum->max_ns = MAX(sum->max_ns, span->duration_ns);
}
