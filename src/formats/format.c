#include "formats/format.h"

#include "base/error.h"
#include "base/text.h"

static const Format *const formats[] = {&format_folded,   &format_svg, &format_pprof,
                                        &format_perfetto, &format_csv, &format_dot};

static bool has_extension(const Format *format, const char *path)
{
    for (const char *const *extension = format->extensions; *extension; extension++) {
        if (text_has_extension(path, *extension))
            return true;
    }
    return false;
}

const Format *format_find(const char *name, const char *path, GError **error)
{
    g_autoptr(GString) names = g_string_new(NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(formats); i++) {
        if (name ? g_str_equal(name, formats[i]->name) : has_extension(formats[i], path))
            return formats[i];
        g_string_append_printf(names, "%s%s", i ? "|" : "", formats[i]->name);
    }
    if (name)
        error_set(error, ERROR_USAGE, "'%s' is not a format. Use --format %s.", name, names->str);
    else
        error_set(error, ERROR_USAGE, "cannot tell which format to write. Use --format %s.",
                  names->str);
    return NULL;
}
