#include "symbols/service.h"

#include <lzma.h>

#include "base/descriptor.h"
#include "elf/worker.h"
#include "symbols/disassembly.h"
#include "symbols/function_name.h"
#include "symbols/kernel_symbols.h"
#include "symbols/service_cache.h"
#include "symbols/symbol_table.h"

enum {
    FRAMES_PER_SHRINK = 32
};

static uint32_t file_crc(int fd)
{
    uint8_t block[1 << 16];
    uint32_t crc = 0;
    ssize_t size;
    for (off_t offset = 0; (size = pread(fd, block, sizeof block, offset)) > 0; offset += size)
        crc = lzma_crc32(block, size, crc);
    return crc;
}

static Cursor section_bytes(Image *image, const char *name)
{
    ImageRange section;
    return image_section(image, name, &section) ? section.bytes : cursor_over(NULL, 0);
}

/* .gnu_debuglink is a name and an aligned CRC; .gnu_debugaltlink, a path and a build id. */
static void put_links(Image *image, GByteArray *reply)
{
    Cursor link = section_bytes(image, ".gnu_debuglink");
    protocol_put_text(reply, cursor_string(&link));
    cursor_seek(&link, (link.position + 3) / 4 * 4);
    protocol_put(reply, uint32_t, cursor_u32(&link));

    link = section_bytes(image, ".gnu_debugaltlink");
    protocol_put_text(reply, cursor_string(&link));
    g_autoptr(GString) id = g_string_new(NULL);
    for (size_t left = MIN(cursor_remaining(&link), 64); left > 0; left--)
        g_string_append_printf(id, "%02x", cursor_u8(&link));
    protocol_put_text(reply, id->str);
}

static uint64_t kernel_anchor(Image *image)
{
    g_autoptr(SymbolTable) table = symbol_table_new((Image *[SYMBOL_TABLE_MAX_IMAGES]){image});
    return symbol_table_address(table, KERNEL_ANCHOR_SYMBOL);
}

static void describe(Cursor *request, int fd, GByteArray *reply)
{
    uint8_t flags = cursor_u8(request);
    uint32_t crc = flags & DESCRIBE_CRC ? file_crc(fd) : 0;
    g_autoptr(Image) image = image_open(fd, NULL);
    if (!image)
        return;
    protocol_put_text(reply, image_build_id(image));
    protocol_put_text(reply, image_soname(image));
    put_links(image, reply);
    protocol_put(reply, uint8_t, image_has_section(image, ".symtab"));
    protocol_put(reply, uint8_t,
                 image_has_section(image, ".debug_info") ||
                     image_has_section(image, ".zdebug_info"));
    protocol_put(reply, uint32_t, crc);
    protocol_put(reply, uint64_t, flags & DESCRIBE_KERNEL_ANCHOR ? kernel_anchor(image) : 0);
}

typedef struct {
    CacheEntry *entry;
    bool with_sources;
    int fds[SYMBOL_FILE_COUNT];
    const char *label;
    GArray *queries;
    GByteArray *reply;
    GHashTable *string_numbers;
} Batch;

static void put_string(Batch *batch, const char *text)
{
    uint32_t number = text ? GPOINTER_TO_UINT(g_hash_table_lookup(batch->string_numbers, text)) : 0;
    bool is_new = text && !number;
    if (is_new) {
        number = g_hash_table_size(batch->string_numbers) + 1;
        g_hash_table_insert(batch->string_numbers, g_strdup(text), GUINT_TO_POINTER(number));
    }
    protocol_put(batch->reply, uint32_t, number);
    if (is_new)
        protocol_put_text(batch->reply, text);
}

static void put_naming(Batch *batch, const FrameNaming *naming)
{
    protocol_put(batch->reply, uint8_t, naming->level);
    protocol_put(batch->reply, uint64_t, naming->address);
    put_string(batch, naming->symbol);
    protocol_put(batch->reply, uint32_t, naming->name_count);
    for (size_t i = 0; i < naming->name_count; i++) {
        put_string(batch, naming->names[i].function);
        put_string(batch, naming->names[i].file);
        protocol_put(batch->reply, uint32_t, naming->names[i].line);
        put_string(batch, naming->names[i].home);
    }
}

