/* Reads a recording's counters back. */
#pragma once

#include "store/filter.h"

typedef void (*ReadingVisitor)(void *data, const Reading *reading);

/* Visits the readings that the filter chooses, each series' in time order. A reading is chosen
 * whole, if half of it lies in the filter's window or it covers half of that window. Filters
 * of tasks leave the machine's series, and --cpu those of no CPU. */
bool readings_visit(const Filter *filter, ReadingVisitor visit, void *data, GError **error);

typedef enum {
    READING_CHOSEN,
    READING_LEFT_OUT,
    READING_INVALID,
} ReadingChoice;

/* Decodes one row of the timeline, whose columns are given in order. */
ReadingChoice readings_choose(const Filter *filter, const int64_t *row, Reading *reading);
