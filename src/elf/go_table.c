/* The layouts are those of pcHeader, _func, inlinedCall and moduledata in Go's runtime package. */
#include "elf/go_table.h"

#include "elf/go_module.h"
#include "model/frame.h"

enum {
    FLAG_TOP_FRAME = 1,
    FLAG_STACK_POINTER_WRITE = 2,
    PCDATA_INLINE_INDEX = 2,
    FUNCDATA_INLINE_TREE = 3,
    MAX_INLINE_DEPTH = 256,
    /* Places in moduledata, in words. `gofunc` moves from release to release. */
    MODULE_TEXT = 22,
    MODULE_FIRST_GOFUNC = 38,
    MODULE_LAST_GOFUNC = 48,
};

struct GoTable {
    Image *image;
    uint32_t magic;
    uint8_t instruction_bytes;
    uint64_t function_count;
    uint64_t text_address;     /* what functions' starts count from */
    uint64_t funcdata_address; /* what inline trees' offsets count from; 0 if it is unknown */
    Cursor names, units, files, programs, functions;
};

/* A _func, after its start. */
typedef struct {
    uint32_t name, argument_bytes, defer_return;
    uint32_t stack_program, file_program, line_program;
    uint32_t pcdata_count, unit;
} RecordHead;

typedef struct {
    RecordHead head;
    uint8_t flags;
    uint32_t inline_program;
    bool has_inline_tree;
    uint64_t inline_tree; /* an address in Go 1.16, later an offset */
} Record;

static Cursor from(Cursor cursor, uint64_t offset)
{
    cursor_seek(&cursor, offset);
    return cursor_slice(&cursor, cursor_remaining(&cursor));
}

static const char *string_at(Cursor strings, uint64_t offset)
{
    cursor_seek(&strings, offset);
    return cursor_string(&strings);
}

/* What were pointers in Go 1.16 are 32-bit offsets since. */
static size_t field_bytes(const GoTable *table)
{
    return table->magic == GO_MAGIC_1_16 ? go_word_bytes(table->image) : 4;
}

static uint64_t read_field(const GoTable *table, Cursor *cursor)
{
    return field_bytes(table) == 8 ? cursor_u64(cursor) : cursor_u32(cursor);
}

static Record read_record(const GoTable *table, Cursor bytes)
{
    Record record = {0};
    read_field(table, &bytes);
    cursor_copy(&bytes, &record.head, sizeof record.head);
    cursor_take(&bytes, table->magic == GO_MAGIC_1_20 ? 5 : 1); /* startLine and funcID */
    record.flags = cursor_u8(&bytes);
    cursor_u8(&bytes);
    uint8_t funcdata_count = cursor_u8(&bytes);

    Cursor pcdata = cursor_slice(&bytes, (uint64_t)record.head.pcdata_count * 4);
    cursor_seek(&pcdata, (uint64_t)PCDATA_INLINE_INDEX * 4);
    record.inline_program = cursor_u32(&pcdata);

    cursor_take(&bytes, bytes.position % field_bytes(table));
    cursor_take(&bytes, FUNCDATA_INLINE_TREE * field_bytes(table));
    record.inline_tree = read_field(table, &bytes);
    record.has_inline_tree = !bytes.failed && funcdata_count > FUNCDATA_INLINE_TREE &&
                             record.inline_program && record.inline_tree != UINT32_MAX;
    return record;
}

/* The index has one more entry than there are functions, for the end of the last. */
static uint64_t function_start(const GoTable *table, uint64_t index)
{
    Cursor entry = from(table->functions, index * 2 * field_bytes(table));
    return table->text_address + read_field(table, &entry);
}

