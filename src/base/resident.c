#include "base/resident.h"

#include <glib.h>
#include <string.h>
#include <unistd.h>

/* The fields of statm are, in pages: all, resident, and resident from files. */
Resident resident_read(int32_t pid)
{
    g_autofree char *path =
        pid ? g_strdup_printf("/proc/%d/statm", pid) : g_strdup("/proc/self/statm");
    g_autofree char *text = NULL;
    if (!g_file_get_contents(path, &text, NULL, NULL))
        return (Resident){0};
    char *rest = text + strcspn(text, " ");
    int64_t pages = g_ascii_strtoll(rest, &rest, 10), file_pages = g_ascii_strtoll(rest, NULL, 10);
    return (Resident){pages * getpagesize(), (pages - file_pages) * getpagesize()};
}
