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

const char *trace_pattern_glob(const char *pattern)
{
    const char *colon = strchr(pattern, ':');
    return !colon || colon == pattern || colon[1] == ':' || colon[-1] == '[' ? pattern : colon + 1;
}

bool trace_pattern_is_kernel(const char *pattern)
{
    return g_str_has_prefix(pattern, TRACE_KERNEL ":") && trace_pattern_glob(pattern) != pattern;
}

bool trace_pattern_matches(const char *pattern, const char *binary_path, const char *function)
{
    const char *glob = trace_pattern_glob(pattern);
    if (!glob_matches(glob, function))
        return false;
    if (glob == pattern)
        return true;
    g_autofree char *library = g_strndup(pattern, glob - 1 - pattern);
    return library_matches(library, binary_path);
}
