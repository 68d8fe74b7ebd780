/* One HotSpot JVM's memory, read by the tables in which it describes its own structures for its
 * serviceability tools (runtime/vmStructs.cpp). Whatever comes from there may be a lie. */
#pragma once

#include <glib.h>

#include "base/cursor.h"
#include "runtimes/memory.h"

typedef enum {
    /* Static fields, of no object. */
    FIELD_VERSION,
    FIELD_HEAPS,
    FIELD_CODE_LOW,
    FIELD_CODE_HIGH,
    FIELD_CALL_STUB_RETURN,

    FIELD_ARRAY_LENGTH,
    FIELD_ARRAY_DATA,
    FIELD_HEAP_MEMORY,
    FIELD_HEAP_SEGMENT_MAP,
    FIELD_HEAP_SEGMENT_BITS,
    FIELD_SPACE_LOW,
    FIELD_SPACE_LIMIT,
    FIELD_BLOB_NAME,
    FIELD_BLOB_SIZE,
    FIELD_BLOB_FRAME_WORDS,
    FIELD_BLOB_FRAME_COMPLETE,
    FIELD_BLOB_OOP_MAPS,
    FIELD_OOP_MAP_COUNT,
    FIELD_NMETHOD_METHOD,
    FIELD_NMETHOD_COMPILE_ID,
    FIELD_NMETHOD_ORIGINAL_PC,
    FIELD_NMETHOD_PLACES,
    FIELD_NMETHOD_STUBS,
    FIELD_PLACE_PC,
    FIELD_PLACE_SCOPE,
    FIELD_METHOD_CONST,
    FIELD_CONST_POOL,
    FIELD_CONST_SIZE_WORDS,
    FIELD_CONST_FLAGS,
    FIELD_CONST_CODE_SIZE,
    FIELD_CONST_NAME_INDEX,
    FIELD_POOL_HOLDER,
    FIELD_POOL_LENGTH,
    FIELD_CLASS_NAME,
    FIELD_SYMBOL_LENGTH,
    FIELD_SYMBOL_BODY,

    /* The sizes of types, which hotspot_place() gives. */
    SIZE_OF_HEAP_BLOCK,
    SIZE_OF_NMETHOD,
    SIZE_OF_PLACE,
    SIZE_OF_CONST_METHOD,
    SIZE_OF_POOL,

    /* Up to JDK 22, an nmethod holds its tables and points to its parts. */
    FIELD_OLD_CODE_BEGIN,
    FIELD_OLD_DEOPTIMISER,
    FIELD_OLD_HANDLE_DEOPTIMISER,
    FIELD_OLD_METADATA,
    FIELD_OLD_SCOPES,
    FIELD_OLD_PLACES_END,

    /* In JDK 25, the tables are apart from it. */
    FIELD_NEW_CODE_OFFSET,
    FIELD_NEW_DEOPTIMISER,
    FIELD_NEW_HANDLE_DEOPTIMISER,
    FIELD_NEW_MUTABLE_DATA,
    FIELD_NEW_MUTABLE_SIZE,
    FIELD_NEW_RELOCATION_SIZE,
    FIELD_NEW_IMMUTABLE_DATA,
    FIELD_NEW_IMMUTABLE_SIZE,
    FIELD_NEW_SCOPES,

    /* A JVM has one of these. */
    FIELD_POOL_FILE_INDEX,
    FIELD_CLASS_FILE_INDEX,

    FIELD_COUNT,
} HotspotField;

typedef struct {
    ScriptMemory *memory;
    uint32_t version;
    bool has_tables_apart;
    struct {
        uint64_t place;
        uint8_t size_bytes; /* 0 if it has no such field */
    } fields[FIELD_COUNT];
} Hotspot;

/* The variables through which libjvm.so exports the tables. */
#define HOTSPOT_SYMBOL_COUNT 11
extern const char *const hotspot_symbols[HOTSPOT_SYMBOL_COUNT];

/* `addresses` are those of hotspot_symbols in the process. An error's message is only a reason. */
bool hotspot_open(Hotspot *hotspot, ScriptMemory *memory, const uint64_t *addresses,
                  GError **error);

/* An offset, a static field's address or a type's size. */
static inline uint64_t hotspot_place(const Hotspot *hotspot, HotspotField field)
{
    return hotspot->fields[field].place;
}

/* A field of the object at that address, which is 0 for a static field; or of a copy of one. They
 * give 0 for what is absent or unreadable, and extend no sign. */
uint64_t hotspot_read(const Hotspot *hotspot, uint64_t object, HotspotField field);
uint64_t hotspot_take(const Hotspot *hotspot, Cursor object, HotspotField field);

/* A new copy, or NULL if it is unreadable or larger than any table of a JVM. */
GBytes *hotspot_read_bytes(const Hotspot *hotspot, uint64_t address, uint64_t size_bytes);

#define HOTSPOT_MAX_TEXT_BYTES 64

/* A C string of the JVM's, cut to fit; empty if it is unreadable. */
typedef struct {
    char text[HOTSPOT_MAX_TEXT_BYTES];
} HotspotText;
HotspotText hotspot_read_text(const Hotspot *hotspot, uint64_t address);

/* The next number of a compressed stream, as scopes and line tables hold them. */
uint32_t hotspot_next_number(const Hotspot *hotspot, Cursor *stream);
