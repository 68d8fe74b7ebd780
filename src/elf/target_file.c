#include "elf/target_file.h"

#include <fcntl.h>
#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "base/descriptor.h"

/* The kernel's own limit on the links in one path. */
enum {
    MAX_LINKS = 40
};

/* The kernel is only ever asked for one plain name in a directory that is already held. ".." drops
 * the last of those, so not even a directory that is moved meanwhile leads out of the root. */
typedef struct {
    int root_fd;
    GArray *held; /* O_PATH descriptors of the components so far */
    GString *rest;
    int link_count;
} Walk;

static int walk_position(const Walk *walk)
{
    return walk->held->len ? g_array_index(walk->held, int, walk->held->len - 1) : walk->root_fd;
}

static bool walk_link(Walk *walk, int link_fd)
{
    if (++walk->link_count > MAX_LINKS) {
        errno = ELOOP;
        return false;
    }
    char target[PATH_MAX];
    ssize_t length = readlinkat(link_fd, "", target, sizeof target);
    if (length <= 0)
        return false;
    if (target[0] == '/')
        g_array_set_size(walk->held, 0);
    g_string_prepend_len(walk->rest, target, length);
    return true;
}

static bool walk_component(Walk *walk, const char *name)
{
    if (!*name || g_str_equal(name, "."))
        return true;
    if (g_str_equal(name, "..")) {
        g_array_set_size(walk->held, walk->held->len ? walk->held->len - 1 : 0);
        return true;
    }
    g_auto(Descriptor) fd = openat(walk_position(walk), name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0)
        return false;
    if (S_ISLNK(status.st_mode))
        return walk_link(walk, fd);
    if (walk->rest->len && !S_ISDIR(status.st_mode)) {
        errno = ENOTDIR;
        return false;
    }
    int held = descriptor_steal(&fd);
    g_array_append_val(walk->held, held);
    return true;
}

/* Opening a device can have effects and opening a FIFO blocks, so the type is checked on an O_PATH
 * descriptor, and that very file is then opened. O_NONBLOCK refuses to wait for a lease. */
static int reopen_regular(int path_fd)
{
    struct stat status;
    if (fstat(path_fd, &status) < 0)
        return -1;
    if (!S_ISREG(status.st_mode)) {
        errno = S_ISDIR(status.st_mode) ? EISDIR : EINVAL;
        return -1;
    }
    char link_path[32];
    snprintf(link_path, sizeof link_path, "/proc/self/fd/%d", path_fd);
    return open(link_path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
}

/* `finish` makes the result from the O_PATH descriptor at which the walk ends. */
static int walk_path(int root_fd, const char *path, int (*finish)(int path_fd))
{
    g_autoptr(GArray) held = g_array_new(FALSE, FALSE, sizeof(int));
    g_array_set_clear_func(held, (GDestroyNotify)descriptor_clear);
    g_autoptr(GString) rest = g_string_new(path);
    Walk walk = {.root_fd = root_fd, .held = held, .rest = rest};

    while (rest->len) {
        g_string_erase(rest, 0, (gssize)strspn(rest->str, "/"));
        size_t length = strcspn(rest->str, "/");
        g_autofree char *name = g_strndup(rest->str, length);
        g_string_erase(rest, 0, (gssize)length);
        if (!walk_component(&walk, name))
            return -1;
    }
    return finish(walk_position(&walk));
}

int target_file_open(int root_fd, const char *path)
{
    return walk_path(root_fd, path, reopen_regular);
}

static int reopen_folder(int path_fd)
{
    return openat(path_fd, ".", O_PATH | O_DIRECTORY | O_CLOEXEC);
}

int target_folder_open(int root_fd, const char *path)
{
    return walk_path(root_fd, path, reopen_folder);
}

int target_file_open_link(const char *link_path)
{
    g_auto(Descriptor) path_fd = open(link_path, O_PATH | O_CLOEXEC);
    return path_fd < 0 ? -1 : reopen_regular(path_fd);
}
