#include "runtimes/jvm/method_table.h"

#include "base/clock.h"

#define HAS_LINE_TABLE 1
#define LONG_LINE_ENTRY 0xff
#define MAX_HEADER_BYTES 256
#define MAX_LINE_TABLE_BYTES (4 * JAVA_MAX_LINES)

static void free_method(void *method)
{
    jvm_method_free(((KnownMethod *)method)->names);
    g_free(method);
}

void method_table_init(MethodTable *table, const Hotspot *hotspot)
{
    *table = (MethodTable){hotspot, g_hash_table_new_full(NULL, NULL, NULL, free_method), 0};
}

void method_table_clear(MethodTable *table)
{
    g_clear_pointer(&table->methods, g_hash_table_unref);
}

/* A new string, or NULL. */
static char *read_symbol(const Hotspot *hotspot, uint64_t symbol)
{
    size_t length = MIN(hotspot_read(hotspot, symbol, FIELD_SYMBOL_LENGTH), JAVA_MAX_NAME_BYTES);
    g_autofree char *text = g_malloc0(length + 1);
    return length && script_memory_read(hotspot->memory,
                                        symbol + hotspot_place(hotspot, FIELD_SYMBOL_BODY), text,
                                        length)
               ? g_steal_pointer(&text)
               : NULL;
}

/* A pool's entries follow it, and the first is unused. */
static char *read_constant(const Hotspot *hotspot, uint64_t pool, uint64_t index)
{
    uint64_t entry = pool + hotspot_place(hotspot, SIZE_OF_POOL) + index * sizeof(uint64_t);
    return index ? read_symbol(hotspot, script_memory_word(hotspot->memory, entry)) : NULL;
}

static uint32_t next_difference(const Hotspot *hotspot, Cursor *stream)
{
    uint32_t number = hotspot_next_number(hotspot, stream);
    return number >> 1 ^ -(number & 1);
}

/* An entry is a byte with five bits of bytecodes and three of lines since the last. A table that
 * does not end within its bounds gives no lines, rather than wrong ones. */
static void read_lines(const Hotspot *hotspot, uint64_t start, uint64_t end, GArray *lines)
{
    uint8_t bytes[MAX_LINE_TABLE_BYTES];
    size_t size = MIN(end - start, sizeof bytes);
    if (!script_memory_read(hotspot->memory, start, bytes, size))
        return;
    Cursor stream = cursor_over(bytes, size);
    JavaLine line = {0, 0};
    for (uint8_t byte; (byte = cursor_u8(&stream));) {
        bool is_long = byte == LONG_LINE_ENTRY;
        line.bytecode_index += is_long ? next_difference(hotspot, &stream) : (uint32_t)byte >> 3;
        line.line += is_long ? next_difference(hotspot, &stream) : (uint32_t)byte & 7;
        g_array_append_val(lines, line);
    }
    if (stream.failed)
        g_array_set_size(lines, 0);
}

static JvmMethod *read_names(const Hotspot *hotspot, uint64_t pool, uint64_t name_index)
{
    if (name_index >= hotspot_read(hotspot, pool, FIELD_POOL_LENGTH))
        return NULL;
    uint64_t class = hotspot_read(hotspot, pool, FIELD_POOL_HOLDER);
    g_autofree char *class_name =
        read_symbol(hotspot, hotspot_read(hotspot, class, FIELD_CLASS_NAME));
    g_autofree char *name = read_constant(hotspot, pool, name_index);
    g_autofree char *file =
        read_constant(hotspot, pool,
                      hotspot_read(hotspot, pool, FIELD_POOL_FILE_INDEX)
                          ?: hotspot_read(hotspot, class, FIELD_CLASS_FILE_INDEX));
    return class_name && name ? jvm_method_new(class_name, name, file ?: "") : NULL;
}

/* A ConstMethod is followed by its bytecodes, and those by its lines. */
static bool read_method(const Hotspot *hotspot, uint64_t address, KnownMethod *method)
{
    uint8_t bytes[MAX_HEADER_BYTES];
    Cursor header =
        cursor_over(bytes, MIN(hotspot_place(hotspot, SIZE_OF_CONST_METHOD), sizeof bytes));
    uint64_t start = hotspot_read(hotspot, address, FIELD_METHOD_CONST);
    if (!script_memory_read(hotspot->memory, start, bytes, header.size))
        return false;
    method->bytecodes = start + header.size;
    method->bytecode_count = hotspot_take(hotspot, header, FIELD_CONST_CODE_SIZE);
    method->names = read_names(hotspot, hotspot_take(hotspot, header, FIELD_CONST_POOL),
                               hotspot_take(hotspot, header, FIELD_CONST_NAME_INDEX));
    if (method->names && hotspot_take(hotspot, header, FIELD_CONST_FLAGS) & HAS_LINE_TABLE) {
        read_lines(hotspot, method->bytecodes + method->bytecode_count,
                   start + hotspot_take(hotspot, header, FIELD_CONST_SIZE_WORDS) * sizeof(uint64_t),
                   method->names->lines);
    }
    return method->names != NULL;
}

/* The longer a method has lasted, the less often it is read again. */
static bool is_trusted(const KnownMethod *method, int64_t time_ns)
{
    int64_t age_ns = method->read_ns - method->first_read_ns;
    return time_ns - method->read_ns <= CLAMP(age_ns / 8, JVM_TRUST_NS, 10 * NS_PER_S);
}

const KnownMethod *method_table_find(MethodTable *table, uint64_t address, int64_t time_ns,
                                     bool may_grow)
{
    KnownMethod *known = g_hash_table_lookup(table->methods, GSIZE_TO_POINTER(address));
    if (known ? is_trusted(known, time_ns) : !may_grow)
        return known;
    /* If it cannot be read any more, its class or its process has gone since the sample. */
    KnownMethod found = {.read_ns = clock_now_ns()};
    if (!read_method(table->hotspot, address, &found))
        return known;
    bool is_same = known && g_str_equal(known->names->function, found.names->function);
    found.first_read_ns = is_same ? known->first_read_ns : found.read_ns;
    table->size_bytes += jvm_method_size_bytes(found.names);
    table->size_bytes -= known ? jvm_method_size_bytes(known->names) : 0;
    known = g_new(KnownMethod, 1);
    *known = found;
    g_hash_table_insert(table->methods, GSIZE_TO_POINTER(address), known);
    return known;
}
