/* Reads stacks from the BPF ring, joining each to the parts that came before it. */
#pragma once

#include "base/cursor.h"
#include "capture/bpf/programs.h"
#include "capture/scripts/interpreters.h"
#include "unwind/copy.h"

typedef struct {
    Event event;
    BpfStackRecord record;
    const uint64_t *kernel_addresses; /* these point into the event's own block */
    const BpfFrame *frames;
    bool has_state; /* for an unfinished stack, unless the ring was too full */
    UnwindState state;
    StackCopy copy;
    StackCopy own_stack; /* the copy's other, if it is of an alternate stack */
    ScriptTrace script;
    uint64_t storage[];
} BpfStackEvent;

typedef struct BpfStackReader BpfStackReader;

typedef struct {
    void (*stack)(void *data, BpfStackEvent *event); /* owns it; its time and size are set */
    void (*other)(void *data, BpfSlot slot, Cursor record);
    bool (*keeps_copy)(void *data, BpfSlot slot); /* without it, an unfinished stack is cut */
    void *data;
} BpfRecordHandlers;

BpfStackReader *bpf_stack_reader_new(const BpfPrograms *programs, const BpfRecordHandlers *handlers,
                                     GError **error);
void bpf_stack_reader_free(BpfStackReader *reader);

void bpf_stack_reader_drain(BpfStackReader *reader);
