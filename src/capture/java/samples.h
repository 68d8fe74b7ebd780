/* Turns the agents' samples into the recording's, on the sequencer's thread. */
#pragma once

#include "base/cursor.h"
#include "capture/java/options.h"
#include "capture/sampling.h"
#include "model/java_walk.h"
#include "wire/java_channel.h"

typedef struct {
    Capture *capture;
    JavaOptions options;
    int64_t period_ns;        /* these two are as at the start */
    int64_t kernel_period_ns; /* 0 if the kernel takes no samples */
    /* Both have since been stretched as much as this one has. */
    SamplingPeriod pace;
    int64_t first_pace_ns;

    int64_t walks;
    int64_t failures[JAVA_FAILURE_COUNT];
    int64_t mended;
    bool has_coarse_code;
    int64_t stored_ns;
    int64_t periods;
    int64_t periods_missed; /* the readers add these */
} JavaSamples;

typedef struct {
    Event event;
    TaskKey task;
    char thread_name[TASK_NAME_SIZE];
    JavaSample sample;
    Binary *names;
    size_t frame_count;
    size_t named_count;
    Frame *frames; /* the reader names them, from `words` */
    size_t word_count;
    uint64_t words[];
} JavaEvent;

/* For messages. */
static inline const char *java_feature_name(const Capture *capture)
{
    return target_wording(capture->target, "--java", "java.profile.cpu");
}

/* Says that a JVM's agent has begun to sample all its threads. */
void java_samples_begin(JavaSamples *samples, const TaskKey *task, bool has_coarse_code);

/* Says that it has stopped, so the kernel's samples count in full again. */
void java_samples_end(JavaSamples *samples, int32_t pid);

/* The agent's period at a given period of the pace. */
int64_t java_samples_period_ns(const JavaSamples *samples, int64_t pace_ns);

/* From a JAVA_RECORD_SAMPLE; NULL if that is malformed. g_free() frees it. */
JavaEvent *java_event_new(JavaSamples *samples, const TaskKey *task, Cursor *message);

/* Takes the event, whose frames are of `names`. False if there is no room for it. */
bool java_event_post(JavaEvent *event, Binary *names);

/* Stores the counts in the recording, once the sequencer has finished. */
void java_samples_report(const JavaSamples *samples);
