/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */

/* What a runtime's walker is given and what it finds, as BPF programs and the host share them. */
#pragma once

#include <stdint.h>

#define SCRIPT_MAX_PROCESSES 4096
#define SCRIPT_MAX_FRAMES 2048

/* For a runtime's own struct that it lays over an array of words, such as `data` below. */
#define SCRIPT_OVERLAY __attribute__((may_alias))

/* By PID. */
typedef struct {
    uint32_t generation; /* from 1; it tells this entry from earlier ones for the PID */
    uint32_t runtime;    /* a RuntimeId */
    uint64_t data[31];   /* the runtime's own: addresses, and offsets of fields */
} ScriptProcess;
_Static_assert(sizeof(ScriptProcess) == 256, "shared layout");

enum {
    SCRIPT_FRAME_REPLACES = 1 << 0, /* its native frame is its own code, and is left out */
    /* For runtimes/loops.h. */
    SCRIPT_FRAME_ENTERS_LOOP = 1 << 1, /* it is the outermost that one call of the loop runs */
    SCRIPT_FRAME_MAY_WAIT = 1 << 2,    /* it may be linked before the loop is called for it */
};

typedef struct {
    /* The function, in the target's memory. With 0, this is no frame but only an anchor. */
    uint64_t object;
    /* Differs if another function has come to lie at that address. */
    uint64_t fingerprint;
    /* An address inside the native frame that runs it, or 0 for that of the next one outward. */
    uint64_t anchor;
    uint32_t position; /* within the function, such as the offset of a bytecode */
    uint16_t kind;     /* the runtime's own */
    uint16_t flags;
} ScriptFrame;
_Static_assert(sizeof(ScriptFrame) == 32, "shared layout");

typedef enum {
    SCRIPT_WHOLE,      /* it reached the outermost frame, or the thread runs no script */
    SCRIPT_BROKEN,     /* the chain is corrupt, or was being changed */
    SCRIPT_TOO_DEEP,   /* more frames than the limit */
    SCRIPT_UNREADABLE, /* the interpreter's state is; the stack has only native frames */
    SCRIPT_CYCLIC,     /* the last frames repeat earlier ones, until runtime_cut_cycle() */
    SCRIPT_CONTINUE,   /* a step's result, where the walk goes on */
} ScriptEnd;

typedef struct {
    uint32_t generation; /* of the ScriptProcess that was used, or 0 if there was no walk */
    uint16_t frame_count;
    uint16_t end; /* a ScriptEnd */
} ScriptOutcome;

/* A copy of the target's memory, aligned to its size, from which the host names a function. */
#define SCRIPT_EXCERPT_BYTES 256

typedef struct {
    uint64_t address;
    uint8_t bytes[SCRIPT_EXCERPT_BYTES];
} ScriptExcerpt;
