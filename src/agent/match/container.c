#include "agent/match/container.h"

#include <stdbool.h>

#define HEX_DIGITS "0123456789abcdef"
#define ID_LENGTH 64
#define SHORT_ID_LENGTH 12
#define LXC_PREFIX "lxc.payload."

/* ID, docker-ID.scope, crio-ID, or POD.slice:cri-containerd:ID. A conmon only watches one. */
static char *parse_id(const char *name)
{
    size_t length = strlen(name) - (g_str_has_suffix(name, ".scope") ? strlen(".scope") : 0);
    if (length < ID_LENGTH || strstr(name, "conmon"))
        return NULL;
    const char *id = name + length - ID_LENGTH;
    bool is_id = strspn(id, HEX_DIGITS) == ID_LENGTH && (id == name || strchr("-:", id[-1]));
    return is_id ? g_strndup(id, SHORT_ID_LENGTH) : NULL;
}

static char *parse_lxc_name(const char *parent, const char *name)
{
    if (g_str_has_prefix(name, LXC_PREFIX))
        return g_strdup(name + strlen(LXC_PREFIX));
    return *name && (g_str_equal(parent, "lxc") || g_str_equal(parent, "lxc.payload"))
               ? g_strdup(name)
               : NULL;
}

/* podUID, or kubepods-burstable-podUID.slice with underscores. A static pod's has no dashes. */
static char *parse_pod_uid(const char *name)
{
    for (const char *at = name; (at = strstr(at, "pod")); at++) {
        size_t length = strspn(at + 3, HEX_DIGITS "-_");
        if ((at == name || at[-1] == '-') && (length == 36 || length == 32))
            return g_strdelimit(g_strndup(at + 3, length), "_", '-');
    }
    return NULL;
}

static void take(char **field, char *value)
{
    if (!value)
        return;
    g_free(*field);
    *field = value;
}

static Container parse_path(const char *path)
{
    Container container = {0};
    g_auto(GStrv) names = g_strsplit(path, "/", -1);
    for (size_t i = 1; names[i]; i++) {
        take(&container.id, parse_id(names[i]) ?: parse_lxc_name(names[i - 1], names[i]));
        take(&container.pod_uid, parse_pod_uid(names[i]));
    }
    return container;
}

Container container_parse(const char *cgroups)
{
    /* Each line is "NUMBER:CONTROLLERS:PATH". */
    g_auto(GStrv) lines = g_strsplit(cgroups, "\n", -1);
    for (char **line = lines; *line; line++) {
        const char *path = strchr(*line, '/');
        Container container = path ? parse_path(path) : (Container){0};
        if (container.id)
            return container;
        container_clear(&container);
    }
    return (Container){0};
}

void container_clear(Container *container)
{
    g_clear_pointer(&container->id, g_free);
    g_clear_pointer(&container->pod_uid, g_free);
}

char *container_find_pod_name(const char *folder, const char *pod_uid)
{
    /* Each is NAMESPACE_NAME_UID, and none of the three can hold an underscore. */
    g_autoptr(GDir) directory = g_dir_open(folder, 0, NULL);
    for (const char *entry; directory && (entry = g_dir_read_name(directory));) {
        const char *first = strchr(entry, '_'), *last = strrchr(entry, '_');
        if (first != last && g_str_equal(last + 1, pod_uid))
            return g_strndup(first + 1, last - first - 1);
    }
    return NULL;
}
