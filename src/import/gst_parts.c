#include "import/gst_parts.h"

static void free_element(void *data)
{
    LoggedElement *logged = data;
    g_free((char *)logged->element.path);
    g_free(logged);
}

LoggedParts logged_parts_new(Sink *sink)
{
    return (LoggedParts){sink, g_hash_table_new_full(g_str_hash, g_str_equal, g_free, free_element),
                         g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL)};
}

void logged_parts_clear(LoggedParts *parts)
{
    g_hash_table_unref(parts->elements);
    g_hash_table_unref(parts->links);
}

static LoggedElement *element_new(int32_t pid, const char *name)
{
    bool is_queue = g_str_has_prefix(name, "queue") || g_str_has_prefix(name, "multiqueue");
    LoggedElement *logged = g_new0(LoggedElement, 1);
    char *path = g_strconcat("/", name, NULL);
    logged->element = (Element){.id = pipeline_new_id(),
                                .pid = pid,
                                .kind = is_queue ? ELEMENT_QUEUE : ELEMENT_FILTER,
                                .name = path + 1,
                                .path = path,
                                .factory = "",
                                .properties = ""};
    return logged;
}

LoggedElement *logged_element(LoggedParts *parts, int32_t pid, const char *name, ElementKind kind)
{
    g_autofree char *key = g_strdup_printf("%d %s", pid, name);
    LoggedElement *logged = g_hash_table_lookup(parts->elements, key);
    bool is_news = !logged || (kind != ELEMENT_FILTER && logged->element.kind == ELEMENT_FILTER);
    if (!logged) {
        logged = element_new(pid, name);
        g_hash_table_insert(parts->elements, g_steal_pointer(&key), logged);
    }
    if (is_news) {
        logged->element.kind = kind != ELEMENT_FILTER ? kind : logged->element.kind;
        parts->sink->pipeline_part(parts->sink,
                                   &(PipelinePart){PART_ELEMENT, .element = logged->element});
    }
    return logged;
}

uint32_t logged_link(LoggedParts *parts, const LoggedElement *from, const char *pad)
{
    PadLink link = {0, from->element.id, 0, pad, "", ""};
    g_autofree char *key = g_strdup_printf("%u %s", link.from_id, pad);
    link.id = GPOINTER_TO_UINT(g_hash_table_lookup(parts->links, key));
    if (!link.id) {
        link.id = pipeline_new_id();
        g_hash_table_insert(parts->links, g_steal_pointer(&key), GUINT_TO_POINTER(link.id));
        parts->sink->pipeline_part(parts->sink, &(PipelinePart){PART_LINK, .link = link});
    }
    return link.id;
}

/* A pad's own name has an underscore only before a number, as in "src_0". */
const char *logged_split_pad(char *text)
{
    char *cut = strrchr(text, ':');
    if (!cut) {
        cut = strrchr(text, '_');
        char *before = cut && g_ascii_isdigit(cut[1]) ? memrchr(text, '_', cut - text) : NULL;
        cut = before ? before : cut;
    }
    if (!cut)
        return "";
    *cut = '\0';
    return cut + 1;
}
