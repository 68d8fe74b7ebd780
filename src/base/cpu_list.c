#include "base/cpu_list.h"

#include "base/error.h"

bool cpu_list_parse(const char *list, GArray *ranges, GError **error)
{
    g_auto(GStrv) parts = g_strsplit(list, ",", -1);
    bool valid = *parts;
    for (char **part = parts; valid && *part; part++) {
        g_auto(GStrv) ends = g_strsplit(*part, "-", 2);
        CpuRange range = {0};
        valid = ends[0] &&
                g_ascii_string_to_unsigned(ends[0], 10, 0, INT_MAX, &range.first, NULL) &&
                g_ascii_string_to_unsigned(ends[ends[1] ? 1 : 0], 10, MIN(range.first, INT_MAX),
                                           INT_MAX, &range.last, NULL);
        g_array_append_val(ranges, range);
    }
    return valid ||
           fail(error, ERROR_USAGE, "'%s' is not a list of CPUs. Write one like 0,2-3.", list);
}