static bool function_at(const GoTable *table, uint64_t index, GoFunction *function)
{
    Cursor entry = from(table->functions, (index * 2 + 1) * field_bytes(table));
    Cursor bytes = from(table->functions, read_field(table, &entry));
    Record record = read_record(table, bytes);
    const char *name = string_at(table->names, record.head.name);
    *function = (GoFunction){
        .start = function_start(table, index),
        .end = function_start(table, index + 1),
        .name = name,
        /* The flags came with Go 1.17. */
        .is_top_frame = (record.flags & FLAG_TOP_FRAME) || g_str_equal(name, "runtime.goexit"),
        .writes_stack_pointer = record.flags & FLAG_STACK_POINTER_WRITE,
        .record = bytes,
    };
    return index < table->function_count && !entry.failed && !bytes.failed &&
           function->start < function->end;
}

bool go_table_find(const GoTable *table, uint64_t address, GoFunction *function)
{
    uint64_t low = 0;
    uint64_t high = table->function_count;
    while (low < high) {
        uint64_t middle = low + (high - low) / 2;
        if (function_start(table, middle + 1) <= address)
            low = middle + 1;
        else
            high = middle;
    }
    /* A marker symbol has no size, and shares its start with the function after it. */
    while (low < table->function_count &&
           function_start(table, low) == function_start(table, low + 1))
        low++;
    return function_at(table, low, function) && address < function->end;
}

static GoRanges ranges_of(const GoTable *table, const GoFunction *function, uint32_t program)
{
    return (GoRanges){
        .start = function->start,
        .end = function->start,
        .value = -1,
        .program = program ? from(table->programs, program) : cursor_over(NULL, 0),
        .limit = function->end,
        .instruction_bytes = table->instruction_bytes,
    };
}

/* Each step is a zig-zag change of the value and a count of instructions. No change ends it. */
bool go_ranges_next(GoRanges *ranges)
{
    bool is_first = ranges->program.position == 0;
    uint32_t change = (uint32_t)cursor_uleb128(&ranges->program);
    uint64_t size =
        (uint64_t)(uint32_t)cursor_uleb128(&ranges->program) * ranges->instruction_bytes;
    if (ranges->program.failed || (!change && !is_first) || ranges->end >= ranges->limit)
        return false;
    ranges->value = (int32_t)((uint32_t)ranges->value + ((change >> 1) ^ -(change & 1)));
    ranges->start = ranges->end;
    ranges->end += MIN(size, ranges->limit - ranges->end);
    return true;
}

GoRanges go_table_stack_deltas(const GoTable *table, const GoFunction *function)
{
    return ranges_of(table, function, read_record(table, function->record).head.stack_program);
}

static int32_t value_at(GoRanges ranges, uint64_t address)
{
    while (go_ranges_next(&ranges)) {
        if (address < ranges.end)
            return ranges.value;
    }
    return -1;
}

/* Gives the name of the function inlined as call `index`, and an address at its call site. */
static const char *inlined_call(const GoTable *table, const GoFunction *function,
                                const Record *record, int32_t index, uint64_t *call_address)
{
    ImageRange tree;
    bool has_base = table->funcdata_address || table->magic == GO_MAGIC_1_16;
    if (index < 0 || !record->has_inline_tree || !has_base ||
        !image_at(table->image, table->funcdata_address + record->inline_tree, &tree))
        return NULL;
    bool is_compact = table->magic == GO_MAGIC_1_20;
    cursor_seek(&tree.bytes, is_compact ? (uint64_t)index * 16 + 4 : (uint64_t)index * 20 + 12);
    uint32_t name = cursor_u32(&tree.bytes);
    *call_address = function->start + cursor_u32(&tree.bytes);
    bool starts_a_name =
        name > 0 && !*string_at(table->names, name - 1) && *string_at(table->names, name);
    if (tree.bytes.failed || !starts_a_name || *call_address >= function->end)
        return NULL;
    return string_at(table->names, name);
}

