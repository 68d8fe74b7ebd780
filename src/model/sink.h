/* The sink is where sources put what they observe. Any thread may call it. A call only buffers: it
 * never waits for the disk, and it keeps nothing that it was lent.
 *
 * An implementation embeds a Sink as its first member. */
#pragma once

#include "model/memory.h"
#include "model/pipeline.h"
#include "model/sample.h"
#include "model/schedule.h"
#include "model/series.h"
#include "model/span.h"
#include "model/system_call.h"
#include "model/task.h"

/* Records that were dropped between two times. */
typedef struct {
    const char *source; /* "cpu", "mappings", ... */
    int64_t start_ns;
    int64_t end_ns;
    int64_t count;
} Loss;

/* Those of probes inside a target, of traced functions, and of pipelines. */
static inline bool loss_is_of_spans(const Loss *loss)
{
    return g_str_equal(loss->source, "probes") || g_str_equal(loss->source, "trace") ||
           g_str_equal(loss->source, "pipeline");
}

/* Those of --heap and --gpu. */
static inline bool loss_is_of_memory(const Loss *loss)
{
    return g_str_equal(loss->source, "heap") || g_str_equal(loss->source, "gpu") ||
           g_str_equal(loss->source, "memory");
}

typedef struct Sink Sink;
struct Sink {
    /* A process comes before its threads, and a thread before its events. An id that comes again
     * replaces the earlier description. */
    void (*process)(Sink *sink, const Process *process);
    void (*thread)(Sink *sink, const Thread *thread);

    /* Samples come roughly, not strictly, in time order. */
    void (*sample)(Sink *sink, const Sample *sample);

    void (*memory)(Sink *sink, const MemoryChange *change);

    void (*loss)(Sink *sink, const Loss *loss);

    /* Something that a reader of the results must know. Repeats are dropped. */
    void (*warning)(Sink *sink, const char *message);

    /* A fact about the run, such as "backend"; docs/recording.md lists the keys. */
    void (*property)(Sink *sink, const char *key, const char *value);

    /* A probe comes before its events. An id that comes again replaces the earlier description.
     * Dropped events are a Loss, whose source is "probes" for those from inside a target. */
    void (*probe)(Sink *sink, const Probe *probe);
    void (*spans)(Sink *sink, const SpanBatch *batch);
    void (*counter)(Sink *sink, const CounterReading *reading);
    void (*tally)(Sink *sink, const Tally *tally);

    /* Actors come once each, in order of id, before the events that name them. */
    void (*actor)(Sink *sink, const Actor *actor);
    void (*stretch)(Sink *sink, const Stretch *stretch);
    void (*interruption)(Sink *sink, const Interruption *interruption);
    void (*block_request)(Sink *sink, const BlockRequest *request);
    void (*cpu_frequency)(Sink *sink, const CpuFrequency *frequency);

    void (*system_calls)(Sink *sink, const SystemCalls *calls);

    /* A part comes before the rows that name it. An id that comes again replaces the earlier
     * description. `rows` is an array of the struct that `kind` stands for. */
    void (*pipeline_part)(Sink *sink, const PipelinePart *part);
    void (*pipeline_rows)(Sink *sink, RowsKind kind, const void *rows, size_t count);

    /* Each series' readings come in time order. Those of a task have its `thread_id`. */
    void (*readings)(Sink *sink, const Reading *readings, size_t count);

    /* For a sink that forgets; NULL in others. Some events of the thread may still follow. */
    void (*thread_ended)(Sink *sink, uint32_t thread_id, int64_t end_ns);
};

/* Gives a warning from a printf format. */
void sink_warn(Sink *sink, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* Sets a property to a decimal number. */
void sink_set_number(Sink *sink, const char *key, int64_t value);
