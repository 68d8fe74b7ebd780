#include "capture/system/open_files.h"

#include <fcntl.h>

#include "base/descriptor.h"

/* More are counted, but not looked at. */
#define MAX_EXAMINED 10000

void open_files_clear(OpenFiles *open_files)
{
    g_clear_pointer(&open_files->drm_fds, g_array_unref);
    g_clear_pointer(&open_files->socket_inodes, g_array_unref);
    *open_files = (OpenFiles){0};
}

static void classify(OpenFiles *open_files, int32_t fd, const char *link)
{
    static const char *const gpu_prefixes[] = {
        "/dev/dri/",       "/dev/nvidia",          "/dev/nvgpu/",
        "/dev/nvhost-gpu", "/dev/nvhost-ctrl-gpu", "/dev/kfd"};
    for (size_t i = 0; i < G_N_ELEMENTS(gpu_prefixes); i++)
        open_files->gpu_count += g_str_has_prefix(link, gpu_prefixes[i]);
    if (g_str_has_prefix(link, "/dev/dri/"))
        g_array_append_val(open_files->drm_fds, fd);
    if (g_str_has_prefix(link, "socket:[")) {
        uint32_t inode = g_ascii_strtoull(link + strlen("socket:["), NULL, 10);
        g_array_append_val(open_files->socket_inodes, inode);
    }
}

bool open_files_read(SystemFiles *files, int32_t pid, OpenFiles *open_files)
{
    open_files_clear(open_files);
    open_files->drm_fds = g_array_new(FALSE, FALSE, sizeof(int32_t));
    open_files->socket_inodes = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    g_autoptr(GArray) fds = system_files_numbered(files, "proc/%d/fd", pid);
    if (!fds)
        return false;
    open_files->count = fds->len;
    char name[32];
    g_snprintf(name, sizeof name, "proc/%d/fd", pid);
    g_auto(Descriptor) folder = openat(system_files_root(files), name, O_PATH | O_CLOEXEC);
    for (guint i = 0; i < MIN(fds->len, MAX_EXAMINED); i++) {
        char link[32] = "";
        g_snprintf(name, sizeof name, "%d", g_array_index(fds, int32_t, i));
        if (readlinkat(folder, name, link, sizeof link - 1) > 0)
            classify(open_files, g_array_index(fds, int32_t, i), link);
    }
    return true;
}
