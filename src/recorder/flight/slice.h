/* A fraction of a second of the sink's events, packed in the order in which they came. Once it is
 * no longer the newest, it never changes, and threads share it by reference count. */
#pragma once

#include "model/sink.h"

typedef enum {
    ENTRY_SAMPLE,
    ENTRY_MEMORY,
    ENTRY_LOSS,
    ENTRY_SPAN,
    ENTRY_COUNTER,
    ENTRY_TALLY,
    ENTRY_STRETCH,
    ENTRY_INTERRUPTION,
    ENTRY_BLOCK_REQUEST,
    ENTRY_CPU_FREQUENCY,
    ENTRY_SYSTEM_CALLS,
    ENTRY_PIPELINE_ROW,
    ENTRY_READING,
    ENTRY_KIND_COUNT,
} EntryKind;

typedef struct {
    uint32_t thread_id;
    Span span;
} ThreadSpan;

typedef struct {
    RowsKind kind;
    PipelineRow row;
} KeptRow;

typedef struct {
    EntryKind kind;
    union {
        Sample sample;
        MemoryChange memory;
        Loss loss; /* its source is an interned string */
        ThreadSpan span;
        CounterReading counter;
        Tally tally;
        KeptRow pipeline_row;
        Stretch stretch;
        Interruption interruption;
        BlockRequest block_request;
        CpuFrequency cpu_frequency;
        SystemCalls system_calls;
        Reading reading;
    };
} Entry;

typedef struct {
    int64_t opened_ns;
    GByteArray *bytes;
    GHashTable *stacks;   /* each distinct stack once, since a loop has few */
    GHashTable *binaries; /* a set that holds references */
    size_t stack_bytes;
} Slice;

Slice *slice_new(int64_t opened_ns);
Slice *slice_ref(Slice *slice);
void slice_unref(Slice *slice);

size_t slice_size_bytes(const Slice *slice);

/* `event` is of the type that `kind` names. `stack` is its stack, or NULL. */
void slice_add(Slice *slice, EntryKind kind, const void *event, const Stack *stack);

/* Reads the entry at *position, which starts at 0, and moves on. False at the end. */
bool slice_next(const Slice *slice, size_t *position, Entry *entry);
