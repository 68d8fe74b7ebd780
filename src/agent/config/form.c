#include "agent/config/form.h"

#include "agent/config/spelling.h"
#include "base/secrets.h"

Form *form_new(const Schema *schema, GError **error)
{
    g_autoptr(Form) form = g_new(Form, 1);
    *form = (Form){schema, g_new0(const Node *, schema->count),
                   g_ptr_array_new_with_free_func((GDestroyNotify)document_free),
                   g_ptr_array_new_with_free_func(g_free)};
    for (size_t i = 0; i < schema->count; i++) {
        const char *initial = schema->keys[i].initial ?: "";
        Document *document = document_parse(initial, strlen(initial), error);
        if (!document)
            return NULL;
        g_ptr_array_add(form->defaults, document);
    }
    return g_steal_pointer(&form);
}

void form_free(Form *form)
{
    g_free(form->given);
    g_ptr_array_unref(form->defaults);
    g_ptr_array_unref(form->skipped);
    g_free(form);
}

/* The rest of a path that lies in the section, or NULL. */
static const char *path_within(const char *path, const char *section)
{
    if (!*section)
        return path;
    size_t length = strlen(section);
    return strncmp(path, section, length) == 0 && path[length] == '.' ? path + length + 1 : NULL;
}

/* What may stand directly in a section: a new list, which is empty if there is no such section. */
static char **list_names(const Schema *schema, const char *section)
{
    char **names = g_new0(char *, schema->count + 1);
    for (size_t i = 0, count = 0; i < schema->count; i++) {
        const char *rest = path_within(schema->keys[i].path, section);
        g_autofree char *name = rest ? g_strndup(rest, strcspn(rest, ".")) : NULL;
        if (name && !g_strv_contains((const char *const *)names, name))
            names[count++] = g_steal_pointer(&name);
    }
    return names;
}

/* The path of the one key or section with this name, for a name that is indented wrongly. */
static char *find_elsewhere(const Schema *schema, const char *name)
{
    g_autofree char *part = g_strdup_printf(".%s.", name);
    g_autofree char *found = NULL;
    for (size_t i = 0; i < schema->count; i++) {
        g_autofree char *path = g_strdup_printf(".%s.", schema->keys[i].path);
        const char *at = strstr(path, part);
        g_autofree char *candidate = at ? g_strndup(path + 1, at - path + strlen(name)) : NULL;
        if (candidate && found && !g_str_equal(candidate, found))
            return g_strdup("");
        if (candidate && !found)
            found = g_steal_pointer(&candidate);
    }
    return g_steal_pointer(&found);
}

/* As DeepFlow's keys are. Any other is one of ours gone wrong. */
static bool is_plain_word(const char *text)
{
    return !text[strspn(text, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_-")];
}

/* Whether it holds what only a section of ours would, and so is one under a wrong name. */
static bool holds_own_keys(const Node *value)
{
    static const char *const own[] = {
        "process_matcher", "process_blacklist", "on_cpu",    "off_cpu",
        "flush_interval",  "retention",         "pyroscope", NULL};
    for (guint i = 0; value->kind == NODE_MAP && i < value->items->len; i += 2) {
        if (g_strv_contains(own, ((const Node *)value->items->pdata[i])->text))
            return true;
    }
    return false;
}

static bool take_unknown(Form *form, const char *section, const Node *key, const Node *value,
                         const char *path, GError **error)
{
    const Schema *schema = form->schema;
    g_auto(GStrv) names = list_names(schema, section);
    const char *nearest = spelling_nearest(key->text, (const char *const *)names);
    g_autofree char *elsewhere = find_elsewhere(schema, key->text);
    if (g_strv_contains(schema->foreign_paths, path) ||
        (g_strv_contains(schema->shared_sections, section) && !nearest && !elsewhere &&
         is_plain_word(key->text) && !holds_own_keys(value))) {
        g_ptr_array_add(form->skipped, value_quote(path));
        return true;
    }

    g_autofree char *quoted = value_quote(key->text);
    g_autofree char *all = g_strjoinv(", ", names);
    g_autofree char *advice = nearest ? g_strdup_printf("Did you mean %s?", nearest)
                              : elsewhere && *elsewhere
                                  ? g_strdup_printf("Did you mean %s?", elsewhere)
                              : secret_is_name(path) ? g_strdup(CREDENTIALS_ADVICE)
                                                     : g_strdup_printf("Its keys are %s.", all);
    return refuse_line(error, key->line, "%s has no key %s. %s", *section ? section : schema->name,
                       quoted, advice);
}

static bool take_section(Form *form, const char *section, const Node *node, GError **error);

static bool take_pair(Form *form, const char *section, const Node *key, const Node *value,
                      GError **error)
{
    g_autofree char *name = g_ascii_strdown(key->text, -1);
    g_autofree char *path = g_strconcat(section, *section ? "." : "", name, NULL);
    int index = schema_find(form->schema, path);
    if (index >= 0 && form->given[index])
        return refuse_line(error, key->line, "%s is also set on line %d. Keep one of the two.",
                           path, form->given[index]->line);
    if (index >= 0) {
        form->given[index] = value;
        return true;
    }
    g_auto(GStrv) names = list_names(form->schema, path);
    return *names && *name ? take_section(form, path, value, error)
                           : take_unknown(form, section, key, value, path, error);
}

static bool take_section(Form *form, const char *section, const Node *node, GError **error)
{
    if (node->kind == NODE_NULL)
        return true;
    if (node->kind != NODE_MAP) {
        g_auto(GStrv) names = list_names(form->schema, section);
        return refuse_line(error, node->line, "%s takes lines of 'KEY: VALUE', such as '%s: ...'.",
                           *section ? section : form->schema->name, names[0]);
    }
    for (guint i = 0; i < node->items->len; i += 2) {
        if (!take_pair(form, section, node->items->pdata[i], node->items->pdata[i + 1], error))
            return false;
    }
    return true;
}

bool form_fill(Form *form, const Node *root, GError **error)
{
    memset(form->given, 0, form->schema->count * sizeof(const Node *));
    g_ptr_array_set_size(form->skipped, 0);
    return take_section(form, "", root, error);
}

const Node *form_value(const Form *form, size_t index)
{
    return form->given[index] ?: ((const Document *)form->defaults->pdata[index])->root;
}

bool form_read(const Form *form, void *record, GError **error)
{
    for (size_t i = 0; i < form->schema->count; i++) {
        const Key *key = &form->schema->keys[i];
        const Node *node = form_value(form, i);
        if (key->kind == VALUE_TEXT && key->initial && !node->items && !*node->text)
            return refuse_line(error, node->line, "%s cannot be empty. Its default is %s.",
                               key->path, key->initial);
        if (key->kind != VALUE_RULES && !value_read(key, node, record, error))
            return false;
    }
    return true;
}
