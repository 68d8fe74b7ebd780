/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */

/* What the BPF programs and the host exchange: settings, map entries and records. */
#pragma once

#include "wire/script.h"
#include "wire/unwind.h"

/* The kernel's PID_MAX_LIMIT. Targets are a bitmap of PIDs, which is never full. */
#define BPF_PID_LIMIT (4u << 20)

#define BPF_MAX_MEMBERS 16384 /* of a roster */
#define BPF_MAX_PROCESSES 1024
#define BPF_MAX_MAPPINGS 64 /* a process's, counting only those whose code has run */
#define BPF_MAX_CHUNKS 4096
#define BPF_MAX_ROWS (1u << 20)
#define BPF_MAX_KERNEL_FRAMES 127
#define BPF_MAX_USER_FRAMES 1024 /* the host unwinds any further ones */

/* A stack is handed to the host in pieces, each within one page. */
#define BPF_PIECE_BYTES 4096
#define BPF_MAX_PIECES 64

/* Set before loading. */
typedef struct {
    uint64_t address_mask;  /* see machine_address_mask() */
    uint32_t pid_namespace; /* the inode number of the recorder's, or 0 for the first */
    uint32_t page_bytes;
    uint32_t ring_bytes;        /* that stacks may count on; the ring can be larger */
    uint16_t has_roster;        /* only its members are targets */
    uint16_t has_target_bitmap; /* without either, every process in the namespace is a target */
    uint64_t cgroup_id;         /* if not 0, only its members and those beneath it are */
} BpfSettings;
_Static_assert(sizeof(BpfSettings) == 32, "shared layout");

typedef struct {
    uint64_t start;
    uint64_t end;
    uint64_t bias;      /* an address less this is its file offset */
    uint32_t binary_id; /* 0 for generated code, which has no table */
    uint32_t padding;
} BpfMapping;

/* By PID. */
typedef struct {
    uint64_t identity; /* of the program run; it changes with exec, and with the PID's reuse */
    uint32_t mapping_count;
    uint32_t padding;
    BpfMapping mappings[BPF_MAX_MAPPINGS]; /* sorted */
} BpfProcess;
_Static_assert(sizeof(BpfProcess) == 16 + 32 * BPF_MAX_MAPPINGS, "shared layout");

/* By binary id << 32 | chunk number: where its rows are. */
typedef struct {
    uint32_t first_row;
    uint32_t row_count;
} BpfChunk;

/* Each source has a slot: its own scratch memory, since one program can interrupt another on its
 * CPU, its own count of lost records, and its own listener in the host. */
typedef enum {
    BPF_SLOT_SAMPLE, /* a stack's payload[0] is the time that it took in the kernel */
    /* Also all of wire/sched.h's records. An unfinished stack's payload is its thread's pointer and
     * count of voluntary switches. */
    BPF_SLOT_SWITCH,
    BPF_SLOT_FAULT,
    BPF_SLOT_TRACE,   /* BpfHits, and waits' stacks, whose payload is the futex and the weight */
    BPF_SLOT_SYSCALL, /* see wire/syscalls.h */
    /* All of wire/memory.h's records. A stack's payload[0] is its number. Uprobes can preempt one
     * another, so they have a second scratch to turn to. */
    BPF_SLOT_MEMORY,
    BPF_SLOT_MEMORY_SPARE,
    BPF_SLOT_COUNT,
} BpfSlot;

typedef enum {
    BPF_RECORD_STACK,
    BPF_RECORD_STATE,
    BPF_RECORD_PIECE,
    BPF_RECORD_SCRIPT, /* ScriptFrames follow the header */
    BPF_RECORD_EXCERPT,
    BPF_RECORD_OWN, /* what follows the header is up to the slot's source */
} BpfRecordType;

/* A stack that the host must finish comes as its state, its pieces and then itself, all with the
 * same header but for its type. Script frames and excerpts come ahead of a stack in the same way.
 */
typedef struct {
    uint16_t type;
    uint16_t slot;
    uint32_t cpu;
    uint64_t time_ns;
} BpfRecordHeader;

typedef struct {
    BpfRecordHeader header;
    UnwindState state;
    /* From a signal handler's alternate stack, the interrupted code's stack pointer is not known
     * yet. So the top of the thread's own stack comes too, and this is its first piece; otherwise
     * 0. */
    uint64_t own_stack_address;
} BpfStateRecord;

typedef struct {
    BpfRecordHeader header;
    uint64_t address;
    uint8_t bytes[BPF_PIECE_BYTES];
} BpfPieceRecord;

typedef struct {
    BpfRecordHeader header;
    ScriptExcerpt excerpt;
} BpfExcerptRecord;

/* The table that was used is named, so that the host can tell whether it was the right one. */
typedef struct {
    uint64_t address;
    uint32_t binary_id;
    uint32_t offset; /* its lower half */
    uint64_t stack_pointer;
} BpfFrame;
_Static_assert(sizeof(BpfFrame) == 24, "shared layout");

#define BPF_FRAME_WORDS 3

#define BPF_STACK_UNFINISHED 0xfe /* in place of a StackEnd */

/* Followed by the kernel's addresses and then the user's BpfFrames. */
typedef struct {
    BpfRecordHeader header;
    uint64_t identity;
    uint32_t pid;
    uint32_t tid;
    uint16_t kernel_count;
    uint16_t user_count;
    uint32_t end;
    uint64_t payload[2]; /* the slot's own */
    ScriptOutcome script;
} BpfStackRecord;
_Static_assert(sizeof(BpfStackRecord) == 64, "shared layout");

#define BPF_ALARM_SIGNAL 23 /* SIGURG, which does nothing unless it is handled */

typedef enum {
    BPF_HIT_USER,
    BPF_HIT_KERNEL_ENTRY,
    BPF_HIT_KERNEL_RETURN,
    BPF_HIT_WAIT_END, /* its `address` is what recording the wait cost, and `losses` its start */
} BpfHitKind;

/* A thread has passed a probe. */
typedef struct {
    BpfRecordHeader header;
    uint32_t pid;
    uint32_t tid;
    uint64_t address;
    uint64_t stack_pointer;
    uint64_t return_address;
    uint32_t kind;
    uint32_t losses; /* of the slot's records, so far */
} BpfHit;
_Static_assert(sizeof(BpfHit) == 56, "shared layout");