static Resolver *open_resolver(Batch *batch)
{
    Image *images[SYMBOL_FILE_COUNT];
    for (size_t i = 0; i < SYMBOL_FILE_COUNT; i++)
        images[i] = batch->fds[i] < 0 ? NULL : image_open(descriptor_steal(&batch->fds[i]), NULL);
    if (images[0] || images[1])
        return resolver_new(images[0], images[1], images[2], batch->label);
    image_free(images[2]);
    return NULL;
}

static void answer_from_elf(Batch *batch, SymbolRequestKind kind)
{
    if (!batch->entry->resolver)
        batch->entry->resolver = open_resolver(batch);
    Resolver *resolver = batch->entry->resolver;
    for (size_t i = 0; resolver && i < batch->queries->len; i++) {
        const SymbolQuery *query = &g_array_index(batch->queries, SymbolQuery, i);
        if (i % FRAMES_PER_SHRINK == 0)
            service_cache_shrink();
        uint64_t address = query->position;
        bool is_code =
            query->is_link_address || resolver_address(resolver, query->position, &address);
        if (kind == REQUEST_DISASSEMBLE) {
            if (is_code)
                disassemble_function(resolver, address, batch->reply);
            continue;
        }
        FrameNaming naming = {.level = NAMING_NONE};
        if (is_code)
            naming = resolver_name(resolver, address, batch->with_sources);
        put_naming(batch, &naming);
    }
}

static void name_jit(Batch *batch)
{
    if (!batch->entry->perf_map)
        batch->entry->perf_map = perf_map_new();
    g_autoptr(GArray) addresses = g_array_new(FALSE, FALSE, sizeof(uint64_t));
    for (size_t i = 0; i < batch->queries->len; i++)
        g_array_append_val(addresses, g_array_index(batch->queries, SymbolQuery, i).position);

    g_autoptr(GPtrArray) names = perf_map_find(batch->entry->perf_map, batch->fds[0], addresses);
    for (size_t i = 0; i < names->len; i++) {
        const char *symbol = names->pdata[i];
        /* A JIT that is built on LLVM may write linkage names. */
        g_autofree char *demangled =
            symbol && g_str_has_prefix(symbol, "_Z") ? function_name_demangle(symbol) : NULL;
        FrameName name = {.function = demangled ? demangled : symbol};
        FrameNaming naming = {NAMING_SYMBOL, 0, symbol, &name, 1};
        put_naming(batch, symbol ? &naming : &(FrameNaming){.level = NAMING_NONE});
    }
}

static void handle(Cursor *request, const int *fds, size_t fd_count, GByteArray *reply)
{
    uint8_t kind = cursor_u8(request);
    if (kind == REQUEST_DESCRIBE) {
        describe(request, fd_count ? fds[0] : -1, reply);
        return;
    }
    g_autoptr(GArray) queries = g_array_new(FALSE, FALSE, sizeof(SymbolQuery));
    g_autoptr(GHashTable) numbers = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    Batch batch = {.queries = queries, .reply = reply, .string_numbers = numbers};
    batch.entry = service_cache_use(cursor_u32(request));
    batch.with_sources = cursor_u8(request);
    for (size_t i = 0, used = 0; i < SYMBOL_FILE_COUNT; i++)
        batch.fds[i] = cursor_u8(request) && used < fd_count ? fds[used++] : -1;
    batch.label = cursor_string(request);
    size_t count = cursor_remaining(request) / sizeof(SymbolQuery);
    g_array_append_vals(queries, cursor_take(request, count * sizeof(SymbolQuery)), count);

    if (kind == REQUEST_NAME_JIT)
        name_jit(&batch);
    else
        answer_from_elf(&batch, kind);
    for (size_t i = 0; i < SYMBOL_FILE_COUNT; i++)
        descriptor_clear(&batch.fds[i]);
    service_cache_shrink();
}

int symbols_service_run(void)
{
    return worker_serve(handle);
}
