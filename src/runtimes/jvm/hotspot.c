#include "runtimes/jvm/hotspot.h"

#include "base/error.h"

#define MAX_ENTRIES 8192
#define MAX_ENTRY_BYTES 128
#define MAX_TABLE_BYTES (16 << 20)
#define PAGE_BYTES 4096
#define FIRST_VERSION 11

/* Indices in hotspot_symbols. Each table has its address, its stride and then its columns. */
enum {
    FIELDS_TABLE,
    FIELDS_STRIDE,
    FIELDS_OWNER,
    FIELDS_NAME,
    FIELDS_TYPE,
    FIELDS_OFFSET,
    FIELDS_ADDRESS,
    TYPES_TABLE,
    TYPES_STRIDE,
    TYPES_NAME,
    TYPES_SIZE,
};

const char *const hotspot_symbols[HOTSPOT_SYMBOL_COUNT] = {
    [FIELDS_TABLE] = "gHotSpotVMStructs",
    [FIELDS_STRIDE] = "gHotSpotVMStructEntryArrayStride",
    [FIELDS_OWNER] = "gHotSpotVMStructEntryTypeNameOffset",
    [FIELDS_NAME] = "gHotSpotVMStructEntryFieldNameOffset",
    [FIELDS_TYPE] = "gHotSpotVMStructEntryTypeStringOffset",
    [FIELDS_OFFSET] = "gHotSpotVMStructEntryOffsetOffset",
    [FIELDS_ADDRESS] = "gHotSpotVMStructEntryAddressOffset",
    [TYPES_TABLE] = "gHotSpotVMTypes",
    [TYPES_STRIDE] = "gHotSpotVMTypeEntryArrayStride",
    [TYPES_NAME] = "gHotSpotVMTypeEntryTypeNameOffset",
    [TYPES_SIZE] = "gHotSpotVMTypeEntrySizeOffset",
};

