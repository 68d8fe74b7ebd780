#include "formats/pprof_writer.h"

#include "base/error.h"
#include "base/text.h"

#define GZIP_WINDOW_BITS (MAX_WBITS + 16)

/* More than a string's framing takes, and than any item of a list with ids below 2^32. */
#define STRING_OVERHEAD_BYTES 6
#define ITEM_BYTES 48

static void drain(PprofWriter *writer, int flush)
{
    uint8_t block[1 << 14];
    do {
        writer->deflater.next_out = block;
        writer->deflater.avail_out = sizeof block;
        deflate(&writer->deflater, flush);
        fwrite(block, 1, sizeof block - writer->deflater.avail_out, writer->stream);
    } while (writer->deflater.avail_out == 0);
    writer->deflater.next_out = NULL;
}

static void append(ProtobufCBuffer *buffer, size_t size, const uint8_t *data)
{
    PprofWriter *writer = (PprofWriter *)buffer;
    writer->deflater.next_in = data;
    writer->deflater.avail_in = size;
    drain(writer, Z_NO_FLUSH);
}

bool pprof_begin(PprofWriter *writer, FILE *stream, GError **error)
{
    *writer = (PprofWriter){.buffer = {append}, .stream = stream};
    if (deflateInit2(&writer->deflater, Z_BEST_SPEED, Z_DEFLATED, GZIP_WINDOW_BITS, MAX_MEM_LEVEL,
                     Z_DEFAULT_STRATEGY) != Z_OK)
        return fail(error, ERROR_SYSTEM, "cannot compress the profile: out of memory");
    writer->owned = g_ptr_array_new_with_free_func(g_free);
    writer->strings = g_ptr_array_new_with_free_func(g_free);
    writer->mappings = g_ptr_array_new();
    writer->locations = g_ptr_array_new();
    writer->functions = g_ptr_array_new();
    writer->string_positions = g_hash_table_new(g_str_hash, g_str_equal);
    pprof_string(writer, "");
    return true;
}

int64_t pprof_string(PprofWriter *writer, const char *bytes)
{
    g_autofree char *text = text_printable(bytes ? bytes : "");
    void *position;
    if (g_hash_table_lookup_extended(writer->string_positions, text, NULL, &position))
        return GPOINTER_TO_UINT(position);
    writer->size_bytes += strlen(text) + STRING_OVERHEAD_BYTES;
    g_hash_table_insert(writer->string_positions, text, GUINT_TO_POINTER(writer->strings->len));
    g_ptr_array_add(writer->strings, g_steal_pointer(&text));
    return writer->strings->len - 1;
}

static void *allocate(PprofWriter *writer, size_t count, size_t size)
{
    g_ptr_array_add(writer->owned, g_malloc0_n(count, size));
    return writer->owned->pdata[writer->owned->len - 1];
}

/* `list` may be NULL. */
static void *add_message(PprofWriter *writer, GPtrArray *list,
                         const ProtobufCMessageDescriptor *type)
{
    void *message = allocate(writer, 1, type->sizeof_message);
    protobuf_c_message_init(type, message);
    if (list)
        g_ptr_array_add(list, message);
    writer->size_bytes += ITEM_BYTES;
    return message;
}

Pprof__Mapping *pprof_add_mapping(PprofWriter *writer)
{
    Pprof__Mapping *mapping = add_message(writer, writer->mappings, &pprof__mapping__descriptor);
    mapping->id = writer->mappings->len;
    mapping->has_functions = true;
    return mapping;
}

Pprof__Function *pprof_add_function(PprofWriter *writer)
{
    Pprof__Function *function =
        add_message(writer, writer->functions, &pprof__function__descriptor);
    function->id = writer->functions->len;
    return function;
}

Pprof__Location *pprof_add_location(PprofWriter *writer, size_t line_count)
{
    Pprof__Location *location =
        add_message(writer, writer->locations, &pprof__location__descriptor);
    location->id = writer->locations->len;
    location->n_lines = line_count;
    location->lines = allocate(writer, line_count, sizeof(Pprof__Line *));
    for (size_t i = 0; i < line_count; i++)
        location->lines[i] = add_message(writer, NULL, &pprof__line__descriptor);
    return location;
}

/* Messages that follow each other read as one, so each sample goes out as a profile of its own and
 * none is kept in memory. */
void pprof_write_sample(PprofWriter *writer, Pprof__Sample *sample)
{
    Pprof__Profile part = PPROF__PROFILE__INIT;
    part.samples = &sample;
    part.n_samples = 1;
    writer->size_bytes += pprof__profile__pack_to_buffer(&part, &writer->buffer);
}

void pprof_finish(PprofWriter *writer, Pprof__Profile *rest)
{
    rest->mappings = (Pprof__Mapping **)writer->mappings->pdata;
    rest->n_mappings = writer->mappings->len;
    rest->locations = (Pprof__Location **)writer->locations->pdata;
    rest->n_locations = writer->locations->len;
    rest->functions = (Pprof__Function **)writer->functions->pdata;
    rest->n_functions = writer->functions->len;
    rest->strings = (char **)writer->strings->pdata;
    rest->n_strings = writer->strings->len;
    pprof__profile__pack_to_buffer(rest, &writer->buffer);
    drain(writer, Z_FINISH);
    deflateEnd(&writer->deflater);
    g_ptr_array_unref(writer->owned);
    g_ptr_array_unref(writer->strings);
    g_ptr_array_unref(writer->mappings);
    g_ptr_array_unref(writer->locations);
    g_ptr_array_unref(writer->functions);
    g_hash_table_unref(writer->string_positions);
}