static FrameName source_at(const GoTable *table, const GoFunction *function, const Record *record,
                           uint64_t address)
{
    int32_t file = value_at(ranges_of(table, function, record->head.file_program), address);
    int32_t line = value_at(ranges_of(table, function, record->head.line_program), address);
    Cursor entry = from(table->units, ((uint64_t)record->head.unit + (uint32_t)file) * 4);
    const char *path = string_at(table->files, cursor_u32(&entry));
    bool is_known = file >= 0 && line > 0 && !entry.failed && *path;
    return (FrameName){function->name, is_known ? path : NULL, is_known ? (uint32_t)line : 0, NULL};
}

void go_table_sources(const GoTable *table, const GoFunction *function, uint64_t address,
                      GArray *names)
{
    Record record = read_record(table, function->record);
    for (int depth = 1;; depth++) {
        FrameName name = source_at(table, function, &record, address);
        int32_t index = value_at(ranges_of(table, function, record.inline_program), address);
        const char *inlined = depth < MAX_INLINE_DEPTH
                                  ? inlined_call(table, function, &record, index, &address)
                                  : NULL;
        if (inlined)
            name.function = inlined;
        else if (index >= 0) /* the line is that of an inlined function with no name */
            name = (FrameName){.function = function->name};
        g_array_append_val(names, name);
        if (!inlined)
            return;
    }
}

static bool first_inline_trees_are_sound(const GoTable *table)
{
    enum {
        ENOUGH_TREES = 16
    };
    int sound_count = 0;
    for (uint64_t i = 0; i < table->function_count && sound_count < ENOUGH_TREES; i++) {
        GoFunction function;
        if (!function_at(table, i, &function))
            continue;
        Record record = read_record(table, function.record);
        uint64_t call_address;
        if (record.has_inline_tree && !inlined_call(table, &function, &record, 0, &call_address))
            return false;
        sound_count += record.has_inline_tree;
    }
    return true;
}

/* Since Go 1.18, offsets count from addresses that only moduledata is sure to have. */
static void read_module(GoTable *table, uint64_t table_address, uint64_t names_address)
{
    size_t word_bytes = go_word_bytes(table->image);
    uint64_t module = go_module_find(table->image, table_address, names_address);
    table->text_address =
        go_module_pointer(table->image, module ? module + MODULE_TEXT * word_bytes
                                               : table_address + 8 + 2 * word_bytes);
    for (size_t place = MODULE_FIRST_GOFUNC; module && place <= MODULE_LAST_GOFUNC; place++) {
        table->funcdata_address = go_module_pointer(table->image, module + place * word_bytes);
        if (table->funcdata_address && first_inline_trees_are_sound(table))
            return;
    }
    table->funcdata_address = 0;
}

GoTable *go_table_new(Image *image)
{
    ImageRange range;
    if (!go_module_find_table(image, &range))
        return NULL;
    g_autoptr(GoTable) table = g_new0(GoTable, 1);
    Cursor header = range.bytes;
    table->image = image;
    table->magic = cursor_u32(&header);
    cursor_u16(&header);
    table->instruction_bytes = cursor_u8(&header);
    cursor_u8(&header);
    table->function_count = go_read_word(image, &header);
    go_read_word(image, &header); /* nfiles */
    if (table->magic != GO_MAGIC_1_16)
        go_read_word(image, &header); /* textStart */
    uint64_t names_offset = go_read_word(image, &header);
    table->names = from(range.bytes, names_offset);
    table->units = from(range.bytes, go_read_word(image, &header));
    table->files = from(range.bytes, go_read_word(image, &header));
    table->programs = from(range.bytes, go_read_word(image, &header));
    table->functions = from(range.bytes, go_read_word(image, &header));
    if (header.failed || table->function_count >= table->functions.size / field_bytes(table) / 2)
        return NULL;
    if (table->magic != GO_MAGIC_1_16)
        read_module(table, range.address, range.address + names_offset);
    /* Without its base, the table would put functions where they are not. */
    bool is_placed = table->magic == GO_MAGIC_1_16 ? function_start(table, 0) : table->text_address;
    return is_placed ? g_steal_pointer(&table) : NULL;
}

void go_table_free(GoTable *table)
{
    g_free(table);
}
