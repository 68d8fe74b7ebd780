/* Wires sources to a recording, and runs them in the background. */
#pragma once

#include "capture/backend.h"
#include "capture/events/options.h"
#include "capture/gst/options.h"
#include "capture/java/options.h"
#include "capture/jitter/meter.h"
#include "capture/memory/options.h"
#include "capture/probes/options.h"
#include "capture/sampling.h"
#include "recorder/flight/flight.h"

typedef struct {
    const char *output_path;
    /* If set, it takes the place of a file. It is borrowed: the recorder stops it, but leaves
     * finishing and freeing it to its owner. */
    Destination *destination;
    BackendOptions backend;
    SamplingOptions sampling;
    EventOptions events;
    ProbeOptions probes;
    FlightOptions flight;
    JavaOptions java;
    PipelineOptions pipelines;
    MemoryOptions memory;
    int64_t counter_interval_ns; /* between readings of the system's counters; 0 for none */
    const Meter *meter;          /* the target, in a wake-up test; otherwise NULL */
} RecorderOptions;

typedef struct Recorder Recorder;

/* Starts recording. The file is created only once the sources have been granted what they need.
 * Borrows both arguments. */
Recorder *recorder_start(const Target *target, const RecorderOptions *options, GError **error);
void recorder_free(Recorder *recorder);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Recorder, recorder_free)

/* The "NAME=VALUE" strings that a launched command needs. */
const GPtrArray *recorder_environment(const Recorder *recorder);

/* Call it once a launched command has been let go, which may be waiting for its probes. */
bool recorder_meet_command(Recorder *recorder, GError **error);

/* NULL without CPU sampling; else `reason` gets why that back end was taken. */
const char *recorder_backend(const Recorder *recorder, const char **reason);

void recorder_set_property(Recorder *recorder, const char *key, const char *value);

/* The next warning that has gone into the recording; or NULL. */
const char *recorder_next_warning(Recorder *recorder);

StoreTotals recorder_totals(const Recorder *recorder);

/* True once the file cannot be written; recorder_finish() says why. */
bool recorder_has_failed(const Recorder *recorder);

/* NULL unless it is a flight recorder. */
Flight *recorder_flight(const Recorder *recorder);

/* Sets the highest level of probes that is recorded from now on. */
void recorder_set_level(Recorder *recorder, uint32_t level);

/* Changes the rate of CPU samples within a second. Only for a roster; any thread may call it. */
void recorder_set_frequency(Recorder *recorder, int frequency_hz);

typedef struct {
    int64_t kernel_time_ns; /* that the BPF sampler has taken since the start */
    int64_t backlog_bytes;  /* of events that wait for the sequencer */
} RecorderCosts;

/* Any thread may call it. */
RecorderCosts recorder_costs(const Recorder *recorder);

/* The end, in three steps. Waiting returns true once all frames are named, and may be skipped.
 * If sampling was refused and no probes were found, finishing fails and leaves no recording. */
void recorder_stop(Recorder *recorder);
bool recorder_wait_for_names(Recorder *recorder, int64_t deadline_ns);
bool recorder_finish(Recorder *recorder, GError **error);
