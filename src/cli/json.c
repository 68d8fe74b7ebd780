#include "cli/json.h"

#include <glib.h>

#include "base/text.h"

json_t *json_text(const char *bytes)
{
    if (!bytes)
        return json_null();
    g_autofree char *text = text_printable(bytes);
    return json_string(text);
}

json_t *json_number(double value)
{
    return __builtin_isfinite(value) ? json_real(value) : json_null();
}

json_t *json_texts(const GPtrArray *strings)
{
    json_t *array = json_array();
    for (guint i = 0; i < strings->len; i++)
        json_array_append_new(array, json_text(strings->pdata[i]));
    return array;
}

void json_print(json_t *value, FILE *stream)
{
    json_dumpf(value, stream, JSON_INDENT(2) | JSON_REAL_PRECISION(6));
    fputc('\n', stream);
    json_decref(value);
}
