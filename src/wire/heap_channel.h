/* What the heap shim and the recorder exchange through a channel (wire/channel.h). */
#pragma once

#include "wire/channel.h"

#define HEAP_LIBRARY_NAME "libsonde-heap.so"
#define HEAP_CHANNEL_NAME "sonde-heap-1" /* the digit is the version of this file */
#define HEAP_CHANNEL_VARIABLE "SONDE_HEAP"

enum {
    HEAP_SETTING_INTERVAL, /* the mean of the bytes between samples; 1 records every block */
    HEAP_SETTING_MARKS,    /* if set, a HEAP_MARK comes before each record that has a stack */
};

/* The shim and the recorder each keep a mirror of a thread's stack, in which a word lies at its
 * address modulo the mirror's size. Both start as zeros, and only words that differ are sent. */
#define HEAP_MIRROR_WORDS 32768

/* Each record that has a stack has these words, and its subject is how many words of the stack are
 * in the mirror. */
enum {
    HEAP_WORD_ADDRESS,
    HEAP_WORD_SIZE,
    HEAP_WORD_PC, /* a return address */
    HEAP_WORD_STACK_POINTER,
    HEAP_WORD_FRAME_POINTER,
    HEAP_WORD_EXTRA_REGISTER, /* ARCH_EXTRA_REGISTER */
    HEAP_WORD_MARK,           /* the number of its HEAP_MARK, or 0 */
    HEAP_WORD_COUNT,
};

enum {
    HEAP_RECORD_STACK = RECORD_FIRST_OWN_TYPE, /* words for the mirror, from index `subject` on */
    HEAP_RECORD_ALLOCATED,                     /* these three have a stack */
    HEAP_RECORD_MAPPED,
    HEAP_RECORD_REMAPPED, /* the range of the HEAP_RECORD_UNMAPPED before it has moved here */
    /* These two have an address and a size. Their time is from before the call, since another
     * thread may be given the address before that returns. */
    HEAP_RECORD_FREED,
    HEAP_RECORD_UNMAPPED,
};

typedef struct {
    Channel channel;
    uint32_t is_bypassed; /* the program has a malloc of its own, which comes before the shim's */
} HeapChannel;