/* The second name is an older one. */
static const char *const field_names[FIELD_COUNT][2] = {
    [FIELD_VERSION] = {"Abstract_VM_Version::_vm_major_version"},
    [FIELD_HEAPS] = {"CodeCache::_heaps"},
    [FIELD_CODE_LOW] = {"CodeCache::_low_bound"},
    [FIELD_CODE_HIGH] = {"CodeCache::_high_bound"},
    [FIELD_CALL_STUB_RETURN] = {"StubRoutines::_call_stub_return_address"},
    [FIELD_ARRAY_LENGTH] = {"GrowableArrayBase::_len", "GenericGrowableArray::_len"},
    [FIELD_ARRAY_DATA] = {"GrowableArray<int>::_data"},
    [FIELD_HEAP_MEMORY] = {"CodeHeap::_memory"},
    [FIELD_HEAP_SEGMENT_MAP] = {"CodeHeap::_segmap"},
    [FIELD_HEAP_SEGMENT_BITS] = {"CodeHeap::_log2_segment_size"},
    [FIELD_SPACE_LOW] = {"VirtualSpace::_low"},
    [FIELD_SPACE_LIMIT] = {"VirtualSpace::_high_boundary"},
    [FIELD_BLOB_NAME] = {"CodeBlob::_name"},
    [FIELD_BLOB_SIZE] = {"CodeBlob::_size"},
    [FIELD_BLOB_FRAME_WORDS] = {"CodeBlob::_frame_size"},
    [FIELD_BLOB_FRAME_COMPLETE] = {"CodeBlob::_frame_complete_offset"},
    [FIELD_BLOB_OOP_MAPS] = {"CodeBlob::_oop_maps"},
    [FIELD_OOP_MAP_COUNT] = {"ImmutableOopMapSet::_count"},
    [FIELD_NMETHOD_METHOD] = {"nmethod::_method", "CompiledMethod::_method"},
    [FIELD_NMETHOD_COMPILE_ID] = {"nmethod::_compile_id"},
    [FIELD_NMETHOD_ORIGINAL_PC] = {"nmethod::_orig_pc_offset"},
    [FIELD_NMETHOD_PLACES] = {"nmethod::_scopes_pcs_offset"},
    [FIELD_NMETHOD_STUBS] = {"nmethod::_stub_offset"},
    [FIELD_PLACE_PC] = {"PcDesc::_pc_offset"},
    [FIELD_PLACE_SCOPE] = {"PcDesc::_scope_decode_offset"},
    [FIELD_METHOD_CONST] = {"Method::_constMethod"},
    [FIELD_CONST_POOL] = {"ConstMethod::_constants"},
    [FIELD_CONST_SIZE_WORDS] = {"ConstMethod::_constMethod_size"},
    [FIELD_CONST_FLAGS] = {"ConstMethod::_flags._flags", "ConstMethod::_flags"},
    [FIELD_CONST_CODE_SIZE] = {"ConstMethod::_code_size"},
    [FIELD_CONST_NAME_INDEX] = {"ConstMethod::_name_index"},
    [FIELD_POOL_HOLDER] = {"ConstantPool::_pool_holder"},
    [FIELD_POOL_LENGTH] = {"ConstantPool::_length"},
    [FIELD_CLASS_NAME] = {"Klass::_name"},
    [FIELD_SYMBOL_LENGTH] = {"Symbol::_length"},
    [FIELD_SYMBOL_BODY] = {"Symbol::_body"},
    [SIZE_OF_HEAP_BLOCK] = {"HeapBlock"},
    [SIZE_OF_NMETHOD] = {"nmethod"},
    [SIZE_OF_PLACE] = {"PcDesc"},
    [SIZE_OF_CONST_METHOD] = {"ConstMethod"},
    [SIZE_OF_POOL] = {"ConstantPool"},
    [FIELD_OLD_CODE_BEGIN] = {"CodeBlob::_code_begin"},
    [FIELD_OLD_DEOPTIMISER] = {"CompiledMethod::_deopt_handler_begin"},
    [FIELD_OLD_HANDLE_DEOPTIMISER] = {"CompiledMethod::_deopt_mh_handler_begin"},
    [FIELD_OLD_METADATA] = {"nmethod::_metadata_offset"},
    [FIELD_OLD_SCOPES] = {"CompiledMethod::_scopes_data_begin"},
    [FIELD_OLD_PLACES_END] = {"nmethod::_dependencies_offset"},
    [FIELD_NEW_CODE_OFFSET] = {"CodeBlob::_code_offset"},
    [FIELD_NEW_DEOPTIMISER] = {"nmethod::_deopt_handler_offset"},
    [FIELD_NEW_HANDLE_DEOPTIMISER] = {"nmethod::_deopt_mh_handler_offset"},
    [FIELD_NEW_MUTABLE_DATA] = {"CodeBlob::_mutable_data"},
    [FIELD_NEW_MUTABLE_SIZE] = {"CodeBlob::_mutable_data_size"},
    [FIELD_NEW_RELOCATION_SIZE] = {"CodeBlob::_relocation_size"},
    [FIELD_NEW_IMMUTABLE_DATA] = {"nmethod::_immutable_data"},
    [FIELD_NEW_IMMUTABLE_SIZE] = {"nmethod::_immutable_data_size"},
    [FIELD_NEW_SCOPES] = {"nmethod::_scopes_data_offset"},
    [FIELD_POOL_FILE_INDEX] = {"ConstantPool::_source_file_name_index"},
    [FIELD_CLASS_FILE_INDEX] = {"InstanceKlass::_source_file_name_index"},
};

uint64_t hotspot_read(const Hotspot *hotspot, uint64_t object, HotspotField field)
{
    uint64_t value = 0, address = object + hotspot_place(hotspot, field);
    size_t size = hotspot->fields[field].size_bytes;
    return size && script_memory_read(hotspot->memory, address, &value, size) ? value : 0;
}

uint64_t hotspot_take(const Hotspot *hotspot, Cursor object, HotspotField field)
{
    uint64_t value = 0;
    cursor_seek(&object, hotspot_place(hotspot, field));
    cursor_copy(&object, &value, hotspot->fields[field].size_bytes);
    return value;
}

GBytes *hotspot_read_bytes(const Hotspot *hotspot, uint64_t address, uint64_t size_bytes)
{
    if (size_bytes > MAX_TABLE_BYTES)
        return NULL;
    g_autofree void *bytes = g_malloc(size_bytes);
    return !size_bytes || script_memory_read(hotspot->memory, address, bytes, size_bytes)
               ? g_bytes_new_take(g_steal_pointer(&bytes), size_bytes)
               : NULL;
}

/* A string may end just before a page that is not mapped. */
HotspotText hotspot_read_text(const Hotspot *hotspot, uint64_t address)
{
    HotspotText result = {""};
    size_t size = sizeof result.text - 1, first = MIN(size, PAGE_BYTES - address % PAGE_BYTES);
    if (!script_memory_read(hotspot->memory, address, result.text, first) ||
        (first < size && !memchr(result.text, 0, first) &&
         !script_memory_read(hotspot->memory, address + first, result.text + first, size - first)))
        return (HotspotText){""};
    return result;
}

