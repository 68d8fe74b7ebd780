/* A sample charges a value to a stack. */
#pragma once

#include <stdbool.h>

#include "model/frame.h"
#include "wire/stack_end.h"

/* The values are stored in recordings. */
typedef enum {
    PROFILE_CPU = 0,
    PROFILE_OFF_CPU = 1,
    PROFILE_MEM_ALLOC = 2,
    PROFILE_MEM_INUSE = 3,
    PROFILE_HBM_ALLOC = 4,
    PROFILE_HBM_INUSE = 5,
    PROFILE_GPU_LAUNCH = 6,
    PROFILE_TYPE_COUNT,
    PROFILE_FIRST_EVENT = 256, /* and on: those of `record -e`, which only the recording can name */
} ProfileType;

typedef struct {
    const Frame *frames; /* borrowed; innermost first, so kernel frames lead */
    size_t frame_count;
    StackEnd end;
} Stack;

/* For tables whose keys begin with a Stack. */
guint stack_hash(const void *key);
gboolean stacks_equal(const void *a, const void *b);

/* A copy that keeps its binaries alive. */
Stack *stack_copy(const Stack *stack);
void stack_free(Stack *stack);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Stack, stack_free)

typedef struct {
    ProfileType type;
    int64_t time_ns;
    int64_t interval_ns; /* 0 for an instant; else the events lie in [time, time + interval) */
    uint32_t thread_id;
    int32_t cpu;   /* -1 where unknown */
    int64_t count; /* how many events this stands for */
    int64_t value; /* their sum: nanoseconds of CPU or waiting, bytes, or an event's occurrences */
    Stack stack;
    const uint8_t *fields; /* a tracepoint's, borrowed; see event.h */
    size_t field_bytes;
} Sample;

const char *profile_type_name(ProfileType type); /* "cpu", "off-cpu", ..., or "event" */

static inline bool profile_type_is_event(ProfileType type)
{
    return type >= PROFILE_FIRST_EVENT;
}

const char *stack_end_name(StackEnd end);        /* "too-deep" */
const char *stack_end_explanation(StackEnd end); /* a phrase for people, with any remedy */

static inline bool stack_end_is_truncated(StackEnd end)
{
    return end != STACK_COMPLETE && end != STACK_KERNEL_ONLY;
}
