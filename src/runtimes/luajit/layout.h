/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */

/* Where LuaJIT keeps what is read from it. Each field is an offset in the struct that its name
 * starts with; scripts/lib/luajit_layout.c says which member it is. An entry is the frame that the
 * virtual machine keeps on the native stack for each call from C. */
#pragma once

#include "wire/script.h"

typedef struct SCRIPT_OVERLAY {
    uint16_t object_tag;
    uint16_t thread_global;
    uint16_t thread_base;
    uint16_t thread_stack;
    uint16_t thread_stack_end;
    uint16_t thread_entry;
    uint16_t thread_size;
    uint16_t global_state;

    uint16_t entry_previous;
    uint16_t entry_thread;
    uint16_t entry_pc;
    uint16_t entry_result_count;

    uint16_t function_builtin;
    uint16_t function_code;
    uint16_t proto_code_count;
    uint16_t proto_source;
    uint16_t proto_first_line;
    uint16_t proto_line_span;
    uint16_t proto_lines;
    uint16_t proto_size; /* the bytecode follows */
    uint16_t string_hash;
    uint16_t string_length;
    uint16_t string_data;
    uint16_t trace_pc;
    uint16_t trace_code;

    /* Not offsets but values. A state is stored inverted. */
    uint16_t thread_tag;
    uint16_t function_tag;
    uint16_t interpreting_state;
    uint16_t c_function_state;
    uint16_t first_call_opcode;
    uint16_t last_call_opcode;
} LuajitLayout;

/* What the walker is given. */
typedef struct SCRIPT_OVERLAY {
    uint64_t machine; /* the virtual machine's hand-written code */
    uint64_t machine_bytes;
    uint64_t trace_entry; /* a place in the part of it that jumps to traces */
    /* These move from one commit and fork to the next, so they are read from that part. */
    uint32_t global_trace_base;
    uint32_t global_traces;
    LuajitLayout layout;
} LuajitProcess;
