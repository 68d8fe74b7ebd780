/* What a blocked thread waited for, told from the functions in its stack. */
#pragma once

#include "store/recording.h"

typedef enum {
    WAIT_UNKNOWN,   /* there is no stack, or none of its functions says */
    WAIT_LOCK,      /* a mutex, or a lock inside the kernel */
    WAIT_FUTEX,     /* a futex that libc does not wrap, which may serve for any kind of wait */
    WAIT_CONDITION, /* a futex under a condition variable, semaphore, barrier or join */
    WAIT_SLEEP,     /* a time, or a signal */
    WAIT_EVENT,     /* a pipe, a socket, a terminal, a child, or a poll of several */
    WAIT_IO,        /* storage */
    WAIT_FAULT,     /* the kernel, in a page fault */
} WaitReason;

/* A new array with a WaitReason for each stack id, 0 included. */
uint8_t *wait_reasons_new(const Recording *recording);
