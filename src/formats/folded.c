/* One line for each stack, root first: "process;frame;frame value". */
#include "formats/format.h"

#include <inttypes.h>

#include "analysis/call_tree.h"
#include "base/clock.h"

static int64_t folded_value(const Profile *profile, int64_t weight)
{
    if (profile->type != PROFILE_OFF_CPU)
        return weight;
    return weight / NS_PER_US + (weight % NS_PER_US >= NS_PER_US / 2);
}

static bool write_folded(const Profile *profile, FILE *stream, GError **error)
{
    g_autoptr(CallTree) tree = call_tree_new(profile, FUNCTIONS_BY_NAME, error);
    if (!tree)
        return false;
    g_autoptr(GString) line = g_string_new(NULL);
    g_autoptr(GArray) lengths = g_array_new(FALSE, TRUE, sizeof(size_t)); /* of `line`, by depth */
    guint depth = 0;
    const CallNode *node = call_tree_node(tree, 0);
    while ((node = call_tree_next(tree, node, true, &depth)) && !ferror(stream)) {
        g_array_set_size(lengths, depth);
        g_string_truncate(line, g_array_index(lengths, size_t, depth - 1));
        if (depth > 1)
            g_string_append_c(line, ';');
        size_t start = line->len;
        g_string_append(line, call_tree_function(tree, node).name);
        for (char *at = line->str + start; (at = strchr(at, ';'));)
            *at = ':';
        g_array_append_val(lengths, line->len);

        int64_t value = folded_value(profile, call_tree_self(tree, node));
        if (value)
            fprintf(stream, "%s %" PRId64 "\n", line->str, value);
    }
    return true;
}

const Format format_folded = {
    "folded", {".folded", ".collapsed", ".txt"}, false, write_folded, NULL};
