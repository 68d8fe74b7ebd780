#include "symbols/client.h"

#include "base/clock.h"
#include "base/error.h"
#include "symbols/sorted.h"

enum {
    QUERIES_PER_REQUEST = 2048,
    MAX_INLINED_FUNCTIONS = 1024
};

#define SYMBOLS_TIMEOUT_NS (10 * NS_PER_S)
#define SOURCES_TIMEOUT_NS (60 * NS_PER_S) /* a gigabyte of DWARF may have to be decompressed */

static GBytes *call(Worker *worker, const WorkerRequest *request, GError **error)
{
    GBytes *reply = worker_call(worker, request, NULL);
    return reply ? reply : worker_call(worker, request, error);
}

bool symbols_is_build_id(const char *text)
{
    size_t length = strspn(text, "0123456789abcdef");
    return !text[length] && length >= 4 && length <= 128 && length % 2 == 0;
}

static char *take_path(Cursor *reply)
{
    const char *text = cursor_string(reply);
    return *text && strlen(text) < PATH_MAX ? g_strdup(text) : NULL;
}

static char *take_build_id(Cursor *reply)
{
    const char *text = cursor_string(reply);
    return symbols_is_build_id(text) ? g_strdup(text) : NULL;
}

FileFacts *symbols_describe(Worker *worker, int fd, DescribeFlags flags, GError **error)
{
    uint8_t message[] = {REQUEST_DESCRIBE, flags};
    WorkerRequest request = {message, sizeof message, &fd, 1, SYMBOLS_TIMEOUT_NS};
    g_autoptr(GBytes) bytes = call(worker, &request, error);
    if (!bytes)
        return NULL;
    Cursor reply = cursor_over_bytes(bytes);
    g_autoptr(FileFacts) facts = g_new0(FileFacts, 1);
    facts->build_id = take_build_id(&reply);
    facts->soname = take_path(&reply);
    facts->link_name = take_path(&reply);
    facts->link_crc = cursor_u32(&reply);
    facts->alternate_path = take_path(&reply);
    facts->alternate_id = take_build_id(&reply);
    facts->has_symtab = cursor_u8(&reply);
    facts->has_dwarf = cursor_u8(&reply);
    facts->crc = cursor_u32(&reply);
    facts->kernel_anchor = cursor_u64(&reply);
    if (!reply.failed)
        return g_steal_pointer(&facts);
    error_set(error, ERROR_INPUT, "it is not a valid ELF file");
    return NULL;
}

void file_facts_free(FileFacts *facts)
{
    g_free(facts->build_id);
    g_free(facts->soname);
    g_free(facts->link_name);
    g_free(facts->alternate_path);
    g_free(facts->alternate_id);
    g_free(facts);
}

uint32_t symbols_new_key(void)
{
    static uint32_t last_key;
    return __atomic_add_fetch(&last_key, 1, __ATOMIC_RELAXED);
}

static GBytes *ask(Worker *worker, const SymbolRequest *request, const SymbolQuery *queries,
                   size_t count, GError **error)
{
    int fds[SYMBOL_FILE_COUNT];
    size_t fd_count = 0;
    g_autoptr(GByteArray) message = g_byte_array_new();
    protocol_put(message, uint8_t, request->kind);
    protocol_put(message, uint32_t, request->key);
    protocol_put(message, uint8_t, request->with_sources);
    for (size_t i = 0; i < SYMBOL_FILE_COUNT; i++) {
        protocol_put(message, uint8_t, request->fds[i] >= 0);
        if (request->fds[i] >= 0)
            fds[fd_count++] = request->fds[i];
    }
    protocol_put_text(message, request->label);
    g_byte_array_append(message, (const uint8_t *)queries, count * sizeof *queries);
    int64_t timeout_ns = request->with_sources ? SOURCES_TIMEOUT_NS : SYMBOLS_TIMEOUT_NS;
    return call(worker, &(WorkerRequest){message->data, message->len, fds, fd_count, timeout_ns},
                error);
}

static const char *take_string(Cursor *reply, GPtrArray *strings)
{
    uint32_t number = cursor_u32(reply);
    if (number == strings->len + 1)
        g_ptr_array_add(strings, (void *)cursor_string(reply));
    reply->failed |= number > strings->len;
    return number && !reply->failed ? strings->pdata[number - 1] : NULL;
}

static bool take_naming(Cursor *reply, GPtrArray *strings, GArray *names, FrameNaming *naming)
{
    naming->level = cursor_u8(reply);
    naming->address = cursor_u64(reply);
    naming->symbol = take_string(reply, strings);
    naming->name_count = cursor_u32(reply);
    if (naming->level > NAMING_SOURCE || naming->name_count > MAX_INLINED_FUNCTIONS ||
        (naming->level == NAMING_NONE) != (naming->name_count == 0))
        return false;
    g_array_set_size(names, naming->name_count);
    for (size_t i = 0; i < naming->name_count; i++) {
        FrameName *name = &g_array_index(names, FrameName, i);
        name->function = take_string(reply, strings);
        name->file = take_string(reply, strings);
        name->line = cursor_u32(reply);
        name->home = take_string(reply, strings);
        reply->failed |= !name->function;
    }
    naming->names = (const FrameName *)names->data;
    return !reply->failed;
}

bool symbols_name(Worker *worker, const SymbolRequest *request, GArray *queries,
                  SymbolReceiver receiver, void *data, GError **error)
{
    sorted_sort(queries);
    g_autoptr(GArray) names = g_array_new(FALSE, FALSE, sizeof(FrameName));
    for (size_t done = 0; done < queries->len; done += QUERIES_PER_REQUEST) {
        const SymbolQuery *first = &g_array_index(queries, SymbolQuery, done);
        size_t count = MIN(queries->len - done, QUERIES_PER_REQUEST);
        g_autoptr(GBytes) bytes = ask(worker, request, first, count, error);
        if (!bytes)
            return false;
        Cursor reply = cursor_over_bytes(bytes);
        g_autoptr(GPtrArray) strings = g_ptr_array_new();
        for (size_t i = 0; i < count; i++) {
            FrameNaming naming;
            if (!take_naming(&reply, strings, names, &naming))
                return fail(error, ERROR_INPUT, "it is malformed, or changed while it was read");
            receiver(&first[i], &naming, data);
        }
    }
    return true;
}

bool symbols_disassemble(Worker *worker, const SymbolRequest *request, const SymbolQuery *query,
                         GArray *code, GStringChunk *texts, GError **error)
{
    SymbolRequest asked = *request;
    asked.kind = REQUEST_DISASSEMBLE;
    g_autoptr(GBytes) bytes = ask(worker, &asked, query, 1, error);
    if (!bytes)
        return false;
    for (Cursor reply = cursor_over_bytes(bytes); cursor_remaining(&reply);) {
        CodeLine line = {.address = cursor_u64(&reply)};
        line.size = cursor_u8(&reply);
        line.text = g_string_chunk_insert(texts, cursor_string(&reply));
        if (reply.failed)
            return fail(error, ERROR_INPUT, "it is malformed, or changed while it was read");
        g_array_append_val(code, line);
    }
    return true;
}
