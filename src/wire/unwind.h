/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */

/* Unwind tables and the unwinder's state, as BPF programs, the host and the worker share them. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* A compiler's garbage collector goes some thousands deep. */
#define UNWIND_MAX_FRAMES 8000

/* Tables are built and loaded for this much of a file at a time. */
#define UNWIND_CHUNK_BITS 16
#define UNWIND_CHUNK_BYTES (1u << UNWIND_CHUNK_BITS)

/* Equal rules are stored once, for all files. */
#define UNWIND_MAX_RULES 32768

/* The canonical frame address (CFA) is the caller's stack pointer. `base` is the register named by
 * `cfa_register`. */
typedef enum {
    RULE_FRAME_POINTER = 0, /* no CFI: the frame pointer points at {caller's, return address} */
    RULE_CFA,               /* CFA = base + cfa_offset */
    RULE_CFA_INDIRECT,      /* CFA = *(base + cfa_offset) + cfa_addend */
    RULE_PLT,               /* CFA = base + cfa_offset, and 8 more once pc % 16 >= cfa_addend */
    RULE_SIGNAL,            /* the stack pointer points at the kernel's signal frame */
    RULE_STACK_SWITCH,      /* as RULE_FRAME_POINTER, but the caller may be on another stack */
    RULE_CLONE,             /* as RULE_CFA, but outermost in a new thread: register 0 is zero */
    RULE_OUTERMOST,         /* a thread's entry point */
    RULE_NONE,              /* no CFI, and the instructions prove nothing */
    RULE_UNSUPPORTED,
} UnwindRuleKind;

/* The three values that are followed from frame to frame, besides the stack pointer. */
enum {
    SAVED_RETURN,
    SAVED_FRAME_POINTER,
    SAVED_EXTRA,
    SAVED_COUNT,
};

typedef enum {
    PLACE_UNCHANGED = 0,
    PLACE_AT_CFA,           /* *(CFA + where) */
    PLACE_AT_FRAME_POINTER, /* *(frame pointer + where) */
    PLACE_REGISTER,         /* in register `where` */
    PLACE_LOST,
} UnwindPlace;

/* Unused fields are zero, so that rules compare as bytes. */
typedef struct {
    uint8_t kind;
    uint8_t cfa_register;
    int16_t cfa_addend;
    int32_t cfa_offset;
    int32_t where[SAVED_COUNT];
    uint8_t place[SAVED_COUNT];
    uint8_t padding;
} UnwindRule;
_Static_assert(sizeof(UnwindRule) == 24, "shared layout");

/* A rule holds from its row's offset in the chunk to the next row's. The first row is at 0. */
typedef struct {
    uint16_t offset;
    uint16_t rule;
} UnwindRow;
_Static_assert(sizeof(UnwindRow) == 4, "shared layout");

#define UNWIND_REGISTER_COUNT 32

/* A runtime's walker may know the caller of code that has no CFI, or whose CFI is wrong for a
 * while. It holds for a frame whose stack pointer is from `lowest` up to below the caller's. */
typedef struct {
    uint64_t lowest;
    uint64_t stack_pointer; /* the caller's, or 0 for no bridge */
    uint64_t return_address;
    uint64_t code; /* whose CFI is not to be believed there */
    uint64_t code_bytes;
} UnwindBridge;

typedef struct {
    uint64_t pc;
    uint64_t registers[UNWIND_REGISTER_COUNT]; /* by DWARF number */
    uint32_t known;                            /* a bit for each register that holds its value */
    bool is_interrupted; /* pc is the next instruction, not a return address */
    bool is_guessed;     /* pc came from a frame pointer */
    uint8_t padding[2];
    UnwindBridge bridge;
} UnwindState;
_Static_assert(sizeof(UnwindState) == 312, "shared layout");
