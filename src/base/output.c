#include "base/output.h"

#include <fcntl.h>

#include "base/descriptor.h"
#include "base/error.h"

static bool read_id(const char *variable, guint64 *id)
{
    const char *text = g_getenv(variable);
    return text && g_ascii_string_to_unsigned(text, 10, 0, G_MAXUINT32 - 1, id, NULL);
}

bool output_invoking_user(uid_t *uid, gid_t *gid)
{
    guint64 user, group;
    if (geteuid() != 0 || !read_id("SUDO_UID", &user) || !read_id("SUDO_GID", &group))
        return false;
    *uid = user;
    *gid = group;
    return true;
}

int output_create(const char *path, mode_t mode, GError **error)
{
    g_auto(Descriptor) fd = open(path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    if (fd < 0) {
        error_set_errno(error, "cannot create %s", path);
        return -1;
    }
    /* File systems without owners (FAT on a memory card) refuse with EPERM; the file is usable. */
    uid_t uid;
    gid_t gid;
    if (output_invoking_user(&uid, &gid) && fchown(fd, uid, gid) < 0 && errno != EPERM) {
        error_set_errno(error, "cannot give %s to user %u", path, uid);
        return -1;
    }
    return descriptor_steal(&fd);
}

int output_overwrite(const char *path, GError **error)
{
    int fd = open(path, O_WRONLY | O_TRUNC | O_CLOEXEC);
    if (fd < 0 && errno == ENOENT)
        return output_create(path, 0666, error);
    if (fd < 0)
        error_set_errno(error, "cannot write %s", path);
    return fd;
}
