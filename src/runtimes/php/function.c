/* A function is kept as its name and its file. */
#include "runtimes/php/function.h"

#include "runtimes/php/walker.h"

#define INTERNAL_FILE "[internal]"

/* An anonymous class's name has a NUL, after which comes what only makes it unique. */
static char *read_string(ScriptMemory *memory, const PhpLayout *layout, uint64_t string,
                         const char *fallback)
{
    if (!string)
        return g_strdup(fallback);
    uint64_t length = 0;
    char text[PHP_MAX_NAME_BYTES];
    bool is_read =
        script_memory_read(memory, string + layout->string_length, &length, sizeof length) &&
        script_memory_read(memory, string + layout->string_data, text, MIN(length, sizeof text));
    return is_read ? g_strndup(text, MIN(length, sizeof text)) : NULL;
}

GBytes *php_read_function(const RuntimeInstance *instance, ScriptMemory *memory,
                          const ScriptFrame *frame)
{
    ScriptWalk walk = {.process = instance->process, .memory = memory};
    const PhpLayout *layout = PHP_LAYOUT(&walk);
    bool is_script;
    if (!php_view_function(&walk, frame->object, &is_script))
        return NULL;
    PhpNames names = php_names(&walk, frame->object, is_script);
    g_autofree char *function = read_string(memory, layout, names.function, "{main}");
    g_autofree char *class = read_string(memory, layout, names.class, "");
    g_autofree char *file = read_string(memory, layout, names.file, INTERNAL_FILE);
    if (!function || !class || !file ||
        php_fingerprint(&walk, frame->object, &names) != frame->fingerprint)
        return NULL;

    /* Included code takes the class of what includes it. */
    GString *text = g_string_new(NULL);
    if (*class && names.function)
        g_string_printf(text, "%s::", class);
    /* Before 8.4 all closures have one name, and since then one that holds a whole path. */
    if (is_script && strstr(function, "{closure"))
        g_string_append_printf(text, "{closure:%u}",
                               (uint32_t)walk_field(PHP_FUNCTION_VIEW(&walk),
                                                    frame->object + layout->function_first_line));
    else
        g_string_append(text, function);
    g_string_append_c(text, '\0');
    return g_string_free_to_bytes(g_string_append_len(text, file, (gssize)strlen(file) + 1));
}

void php_name_frame(G_GNUC_UNUSED const RuntimeInstance *instance,
                    G_GNUC_UNUSED ScriptMemory *memory, Cursor function, const ScriptFrame *frame,
                    ScriptNamer *namer)
{
    FrameName name = {.line = frame->position};
    name.function = cursor_string(&function);
    name.file = cursor_string(&function);
    namer->add(namer, &name);
}
