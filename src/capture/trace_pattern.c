#include "capture/trace_pattern.h"

#include <fnmatch.h>
#include <glib.h>
#include <string.h>

/* A name such as "operator[]" is not a pattern for itself. */
static bool glob_matches(const char *glob, const char *text)
{
    return g_str_equal(glob, text) || fnmatch(glob, text, 0) == 0;
}

static bool library_matches(const char *library, const char *binary_path)
{
    g_autofree char *file_name = g_path_get_basename(binary_path);
    g_autofree char *with_suffix = g_strconcat(library, ".*", NULL);
    return g_str_equal(library, binary_path) || glob_matches(library, file_name) ||
           glob_matches(with_suffix, file_name);
}

bool trace_pattern_matches(const char *pattern, const char *binary_path, const char *function)
{
    const char *colon = strchr(pattern, ':');
    if (!colon || colon == pattern || colon[1] == ':' || colon[-1] == '[')
        return glob_matches(pattern, function);
    g_autofree char *library = g_strndup(pattern, colon - pattern);
    return library_matches(library, binary_path) && glob_matches(colon + 1, function);
}
