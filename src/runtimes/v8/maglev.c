#include "runtimes/v8/maglev.h"

#include "runtimes/v8/function.h"

#define MAX_EXITS 16384
#define MAX_INLININGS 1024
#define MAX_OPERATIONS (4 << 20) /* for all translations of one code object */
#define MAX_CODE_BYTES (1 << 20)
#define MAX_BYTECODE_ARRAYS 256
#define MAX_POSITION_ROWS (1 << 20) /* past that many in all, no more tables are read */

/* The operations of a translation in V8 13.6, and how many operands each has. */
enum {
    LAST_INTERPRETED_FRAME = 1, /* its operands: an offset, a function and bytecode */
    LAST_SCRIPT_FRAME = 3,
    REPEAT_BASIS = 44, /* this many operations are as in the basis; higher codes hold the count */
};
static const uint8_t operand_counts[REPEAT_BASIS] = {
    6, 4, 3, 3, 2, 1, 3, 4, 3, 3, 3, 1, 0, 0, 3, 3, 1, 1, 1, 0, 1, 1,
    1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 0, 1, 1, 1, 1, 1, 2,
};

typedef struct {
    uint8_t code;
    uint64_t operands[6];
} Operation;

typedef struct {
    ScriptWalk *walk;
    uint64_t data;
    const ScriptFrame *function;
    Cursor translations;
    size_t operations_left;
    GPtrArray *positions; /* of each bytecode array, once read */
    GArray *inlinings;
    size_t row_count; /* in all of `positions` */
} Reader;

static Operation read_operation(Cursor *cursor)
{
    Operation operation = {.code = cursor_u8(cursor)};
    size_t count = operation.code < REPEAT_BASIS ? operand_counts[operation.code]
                                                 : operation.code == REPEAT_BASIS;
    for (size_t i = 0; i < count; i++)
        operation.operands[i] = cursor_uleb128(cursor);
    return operation;
}

static int32_t signed_operand(const Operation *operation, size_t index)
{
    int32_t magnitude = operation->operands[index] >> 1 & INT32_MAX;
    return operation->operands[index] & 1 ? -magnitude : magnitude;
}

static uint64_t data_integer(const Reader *reader, uint64_t index)
{
    return v8_element(reader->walk, reader->data, index) >> V8_SMALL_INTEGER_SHIFT;
}

static int32_t find_position(Reader *reader, uint32_t bytecode_index, int32_t offset)
{
    if (bytecode_index >= MAX_BYTECODE_ARRAYS)
        return V8_NO_POSITION;
    ScriptWalk *walk = reader->walk;
    GArray **rows = (GArray **)&reader->positions->pdata[bytecode_index];
    if (!*rows) {
        if (reader->row_count > MAX_POSITION_ROWS)
            return V8_NO_POSITION;
        uint64_t bytecode =
            v8_element(walk, v8_element(walk, reader->data, V8_DATA_BYTECODES), bytecode_index);
        *rows = v8_read_positions(walk, v8_table(walk, bytecode, V8_INTERPRETED));
        reader->row_count += (*rows)->len;
    }
    return v8_find_place((const V8Row *)(void *)(*rows)->data, (*rows)->len, offset).position;
}

/* One place calls one function, unless the call is polymorphic. */
static int32_t find_inlining(Reader *reader, V8Place call, uint32_t literal)
{
    ScriptWalk *walk = reader->walk;
    uint64_t shared = literal < data_integer(reader, V8_LAYOUT(walk)->data_inlined_count)
                          ? v8_inlined_function(walk, reader->data, literal)
                          : reader->function->object;
    GArray *known = reader->inlinings;
    for (guint i = 0; i < known->len; i++) {
        const V8Inlining *inlining = &g_array_index(known, V8Inlining, i);
        if (inlining->function.object == shared && memcmp(&inlining->call, &call, sizeof call) == 0)
            return (int32_t)i;
    }

    g_array_append_vals(known, &(V8Inlining){call, v8_function_key(walk, shared)}, 1);
    return (int32_t)known->len - 1;
}

/* Frames come outermost first. The first operation says how far back the basis is, an earlier
 * translation that this one follows operation by operation. False if it cannot be decoded. */
static bool read_translation(Reader *reader, uint64_t start, V8Place *place)
{
    Cursor own = reader->translations, basis = own;
    cursor_seek(&own, start);
    Operation begin = read_operation(&own);
    cursor_seek(&basis, start - begin.operands[0]);
    read_operation(&basis);

    *place = V8_NOWHERE;
    uint64_t repeats = 0;
    for (int32_t frame = 0; frame < signed_operand(&begin, 2); reader->operations_left--) {
        if (own.failed || !reader->operations_left || reader->inlinings->len > MAX_INLININGS)
            return false;
        Operation operation = repeats ? (Operation){0} : read_operation(&own);
        if (operation.code >= REPEAT_BASIS)
            repeats = operation.code == REPEAT_BASIS ? operation.operands[0]
                                                     : operation.code - REPEAT_BASIS - 1u;
        Operation earlier = read_operation(&basis);
        if (repeats) {
            operation = earlier;
            own.failed |= basis.failed;
            repeats--;
        }
        if (operation.code <= LAST_INTERPRETED_FRAME) {
            if (frame > 0)
                place->inlining = find_inlining(reader, *place, signed_operand(&operation, 1));
            place->position =
                find_position(reader, signed_operand(&operation, 2), signed_operand(&operation, 0));
        }
        frame += operation.code <= LAST_SCRIPT_FRAME;
    }
    return !own.failed;
}

