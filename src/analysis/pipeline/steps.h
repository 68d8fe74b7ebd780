/* The steps that fill a Pipelines, in their order. Private to this folder. */
#pragma once

#include "analysis/pipeline/pipeline.h"

/* The time that an element spent on one thread, or on one stream. */
typedef struct {
    ElementFigures *element;
    guint position; /* the thread's or the stream's */
    double calls_ns;
    double work_ns;
    int64_t calls;
    int64_t outputs;
} Portion;

/* A thread's time from one outermost push to the next, summed without pauses. */
typedef struct {
    double all_ns;
    double calls_ns;
    double work_ns;
    double last_calls_ns; /* in the last such push, and since */
    double next_calls_ns;
    int64_t last_ns;
} Cycles;

/* What the steps hand on. */
typedef struct {
    Pipelines *pipelines;
    const Recording *recording;
    GArray *by_thread; /* Portion */
    GArray *by_stream;
    Cycles *cycles;     /* by a thread's position */
    GPtrArray **inputs; /* by an element's position: the LinkFigures that had buffers; or NULL */
    GPtrArray **outputs;
} Analysis;

static inline ElementFigures *figures_of(const Analysis *analysis, const Element *element)
{
    return &analysis->pipelines
                ->all_elements[recording_element_position(analysis->recording, element)];
}

static inline guint position_of(const Analysis *analysis, const ElementFigures *figures)
{
    return figures - analysis->pipelines->all_elements;
}

/* Sums the rows. */
bool tally_rows(Analysis *analysis, GError **error);

/* Lowers the rates of the links that fell silent while they played. */
bool count_stalls(Analysis *analysis, GError **error);

/* Gives elements, threads and cores their use of the CPU. */
bool measure_cpu(Analysis *analysis, GError **error);

/* Gives each crossing its nominal rate, and each stream its slowest crossing and heaviest element.
 */
void measure_pace(Analysis *analysis);

/* True if the first tells more of how far behind a pipeline is. The second may be NULL. */
bool crossing_is_slower(const Crossing *crossing, const Crossing *other);

void reach_verdicts(Analysis *analysis);
