/* Puts events in time order, by holding each for a while. A call is reported as it returns, though
 * what it freed was gone at its entry, and another CPU's call may have been given that since. */
#pragma once

#include <glib.h>
#include <stdint.h>

typedef struct {
    int64_t dequeued_by_length;
    int64_t dequeued_by_interval;
    int64_t time_backtracked; /* events that came after a later one had left */
    int64_t pending;
} SorterCounts;

/* Takes the item. */
typedef void (*SorterOutput)(void *data, int64_t time_ns, void *item);

typedef struct Sorter Sorter;

Sorter *sorter_new(uint32_t length, int64_t interval_ns, SorterOutput output, void *data);

/* Lets out all that is left. */
void sorter_free(Sorter *sorter);

/* Items of equal time keep their order. */
void sorter_add(Sorter *sorter, int64_t time_ns, void *item);

/* Lets out those that have waited the interval by this time. */
void sorter_advance(Sorter *sorter, int64_t now_ns);

SorterCounts sorter_counts(const Sorter *sorter);
