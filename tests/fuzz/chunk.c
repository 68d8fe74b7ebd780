/* The input is a chunk, and also what one holds, since few changes to a zstd frame leave it whole.
 */
#include "store/chunk.h"

#include "fuzz/fuzz.h"

static const Timeline three = {"three", false, {"a", "b", "c"}};

static bool decode(GBytes *chunk, Batch *batch)
{
    return chunk_decode(g_bytes_get_data(chunk, NULL), g_bytes_get_size(chunk), batch);
}

FUZZ_TARGET(chunk, input)
{
    static Batch *batch, *copy;
    if (!batch) {
        batch = batch_new(&three);
        copy = batch_new(&three);
    }
    g_autoptr(GBytes) packed = chunk_compress(input.data, input.size);
    if (!chunk_decode(input.data, input.size, batch) && !decode(packed, batch))
        return false;
    g_autoptr(GBytes) encoded = chunk_encode(batch);
    g_assert_true(decode(encoded, copy));
    g_assert_cmpuint(copy->row_count, ==, batch->row_count);
    for (size_t i = 0; i < batch->column_count; i++)
        g_assert_true(!memcmp(copy->columns[i], batch->columns[i], batch->row_count * 8));
    return true;
}
