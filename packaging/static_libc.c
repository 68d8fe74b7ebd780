/* Keeps a statically linked sonde from loading the system's shared libraries. They bring in the
 * system's own glibc, and a second glibc of another version in one process crashes it. */
#include <nss.h>
#include <stddef.h>

/* The linker sends calls of dlopen() here, so optional libraries are simply absent. */
void *__wrap_dlopen(const char *path, int flags);
void *__wrap_dlopen(const char *path, int flags)
{
    (void)path;
    (void)flags;
    return NULL;
}

/* Only the "files" service is built in; any other in /etc/nsswitch.conf is a shared library. */
__attribute__((constructor)) static void look_users_up_in_files(void)
{
    __nss_configure_lookup("passwd", "files");
    __nss_configure_lookup("group", "files");
    __nss_configure_lookup("initgroups", "files");
}
