#include "history/reading_sum.h"

#include <math.h>
#include <stdlib.h>

#include "history/adder.h"
#include "store/sorted_rows.h"

#define LEAST_ROUNDED_MEAN 1000 /* rounding one this large changes it by 0.05% at most */

static void lengthen(ReadingPart *part, ReadingPart more)
{
    part->end_ns = part->duration_ns ? MAX(part->end_ns, more.end_ns) : more.end_ns;
    add_saturating(&part->duration_ns, more.duration_ns);
}

static void add_to_rest(ReadingSum *sum, ReadingPart part)
{
    if (!part.duration_ns)
        return;
    lengthen(&sum->rest, part);
    sum->rest_area += (double)part.amount * (double)part.duration_ns;
}

/* While all its values are equal they are in `lowest`, and `highest` has no duration. */
static void add_level(ReadingSum *sum, ReadingPart part)
{
    if (!sum->lowest.duration_ns) {
        sum->lowest = part;
        sum->highest.amount = part.amount;
    } else if (part.amount == sum->lowest.amount) {
        lengthen(&sum->lowest, part);
    } else if (part.amount == sum->highest.amount) {
        lengthen(&sum->highest, part);
    } else if (part.amount > sum->highest.amount) {
        add_to_rest(sum, sum->highest);
        sum->highest = part;
    } else if (part.amount > sum->lowest.amount) {
        add_to_rest(sum, part);
    } else {
        if (sum->highest.duration_ns)
            add_to_rest(sum, sum->lowest);
        else
            sum->highest = sum->lowest;
        sum->lowest = part;
    }
}

void reading_sum_add(ReadingSum *sum, const ReadingRow *reading)
{
    ReadingPart part = {window_end_ns(reading->window), reading->window.interval_ns,
                        reading->amount};
    if (!part.duration_ns)
        return;
    if (sum->kind == METRIC_LEVEL) {
        add_level(sum, part);
        return;
    }
    lengthen(&sum->rest, part);
    add_saturating(&sum->rest.amount, part.amount);
    add_saturating(&sum->base, reading->base);
    if (sum->kind == METRIC_STATE)
        sum->rest.amount = part.amount;
}

/* Lower first. Where rounding is as good, the second has no duration. */
static void split_mean(ReadingPart whole, double mean, ReadingPart parts[2])
{
    bool is_small = fabs(mean) < LEAST_ROUNDED_MEAN;
    double lower = is_small ? floor(mean) : round(mean);
    int64_t upper_ns =
        is_small ? llround((mean - lower) * (double)MIN(whole.duration_ns, LATEST_NS)) : 0;
    upper_ns = MIN(upper_ns, whole.duration_ns);
    int64_t amount = llround(CLAMP(lower, -0x1p62, 0x1p62));
    parts[0] = (ReadingPart){whole.end_ns, whole.duration_ns - upper_ns, amount};
    parts[1] = (ReadingPart){whole.end_ns, upper_ns, amount + 1};
}

void readings_append_mean(GArray *readings, ReadingRow row, double mean)
{
    ReadingPart parts[2];
    split_mean((ReadingPart){.duration_ns = row.window.interval_ns}, mean, parts);
    for (size_t i = 0; i < G_N_ELEMENTS(parts); row.window.time_ns += parts[i++].duration_ns) {
        row.window.interval_ns = parts[i].duration_ns;
        row.amount = parts[i].amount;
        if (parts[i].duration_ns)
            g_array_append_val(readings, row);
    }
}

/* A reading reaches back from the flush that it came in, maybe into the step before. */
static Window keep_in_step(Window window, Window step)
{
    int64_t middle_ns = window_middle_ns(window);
    if (window.interval_ns > step.interval_ns)
        return window;
    Window kept = window;
    kept.time_ns += CLAMP(middle_ns, step.time_ns, window_end_ns(step) - 1) - middle_ns;
    return window_is_sound(kept) ? kept : window;
}

void reading_sum_finish(const ReadingSum *sum, GArray *readings)
{
    ReadingPart parts[] = {sum->lowest, sum->highest, sum->rest, {0}};
    if (sum->kind == METRIC_LEVEL && sum->rest.duration_ns)
        split_mean(sum->rest, sum->rest_area / (double)sum->rest.duration_ns, parts + 2);
    qsort(parts, G_N_ELEMENTS(parts), sizeof *parts, rows_compare_times);
    int64_t end_ns = EARLIEST_NS, duration_ns = 0;
    for (size_t i = 0; i < G_N_ELEMENTS(parts); i++) {
        end_ns = parts[i].duration_ns ? parts[i].end_ns : end_ns;
        add_saturating(&duration_ns, parts[i].duration_ns);
    }
    if (duration_ns > end_ns - EARLIEST_NS)
        return;
    int64_t time_ns = end_ns - duration_ns;
    for (size_t i = 0; i < G_N_ELEMENTS(parts); time_ns += parts[i++].duration_ns) {
        if (!parts[i].duration_ns)
            continue;
        Window window = keep_in_step((Window){time_ns, parts[i].duration_ns}, sum->step);
        ReadingRow row = {sum->task, sum->series, window, parts[i].amount, sum->base};
        g_array_append_val(readings, row);
    }
}
