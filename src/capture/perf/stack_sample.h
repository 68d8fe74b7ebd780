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
    uint64_t words[]; /* kernel addresses, then the stack */
} StackSample;

/* Of a software event that gives such samples. */
struct perf_event_attr stack_sample_attributes(uint64_t event, uint64_t period,
                                               uint32_t stack_bytes);

/* A new event for the sequencer, or NULL if the record is of no process. */
StackSample *stack_sample_parse(const PerfEvents *events, Cursor *record,
                                void (*handle)(void *owner, const Event *event), void *owner);

/* Valid until the builder's next stack. */
Stack stack_sample_unwind(const StackSample *sample, StackBuilder *builder, TaskProcess *process);
