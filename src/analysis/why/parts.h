/* Words the parts of a split turn, against what is usual. */
#pragma once

#include "analysis/why/growth.h"

/* What on-time turns do. All zeros stands for none. */
typedef struct {
    int64_t mean_ns[CAUSE_COUNT];
    Split sums;   /* over some of the turns */
    double scale; /* from those sums to a mean */
    Census census;
} Baseline;

void baseline_measure(Baseline *baseline, Inquiry *inquiry, const GArray *on_time);
void baseline_clear(Baseline *baseline);

/* A turn whose parts are being worded. All of it is borrowed. */
typedef struct {
    Inquiry *inquiry;
    const Baseline *baseline;
    const Turn *turn;
    const Split *split;
    const char *span_name; /* NULL unless the turn is a span */
} Subject;

/* What else is known of a Part. */
typedef struct {
    const Entry *entry;     /* the culprit's, in the Split */
    const char *inner_span; /* the one that holds most of the growth, interned; or NULL */
    bool lacks_function;    /* it is `running`, and its samples do not say where */
} PartOrigin;

/* The cause must have taken some of the turn's time. */
PartOrigin part_describe(Part *part, const Subject *subject, Cause cause);

/* Makes a function the culprit of a `running` part. */
void part_name_function(Part *part, Inquiry *inquiry, const Growth *growth, const char *inner_span);
