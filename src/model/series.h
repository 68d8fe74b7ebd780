/* Counters of the machine and of tasks, as named series of readings. What could not be read has no
 * reading: it is never given as zero. The values of the enumerations are stored in recordings. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

/* How a reading's integers give its value, which is then multiplied by 10^exponent. */
typedef enum {
    METRIC_LEVEL = 0, /* `amount`, as seen at the reading's end */
    METRIC_RATE = 1,  /* `amount` came about during the reading; the value is that per second */
    METRIC_RATIO = 2, /* `amount` divided by `base`, which both came about during the reading */
    METRIC_STATE = 3, /* the subject's label held at the reading's end; `amount` is 1 */
    METRIC_KIND_COUNT,
} MetricKind;

typedef struct {
    const char *name; /* "disk.read_bytes" */
    const char *unit; /* of the value: "%", "B", "B/s", "/s", "ms", "Hz", "C", "W", or "" */
    MetricKind kind;
    int32_t exponent; /* from -18 to 18 */
} Metric;

typedef enum {
    SUBJECT_MACHINE = 0,
    SUBJECT_CPU = 1,
    SUBJECT_DISK = 2,
    SUBJECT_INTERFACE = 3,
    SUBJECT_IRQ = 4,
    SUBJECT_SOFTIRQ = 5,
    SUBJECT_SENSOR = 6, /* a thermometer, a cooling device or a power rail */
    SUBJECT_GPU = 7,
    SUBJECT_PROCESS = 8, /* these two: each reading names its task */
    SUBJECT_THREAD = 9,
    SUBJECT_KIND_COUNT,
} SubjectKind;

/* Strings are in any bytes. NULL stands for "", and is "" in a MetricSeries. */
typedef struct {
    SubjectKind kind;
    const char *instance; /* "sda", "LOC"; a CPU's number; for a task's use of a GPU, that GPU */
    const char *label;    /* an IRQ's handler, an idle state, a reason, or a state's text */
} SeriesSubject;

typedef struct {
    Metric metric;
    SeriesSubject subject;
    int32_t cpu; /* the CPU that it is of or on, or -1 */
} MetricSeries;

#define SERIES_MAX_COUNT 500000
#define SERIES_MAX_TEXT_BYTES 1024

/* The one lasting copy of a series, so that equal series are the same pointer. Any thread may call
 * it. NULL past either limit above. */
const MetricSeries *series_intern(const MetricSeries *series);

/* "disk.reads sda", "irq.count 24 eth0 on CPU 1": a new string in any bytes. */
char *series_describe(const MetricSeries *series);

const char *subject_kind_name(SubjectKind kind); /* "machine", "cpu", ... */
const char *metric_kind_name(MetricKind kind);   /* "level", "rate", ... */

static inline bool series_is_of_task(const MetricSeries *series)
{
    return series->subject.kind == SUBJECT_PROCESS || series->subject.kind == SUBJECT_THREAD;
}

/* All zero unless the series is of a task. A process is given by its main thread. */
typedef struct {
    uint32_t thread_id; /* in the recording; 0 for readings that are taken live */
    int32_t pid;
    int32_t tid;
    char name[16];          /* in any bytes */
    const char *whole_name; /* the recording's, which may be longer; borrowed */
} ReadingTask;

static inline const char *reading_task_name(const ReadingTask *task)
{
    return task->whole_name ?: task->name;
}

typedef struct {
    const MetricSeries *series; /* interned */
    int64_t start_ns;           /* when the counter was read before */
    int64_t duration_ns;        /* above 0 */
    int64_t amount;
    int64_t base; /* above 0 for a ratio; otherwise 0 */
    ReadingTask task;
} Reading;

/* In the metric's unit. */
double reading_value(const Reading *reading);

/* What a reading counts for in a mean: its base for a ratio, and otherwise its duration. */
double reading_weight(const Reading *reading);
