/* Samples and spans summed by what they are of, while frames are still addresses and tasks ids. Its
 * user locks it. */
#pragma once

#include "model/digest.h"

typedef struct {
    Stack stack; /* first, and its frames are `copy`'s */
    Stack *copy;
    ProfileType type;
    uint32_t thread_id;
    int32_t unit;
    int64_t count;
    int64_t value;
} StackSum;

typedef struct {
    uint32_t thread_id;
    uint32_t probe_id;
    int32_t duration_class;
    int64_t late_start_ns; /* for a late span that is kept by itself; otherwise 0 */
    int64_t deadline_ns;
    int64_t count;
    int64_t total_ns;
    int64_t self_ns;
    int64_t max_ns;
} SpanSum;

typedef struct {
    GHashTable *stacks; /* sets of those */
    GHashTable *spans;
    size_t lone_span_count;
} Sums;

Sums *sums_new(void);
void sums_free(Sums *sums);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Sums, sums_free)

/* Copies the stack if it is new, and gives the sum. */
StackSum *sums_add_stack(Sums *sums, const StackSum *addend);

void sums_add_span(Sums *sums, uint32_t thread_id, const Span *span, int64_t deadline_ns);
