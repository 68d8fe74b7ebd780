/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */

/* Where one version of Lua keeps what is read from it. Each field is an offset in the struct that
 * its name starts with, and 0 where that version has no such member; scripts/lib/lua_layout.c says
 * which member it is. */
#pragma once

#include "wire/script.h"

typedef struct SCRIPT_OVERLAY {
    uint16_t minor;   /* the 4 of 5.4.3 */
    uint16_t release; /* the 3: the first that has this layout */

    uint16_t object_tag;
    uint16_t thread_status;
    uint16_t thread_call;
    uint16_t
        thread_first_call; /* 5.1 has a pointer to an array there; the others, the call itself */
    uint16_t thread_stack;
    uint16_t thread_handler;
    uint16_t thread_pc;
    uint16_t thread_size;

    uint16_t call_function;
    uint16_t call_previous;
    uint16_t call_pc;
    uint16_t call_size;
    uint16_t value_tag;
    uint16_t closure_is_c;
    uint16_t closure_proto;

    uint16_t proto_code;
    uint16_t proto_code_count;
    uint16_t proto_source;
    uint16_t proto_first_line;
    uint16_t proto_last_line;
    uint16_t proto_lines;
    uint16_t proto_line_count;
    uint16_t proto_far_lines; /* from 5.4, lines are differences, and these are too far for one */
    uint16_t proto_far_line_count;
    uint16_t proto_size;
    uint16_t line_size;

    uint16_t string_hash;
    uint16_t string_length;
    uint16_t string_short_length;
    uint16_t string_data;

    /* Not offsets but values. */
    uint16_t thread_tag;
    uint16_t script_tag;
    uint16_t short_string_tag;
    uint16_t function_type;
    uint16_t opcode_mask;
    uint16_t call_opcode;
    uint16_t tail_call_opcode;
} LuaLayout;

/* What the walker is given. */
typedef struct SCRIPT_OVERLAY {
    uint64_t loop; /* luaV_execute() */
    uint64_t loop_bytes;
    LuaLayout layout;
} LuaProcess;