/* Each has a bytecode offset, the start of its translation and the offset of its own code. */
static bool read_exits(Reader *reader, GArray *exits)
{
    uint64_t first = V8_LAYOUT(reader->walk)->data_inlinings + V8_DATA_EXITS_AFTER_INLININGS;
    uint64_t count = (v8_integer(reader->walk, reader->data, V8_ARRAY_LENGTH) - first) / 3;
    for (uint64_t i = 0; i < count; i++) {
        V8Row exit = {.offset = (int64_t)data_integer(reader, first + 3 * i + 2)};
        if (count > MAX_EXITS ||
            !read_translation(reader, data_integer(reader, first + 3 * i + 1), &exit.place))
            return false;
        g_array_append_val(exits, exit);
    }
    return true;
}

static void add_mark(GArray *marks, uint64_t next_offset, V8Place place)
{
    g_array_append_vals(marks, &(V8Row){(int64_t)next_offset - 1, place}, 1);
}

static uint64_t read_number(Cursor *cursor, size_t size)
{
    uint64_t number = 0;
    cursor_copy(cursor, &number, size);
    return number;
}

/* The table of safe points follows the instructions. It gives each call's exit, plus 1. */
static void mark_calls(Cursor table, const GArray *exits, GArray *marks)
{
    cursor_u32(&table);
    uint32_t count = cursor_u32(&table), sizes = cursor_u32(&table);
    cursor_u32(&table);
    size_t register_bytes = sizes >> 1 & 7, offset_bytes = sizes >> 4 & 7,
           exit_bytes = sizes >> 7 & 7;
    for (uint32_t i = 0; sizes & 1 && i < count && !table.failed; i++) {
        uint64_t offset = read_number(&table, offset_bytes),
                 exit = read_number(&table, exit_bytes) - 1;
        if (cursor_take(&table, offset_bytes + 1 + register_bytes) && exit < exits->len)
            add_mark(marks, offset, g_array_index(exits, V8Row, exit).place);
    }
}

static int compare_rows(const void *left, const void *right)
{
    int64_t difference = ((const V8Row *)left)->offset - ((const V8Row *)right)->offset;
    return (difference > 0) - (difference < 0);
}

/* On x86, a check is a conditional jump (0f 80 to 0f 8f) to its exit. */
static void mark_checks(Cursor code, const GArray *exits, GArray *marks)
{
    while (ARCH_ELF_MACHINE == EM_X86_64 && cursor_remaining(&code)) {
        Cursor jump = code;
        if (cursor_u8(&code) != 0x0f || (cursor_u16(&jump) >> 12) != 8)
            continue;
        int32_t distance = (int32_t)cursor_u32(&jump);
        V8Row target = {.offset = (int64_t)jump.position + distance};
        const V8Row *exit = bsearch(&target, exits->data, exits->len, sizeof target, compare_rows);
        if (exit)
            add_mark(marks, jump.position, exit->place);
    }
}

static void mark_code(ScriptWalk *walk, uint64_t code, const GArray *exits, GArray *marks)
{
    uint64_t sizes = v8_field(walk, code, V8_LAYOUT(walk)->code_size);
    size_t code_bytes = (uint32_t)sizes, size = MIN(code_bytes + (sizes >> 32), MAX_CODE_BYTES);
    g_autofree uint8_t *bytes = g_malloc(size);
    if (!walk_read(walk, v8_field(walk, code, V8_CODE_INSTRUCTIONS), bytes, size))
        return;
    Cursor all = cursor_over(bytes, size);
    mark_checks(cursor_slice(&all, code_bytes), exits, marks);
    mark_calls(all, exits, marks);
    for (guint i = 0; i < exits->len; i++)
        add_mark(marks, g_array_index(exits, V8Row, i).offset,
                 g_array_index(exits, V8Row, i).place);
}

static void free_rows(void *rows)
{
    if (rows)
        g_array_unref(rows);
}

void v8_read_maglev(ScriptWalk *walk, uint64_t code, const ScriptFrame *function, GArray *rows,
                    GArray *inlinings)
{
    uint64_t data = v8_field(walk, code, V8_LAYOUT(walk)->code_data);
    g_autoptr(GBytes) translations =
        v8_read_bytes(walk, v8_element(walk, data, V8_DATA_TRANSLATIONS), V8_ARRAY_DATA);
    g_autoptr(GPtrArray) positions = g_ptr_array_new_with_free_func(free_rows);
    g_ptr_array_set_size(positions, MAX_BYTECODE_ARRAYS);
    Reader reader = {walk,           data,      function,  cursor_over_bytes(translations),
                     MAX_OPERATIONS, positions, inlinings, 0};
    g_autoptr(GArray) exits = g_array_new(FALSE, FALSE, sizeof(V8Row));
    if (read_exits(&reader, exits) && exits->len)
        mark_code(walk, code, exits, rows);

    g_array_sort(rows, compare_rows);
    V8Row *row = (V8Row *)(void *)rows->data;
    for (guint i = rows->len; i-- > 0;)
        row[i].offset = i ? (row[i - 1].offset + row[i].offset + 1) / 2 : 0;
}
