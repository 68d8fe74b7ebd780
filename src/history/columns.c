#include "history/columns.h"

#include <zstd.h>

#include "base/varint.h"

#define MAX_TABLE_ROWS (4 << 20) /* in one part */
#define COMPRESSION_LEVEL 3
#define WINDOW_BITS 18
/* A column of this size gets a zstd block, and so a Huffman code, of its own. */
#define OWN_CODE_BYTES 512

struct PartWriter {
    GByteArray *output;
    GByteArray *plain;
    GArray *ends; /* of zstd's blocks in `plain`, as guint */
};

PartWriter *part_writer_new(GByteArray *output)
{
    PartWriter *writer = g_new(PartWriter, 1);
    *writer = (PartWriter){output, g_byte_array_new(), g_array_new(FALSE, FALSE, sizeof(guint))};
    return writer;
}

static void compress(ZSTD_CCtx *context, ZSTD_inBuffer input, ZSTD_EndDirective directive,
                     GByteArray *output)
{
    for (size_t left_bytes = 1; left_bytes;) {
        uint8_t buffer[16 << 10];
        ZSTD_outBuffer room = {buffer, sizeof buffer, 0};
        left_bytes = ZSTD_compressStream2(context, &room, &input, directive);
        if (ZSTD_isError(left_bytes)) /* only for lack of memory */
            g_error("zstd: %s", ZSTD_getErrorName(left_bytes));
        g_byte_array_append(output, buffer, room.pos);
    }
}

void part_writer_finish(PartWriter *writer)
{
    const GByteArray *plain = writer->plain;
    ZSTD_CCtx *context = ZSTD_createCCtx();
    ZSTD_CCtx_setParameter(context, ZSTD_c_compressionLevel, COMPRESSION_LEVEL);
    ZSTD_CCtx_setParameter(context, ZSTD_c_windowLog, WINDOW_BITS);
    ZSTD_CCtx_setPledgedSrcSize(context, plain->len);
    guint start = 0;
    for (guint i = 0; i < writer->ends->len; i++) {
        guint end = g_array_index(writer->ends, guint, i);
        compress(context, (ZSTD_inBuffer){plain->data, end, start}, ZSTD_e_flush, writer->output);
        start = end;
    }
    compress(context, (ZSTD_inBuffer){plain->data, plain->len, start}, ZSTD_e_end, writer->output);
    ZSTD_freeCCtx(context);
    g_byte_array_unref(writer->plain);
    g_array_unref(writer->ends);
    g_free(writer);
}

static void put_number(PartWriter *writer, uint64_t number)
{
    uint8_t bytes[VARINT_MAX_BYTES];
    g_byte_array_append(writer->plain, bytes, put_varint(bytes, number) - bytes);
}

static void put_column(PartWriter *writer, const void *bytes, size_t size_bytes)
{
    put_number(writer, size_bytes);
    g_byte_array_append(writer->plain, bytes, size_bytes);
    if (size_bytes >= OWN_CODE_BYTES)
        g_array_append_val(writer->ends, writer->plain->len);
}

void part_write_table(PartWriter *writer, const Layout *layout, const GArray *table, guint first)
{
    size_t column_count = layout->row_bytes / layout->cell_bytes;
    put_number(writer, table->len - first);
    put_number(writer, column_count);
    g_autofree uint8_t *bytes = g_malloc((size_t)(table->len - first + 1) * VARINT_MAX_BYTES);
    for (size_t column = 0; column < column_count; column++) {
        Subtrahend subtrahend = layout->columns[column].subtrahend;
        uint8_t *end = bytes, *last_needed = bytes;
        uint64_t previous = 0;
        for (size_t row = first; row < table->len; row++) {
            const void *cell = table->data + row * layout->row_bytes + column * layout->cell_bytes;
            uint64_t value = layout->cell_bytes == 4 ? *(int32_t *)cell : *(int64_t *)cell;
            uint64_t difference = value - (subtrahend == LESS_OWN_ID ? row : previous);
            end = put_varint(end, zigzag(difference));
            last_needed = difference ? end : last_needed;
            previous = subtrahend == LESS_PREVIOUS ? value : 0;
        }
        put_column(writer, bytes, last_needed - bytes);
    }
}

void part_write_texts(PartWriter *writer, const Names *names, guint first)
{
    g_autoptr(GByteArray) texts = g_byte_array_new();
    for (guint id = first; id < names->tables[NAMES_TEXTS].entries->len; id++) {
        const char *text = names_text(names, id);
        g_byte_array_append(texts, (const uint8_t *)text, strlen(text) + 1);
    }
    put_column(writer, texts->data, texts->len);
}

static bool read_column(Cursor bytes, const Layout *layout, size_t column, const uint32_t *limits,
                        GArray *table, size_t first)
{
    Holds holds = layout->columns[column].holds;
    Subtrahend subtrahend = layout->columns[column].subtrahend;
    uint64_t limit = holds == HOLDS_NUMBER ? 0 : limits[holds], previous = 0;
    char *cell = table->data + first * layout->row_bytes + column * layout->cell_bytes;
    const size_t end = table->len, row_bytes = layout->row_bytes, cell_bytes = layout->cell_bytes;
    for (size_t row = first; row < end; row++, cell += row_bytes) {
        uint64_t value = cursor_remaining(&bytes) ? unzigzag(cursor_uleb128(&bytes)) : 0;
        value += subtrahend == LESS_OWN_ID ? row : previous;
        previous = subtrahend == LESS_PREVIOUS ? value : 0;
        if (holds != HOLDS_NUMBER && value >= (subtrahend == LESS_OWN_ID ? row : limit))
            return false;
        if (cell_bytes == 4)
            *(uint32_t *)cell = value;
        else
            *(uint64_t *)cell = value;
    }
    return !bytes.failed;
}

bool part_read_table(Cursor *part, const Layout *layout, const uint32_t *limits, GArray *table)
{
    uint64_t row_count = cursor_uleb128(part), column_count = cursor_uleb128(part);
    size_t first = table->len, known_count = layout->row_bytes / layout->cell_bytes;
    if (row_count > MAX_TABLE_ROWS || column_count < known_count)
        return false;
    g_array_set_size(table, first + row_count);
    for (size_t column = 0; column < column_count && !part->failed; column++) {
        Cursor bytes = cursor_slice(part, cursor_uleb128(part));
        if (row_count && column < known_count &&
            !read_column(bytes, layout, column, limits, table, first))
            return false;
    }
    return !part->failed;
}

bool part_read_texts(Cursor *part, Names *names)
{
    Cursor texts = cursor_slice(part, cursor_uleb128(part));
    for (size_t count = 0; cursor_remaining(&texts); count++) {
        if (count == MAX_TABLE_ROWS)
            return false;
        names_append_text(names, cursor_string(&texts));
    }
    return !texts.failed;
}
