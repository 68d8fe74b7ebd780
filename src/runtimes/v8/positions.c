#include "runtimes/v8/positions.h"

#define MAX_TABLE_BYTES (4 << 20)
#define FUNCTION_ENTRY_OFFSET (-1)
#define PREFIX_BYTECODES 4 /* Wide and ExtraWide, then a debugger's two */

/* Bit 0 marks a position in V8's own source. The two numbers are stored plus 1. */
V8Place v8_unpack_place(uint64_t bits)
{
    return (V8Place){bits & 1 ? V8_NO_POSITION : (int32_t)(bits >> 1 & 0x3fffffff) - 1,
                     (int32_t)(bits >> 31 & 0xffff) - 1};
}

V8Place v8_find_place(const V8Row *rows, size_t count, int64_t offset)
{
    size_t low = 0;
    for (size_t high = count; low < high;) {
        size_t middle = (low + high) / 2;
        if (rows[middle].offset <= offset)
            low = middle + 1;
        else
            high = middle;
    }
    return low ? rows[low - 1].place : V8_NOWHERE;
}

GBytes *v8_read_bytes(ScriptWalk *walk, uint64_t array, uint64_t head_bytes)
{
    uint64_t length = array & V8_TAG ? v8_field(walk, array, V8_ARRAY_LENGTH) : 0;
    uint64_t size = length >> V8_SMALL_INTEGER_SHIFT;
    if ((uint32_t)length || size > MAX_TABLE_BYTES)
        return g_bytes_new(NULL, 0);
    void *bytes = g_malloc(size);
    return g_bytes_new_take(bytes,
                            walk_read(walk, array - V8_TAG + head_bytes, bytes, size) ? size : 0);
}

/* Each row is two differences. Flags about statements are in the low bits of the first. */
GArray *v8_read_positions(ScriptWalk *walk, uint64_t table)
{
    g_autoptr(GBytes) bytes = v8_read_bytes(walk, table, V8_ARRAY_DATA);
    GArray *rows = g_array_new(FALSE, FALSE, sizeof(V8Row));
    V8Row row = {.offset = FUNCTION_ENTRY_OFFSET};
    uint64_t bits = 0;
    for (Cursor cursor = cursor_over_bytes(bytes); cursor_remaining(&cursor);) {
        row.offset += (uint32_t)cursor_uleb128(&cursor) >> V8_LAYOUT(walk)->position_flag_bits % 32;
        uint64_t zigzag = cursor_uleb128(&cursor);
        bits += zigzag >> 1 ^ -(zigzag & 1);
        row.place = v8_unpack_place(bits);
        g_array_append_val(rows, row);
    }
    return rows;
}

/* 0 if it is not known. */
static size_t bytecode_size(const V8Facts *facts, Cursor code)
{
    uint8_t first = cursor_u8(&code);
    if (first >= PREFIX_BYTECODES)
        return facts->bytecode_sizes[0][first];
    size_t size = facts->bytecode_sizes[1 + first % 2][cursor_u8(&code)];
    return size ? 1 + size : 0;
}

/* Its table has the size of the prologue, and then of each bytecode's instructions. */
GArray *v8_read_baseline_positions(ScriptWalk *walk, const V8Facts *facts, uint64_t code)
{
    uint64_t bytecode = v8_field(walk, code, V8_LAYOUT(walk)->code_data);
    g_autoptr(GArray) positions = v8_read_positions(walk, v8_table(walk, bytecode, V8_INTERPRETED));
    g_autoptr(GBytes) bytecodes = v8_read_bytes(walk, bytecode, V8_LAYOUT(walk)->bytecode_data);
    g_autoptr(GBytes) table = v8_read_bytes(walk, v8_table(walk, code, V8_BASELINE), V8_ARRAY_DATA);
    Cursor next = cursor_over_bytes(bytecodes), sizes = cursor_over_bytes(table);

    GArray *rows = g_array_new(FALSE, FALSE, sizeof(V8Row));
    const V8Row *known = (const V8Row *)(void *)positions->data;
    V8Row row = {0, v8_find_place(known, positions->len, FUNCTION_ENTRY_OFFSET)};
    g_array_append_val(rows, row);
    while (cursor_remaining(&next) && cursor_remaining(&sizes)) {
        size_t size = bytecode_size(facts, next);
        if (size == 0)
            return g_array_set_size(rows, 0);
        V8Place place = v8_find_place(known, positions->len, next.position);
        row.offset += (uint32_t)cursor_uleb128(&sizes);
        if (place.position != row.place.position) {
            row.place = place;
            g_array_append_val(rows, row);
        }
        cursor_take(&next, size);
    }
    return rows;
}