/* Pack200's UNSIGNED5. From JDK 20 on, its bytes are one higher, so that none is zero. */
uint32_t hotspot_next_number(const Hotspot *hotspot, Cursor *stream)
{
    uint32_t excess = hotspot->version >= 20, sum = 0;
    for (int i = 0; i < 5; i++) {
        uint32_t byte = cursor_u8(stream);
        sum += (byte - excess) << 6 * i;
        if (byte < 192)
            break;
    }
    return sum;
}

static uint64_t column(Cursor entry, uint64_t offset)
{
    cursor_seek(&entry, offset);
    return cursor_u64(&entry);
}

/* False at the table's end, which is an entry without a name. `table` leads its stride and then the
 * column of that name. */
static bool read_entry(const Hotspot *hotspot, const uint64_t *table, size_t index, uint8_t *bytes,
                       Cursor *entry)
{
    uint64_t stride = table[1];
    *entry = cursor_over(bytes, stride);
    return index < MAX_ENTRIES && stride <= MAX_ENTRY_BYTES &&
           script_memory_read(hotspot->memory, table[0] + index * stride, bytes, stride) &&
           column(*entry, table[2]);
}

static void set_field(Hotspot *hotspot, const char *name, uint64_t place, uint64_t size_bytes)
{
    for (HotspotField field = 0; field < FIELD_COUNT; field++) {
        if (g_str_equal(name, field_names[field][0]) || !g_strcmp0(name, field_names[field][1])) {
            hotspot->fields[field].place = place;
            hotspot->fields[field].size_bytes = size_bytes && size_bytes < 8 ? size_bytes : 8;
        }
    }
}

/* A type that is not listed is a pointer. */
static void read_tables(Hotspot *hotspot, const uint64_t *values)
{
    g_autoptr(GHashTable) sizes = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    uint8_t bytes[MAX_ENTRY_BYTES];
    Cursor entry;
    for (size_t i = 0; read_entry(hotspot, values + TYPES_TABLE, i, bytes, &entry); i++) {
        HotspotText name = hotspot_read_text(hotspot, column(entry, values[TYPES_NAME]));
        uint64_t size_bytes = column(entry, values[TYPES_SIZE]);
        g_hash_table_insert(sizes, g_strdup(name.text), GSIZE_TO_POINTER(size_bytes));
        set_field(hotspot, name.text, size_bytes, 0);
    }
    for (size_t i = 0; read_entry(hotspot, values + FIELDS_TABLE, i, bytes, &entry); i++) {
        HotspotText owner = hotspot_read_text(hotspot, column(entry, values[FIELDS_OWNER]));
        HotspotText field = hotspot_read_text(hotspot, column(entry, values[FIELDS_NAME]));
        HotspotText type = hotspot_read_text(hotspot, column(entry, values[FIELDS_TYPE]));
        g_autofree char *name = g_strconcat(owner.text, "::", field.text, NULL);
        set_field(hotspot, name,
                  column(entry, values[FIELDS_ADDRESS]) ?: column(entry, values[FIELDS_OFFSET]),
                  GPOINTER_TO_SIZE(g_hash_table_lookup(sizes, type.text)));
    }
}

static const char *first_missing(const Hotspot *hotspot, HotspotField first, HotspotField end)
{
    for (HotspotField field = first; field < end; field++) {
        if (!hotspot->fields[field].size_bytes)
            return field_names[field][0];
    }
    return NULL;
}

bool hotspot_open(Hotspot *hotspot, ScriptMemory *memory, const uint64_t *addresses, GError **error)
{
    *hotspot = (Hotspot){.memory = memory};
    uint64_t values[HOTSPOT_SYMBOL_COUNT];
    for (size_t i = 0; i < HOTSPOT_SYMBOL_COUNT; i++) {
        if (!script_memory_read(memory, addresses[i], &values[i], sizeof values[i]))
            return fail(error, ERROR_PERMISSION, "its memory cannot be read");
    }
    read_tables(hotspot, values);
    hotspot->version = hotspot_read(hotspot, 0, FIELD_VERSION);
    hotspot->has_tables_apart = !hotspot->fields[FIELD_OLD_CODE_BEGIN].size_bytes;
    const char *missing =
        first_missing(hotspot, 0, FIELD_OLD_CODE_BEGIN)
            ?: hotspot->has_tables_apart
               ? first_missing(hotspot, FIELD_NEW_CODE_OFFSET, FIELD_POOL_FILE_INDEX)
               : first_missing(hotspot, FIELD_OLD_CODE_BEGIN, FIELD_NEW_CODE_OFFSET);
    if (!missing && hotspot->version >= FIRST_VERSION)
        return true;
    return fail(error, ERROR_UNSUPPORTED, "Sonde does not know the structures of Java %u%s%s",
                hotspot->version, missing ? ", which lacks " : "", missing ?: "");
}
