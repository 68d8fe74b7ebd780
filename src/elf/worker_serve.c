/* The worker's own side: it confines itself, then answers requests. */
#include "elf/worker.h"

#include <dirent.h>
#include <errno.h>
#include <grp.h>
#include <linux/capability.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/output.h"
#include "elf/worker_channel.h"

enum {
    NOBODY = 65534
};

/* AddressSanitizer reserves terabytes, and its reports go to standard error. */
#ifdef __SANITIZE_ADDRESS__
#define MAX_HEAP_BYTES RLIM_INFINITY
#define LAST_SILENCED_FD STDOUT_FILENO
#else
#define MAX_HEAP_BYTES ((rlim_t)4 << 30)
#define LAST_SILENCED_FD STDERR_FILENO
#endif

static bool drop_descriptors(void)
{
    /* The read end of a pipe holds the outputs' numbers, and needs no /dev/null. */
    int ends[2];
    if (pipe(ends) < 0)
        return false;
    for (int fd = STDOUT_FILENO; fd <= LAST_SILENCED_FD; fd++)
        dup2(ends[0], fd);

    DIR *listing = opendir("/proc/self/fd");
    if (!listing)
        return false;
    for (const struct dirent *entry; (entry = readdir(listing));) {
        int fd = (int)strtol(entry->d_name, NULL, 10);
        if (fd > STDERR_FILENO && fd != dirfd(listing))
            close(fd);
    }
    closedir(listing);
    return true;
}

/* The ids cannot change for an ordinary user, nor for root in a container that has no others.
 * Capabilities go in every case. */
static bool drop_privileges(uid_t uid, gid_t gid)
{
    bool is_changed =
        setgroups(0, NULL) == 0 && setresgid(gid, gid, gid) == 0 && setresuid(uid, uid, uid) == 0;
    if (!is_changed && errno != EPERM && errno != EINVAL)
        return false;
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = {0};
    return syscall(SYS_capset, &header, none) == 0 && prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0;
}

/* It can only fail where the limit is lower already. */
static void lower_limit(int resource, rlim_t limit)
{
    setrlimit(resource, &(struct rlimit){limit, limit});
}

/* Ends a busy worker with its parent. PR_SET_PDEATHSIG would end it with the spawning thread. */
static void *exit_with_parent(void *unused G_GNUC_UNUSED)
{
    struct pollfd watch = {.fd = WORKER_CHANNEL_FD, .events = POLLRDHUP};
    (void)TEMP_FAILURE_RETRY(poll(&watch, 1, -1));
    _exit(EXIT_SUCCESS);
}

static int serve(WorkerHandler handler, uid_t uid, gid_t gid)
{
    prctl(PR_SET_NAME, "sonde-worker");
    lower_limit(RLIMIT_CORE, 0);
    lower_limit(RLIMIT_DATA, MAX_HEAP_BYTES);
    if (!drop_descriptors() || !drop_privileges(uid, gid))
        return EXIT_FAILURE;
    g_thread_unref(g_thread_new("sonde-worker", exit_with_parent, NULL));

    for (;;) {
        WorkerDescriptors received;
        g_autoptr(GBytes) request =
            worker_channel_receive(WORKER_CHANNEL_FD, &received, WORKER_NO_DEADLINE);
        if (!request)
            break;
        Cursor cursor = cursor_over_bytes(request);
        g_autoptr(GByteArray) reply = g_byte_array_new();
        handler(&cursor, received.fds, received.count, reply);
        WorkerRequest message = {.data = reply->data, .size = reply->len};
        if (!worker_channel_send(WORKER_CHANNEL_FD, &message, WORKER_NO_DEADLINE))
            break;
    }
    /* Exit handlers, such as LeakSanitizer's, would race with exit_with_parent(). */
    _exit(EXIT_SUCCESS);
}

int worker_serve(WorkerHandler handler)
{
    return chdir("/") == 0 ? serve(handler, NOBODY, NOBODY) : EXIT_FAILURE;
}

int worker_serve_as_user(WorkerHandler handler)
{
    uid_t uid = getuid();
    gid_t gid = getgid();
    output_invoking_user(&uid, &gid);
    return serve(handler, uid, gid);
}
