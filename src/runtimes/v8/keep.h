/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */

/* Sends the host what it will read to name a new frame: the code's tables, then for each function
 * in it a few objects and strings. That takes several steps of the walk. */
#pragma once

#include "runtimes/v8/heap.h"

/* A longer source is read from the process. */
#define V8_MAX_KEPT_CHARACTERS (WALK_MAX_KEPT_BYTES - 2 * SCRIPT_EXCERPT_BYTES)
#define V8_MAX_INLINED 256
#define V8_KEPT_STRINGS 4

typedef struct {
    uint64_t shared; /* the next function */
    uint64_t data;   /* of the optimised code that it is in */
    uint16_t inlined_left;
    uint16_t bytecodes_left;
    uint32_t string_count;
    uint64_t strings[V8_KEPT_STRINGS];
} V8Keeping;

WALK_INLINE void v8_keep_bytes(ScriptWalk *walk, uint64_t array, uint64_t head_bytes)
{
    uint64_t length = v8_field(walk, array, V8_ARRAY_LENGTH);
    walk_keep(walk, array - V8_TAG,
              head_bytes + ((uint32_t)length ? 0 : length >> V8_SMALL_INTEGER_SHIFT));
}

WALK_INLINE void v8_keep_type(ScriptWalk *walk, uint64_t object)
{
    walk_keep(walk, v8_field(walk, object, 0) - V8_TAG + V8_MAP_TYPE, 2);
}

WALK_INLINE void v8_keep_elements(ScriptWalk *walk, uint64_t array, uint64_t count)
{
    walk_keep(walk, array - V8_TAG, V8_ARRAY_DATA + 8 * count);
}

/* See maglev.h. The code's size is followed by that of the tables after its instructions. */
WALK_INLINE void v8_keep_translations(ScriptWalk *walk, V8Keeping *keeping, uint64_t code)
{
    uint64_t bytecodes = v8_element(walk, keeping->data, V8_DATA_BYTECODES);
    uint64_t sizes = v8_field(walk, code, V8_LAYOUT(walk)->code_size);
    keeping->bytecodes_left = v8_integer(walk, bytecodes, V8_ARRAY_LENGTH) % V8_MAX_INLINED;
    v8_keep_elements(walk, bytecodes, keeping->bytecodes_left);
    v8_keep_bytes(walk, v8_element(walk, keeping->data, V8_DATA_TRANSLATIONS), V8_ARRAY_DATA);
    walk_keep(walk, v8_field(walk, code, V8_CODE_INSTRUCTIONS), (uint32_t)sizes + (sizes >> 32));
}

WALK_INLINE void v8_keep_optimised(ScriptWalk *walk, V8Keeping *keeping, uint64_t code,
                                   uint64_t table)
{
    const V8Layout *layout = V8_LAYOUT(walk);
    uint64_t data = keeping->data, count = layout->data_inlinings + 2;
    keeping->inlined_left =
        (v8_element(walk, data, layout->data_inlined_count) >> V8_SMALL_INTEGER_SHIFT) %
        V8_MAX_INLINED;
    v8_keep_elements(walk, v8_element(walk, data, layout->data_literals), keeping->inlined_left);
    v8_keep_bytes(walk, v8_element(walk, data, layout->data_inlinings), V8_ARRAY_DATA);
    if (layout->needs_translations && v8_integer(walk, table, V8_ARRAY_LENGTH) == 0) {
        v8_keep_translations(walk, keeping, code);
        count = v8_integer(walk, data, V8_ARRAY_LENGTH);
    }
    v8_keep_elements(walk, data, count);
}

WALK_INLINE void v8_keep_code(ScriptWalk *walk, V8Keeping *keeping, uint64_t object, V8Kind kind,
                              uint64_t table)
{
    walk_keep(walk, object - V8_TAG, V8_HEAD_BYTES);
    v8_keep_bytes(walk, table, V8_ARRAY_DATA);
    uint64_t data = keeping->data = v8_field(walk, object, V8_LAYOUT(walk)->code_data);
    if (kind == V8_BASELINE) {
        v8_keep_bytes(walk, data, V8_LAYOUT(walk)->bytecode_data);
        v8_keep_bytes(walk, v8_table(walk, data, V8_INTERPRETED), V8_ARRAY_DATA);
    } else if (kind == V8_OPTIMISED) {
        v8_keep_optimised(walk, keeping, object, table);
    }
}

WALK_INLINE void v8_keep_bytecode(ScriptWalk *walk, V8Keeping *keeping)
{
    uint64_t bytecodes = v8_element(walk, keeping->data, V8_DATA_BYTECODES);
    uint64_t bytecode = v8_element(walk, bytecodes, --keeping->bytecodes_left);
    walk_keep(walk, bytecode - V8_TAG, V8_HEAD_BYTES);
    v8_keep_bytes(walk, v8_table(walk, bytecode, V8_INTERPRETED), V8_ARRAY_DATA);
}

WALK_INLINE void v8_keep_function(ScriptWalk *walk, V8Keeping *keeping)
{
    uint64_t shared = keeping->shared;
    uint64_t script = v8_field(walk, shared, V8_LAYOUT(walk)->shared_script);
    uint64_t scope = v8_table(walk, shared, V8_FUNCTION);
    uint64_t name_offset = v8_scope_name_offset(walk, scope);
    walk_keep(walk, shared - V8_TAG, V8_HEAD_BYTES);
    walk_keep(walk, script - V8_TAG, V8_HEAD_BYTES);
    v8_keep_type(walk, script);
    walk_keep(walk, scope - V8_TAG, V8_HEAD_BYTES);
    walk_keep(walk, scope - V8_TAG + name_offset, 24);
    v8_keep_type(walk, scope);

    keeping->strings[0] = v8_field(walk, scope, name_offset);
    keeping->strings[1] = v8_field(walk, scope, name_offset + 16);
    keeping->strings[2] = v8_field(walk, script, V8_SCRIPT_NAME);
    keeping->strings[3] = v8_field(walk, script, V8_SCRIPT_SOURCE);
    keeping->string_count = 3 + walk_is_new(walk, script, v8_integer(walk, script, V8_SCRIPT_ID));

    keeping->shared = keeping->inlined_left
                          ? v8_inlined_function(walk, keeping->data, --keeping->inlined_left)
                          : 0;
}

/* One made of others is mostly flat by now, with all of it in the first. */
WALK_INLINE void v8_keep_string(ScriptWalk *walk, V8Keeping *keeping)
{
    uint64_t *string = &keeping->strings[(keeping->string_count - 1) % V8_KEPT_STRINGS];
    uint64_t type = v8_type(walk, *string);
    uint64_t size = v8_field(walk, *string, 8) >> 32 << !(type & V8_STRING_IS_ONE_BYTE);
    if (type < V8_FIRST_NON_STRING && size <= V8_MAX_KEPT_CHARACTERS) {
        v8_keep_type(walk, *string);
        walk_keep(walk, *string - V8_TAG, V8_STRING_DATA + (type & V8_STRING_SHAPE ? 16 : size));
        if (type & V8_STRING_IS_INDIRECT) {
            *string = v8_field(walk, *string, V8_STRING_DATA);
            return;
        }
    }
    keeping->string_count--;
}

/* False if nothing was left to do. */
WALK_INLINE bool v8_keep_step(ScriptWalk *walk, V8Keeping *keeping)
{
    if (keeping->string_count)
        v8_keep_string(walk, keeping);
    else if (keeping->shared)
        v8_keep_function(walk, keeping);
    else if (keeping->bytecodes_left)
        v8_keep_bytecode(walk, keeping);
    else
        return false;
    return true;
}
