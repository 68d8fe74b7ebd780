#include "capture/syscalls/file_name.h"

#include <glib.h>
#include <linux/magic.h>

static char *pseudo_file_name(uint64_t magic, const char *name)
{
    if (magic == PIPEFS_MAGIC)
        return g_strdup("[pipe]");
    if (magic == SOCKFS_MAGIC)
        return g_strdup_printf("[socket%s%s]", *name ? " " : "", name);
    return *name == '[' ? g_strdup(name) : g_strdup_printf("[%s]", name);
}

char *syscall_file_name(SyscallRecordKind kind, Cursor rest)
{
    uint64_t magic = cursor_u64(&rest);
    if (kind == SYSCALL_RECORD_PATH)
        return g_strdup(cursor_string(&rest));
    if (kind == SYSCALL_RECORD_PSEUDO_FILE)
        return pseudo_file_name(magic, cursor_string(&rest));
    GString *path = g_string_new(NULL);
    while (cursor_remaining(&rest))
        g_string_prepend_c(g_string_prepend(path, cursor_string(&rest)), '/');
    if (kind == SYSCALL_RECORD_CUT_COMPONENTS || !path->len)
        g_string_prepend(path, kind == SYSCALL_RECORD_CUT_COMPONENTS ? "…" : "/");
    return g_string_free(path, FALSE);
}
