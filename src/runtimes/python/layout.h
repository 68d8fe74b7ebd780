/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */

/* Where one version of CPython keeps what is read from it. Each field is an offset in the struct
 * that its name starts with, and 0 where that version has no such member. */
#pragma once

#include "wire/script.h"

typedef struct SCRIPT_OVERLAY {
    uint16_t minor; /* the 11 of 3.11 */
    uint16_t is_free_threaded;

    uint16_t runtime_interpreters;
    uint16_t interpreter_next;
    uint16_t interpreter_threads;
    uint16_t thread_next;
    uint16_t thread_interpreter;
    uint16_t thread_id;
    uint16_t thread_frame; /* in 3.11 and 3.12 it leads to a _PyCFrame */
    uint16_t thread_size;  /* a size is what covers the members here */
    uint16_t cframe_frame;
    uint16_t cframe_previous;

    uint16_t frame_previous;
    uint16_t frame_code;
    uint16_t frame_instruction; /* an index up to 3.10, then a pointer */
    uint16_t frame_entry;       /* is_entry in 3.11, then owner */
    uint16_t frame_copy;        /* the number of the thread's own copy of the bytecode */
    uint16_t frame_size;
    uint16_t least_entry_owner; /* from 3.12: not an offset but an owner */

    uint16_t object_type;
    uint16_t object_length; /* ob_size */
    uint16_t type_basic_size;

    uint16_t code_name;
    uint16_t code_qualified_name; /* code_name before 3.11 */
    uint16_t code_file;
    uint16_t code_first_line;
    uint16_t code_lines;
    uint16_t code_version;
    uint16_t code_copies;
    uint16_t code_size; /* its type's basic size; from 3.11 the bytecode follows */
    uint16_t copies_entries;

    uint16_t bytes_data;
    uint16_t string_length;
    uint16_t string_hash;
    uint16_t string_state;
    uint16_t string_kind_bit;
    uint16_t string_compact_bit;
    uint16_t string_ascii_bit;
    uint16_t string_ascii_data;
    uint16_t string_compact_data;

    /* From 3.13, _PyRuntime starts with a table of offsets. These are where that has the ones that
     * may move between the releases and builds of one version. */
    uint16_t table_runtime_interpreters;
    uint16_t table_interpreter_next;
    uint16_t table_interpreter_threads;
    uint16_t table_thread_id;
    uint16_t table_thread_frame;
} PythonLayout;

/* What the walker is given. */
typedef struct SCRIPT_OVERLAY {
    uint64_t runtime; /* the address of _PyRuntime */
    PythonLayout layout;
} PythonProcess;
