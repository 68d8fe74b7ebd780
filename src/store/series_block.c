#include "store/series_block.h"

#include <stdlib.h>

#include "base/cursor.h"
#include "store/chunk.h"

#define MAX_EXPONENT 18

void series_block_append(GByteArray *block, const MetricSeries *series)
{
    const uint8_t codes[] = {series->metric.kind, series->metric.exponent, series->subject.kind};
    g_byte_array_append(block, codes, sizeof codes);
    g_byte_array_append(block, (const uint8_t *)&series->cpu, sizeof series->cpu);
    const char *texts[] = {series->metric.name, series->metric.unit, series->subject.instance,
                           series->subject.label};
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
        g_byte_array_append(block, (const uint8_t *)texts[i], strlen(texts[i]) + 1);
}

bool series_block_load(const void *data, size_t size, GPtrArray *series)
{
    g_autoptr(GBytes) block = chunk_decompress(data, size, 2 * (size_t)SERIES_BLOCK_FULL_BYTES);
    if (!block)
        return false;
    Cursor cursor = cursor_over(g_bytes_get_data(block, NULL), g_bytes_get_size(block));
    while (cursor_remaining(&cursor)) {
        MetricSeries next;
        next.metric.kind = cursor_u8(&cursor);
        next.metric.exponent = (int32_t)(cursor_u8(&cursor) ^ 0x80) - 0x80;
        next.subject.kind = cursor_u8(&cursor);
        next.cpu = (int32_t)cursor_u32(&cursor);
        next.metric.name = cursor_string(&cursor);
        next.metric.unit = cursor_string(&cursor);
        next.subject.instance = cursor_string(&cursor);
        next.subject.label = cursor_string(&cursor);
        if (cursor.failed || abs(next.metric.exponent) > MAX_EXPONENT ||
            series->len == SERIES_MAX_COUNT)
            return false;
        bool is_known =
            next.metric.kind < METRIC_KIND_COUNT && next.subject.kind < SUBJECT_KIND_COUNT;
        const MetricSeries *interned = is_known ? series_intern(&next) : NULL;
        if (is_known && !interned)
            return false;
        g_ptr_array_add(series, (void *)interned);
    }
    return true;
}
