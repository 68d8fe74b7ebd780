/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */

/* Reads V8's heap, for the walker and for the host. Objects are given as references. */
#pragma once

#include "runtimes/v8/layout.h"
#include "runtimes/walk.h"

#define V8_NO_TYPE 0xffff
#define V8_MAX_INLINE_LOCAL_NAMES 75
#define V8_FINGERPRINT_HASH_BITS 16

#define V8_PROCESS(walk) ((const V8Process *)(walk)->process.data)
#define V8_LAYOUT(walk) (&V8_PROCESS(walk)->layout)

WALK_INLINE uint64_t v8_field(ScriptWalk *walk, uint64_t object, uint64_t offset)
{
    return walk_word(walk, object - V8_TAG + offset);
}

WALK_INLINE uint64_t v8_integer(ScriptWalk *walk, uint64_t object, uint64_t offset)
{
    return v8_field(walk, object, offset) >> V8_SMALL_INTEGER_SHIFT;
}

WALK_INLINE uint64_t v8_element(ScriptWalk *walk, uint64_t array, uint64_t index)
{
    return v8_field(walk, array, V8_ARRAY_DATA + 8 * index);
}

WALK_INLINE uint64_t v8_map_type(ScriptWalk *walk, uint64_t map)
{
    uint16_t type;
    return map & V8_TAG && walk_read(walk, map - V8_TAG + V8_MAP_TYPE, &type, sizeof type)
               ? type
               : V8_NO_TYPE;
}

/* An object that the collector is moving stays whole, but has its new address for a map. */
WALK_INLINE uint64_t v8_map(ScriptWalk *walk, uint64_t object)
{
    uint64_t map = object & V8_TAG ? v8_field(walk, object, 0) : 0;
    return map && !(map & V8_TAG) ? walk_word(walk, map) : map;
}

WALK_INLINE uint64_t v8_type(ScriptWalk *walk, uint64_t object)
{
    return v8_map_type(walk, v8_map(walk, object));
}

/* 0 for a builtin or a function of C++. Up to V8 11, a debugger's data may stand between. */
WALK_INLINE uint64_t v8_script(ScriptWalk *walk, uint64_t shared)
{
    const V8Layout *layout = V8_LAYOUT(walk);
    uint64_t script = v8_field(walk, shared, layout->shared_script);
    uint64_t type = v8_type(walk, script);
    if (type == layout->debug_info_type)
        return v8_field(walk, script, V8_DEBUG_INFO_SCRIPT);
    return type == layout->script_type ? script : 0;
}

WALK_INLINE uint64_t v8_inlined_function(ScriptWalk *walk, uint64_t data, uint64_t index)
{
    uint64_t literals = v8_element(walk, data, V8_LAYOUT(walk)->data_literals);
    return v8_element(walk, literals, index) & ~(uint64_t)V8_WEAK_TAG;
}

/* Where a function's scope has its name. The name inferred from an assignment is two words on. The
 * names of locals come before, or a hash table if they are many, and a word about each. */
WALK_INLINE uint64_t v8_scope_name_offset(ScriptWalk *walk, uint64_t scope)
{
    uint64_t locals = v8_integer(walk, scope, V8_SCOPE_LOCAL_COUNT);
    uint64_t names = locals < V8_MAX_INLINE_LOCAL_NAMES ? locals : 1;
    return 8 * (1 + V8_LAYOUT(walk)->scope_first_local + names + locals);
}

/* The field that a frame's object is mainly named from. */
WALK_INLINE uint64_t v8_table(ScriptWalk *walk, uint64_t object, V8Kind kind)
{
    const V8Layout *layout = V8_LAYOUT(walk);
    return v8_field(walk, object,
                    kind == V8_INTERPRETED ? layout->bytecode_positions
                    : kind == V8_FUNCTION  ? layout->shared_name
                                           : layout->code_positions);
}

/* Bytecode does not refer to its function, so the fingerprint carries that, above a hash. The
 * collector reuses addresses, but no two scripts have one id. */
WALK_INLINE uint64_t v8_fingerprint(ScriptWalk *walk, uint64_t table, uint64_t shared,
                                    uint64_t script)
{
    uint64_t hash = walk_mix(table, v8_integer(walk, script, V8_SCRIPT_ID));
    return shared << V8_FINGERPRINT_HASH_BITS | hash >> (64 - V8_FINGERPRINT_HASH_BITS);
}
