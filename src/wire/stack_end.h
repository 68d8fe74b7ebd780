/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */

/* Why a stack ended. Shared with BPF programs; the values are stored in recordings. */
#pragma once

typedef enum {
    STACK_COMPLETE = 0,       /* it reached its thread's entry point */
    STACK_KERNEL_ONLY = 1,    /* no user stack to read: a kernel thread, or inside execve or exit */
    STACK_TOO_DEEP = 2,       /* more frames than the limit */
    STACK_COPY_ENDED = 3,     /* it goes on past the copy of the stack that the host got */
    STACK_UNREADABLE = 4,     /* stack memory was not resident or not mapped */
    STACK_NO_UNWIND_INFO = 5, /* code with neither CFI nor a usable frame pointer */
    STACK_UNSUPPORTED_RULE = 6, /* CFI that the tables cannot express */
    STACK_UNKNOWN_CODE = 7,     /* an address in no known mapping */
    STACK_STALE_MAPPING = 8,    /* the kernel used a mapping that had just been replaced */
    STACK_32_BIT_TASK = 9,
    STACK_NOT_TAKEN = 10,        /* none was asked for or allowed, or there was no room for it */
    STACK_JAVA_FRAME = 11,       /* a JVM's frame whose caller cannot be told */
    STACK_JAVA_WALK_FAILED = 12, /* AsyncGetCallTrace gave no frames */
    STACK_JAVA_TOO_DEEP = 13,    /* more frames than the agent's limit */
    STACK_SCRIPT_BROKEN = 14,    /* an interpreter's chain of frames is corrupt or cyclic */
    STACK_SCRIPT_TOO_DEEP = 15,  /* more script frames than the limit */
    STACK_JAVA_FROZEN = 16,      /* a virtual thread's outer frames are in the heap */
    STACK_IMPORTED_CUT = 17,     /* it was marked as truncated in an imported file */
    STACK_END_COUNT,
} StackEnd;
