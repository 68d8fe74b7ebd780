#include "store/chunk.h"

#include <zstd.h>

#include "base/cursor.h"
#include "base/varint.h"

#define COMPRESSION_LEVEL 3
#define HURRIED_LEVEL 1
#define CODING_LOOKS 512 /* about how many of a column's rows decide its coding */

typedef enum {
    CODING_CONSTANT = 0,
    CODING_PLAIN = 1,
    CODING_DELTA = 2,
} Coding;

static GBytes *compress(const void *data, size_t size, int level)
{
    size_t bound = ZSTD_compressBound(size);
    void *blob = g_malloc(bound);
    size_t blob_size = ZSTD_compress(blob, bound, data, size, level);
    if (ZSTD_isError(blob_size)) /* with room for the bound, only for lack of memory */
        g_error("zstd: %s", ZSTD_getErrorName(blob_size));
    return g_bytes_new_take(g_realloc(blob, blob_size), blob_size);
}

GBytes *chunk_compress(const void *data, size_t size)
{
    return compress(data, size, COMPRESSION_LEVEL);
}

GBytes *chunk_decompress(const void *data, size_t size, size_t max_bytes)
{
    /* zstd's codes for an unknown size and for an error are both larger than any limit. */
    unsigned long long plain_size = ZSTD_getFrameContentSize(data, size);
    if (plain_size > max_bytes)
        return NULL;
    g_autofree void *plain = g_malloc(plain_size);
    if (ZSTD_decompress(plain, plain_size, data, size) != plain_size)
        return NULL;
    return g_bytes_new_take(g_steal_pointer(&plain), plain_size);
}

/* Differences of unordered ids are about as long as the ids but repeat far less, which zstd would
 * pay for. So differences are chosen only when they halve the bits. */
static Coding choose_coding(const int64_t *values, size_t count)
{
    if (memcmp(values, values + 1, (count - 1) * sizeof *values) == 0)
        return CODING_CONSTANT;
    size_t plain_bits = 0, delta_bits = 0, looks = 0;
    for (size_t i = 1; i < count; i += count / CODING_LOOKS | 1, looks++) {
        plain_bits += g_bit_storage(zigzag(values[i]));
        delta_bits += g_bit_storage(zigzag((uint64_t)values[i] - (uint64_t)values[i - 1]));
    }
    return delta_bits * 2 < plain_bits || plain_bits > 32 * looks ? CODING_DELTA : CODING_PLAIN;
}

static uint8_t *encode_column(uint8_t *out, const int64_t *values, size_t count)
{
    Coding coding = choose_coding(values, count);
    *out++ = coding;
    if (coding == CODING_CONSTANT)
        return put_varint(out, zigzag(values[0]));
    uint64_t previous = 0, carry_mask = coding == CODING_DELTA ? UINT64_MAX : 0;
    for (size_t i = 0; i < count; i++) {
        uint64_t value = values[i];
        out = put_varint(out, zigzag(value - previous));
        previous = value & carry_mask;
    }
    return out;
}

static size_t encoded_bound(size_t row_count, size_t column_count)
{
    return (2 + column_count * (row_count + 1)) * VARINT_MAX_BYTES;
}

GBytes *chunk_encode(const Batch *batch)
{
    g_autofree uint8_t *plain = g_malloc(encoded_bound(batch->row_count, batch->column_count));
    uint8_t *out = put_varint(put_varint(plain, batch->row_count), batch->column_count);
    for (size_t i = 0; i < batch->column_count; i++) {
        bool is_constant = batch->constant_columns >> i & 1;
        out = encode_column(out, batch->columns[i], is_constant ? 1 : batch->row_count);
    }
    /* A chunk fills between two commits only when rows pour in. */
    bool is_full = batch->row_count == CHUNK_MAX_ROWS;
    return compress(plain, out - plain, is_full ? HURRIED_LEVEL : COMPRESSION_LEVEL);
}

static bool decode_column(Cursor *cursor, int64_t *values, size_t count)
{
    uint8_t coding = cursor_u8(cursor);
    if (coding == CODING_CONSTANT) {
        int64_t value = (int64_t)unzigzag(cursor_uleb128(cursor));
        for (size_t i = 0; i < count; i++)
            values[i] = value;
        return !cursor->failed;
    }
    /* A local copy stays in registers; the caller's might alias `values`. */
    Cursor input = *cursor;
    uint64_t previous = 0, carry_mask = coding == CODING_DELTA ? UINT64_MAX : 0;
    for (size_t i = 0; i < count; i++) {
        previous = (previous & carry_mask) + unzigzag(cursor_uleb128(&input));
        values[i] = (int64_t)previous;
    }
    *cursor = input;
    return !cursor->failed && coding <= CODING_DELTA;
}

bool chunk_decode(const void *data, size_t size, Batch *batch)
{
    batch->row_count = 0;
    g_autoptr(GBytes) plain =
        chunk_decompress(data, size, encoded_bound(CHUNK_MAX_ROWS, TIMELINE_MAX_COLUMNS));
    if (!plain)
        return false;
    Cursor cursor = cursor_over_bytes(plain);
    uint64_t row_count = cursor_uleb128(&cursor);
    uint64_t column_count = cursor_uleb128(&cursor);
    if (row_count == 0 || row_count > CHUNK_MAX_ROWS || column_count == 0 ||
        g_bytes_get_size(plain) > encoded_bound(row_count, TIMELINE_MAX_COLUMNS))
        return false;

    for (size_t i = 0; i < batch->column_count; i++) {
        if (i >= column_count)
            memset(batch->columns[i], 0, row_count * sizeof(int64_t));
        else if (!decode_column(&cursor, batch->columns[i], row_count))
            return false;
    }
    batch->row_count = row_count;
    return true;
}
