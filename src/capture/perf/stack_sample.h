/* A perf sample with the kernel's frames, the user's registers and a copy of the stack. */
#pragma once

#include "capture/perf/events.h"

typedef struct {
    Event event;
    TaskKey task;
    int32_t cpu;
    uint32_t attachment;
    uint64_t abi; /* PERF_SAMPLE_REGS_ABI_* */
    UnwindState state;
    size_t kernel_count;
    size_t stack_bytes;
    uint64_t stream_id; /* these three are 0 unless they were asked for */
    uint64_t period;
    size_t raw_bytes;
    uint64_t words[]; /* kernel addresses, the stack, then a tracepoint's record */
} StackSample;

static inline Cursor stack_sample_raw(const StackSample *sample)
{
    return cursor_over((const uint8_t *)(sample->words + sample->kernel_count) +
                           sample->stack_bytes,
                       sample->raw_bytes);
}

/* Of a software event that gives such samples. */
struct perf_event_attr stack_sample_attributes(uint64_t event, uint64_t period,
                                               uint32_t stack_bytes);

/* A new event for the sequencer, or NULL if the record is of no process. */
StackSample *stack_sample_parse(const PerfEvents *events, Cursor *record,
                                void (*handle)(void *owner, const Event *event), void *owner);

/* The same for an event with this `sample_type`, which may add PERF_SAMPLE_STREAM_ID, _PERIOD and
 * _RAW to the usual, or lack the user's registers and stack. The copy is cut to `max_stack_bytes`.
 * The PID may be 0, for an idle CPU or a task outside our namespace.
 */
StackSample *stack_sample_parse_as(const PerfEvents *events, Cursor *record, uint64_t sample_type,
                                   size_t max_stack_bytes, Event event);

/* Valid until the builder's next stack. */
Stack stack_sample_unwind(const StackSample *sample, StackBuilder *builder, TaskProcess *process);
