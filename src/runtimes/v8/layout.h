/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */

/* V8's objects and frames, in 64-bit builds without pointer compression, as Node.js is built.
 * A reference is an object's address plus 1; offsets here are from the address. */
#pragma once

#include "unwind/arch.h"
#include "wire/script.h"

#define V8_TAG 1
#define V8_WEAK_TAG 2
#define V8_SMALL_INTEGER_SHIFT 32
#define V8_CHUNK_BYTES (256u << 10) /* the heap's pages */
#define V8_CODE_ALIGNMENT 32        /* of a first instruction, at least */
#define V8_CODE_KIND_MASK 15

/* The same in every version that is known. */
enum {
    V8_MAP_TYPE = 12,
    V8_ARRAY_LENGTH = 8,
    V8_ARRAY_DATA = 16,
    V8_STRING_LENGTH = 12,
    V8_STRING_DATA = 16, /* or the string that it refers to, or an external one's resource */
    V8_STRING_SECOND = 24,
    V8_SHARED_DATA = 8,
    V8_WRAPPER_SHARED = 8,
    V8_DEBUG_INFO_SCRIPT = 24,
    V8_SCOPE_LOCAL_COUNT = 24,
    V8_SCRIPT_SOURCE = 8,
    V8_SCRIPT_NAME = 16,
    V8_SCRIPT_LINE_OFFSET = 24,
    V8_SCRIPT_ID = 64,
    V8_HEAD_BYTES = 72, /* enough for the fields of a script, a shared function or code */
};

/* For maglev.h. */
enum {
    V8_CODE_INSTRUCTIONS = 40,
    V8_DATA_TRANSLATIONS = 0, /* indices, as those in V8Layout */
    V8_DATA_BYTECODES = 2,
    V8_DATA_EXITS_AFTER_INLININGS = 4,
};

/* Bits of a string's type. */
enum {
    V8_STRING_SEQUENTIAL = 0,
    V8_STRING_CONCATENATED = 1,
    V8_STRING_EXTERNAL = 2,
    V8_STRING_SLICED = 3,
    V8_STRING_THIN = 5,
    V8_STRING_SHAPE = 7,
    V8_STRING_IS_INDIRECT = 1,
    V8_STRING_IS_ONE_BYTE = 8,
    V8_STRING_IS_UNCACHED = 16,
    V8_FIRST_NON_STRING = 128,
};

/* From the frame pointer. */
enum {
    V8_FRAME_MARKER = -8, /* twice the frame's type; a function has its context there */
    V8_FRAME_FUNCTION = -16,
    V8_FRAME_BYTECODE = -32,
    V8_FRAME_BYTECODE_OFFSET = -40,
    /* Where C++ enters JavaScript, the frame saves that of the last exit to C++. */
    V8_FRAME_LAST_EXIT = ARCH_HAS_LINK_REGISTER ? -24 : -64,
    V8_FRAME_LAST_FAST_CALL = V8_FRAME_LAST_EXIT - 8,
    V8_FRAME_LAST_FAST_CALL_PC = V8_FRAME_LAST_EXIT - 16,
    V8_FRAME_LOWEST = -80,
    V8_MARKER_ENTRY = 2,
    V8_MARKER_CONSTRUCT_ENTRY = 4,
};

/* What differs between versions. */
typedef struct {
    uint16_t function_shared;
    uint16_t shared_name; /* or its scope, which then has the name */
    uint16_t shared_script;
    uint16_t scope_first_local; /* an index */
    uint16_t bytecode_data;
    uint16_t bytecode_positions;
    uint16_t bytecode_register;
    uint16_t bytecode_offset_register;

    /* Instructions follow the head of a stream, which refers to their code object. */
    uint16_t stream_instructions;
    uint16_t stream_code; /* 0 where the two are one object */
    uint16_t code_flags;
    uint16_t code_size;
    uint16_t code_data;      /* baseline: the bytecode; optimised: the data for deoptimisation */
    uint16_t code_positions; /* baseline: the size of each bytecode's instructions */
    uint16_t baseline_kind;  /* higher kinds are optimised */

    /* Indices into the data for deoptimisation. */
    uint16_t data_inlined_count;
    uint16_t data_literals; /* the inlined functions come first */
    uint16_t data_shared;
    uint16_t data_wrapped_shared; /* either this or data_shared */
    uint16_t data_inlinings;

    uint16_t shared_type;
    uint16_t script_type;
    uint16_t debug_info_type;
    uint16_t scope_type;
    uint16_t bytecode_type;
    uint16_t stream_type;

    uint16_t needs_translations; /* see maglev.h */
    uint16_t saves_fast_calls;   /* in entry frames */
    uint16_t position_flag_bits; /* beside each offset in a table of source positions */
} V8Layout;

typedef struct SCRIPT_OVERLAY {
    uint64_t text; /* V8's own binary */
    uint64_t text_bytes;
    uint64_t builtins; /* within that */
    uint64_t builtins_bytes;
    V8Layout layout;
} V8Process;

/* A ScriptFrame's kind, and what its object then is. */
typedef enum {
    V8_INTERPRETED, /* bytecode */
    V8_BASELINE,    /* code */
    V8_OPTIMISED,   /* code */
    V8_FUNCTION,    /* a shared function, at no known position */
    V8_SOURCE,      /* a script, whose id is the fingerprint; only looked up by the host */
} V8Kind;

/* In an optimised frame's position: another function's frame lies further in. */
#define V8_POSITION_IS_CALLER (1u << 31)
