#include "capture/java/attach.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>
#include <sys/un.h>

#include "base/clock.h"
#include "base/descriptor.h"
#include "base/error.h"
#include "capture/procfs.h"
#include "elf/target_file.h"
#include "wire/java_channel.h"

#define PATIENCE_NS (20 * NS_PER_S)
#define POLL_INTERVAL_MS 10
#define MAX_REPLY_BYTES 1024

typedef struct {
    int32_t pid;
    int32_t own_pid; /* as it sees it */
    int root_fd;
    int temporary_fd; /* its /tmp */
    const int *is_cancelled;
    int64_t deadline_ns;
} Jvm;

static bool mentions(int32_t pid, const char *file, const char *word)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/%s", pid, file);
    g_autofree char *text = NULL;
    size_t size;
    return g_file_get_contents(path, &text, &size, NULL) && memmem(text, size, word, strlen(word));
}

static bool has_thread(int32_t pid, const char *name)
{
    g_autoptr(GArray) tids = procfs_list_threads(pid);
    for (guint i = 0; i < tids->len; i++) {
        TaskStatus status;
        if (procfs_read_status(pid, g_array_index(tids, int32_t, i), &status) &&
            g_str_equal(status.name, name))
            return true;
    }
    return false;
}

/* The service thread starts after the JVM has set up its side of the protocol. */
JvmPresence jvm_presence(int32_t pid)
{
    if (!mentions(pid, "maps", "/libjvm.so"))
        return JVM_ABSENT;
    if (mentions(pid, "maps", "/memfd:" JAVA_CHANNEL_NAME))
        return JVM_HAS_AGENT;
    bool may_listen = has_thread(pid, "Signal Dispatch") || has_thread(pid, "Attach Listener");
    return may_listen && has_thread(pid, "Service Thread") ? JVM_READY : JVM_STARTING;
}

/* SIGQUIT asks a JVM to listen, and kills any process that is not waiting to hear that. */
static bool check_may_signal(int32_t pid, GError **error)
{
    static const char disabled[] = "-XX:+DisableAttachMechanism";
    TaskStatus status;
    if (mentions(pid, "cmdline", disabled) || mentions(pid, "environ", disabled))
        return fail(error, ERROR_INPUT, "it runs with %s", disabled);
    if (!procfs_catches_signal(pid, SIGQUIT) || !has_thread(pid, "Signal Dispatch"))
        return fail(error, ERROR_INPUT, "it does not handle SIGQUIT, which would kill it");
    if (!mentions(pid, "maps", "/libjli.so")) {
        return fail(error, ERROR_INPUT,
                    "its JVM is embedded in a program that may have its own use for SIGQUIT. Give "
                    "that JVM -XX:+StartAttachListener");
    }
    if (procfs_read_status(pid, pid, &status) && g_ascii_tolower(status.state) == 't')
        return fail(error, ERROR_INPUT, "it is stopped");
    return true;
}

static bool may_wait(const Jvm *jvm, GError **error)
{
    if (g_atomic_int_get(jvm->is_cancelled))
        return fail(error, ERROR_SYSTEM, "the recording ended before it had answered");
    return clock_now_ns() < jvm->deadline_ns || fail(error, ERROR_SYSTEM, "it does not answer");
}

