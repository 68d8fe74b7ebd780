/* Chooses and sums rows as a query asks. It serves readers, and the merging of old data. */
#pragma once

#include "history/history.h"
#include "history/rows.h"

typedef struct Adder Adder;

typedef struct {
    const HistoryQuery *query; /* borrowed */
    /* Single spans past this many in one step are summed like the others. */
    uint32_t max_single_spans;
    /* Keeps only notes, and samples without their stacks. */
    bool is_outline;
    /* The sums are to be stored, and readers must find each in the step that it was counted in. */
    bool is_merging;
} AdderOptions;

Adder *adder_new(const AdderOptions *options);
void adder_free(Adder *adder);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Adder, adder_free)

/* Says whose ids the next rows have. Those names are borrowed until the next call, and may grow. */
void adder_set_source(Adder *adder, const Names *names);

/* Says that the next rows are blocks of a segment with that step, or with 0 of a journal. A query's
 * range then takes or leaves all the rows of a stored step together. */
void adder_take_steps_whole(Adder *adder, int64_t stored_step_ns);

void adder_add(Adder *adder, const Rows *rows);
void adder_warn(Adder *adder, Window window, const char *text);

size_t adder_row_count(const Adder *adder);

/* Gives what was added since the last call. Its range is that of the rows, and 0 to 0 for none. */
Rows *adder_take(Adder *adder);

/* Those of the rows that are taken. */
Names *adder_names(Adder *adder);

/* The number of the step that a time lies in, as HistoryQuery counts them. */
static inline int64_t step_number(int64_t time_ns, int64_t step_ns)
{
    return step_ns ? time_ns / step_ns - (time_ns % step_ns < 0) : 0;
}

/* For amounts that may be a stranger's. */
static inline void add_saturating(int64_t *sum, int64_t amount)
{
    if (__builtin_add_overflow(*sum, amount, sum))
        *sum = amount < 0 ? INT64_MIN : INT64_MAX;
}
