/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */

/* Where one version of PHP keeps what is read from it. Each field is an offset in the struct that
 * its name starts with; scripts/lib/php_layout.c says which member it is. */
#pragma once

#include "wire/script.h"

typedef struct SCRIPT_OVERLAY {
    uint32_t api; /* the date by which extensions tell one version's structs from another's */
    uint16_t major;
    uint16_t minor;

    uint16_t globals_handler;
    uint16_t globals_frame;

    uint16_t frame_instruction;
    uint16_t frame_function;
    uint16_t frame_this;
    uint16_t frame_flags;
    uint16_t frame_previous;
    uint16_t frame_size;
    uint16_t top_frame_bit;

    uint16_t internal_type; /* values of function_type */
    uint16_t user_type;
    uint16_t eval_type;
    uint16_t function_type;
    uint16_t function_name;
    uint16_t function_class;
    uint16_t internal_size; /* an internal function has only the members above */
    uint16_t function_code;
    uint16_t function_code_count;
    uint16_t function_file;
    uint16_t function_first_line;
    uint16_t function_size;

    uint16_t instruction_line;
    uint16_t instruction_size;
    uint16_t class_name;
    uint16_t string_hash;
    uint16_t string_length;
    uint16_t string_data;
    uint16_t generator_frame;
    uint16_t generator_delegate;
    uint16_t generator_placeholder;
} PhpLayout;

/* What the walker is given. */
typedef struct SCRIPT_OVERLAY {
    uint64_t globals; /* the address of executor_globals */
    PhpLayout layout;
} PhpProcess;
