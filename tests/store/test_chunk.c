#include "store/chunk.h"
#include "unit.h"

static const Timeline three = {"three", false, {"a", "b", "c"}};

static int64_t random_value(int shape, int64_t previous)
{
    static const int64_t extremes[] = {INT64_MIN, INT64_MAX, -1, 0};
    switch (shape) {
    case 0:
        return previous;
    case 1:
        return previous + g_test_rand_int_range(-5, 1000);
    case 2:
        return extremes[g_test_rand_int_range(0, 4)];
    default:
        return g_test_rand_int_range(-300, 300);
    }
}

static Batch *random_batch(size_t row_count)
{
    Batch *batch = batch_new(&three);
    batch->row_count = row_count;
    for (size_t column = 0; column < batch->column_count; column++) {
        int shape = g_test_rand_int_range(0, 4);
        int64_t value = g_test_rand_int();
        for (size_t i = 0; i < row_count; i++)
            batch->columns[column][i] = value = random_value(shape, value);
    }
    return batch;
}

static bool decode(GBytes *chunk, Batch *batch)
{
    return chunk_decode(g_bytes_get_data(chunk, NULL), g_bytes_get_size(chunk), batch);
}

TEST(chunk, round_trips_any_values)
{
    g_autoptr(Batch) decoded = batch_new(&three);
    for (int round = 0; round < 200; round++) {
        g_autoptr(Batch) batch = random_batch(round ? round : CHUNK_MAX_ROWS);
        g_autoptr(GBytes) chunk = chunk_encode(batch);
        g_assert_true(decode(chunk, decoded));
        for (size_t i = 0; i < batch->column_count; i++) {
            g_assert_cmpmem(decoded->columns[i], (int)(decoded->row_count * 8), batch->columns[i],
                            (int)(batch->row_count * 8));
        }
    }
}

TEST(chunk, follows_the_documented_layout_and_zeroes_missing_columns)
{
    /* Three rows, two columns: differences +5, +1, -2; the constant -1. */
    const uint8_t plain[] = {3, 2, 2, 10, 2, 3, 0, 1};
    g_autoptr(GBytes) chunk = chunk_compress(plain, sizeof plain);
    g_autoptr(Batch) batch = random_batch(3);
    g_assert_true(decode(chunk, batch));
    const int64_t expected[3][3] = {{5, 6, 4}, {-1, -1, -1}, {0, 0, 0}};
    for (size_t i = 0; i < 3; i++)
        g_assert_cmpint(memcmp(batch->columns[i], expected[i], sizeof expected[i]), ==, 0);
}

TEST(chunk, refuses_short_oversized_and_unknown_content)
{
    g_autoptr(Batch) batch = batch_new(&three);
    const uint8_t cases[][6] = {{9, 1, 1, 2, 2, 2}, {0x81, 0x80, 2, 1, 0, 0}, {3, 1, 7, 2, 2, 2}};
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(GBytes) chunk = chunk_compress(cases[i], sizeof cases[i]);
        g_assert_false(decode(chunk, batch));
    }
    g_assert_false(chunk_decode(NULL, 0, batch));
    g_assert_false(chunk_decode("not zstd", 8, batch));
}
