#include "unwind/canvas.h"

Canvas *canvas_new(void)
{
    Canvas *canvas = g_new0(Canvas, 1);
    canvas->rules = rule_set_new(CANVAS_MAX_RULES);
    return canvas;
}

void canvas_free(Canvas *canvas)
{
    rule_set_free(canvas->rules);
    g_free(canvas);
}

void canvas_paint(Canvas *canvas, uint64_t start, uint64_t end, const UnwindRule *rule)
{
    start = MAX(start, canvas->start);
    end = MIN(end, canvas->end);
    if (start >= end)
        return;
    uint16_t number = rule_set_add(canvas->rules, rule);
    uint16_t *cells = canvas->cells + canvas->first_cell + (start - canvas->start);
    for (uint64_t i = 0; i < end - start; i++)
        cells[i] = number;
}

void canvas_encode(const Canvas *canvas, GByteArray *out)
{
    g_autoptr(GArray) rows = g_array_new(FALSE, FALSE, sizeof(UnwindRow));
    for (uint32_t i = 0; i < UNWIND_CHUNK_BYTES; i++) {
        if (i == 0 || canvas->cells[i] != canvas->cells[i - 1]) {
            UnwindRow row = {i, canvas->cells[i]};
            g_array_append_val(rows, row);
        }
    }
    uint32_t counts[] = {rule_set_count(canvas->rules), rows->len};
    g_byte_array_append(out, (const void *)counts, sizeof counts);
    g_byte_array_append(out, (const void *)rule_set_rules(canvas->rules),
                        counts[0] * sizeof(UnwindRule));
    g_byte_array_append(out, (const void *)rows->data, rows->len * sizeof(UnwindRow));
}
