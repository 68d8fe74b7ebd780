/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */

/* What the programs of --syscalls send. */
#pragma once

#include "wire/bpf.h"

#define SYSCALL_NUMBER_LIMIT 1024
#define SYSCALL_32_BIT (SYSCALL_NUMBER_LIMIT - 1) /* stands for all of a 32-bit task's */
#define SYSCALL_NAME_BYTES 512

/* Where a call has its file. The host sets one for each number. */
typedef enum {
    SYSCALL_DESCRIPTOR_0 = 1 << 0,
    SYSCALL_DESCRIPTOR_4 = 1 << 1,
    SYSCALL_PATH_0 = 1 << 2,
    SYSCALL_PATH_1 = 1 << 3,
    SYSCALL_OPENS = 1 << 4,     /* its result is a descriptor */
    SYSCALL_TRANSFERS = 1 << 5, /* its result is a count of bytes */
    SYSCALL_CONTROLS = 1 << 6,  /* ioctl */
    SYSCALL_ENDS = 1 << 7,      /* it has no result of its own, so it is sent as it begins */
} SyscallTraits;

typedef enum {
    SYSCALL_RECORD_CALL,
    SYSCALL_RECORD_PATH,       /* as the program gave it */
    SYSCALL_RECORD_COMPONENTS, /* of an open file's path, last first, each ending with NUL */
    SYSCALL_RECORD_CUT_COMPONENTS,
    SYSCALL_RECORD_PSEUDO_FILE, /* the name that a socket or the like has in place of a path */
} SyscallRecordKind;

/* A file's id is a hash. A record that names it comes before its first use, and may come again. */
#define SYSCALL_ID_BITS 48
#define SYSCALL_ID_MASK ((1ull << SYSCALL_ID_BITS) - 1)

typedef struct {
    BpfRecordHeader header;
    uint64_t kind;
    uint64_t file_id;
} SyscallRecord;

/* The name's bytes fill the rest of the record. */
typedef struct {
    SyscallRecord record;
    uint64_t filesystem_magic;
    char text[2 * SYSCALL_NAME_BYTES];
} SyscallName;

/* Its time is the call's end. */
typedef struct {
    SyscallRecord record;
    uint64_t start_ns;
    int64_t result;
    uint32_t pid;
    uint32_t tid;
    uint32_t request;
    uint16_t number;
    uint16_t exec_count;
} SyscallCall;
_Static_assert(sizeof(SyscallCall) == 64, "shared layout");

/* A slow call also sends its stack. payload[0] is its duration and payload[1] its file id, each
 * with a number above SYSCALL_ID_BITS: its error, and its own. */
#define SYSCALL_MAX_ERROR 4095
