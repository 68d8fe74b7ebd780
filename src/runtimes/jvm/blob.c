#include "runtimes/jvm/blob.h"

#define MAX_HEADER_BYTES 1024
#define MAX_FRAME_WORDS (1 << 20)
#define MAX_PROLOGUE_BYTES 4096

typedef struct {
    const Hotspot *hotspot;
    uint8_t bytes[MAX_HEADER_BYTES];
    size_t size;
} Header;

/* Any other blob is shorter than an nmethod's header only with its code, if at all. */
static bool read_header(const Hotspot *hotspot, uint64_t start, Header *header)
{
    header->hotspot = hotspot;
    header->size = MIN(hotspot_place(hotspot, SIZE_OF_NMETHOD), sizeof header->bytes);
    return script_memory_read(hotspot->memory, start, header->bytes, header->size);
}

static uint64_t take(const Header *header, HotspotField field)
{
    return hotspot_take(header->hotspot, cursor_over(header->bytes, header->size), field);
}

static BlobIdentity identify(const Header *header, const Blob *blob)
{
    return (BlobIdentity){take(header, FIELD_BLOB_NAME), take(header, FIELD_BLOB_SIZE),
                          blob_is_nmethod(blob) ? take(header, FIELD_NMETHOD_COMPILE_ID) : 0};
}

static BlobKind kind_named(const char *name)
{
    static const char *const prefixes[] = {
        [BLOB_INTERPRETER] = "Interpreter",
        [BLOB_COMPILED] = "nmethod",
        [BLOB_NATIVE_WRAPPER] = "native nmethod",
        [BLOB_ADAPTER] = "I2C/C2I adapters",
        [BLOB_UPCALL] = "upcall_stub",
        [BLOB_CONTINUATION] = "StubRoutines (continuation",
    };
    BlobKind kind = 0;
    while (kind < BLOB_STUB && !g_str_has_prefix(name, prefixes[kind]))
        kind++;
    return kind;
}

static void find_tables(const Header *header, Blob *blob)
{
    if (header->hotspot->has_tables_apart) {
        uint64_t fixed = take(header, FIELD_NEW_IMMUTABLE_DATA);
        uint64_t changing = take(header, FIELD_NEW_MUTABLE_DATA);
        blob->scopes = (Extent){fixed + take(header, FIELD_NEW_SCOPES),
                                fixed + take(header, FIELD_NEW_IMMUTABLE_SIZE)};
        blob->places = (Extent){fixed + take(header, FIELD_NMETHOD_PLACES), blob->scopes.start};
        blob->metadata = (Extent){changing + take(header, FIELD_NEW_RELOCATION_SIZE),
                                  changing + take(header, FIELD_NEW_MUTABLE_SIZE)};
        blob->deoptimisers[0] = blob->start + take(header, FIELD_NEW_DEOPTIMISER);
        blob->deoptimisers[1] = blob->start + take(header, FIELD_NEW_HANDLE_DEOPTIMISER);
    } else {
        blob->places = (Extent){blob->start + take(header, FIELD_NMETHOD_PLACES),
                                blob->start + take(header, FIELD_OLD_PLACES_END)};
        blob->scopes = (Extent){take(header, FIELD_OLD_SCOPES), blob->places.start};
        blob->metadata =
            (Extent){blob->start + take(header, FIELD_OLD_METADATA), blob->scopes.start};
        blob->deoptimisers[0] = take(header, FIELD_OLD_DEOPTIMISER);
        blob->deoptimisers[1] = take(header, FIELD_OLD_HANDLE_DEOPTIMISER);
    }
    blob->original_pc_offset = take(header, FIELD_NMETHOD_ORIGINAL_PC);
    blob->stubs = blob->start + take(header, FIELD_NMETHOD_STUBS);
    blob->oop_maps = take(header, FIELD_BLOB_OOP_MAPS);
}

bool blob_read(const Hotspot *hotspot, uint64_t start, Blob *blob)
{
    *blob = (Blob){.start = start};
    Header header;
    if (!read_header(hotspot, start, &header))
        return false;
    blob->name = hotspot_read_text(hotspot, take(&header, FIELD_BLOB_NAME));
    blob->kind = kind_named(blob->name.text);
    blob->identity = identify(&header, blob);
    blob->end = start + (uint32_t)blob->identity.size_bytes;
    blob->code = hotspot->has_tables_apart ? start + take(&header, FIELD_NEW_CODE_OFFSET)
                                           : take(&header, FIELD_OLD_CODE_BEGIN);
    uint64_t prologue_bytes = take(&header, FIELD_BLOB_FRAME_COMPLETE);
    uint64_t frame_words = take(&header, FIELD_BLOB_FRAME_WORDS);
    blob->prologue_end = prologue_bytes < MAX_PROLOGUE_BYTES ? blob->code + prologue_bytes : 0;
    blob->frame_bytes = frame_words < MAX_FRAME_WORDS ? frame_words * sizeof(uint64_t) : 0;
    blob->method = blob_is_nmethod(blob) ? take(&header, FIELD_NMETHOD_METHOD) : 0;
    if (blob->kind == BLOB_COMPILED)
        find_tables(&header, blob);
    return *blob->name.text && blob->code > start && blob->code < blob->end;
}

bool blob_is_replaced(const Hotspot *hotspot, const Blob *blob)
{
    Header header;
    if (!read_header(hotspot, blob->start, &header))
        return false;
    BlobIdentity present = identify(&header, blob);
    return memcmp(&present, &blob->identity, sizeof present) != 0;
}
