#include "capture/launch.h"

#include <grp.h>
#include <pwd.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/descriptor.h"
#include "base/error.h"
#include "capture/procfs.h"

G_DEFINE_QUARK(sonde_launch_error, launch_error)

struct Launch {
    char *name;
    int32_t pid;
    /* We send the environment and then an empty string. The child answers with an errno, or its
     * exec closes the socket. */
    int socket;
    int status; /* -1 until it has exited */
};

static bool refuse(const char *name, int number, GError **error)
{
    if (number == ENOENT && strchr(name, '/') && access(name, F_OK) == 0) {
        g_set_error(error, LAUNCH_ERROR, LAUNCH_CANNOT_RUN,
                    "cannot run %s: its interpreter is missing. Check its first line, or that it "
                    "was built for this system.",
                    name);
    } else if (number == ENOENT) {
        g_set_error(error, LAUNCH_ERROR, LAUNCH_NOT_FOUND,
                    "cannot run %s: command not found. Check the name, or give its path%s.", name,
                    g_getenv("SUDO_USER") ? " (sudo changes PATH)" : "");
    } else {
        g_set_error(error, LAUNCH_ERROR, LAUNCH_CANNOT_RUN,
                    "cannot run %s: %s. Check that it is an executable program.", name,
                    g_strerror(number));
    }
    return false;
}

/* The usual failures are caught here, before an earlier recording is moved aside for nothing. */
static bool check_command(const char *name, GError **error)
{
    g_autofree char *path = g_find_program_in_path(name);
    return path ||
           refuse(name, strchr(name, '/') && access(name, F_OK) == 0 ? EACCES : ENOENT, error);
}

static bool find_user(const char *name, const struct passwd **user, GError **error)
{
    guint64 uid;
    *user = getpwnam(name);
    if (!*user && g_ascii_string_to_unsigned(name, 10, 0, UINT32_MAX, &uid, NULL))
        *user = getpwuid(uid);
    if (!*user)
        return fail(error, ERROR_USAGE, "there is no user '%s'. Give --user a login name.", name);
    if ((*user)->pw_uid == geteuid())
        *user = NULL;
    return !*user || geteuid() == 0 ||
           fail(error, ERROR_PERMISSION, "only root can run a command as %s. Run with sudo.", name);
}

static bool become(const struct passwd *user)
{
    return setenv("HOME", user->pw_dir, 1) == 0 && setenv("USER", user->pw_name, 1) == 0 &&
           setenv("LOGNAME", user->pw_name, 1) == 0 &&
           initgroups(user->pw_name, user->pw_gid) == 0 && setgid(user->pw_gid) == 0 &&
           setuid(user->pw_uid) == 0;
}

static _Noreturn void run_child(int socket, char **argv, const struct passwd *user)
{
    FILE *orders = fdopen(socket, "r");
    for (;;) {
        char *setting = NULL; /* putenv keeps it */
        size_t capacity = 0;
        if (!orders || getdelim(&setting, &capacity, '\0', orders) <= 0)
            _exit(LAUNCH_CANNOT_RUN);
        if (!*setting)
            break;
        putenv(setting);
    }
    /* A shell starts background jobs with SIGINT ignored, but that is how we end the command. */
    signal(SIGINT, SIG_DFL);
    if (!user || become(user))
        execvp(argv[0], argv);
    send(socket, &errno, sizeof errno, MSG_NOSIGNAL);
    _exit(LAUNCH_CANNOT_RUN);
}

Launch *launch_new(char **argv, const char *user_name, GError **error)
{
    const struct passwd *user = NULL;
    if (!check_command(argv[0], error) || (user_name && !find_user(user_name, &user, error)))
        return NULL;

    int sockets[2] = {-1, -1};
    pid_t pid = socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, sockets) < 0 ? -1 : fork();
    g_auto(Descriptor) ours = sockets[0];
    g_auto(Descriptor) theirs = sockets[1];
    if (pid < 0) {
        error_set_errno(error, "cannot start %s", argv[0]);
        return NULL;
    }
    if (pid == 0) {
        close(ours);
        run_child(theirs, argv, user);
    }
    signal(SIGCHLD, SIG_DFL); /* were it ignored, the status would be thrown away */

    Launch *launch = g_new(Launch, 1);
    *launch = (Launch){g_strdup(argv[0]), pid, descriptor_steal(&ours), -1};
    return launch;
}

void launch_free(Launch *launch)
{
    descriptor_clear(&launch->socket);
    g_free(launch->name);
    g_free(launch);
}

int32_t launch_pid(const Launch *launch)
{
    return launch->pid;
}

bool launch_release(Launch *launch, const GPtrArray *environment, GError **error)
{
    g_auto(Descriptor) socket = descriptor_steal(&launch->socket);
    for (guint i = 0; i <= environment->len; i++) {
        const char *setting = i < environment->len ? environment->pdata[i] : "";
        if (send(socket, setting, strlen(setting) + 1, MSG_NOSIGNAL) < 0)
            return fail_errno(error, "cannot start %s", launch->name);
    }
    int number;
    return recv(socket, &number, sizeof number, MSG_WAITALL) != sizeof number ||
           refuse(launch->name, number, error);
}

void launch_signal(const Launch *launch, int signal_number)
{
    if (launch->status >= 0)
        return;
    g_autoptr(GArray) pids = g_array_new(FALSE, FALSE, sizeof(int32_t));
    g_array_append_val(pids, launch->pid);
    procfs_add_descendants(pids);
    for (guint i = 0; i < pids->len; i++)
        kill(g_array_index(pids, int32_t, i), signal_number);
}

bool launch_has_exited(Launch *launch, int *status)
{
    /* A look comes first, since a stop under ptrace is reported too, and is not ours to take. */
    siginfo_t change = {0};
    int code;
    if (launch->status < 0 &&
        waitid(P_PID, launch->pid, &change, WEXITED | WNOHANG | WNOWAIT) == 0 && change.si_pid &&
        change.si_code != CLD_TRAPPED && waitpid(launch->pid, &code, WNOHANG) == launch->pid)
        launch->status = WIFSIGNALED(code) ? 128 + WTERMSIG(code) : WEXITSTATUS(code);
    *status = launch->status;
    return launch->status >= 0;
}
