/* The readings of one series over one step. Rates, ratios and states add up to one reading.
 *
 * A level becomes up to three parts: its lowest and its highest value, each for as long as it held,
 * and the mean of the rest. So its extremes and its mean stay what they were, and so does the share
 * of time of one that is either 0 or 1. */
#pragma once

#include "history/rows.h"

typedef struct {
    int64_t end_ns; /* of its last reading */
    int64_t duration_ns;
    int64_t amount;
} ReadingPart;

/* A zeroed one, with the members up to `step` set, is empty. */
typedef struct {
    uint32_t task;
    uint32_t series;
    MetricKind kind;
    Window step; /* unless it is empty, the middles of the results are kept within it */
    ReadingPart lowest;
    ReadingPart highest;
    ReadingPart rest; /* all, unless it is a level */
    double rest_area; /* a level's amounts times their durations */
    int64_t base;
} ReadingSum;

void reading_sum_add(ReadingSum *sum, const ReadingRow *reading);

/* Appends ReadingRows, which follow each other up to the end of the last reading. */
void reading_sum_finish(const ReadingSum *sum, GArray *readings);

/* Appends a level that had this mean over the row's window. Amounts are whole, so a small one takes
 * two rows, with the numbers on either side. */
void readings_append_mean(GArray *readings, ReadingRow row, double mean);