/* -1 unless the JVM itself listens there. A link is not followed: it could lead anywhere. */
static int connect_to_listener(const Jvm *jvm)
{
    g_autofree char *name = g_strdup_printf(".java_pid%d", jvm->own_pid);
    g_auto(Descriptor) file = openat(jvm->temporary_fd, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    g_auto(Descriptor) connection = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    g_snprintf(address.sun_path, sizeof address.sun_path, "/proc/self/fd/%d", file);
    struct stat status;
    struct ucred peer;
    socklen_t size = sizeof peer;
    bool is_connected = file >= 0 && fstat(file, &status) == 0 && S_ISSOCK(status.st_mode) &&
                        connect(connection, (struct sockaddr *)&address, sizeof address) == 0 &&
                        getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 &&
                        peer.pid == jvm->pid;
    return is_connected ? descriptor_steal(&connection) : -1;
}

static int create_file(int folder_fd, const char *name)
{
    return openat(folder_fd, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0500);
}

/* Without the trigger file, the JVM would take the signal as a request to print its threads. */
static int start_listener(const Jvm *jvm, GError **error)
{
    if (!check_may_signal(jvm->pid, error))
        return -1;
    g_autofree char *name = g_strdup_printf(".attach_pid%d", jvm->own_pid);
    unlinkat(jvm->temporary_fd, name, 0);
    g_auto(Descriptor) trigger = create_file(jvm->temporary_fd, name);
    if (trigger < 0) {
        error_set_errno(error, "cannot create %s in its /tmp", name);
        return -1;
    }
    int connection = -1;
    Jvm patient = *jvm; /* once the signal is sent, the file must stay until it has been seen */
    patient.is_cancelled = &(const int){false};
    if (kill(jvm->pid, SIGQUIT) != 0)
        error_set_errno(error, "cannot signal it");
    while (!*error && (connection = connect_to_listener(jvm)) < 0 && may_wait(&patient, error)) {
        if (jvm_presence(jvm->pid) == JVM_ABSENT)
            error_set(error, ERROR_INPUT, "it has ended");
        g_usleep(POLL_INTERVAL_MS * G_TIME_SPAN_MILLISECOND);
    }
    unlinkat(jvm->temporary_fd, name, 0);
    return connection;
}

static bool read_reply(const Jvm *jvm, int connection, char *reply, GError **error)
{
    for (size_t used = 0; may_wait(jvm, error);) {
        poll(&(struct pollfd){connection, POLLIN, 0}, 1, POLL_INTERVAL_MS);
        ssize_t size = recv(connection, reply + used, MAX_REPLY_BYTES - used, 0);
        if (size < 0 && errno != EAGAIN)
            return fail_errno(error, "it broke off");
        used += MAX(size, 0);
        if (size == 0 || used == MAX_REPLY_BYTES)
            return true;
    }
    return false;
}

/* A request is the protocol's version, a command and three arguments, each ending with a NUL. The
 * reply is a status on a line of its own, and then what the agent returned or why it did not run.
 */
static bool request_load(const Jvm *jvm, int connection, const char *path, GError **error)
{
    g_autoptr(GString) request = g_string_new(NULL);
    g_string_printf(request, "1%cload%c%s%ctrue%c%c", 0, 0, path, 0, 0, 0);
    char reply[MAX_REPLY_BYTES + 1] = "";
    if (send(connection, request->str, request->len, MSG_NOSIGNAL) < 0)
        return fail_errno(error, "it broke off");
    if (!read_reply(jvm, connection, reply, error))
        return false;
    if (g_str_has_prefix(reply, "0\nreturn code: 0"))
        return true;
    if (strstr(reply, "live phase") || strstr(reply, "return code: -2"))
        return fail(error, JVM_ATTACH_TOO_EARLY, "it is still starting");
    const char *reason = g_strstrip(g_strdelimit(strchrnul(reply, '\n'), "\n", ' '));
    return fail(error, ERROR_INPUT, "it answers '%s'", reason);
}

static bool load_copy(const Jvm *jvm, int connection, GBytes *agent, int copy, const char *path,
                      GError **error)
{
    size_t size;
    const void *bytes = g_bytes_get_data(agent, &size);
    errno = ENOSPC; /* for a short write */
    return write(copy, bytes, size) == (ssize_t)size
               ? request_load(jvm, connection, path, error)
               : fail_errno(error, "cannot copy the agent to its %s", path);
}

/* Our own file may be outside the JVM's container, or closed to its user, so it gets a copy. A
 * container's /tmp is often mounted noexec. */
static bool load_agent(const Jvm *jvm, GBytes *agent, GError **error)
{
    static const char *const folders[] = {"/tmp", "/var/tmp", "/dev/shm"};
    g_auto(Descriptor) connection = connect_to_listener(jvm);
    if (connection < 0 && (connection = start_listener(jvm, error)) < 0)
        return false;
    g_autofree char *name = g_strdup_printf(JVM_AGENT_NAME "-%08x.so", g_random_int());
    for (size_t i = 0; i < G_N_ELEMENTS(folders); i++) {
        g_auto(Descriptor) folder = target_folder_open(jvm->root_fd, folders[i]);
        struct statvfs mount;
        bool may_run = folder >= 0 && fstatvfs(folder, &mount) == 0 && !(mount.f_flag & ST_NOEXEC);
        g_auto(Descriptor) copy = may_run ? create_file(folder, name) : -1;
        if (copy < 0)
            continue;
        g_autofree char *path = g_build_filename(folders[i], name, NULL);
        bool is_loaded = load_copy(jvm, connection, agent, copy, path, error);
        unlinkat(folder, name, 0);
        return is_loaded;
    }
    return fail(error, ERROR_INPUT,
                "none of its /tmp, /var/tmp and /dev/shm can be both written and run from");
}

/* libc's wrappers would change every thread. */
static bool become(uid_t user, gid_t group)
{
    return syscall(SYS_setresgid, -1, group, -1) == 0 && syscall(SYS_setresuid, -1, user, -1) == 0;
}

bool jvm_attach(int32_t pid, GBytes *agent, const int *is_cancelled, GError **error)
{
    g_autofree char *root_path = g_strdup_printf("/proc/%d/root", pid);
    g_auto(Descriptor) root_fd = open(root_path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    g_auto(Descriptor) temporary_fd = root_fd < 0 ? -1 : target_folder_open(root_fd, "/tmp");
    if (temporary_fd < 0)
        return fail_errno(error, "cannot open its /tmp");
    Jvm jvm = {pid,          procfs_innermost_pid(pid),   root_fd, temporary_fd,
               is_cancelled, clock_now_ns() + PATIENCE_NS};

    /* A JVM in a user namespace obeys only its own user. This also keeps us from doing anything in
     * its folder that it could not do itself. */
    uid_t own_user = geteuid(), user;
    gid_t own_group = getegid(), group;
    if (!procfs_effective_ids(pid, &user, &group))
        return fail(error, ERROR_INPUT, "it has ended");
    bool is_loaded = become(user, group) ? load_agent(&jvm, agent, error)
                                         : fail_errno(error, "cannot act as its user");
    syscall(SYS_setresuid, -1, own_user, -1);
    become(own_user, own_group);
    return is_loaded;
}
