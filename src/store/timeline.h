/* A timeline is a table of integers that only grows, stored as compressed chunks of columns.
 *
 * To add one: give it an id and an enum of its columns here, and a row in timeline.c. The writer,
 * the reader and `sonde sql` need nothing more. A released timeline may gain columns at its end,
 * which read as zero in older recordings. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

#include "model/pipeline.h"

#define TIMELINE_MAX_COLUMNS 16
#define CHUNK_MAX_ROWS 32768

typedef enum {
    TIMELINE_STACKS,
    TIMELINE_SAMPLES,
    TIMELINE_MEMORY,
    TIMELINE_SPANS,
    TIMELINE_COUNTERS,
    TIMELINE_TALLIES,
    TIMELINE_ACTORS,
    TIMELINE_STRETCHES,
    TIMELINE_INTERRUPTIONS,
    TIMELINE_REQUESTS,
    TIMELINE_FREQUENCIES,
    TIMELINE_SYSCALLS,
    TIMELINE_SLOW_SYSCALLS,
    TIMELINE_PUSHES, /* these six hold the structs of model/pipeline.h, in the order of RowsKind */
    TIMELINE_BUFFER_DETAILS,
    TIMELINE_QUEUE_LEVELS,
    TIMELINE_STATE_CHANGES,
    TIMELINE_PIPELINE_READINGS,
    TIMELINE_THREAD_LOADS,
    TIMELINE_READINGS,
    TIMELINE_EVENT_FIELDS,
    TIMELINE_COVERAGE,
    TIMELINE_COUNT,
} TimelineId;

enum {
    STACKS_ID,
    STACKS_CALLER,
    STACKS_FRAME,
    STACKS_END
};

enum {
    SAMPLES_TIME,
    SAMPLES_INTERVAL,
    SAMPLES_TYPE,
    SAMPLES_THREAD,
    SAMPLES_CPU,
    SAMPLES_STACK,
    SAMPLES_COUNT,
    SAMPLES_VALUE,
};

enum {
    MEMORY_TIME,
    MEMORY_ACTION,
    MEMORY_KIND,
    MEMORY_DEVICE_NUMBER,
    MEMORY_THREAD,
    MEMORY_STACK,
    MEMORY_COUNT,
    MEMORY_BYTES,
};

/* The inner time is the duration less the self time, and so is 0 for most spans. */
enum {
    SPANS_START,
    SPANS_DURATION,
    SPANS_INNER,
    SPANS_THREAD,
    SPANS_PROBE,
    SPANS_DEPTH,
    SPANS_FLAGS,
    SPANS_WEIGHT,
    SPANS_ARGUMENT,
};

enum {
    COUNTERS_TIME,
    COUNTERS_THREAD,
    COUNTERS_PROBE,
    COUNTERS_VALUE,
};

enum {
    TALLIES_TIME,
    TALLIES_THREAD,
    TALLIES_PROBE,
    TALLIES_VALUE,
    TALLIES_COUNT,
};

/* The name's bytes fill the last four columns. */
enum {
    ACTORS_ID,
    ACTORS_KIND,
    ACTORS_NUMBER,
    ACTORS_THREAD,
    ACTORS_POLICY,
    ACTORS_PRIORITY,
    ACTORS_NAME,
};

enum {
    STRETCHES_TIME,
    STRETCHES_DURATION,
    STRETCHES_THREAD,
    STRETCHES_CPU,
    STRETCHES_STATE,
    STRETCHES_ACTOR,
    STRETCHES_STACK,
    STRETCHES_CONTINUED,
};

enum {
    INTERRUPTIONS_TIME,
    INTERRUPTIONS_DURATION,
    INTERRUPTIONS_THREAD,
    INTERRUPTIONS_CPU,
    INTERRUPTIONS_KIND,
    INTERRUPTIONS_ACTOR,
    INTERRUPTIONS_STACK,
    INTERRUPTIONS_COUNT,
};

enum {
    REQUESTS_TIME,
    REQUESTS_DURATION,
    REQUESTS_THREAD,
    REQUESTS_DEVICE,
    REQUESTS_SIZE,
    REQUESTS_WRITE,
};

enum {
    FREQUENCIES_TIME,
    FREQUENCIES_CPU,
    FREQUENCIES_KHZ,
};

/* The name and the file are ids of texts. Slow calls have the first six, and then their stack. */
enum {
    SYSCALLS_TIME,
    SYSCALLS_INTERVAL,
    SYSCALLS_THREAD,
    SYSCALLS_NAME,
    SYSCALLS_FILE,
    SYSCALLS_ERROR,
    SYSCALLS_REQUEST,
    SYSCALLS_COUNT,
    SYSCALLS_TOTAL,
    SYSCALLS_MAX,
    SYSCALLS_BYTES,
    SLOW_SYSCALLS_STACK = SYSCALLS_REQUEST,
};

enum {
    READINGS_TIME,
    READINGS_DURATION,
    READINGS_SERIES,
    READINGS_THREAD,
    READINGS_AMOUNT,
    READINGS_BASE,
};

/* A row for each field of a tracepoint's sample, in order. A text is an id of `texts`. */
enum {
    FIELDS_TIME,
    FIELDS_SERIAL,
    FIELDS_TYPE,
    FIELDS_THREAD,
    FIELDS_CPU,
    FIELDS_STACK,
    FIELDS_WEIGHT,
    FIELDS_POSITION,
    FIELDS_VALUE,
};

/* The host is an id of `texts`. */
enum {
    COVERAGE_TIME,
    COVERAGE_DURATION,
    COVERAGE_HOST,
    COVERAGE_FREQUENCY,
};

/* The first column is the key by which chunks are indexed, usually the time. */
typedef struct {
    const char *name;
    bool has_length; /* the second column says how far a row reaches past its key */
    const char *columns[TIMELINE_MAX_COLUMNS + 1];
} Timeline;

extern const Timeline timelines[TIMELINE_COUNT];

static inline TimelineId timeline_of_rows(RowsKind kind)
{
    return TIMELINE_PUSHES + kind;
}

size_t timeline_column_count(const Timeline *timeline);

/* Rows, column by column. */
typedef struct {
    size_t row_count;
    size_t column_count;
    /* For the encoder alone, a bit for each column whose first row stands for all. */
    uint32_t constant_columns;
    int64_t *columns[TIMELINE_MAX_COLUMNS];
} Batch;

/* An empty batch with room for CHUNK_MAX_ROWS rows. */
Batch *batch_new(const Timeline *timeline);
void batch_free(Batch *batch);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Batch, batch_free)
