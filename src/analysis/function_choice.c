#include "analysis/function_choice.h"

#include "base/error.h"

#define MAX_NAMES_SHOWN 6

typedef bool (*Matcher)(const char *label, const char *name);

static bool is_whole(const char *label, const char *name)
{
    return g_str_equal(label, name);
}

/* "push" in "std::Queue<int>::push", "Queue.push (queue.py)" or "push_[k]". */
static bool is_own_name(const char *label, const char *name)
{
    g_autoptr(GString) plain = g_string_new(NULL);
    int depth = 0;
    for (const char *at = label; *at && (depth || !g_str_has_prefix(at, " (")); at++) {
        depth += *at == '<';
        if (!depth)
            g_string_append_c(plain, *at);
        depth -= *at == '>' && depth;
    }
    if (g_str_has_suffix(plain->str, "_[k]"))
        g_string_truncate(plain, plain->len - strlen("_[k]"));
    if (!g_str_has_suffix(plain->str, name))
        return false;
    size_t start = plain->len - strlen(name);
    return start == 0 || strchr(":./\\", plain->str[start - 1]);
}

static bool is_part(const char *label, const char *name)
{
    return strcasestr(label, name) != NULL;
}

static GArray *matching(const GArray *functions, Matcher matches, const char *name)
{
    GArray *found = g_array_new(FALSE, FALSE, sizeof(HotFunction));
    for (guint i = 0; i < functions->len; i++) {
        const HotFunction *hot = &g_array_index(functions, HotFunction, i);
        if (hot->function.kind != FUNCTION_MARKER && matches(hot->function.name, name))
            g_array_append_vals(found, hot, 1);
    }
    return found;
}

static bool have_one_name(const GArray *functions)
{
    const HotFunction *all = (const HotFunction *)functions->data;
    for (guint i = 1; i < functions->len; i++) {
        if (!g_str_equal(all[i].function.name, all[0].function.name))
            return false;
    }
    return true;
}

static char *first_names(const GArray *functions)
{
    GString *text = g_string_new(NULL);
    for (guint i = 0; i < MIN(functions->len, MAX_NAMES_SHOWN); i++) {
        g_string_append_printf(text, "%s'%.100s'", i ? ", " : "",
                               g_array_index(functions, HotFunction, i).function.name);
    }
    g_string_append(text, functions->len > MAX_NAMES_SHOWN ? " and more" : "");
    return g_string_free(text, FALSE);
}

GArray *function_choice(const Profile *profile, const CallTree *tree, const char *name,
                        GError **error)
{
    static const Matcher matchers[] = {is_whole, is_own_name, is_part};
    g_autoptr(GArray) functions = hotspots_functions(profile, tree);
    for (size_t i = 0; *name && i < G_N_ELEMENTS(matchers); i++) {
        g_autoptr(GArray) found = matching(functions, matchers[i], name);
        if (!found->len)
            continue;
        if (matchers[i] != is_part || have_one_name(found)) {
            g_array_sort(found, hotspots_compare_total);
            return g_steal_pointer(&found);
        }
        g_autofree char *names = first_names(found);
        error_set(error, ERROR_USAGE, "'%s' is part of several names: %s. Give one of them.", name,
                  names);
        return NULL;
    }
    g_autoptr(GArray) all = matching(functions, is_part, "");
    g_autofree char *names = first_names(all);
    error_set(error, ERROR_INPUT, "no sample has a function named '%s'. %s%s.", name,
              all->len ? "The hottest are " : "The recording has none", names);
    return NULL;
}
