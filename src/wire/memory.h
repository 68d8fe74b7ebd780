/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */

/* What the BPF programs of --heap and --gpu exchange with the heap shim and with the host. */
#pragma once

#include "wire/bpf.h"

/* A mark asks the kernel for the thread's stack. It is the system call gettid, which no sandbox
 * forbids, with this as its first argument and a number for the stack as its second. */
#define HEAP_MARK UINT64_C(0x736f6e64652d6d6b)
/* The same, for a stack that the shim may not read itself: it is wanted without script frames too.
 */
#define HEAP_MARK_ALWAYS (HEAP_MARK + 1)

#define CALL_ARGUMENTS 5
#define MAX_MEMORY_CALLS 16384

typedef enum {
    CALL_IS_GPU = 1 << 0,
    CALL_IS_PASSED_OVER = 1 << 1, /* a realloc whose new block is not sampled */
    CALL_HAS_STACK = 1 << 2,      /* which came ahead, under call_stack_number() */
    CALL_HAS_LEFT = 1 << 3, /* a return probe saw it end, so that stack starts in its caller */
} CallFlags;

/* A whole call of a probed function, sent as it returns. One that is probed only at its entry, such
 * as free(), is sent there. */
typedef struct {
    BpfRecordHeader header;
    uint32_t pid;
    uint32_t tid;
    uint64_t entered_ns;
    uint64_t entry_address;
    uint64_t return_address;
    uint64_t arguments[CALL_ARGUMENTS];
    uint64_t result;
    uint64_t outputs[2];   /* what the first two arguments point at, once it has succeeded */
    uint64_t locations[2]; /* the word 8 bytes into what the second and third point at */
    uint32_t flags;        /* CallFlags */
    uint32_t hits;         /* of probes, by this call and by those before it that were not sent */
} BpfCall;
_Static_assert(sizeof(BpfCall) == 136, "shared layout");

static inline uint64_t call_stack_number(const BpfCall *call)
{
    return call->entered_ns ^ (uint64_t)call->tid << 42;
}
