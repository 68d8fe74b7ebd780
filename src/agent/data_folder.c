#include "agent/data_folder.h"

#include <fcntl.h>
#include <unistd.h>

#include "base/descriptor.h"
#include "base/error.h"

int data_folder_claim(const char *path, GError **error)
{
    g_autofree char *lock_path = g_build_filename(path, "lock", NULL);
    g_auto(Descriptor) fd = g_mkdir_with_parents(path, 0700) < 0
                                ? -1
                                : open(lock_path, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
    if (fd < 0) {
        error_set_errno(error, "cannot use %s as the data folder (--data chooses another)", path);
        return -1;
    }
    /* This kind of lock is not inherited, so a child cannot keep it past the agent's death. */
    struct flock lock = {.l_type = F_WRLCK, .l_whence = SEEK_SET};
    if (fcntl(fd, F_SETLK, &lock) == 0)
        return descriptor_steal(&fd);
    if (errno != EAGAIN && errno != EACCES) {
        error_set_errno(error, "cannot lock %s", lock_path);
        return -1;
    }
    bool knows_holder = fcntl(fd, F_GETLK, &lock) == 0 && lock.l_type != F_UNLCK && lock.l_pid > 0;
    g_autofree char *holder = knows_holder ? g_strdup_printf(" (process %d)", lock.l_pid) : NULL;
    error_set(error, ERROR_INPUT,
              "another agent%s is using %s. Stop it, or choose another folder with --data.",
              holder ?: "", path);
    return -1;
}
