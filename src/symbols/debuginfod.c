/* A request is a build id. The reply is a path in the cache and a failure, either or both "". */
#include "symbols/debuginfod.h"

#include <dlfcn.h>

#include "base/clock.h"
#include "base/descriptor.h"
#include "base/error.h"
#include "elf/target_file.h"
#include "symbols/protocol.h"

#define DOWNLOAD_TIMEOUT_NS (3600 * NS_PER_S)
#define STALL_TIMEOUT_S "10" /* the library's default is 90 */

/* A size of 0 says that the id is in hexadecimal. Returns a descriptor or a negated errno. */
static int (*find_debuginfo)(void *client, const char *build_id, int id_size, char **path);
static void *client;

/* Linking the library would load libcurl and its thirty libraries at every start of Sonde. */
static bool load_library(void)
{
    /* Under sudo, HOME is root's. Without it, GLib asks the user database. */
    if (access(g_getenv("HOME") ? g_getenv("HOME") : "", W_OK) != 0) {
        g_unsetenv("HOME");
        g_setenv("HOME", g_get_home_dir(), TRUE);
    }
    g_setenv("DEBUGINFOD_TIMEOUT", STALL_TIMEOUT_S, FALSE);
    g_setenv("DEBUGINFOD_RETRY_LIMIT", "0", FALSE);

    void *library = dlopen("libdebuginfod.so.1", RTLD_NOW);
    void *(*begin)(void) = library ? dlsym(library, "debuginfod_begin") : NULL;
    find_debuginfo = library ? dlsym(library, "debuginfod_find_debuginfo") : NULL;
    client = begin && find_debuginfo ? begin() : NULL;
    return client != NULL;
}

static void handle(Cursor *request, const int *fds G_GNUC_UNUSED, size_t fd_count G_GNUC_UNUSED,
                   GByteArray *reply)
{
    g_autofree char *path = NULL;
    const char *failure = "libdebuginfod.so.1 cannot be loaded (Debian has it in libdebuginfod1)";
    if (client || load_library()) {
        g_auto(Descriptor) result = find_debuginfo(client, cursor_string(request), 0, &path);
        failure = result >= 0 || result == -ENOENT ? NULL : g_strerror(-result);
        if (result == -EACCES || result == -EROFS)
            failure = "the cache cannot be written (DEBUGINFOD_CACHE_PATH can name another folder)";
    }
    protocol_put_text(reply, path);
    protocol_put_text(reply, failure);
}

int debuginfod_service_run(void)
{
    return worker_serve_as_user(handle);
}

bool debuginfod_is_configured(void)
{
    const char *urls = g_getenv("DEBUGINFOD_URLS");
    return urls && urls[strspn(urls, " ")];
}

bool debuginfod_fetch(Worker *worker, const char *build_id, int *fd, GError **error)
{
    WorkerRequest request = {
        .data = build_id, .size = strlen(build_id) + 1, .timeout_ns = DOWNLOAD_TIMEOUT_NS};
    g_autoptr(GBytes) bytes = worker_call(worker, &request, error);
    if (!bytes)
        return false;
    Cursor reply = cursor_over_bytes(bytes);
    const char *path = cursor_string(&reply);
    const char *failure = cursor_string(&reply);
    *fd = *path ? target_file_open_link(path) : -1;
    return !*failure || fail(error, ERROR_SYSTEM, "%s", failure);
}
