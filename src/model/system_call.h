/* System calls: counted in groups, and the slow ones also one by one. */
#pragma once

#include "model/sample.h"

/* Calls of one thread that were alike, and began and ended within `interval_ns` of `start_ns`. */
typedef struct {
    int64_t start_ns;
    int64_t interval_ns;
    uint32_t thread_id;
    /* Both are interned (g_intern_string()), so a sink may keep them. */
    const char *name;
    const char *file; /* NULL for a call on none */
    int64_t request;  /* an ioctl's; otherwise -1 */
    int32_t error;    /* errno, or 0 */
    int64_t count;
    int64_t total_ns;
    int64_t max_ns;
    int64_t bytes; /* read or written */
    /* If set, this repeats one slow call that a group also counts. It has no request or bytes. */
    const Stack *stack;
} SystemCalls;

/* The recording's property that says from what duration calls have stacks. */
#define SLOW_SYSCALL_PROPERTY "slow_syscall_ns"

#define MAX_SYSTEM_ERROR 4095

/* Both are NULL for a number that was unknown when Sonde was built. */
const char *system_call_name(int64_t number); /* on this machine: "openat" */
const char *system_error_name(int64_t error); /* "ENOENT" */

/* A new string: "VIDIOC_DQBUF", or "0xc020462a _IOWR('F', 42, 32)". */
char *ioctl_request_name(uint32_t request);
