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

void json_print(json_t *value, FILE *stream)
{
    json_dumpf(value, stream, JSON_INDENT(2) | JSON_REAL_PRECISION(6));
    fputc('\n', stream);
    json_decref(value);
}
