/* Reads stacks from the BPF ring, joining each to the state and pieces that came before it. */
#pragma once

#include "capture/bpf/programs.h"
#include "unwind/copy.h"

typedef struct {
    Event event;
    BpfStackRecord record;
    const uint64_t *kernel_addresses; /* these point into the event's own block */
    const BpfFrame *frames;
    bool has_state; /* for an unfinished stack, unless the ring was too full */
    UnwindState state;
    StackCopy copy;
    uint64_t storage[];
} BpfStackEvent;

typedef struct BpfStackReader BpfStackReader;

/* Gets each event, whose time and size are set, and owns it. */
typedef void (*BpfStackHandler)(void *data, BpfStackEvent *event);

BpfStackReader *bpf_stack_reader_new(const BpfPrograms *programs, BpfStackHandler handle,
                                     void *data, GError **error);
void bpf_stack_reader_free(BpfStackReader *reader);

void bpf_stack_reader_drain(BpfStackReader *reader);
