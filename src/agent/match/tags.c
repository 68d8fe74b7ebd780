#include "agent/match/tags.h"

#include <grp.h>
#include <poll.h>
#include <pwd.h>
#include <signal.h>
#include <sys/eventfd.h>
#include <sys/wait.h>

#include "agent/config/document.h"
#include "agent/log.h"
#include "base/clock.h"
#include "base/descriptor.h"
#include "base/error.h"
#include "base/lock.h"

#define REFRESH_INTERVAL_MS 10000
#define TIMEOUT_S 5

struct Tags {
    char **command;
    char *user_name;
    GThread *thread;
    int stop_fd;
    GString *output; /* that `by_pid` was made from */

    GMutex lock;
    GHashTable *by_pid; /* to a GStrv */
    uint32_t version;
};

typedef struct {
    uid_t user;
    gid_t group;
} Identity;

static GHashTable *table_new(void)
{
    return g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_strfreev);
}

Tags *tags_new(char *const *command, const char *user_name)
{
    Tags *tags = g_new0(Tags, 1);
    tags->command = g_strdupv((char **)command);
    tags->user_name = g_strdup(user_name);
    tags->stop_fd = eventfd(0, EFD_CLOEXEC);
    tags->output = g_string_new(NULL);
    tags->by_pid = table_new();
    g_mutex_init(&tags->lock);
    return tags;
}

void tags_free(Tags *tags)
{
    if (tags->thread) {
        eventfd_write(tags->stop_fd, 1);
        g_thread_join(tags->thread);
    }
    close(tags->stop_fd);
    g_strfreev(tags->command);
    g_free(tags->user_name);
    g_string_free(tags->output, TRUE);
    g_hash_table_unref(tags->by_pid);
    g_mutex_clear(&tags->lock);
    g_free(tags);
}

static void prepare_child(void *data)
{
    const Identity *identity = data;
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    setpgid(0, 0);
    if (identity->user != geteuid() &&
        (setgroups(0, NULL) < 0 || setgid(identity->group) < 0 || setuid(identity->user) < 0))
        _exit(126);
}

static bool read_output(const Tags *tags, int fd, GString *output, GError **error)
{
    int64_t deadline_ns = clock_now_ns() + TIMEOUT_S * NS_PER_S;
    while (output->len <= DOCUMENT_MAX_BYTES) {
        struct pollfd fds[] = {{.fd = fd, .events = POLLIN},
                               {.fd = tags->stop_fd, .events = POLLIN}};
        int64_t left_ms = (deadline_ns - clock_now_ns()) / NS_PER_MS;
        if (left_ms <= 0 || poll(fds, 2, (int)left_ms) == 0 || fds[1].revents)
            return fail(error, ERROR_INPUT, "it did not end within %d s.", TIMEOUT_S);
        if (!fds[0].revents)
            continue;
        char bytes[4096];
        ssize_t length = read(fd, bytes, sizeof bytes);
        if (length <= 0)
            return true;
        g_string_append_len(output, bytes, length);
    }
    return fail(error, ERROR_INPUT, "it printed more than 1 MB.");
}

/* A command closes its output just before it exits, so it gets a moment to do that. */
static int end_command(GPid pid, bool has_finished)
{
    siginfo_t info = {0};
    for (int waited_ms = 0; has_finished && waited_ms < 1000; waited_ms++) {
        if (waitid(P_PID, pid, &info, WEXITED | WNOHANG | WNOWAIT) < 0 || info.si_pid)
            break;
        g_usleep(1000);
    }
    kill(-pid, SIGKILL);
    int status = 0;
    waitpid(pid, &status, 0);
    return status;
}

static bool run_command(const Tags *tags, GString *output, GError **error)
{
    struct passwd entry, *user = NULL;
    char buffer[4096];
    getpwnam_r(tags->user_name, &entry, buffer, sizeof buffer, &user);
    if (!user)
        return fail(error, ERROR_INPUT, "there is no user '%s'. Name one in exec_username.",
                    tags->user_name);
    Identity identity = {user->pw_uid, user->pw_gid};
    /* The agent's own environment may hold credentials. */
    g_autofree char *path = g_strconcat("PATH=", g_getenv("PATH") ?: "/usr/bin:/bin", NULL);
    GPid pid;
    g_auto(Descriptor) fd = -1;
    if (!g_spawn_async_with_pipes(NULL, tags->command, (char *[]){path, NULL},
                                  G_SPAWN_SEARCH_PATH | G_SPAWN_DO_NOT_REAP_CHILD, prepare_child,
                                  &identity, &pid, NULL, &fd, NULL, error))
        return false;
    bool is_read = read_output(tags, fd, output, error);
    int status = end_command(pid, is_read);
    return is_read && g_spawn_check_exit_status(status, error);
}

static const Node *member(const Node *map, const char *name, NodeKind kind)
{
    for (guint i = 0; map->kind == NODE_MAP && i < map->items->len; i += 2) {
        const Node *key = map->items->pdata[i], *value = map->items->pdata[i + 1];
        if (g_str_equal(key->text, name))
            return value->kind == kind ? value : NULL;
    }
    return NULL;
}

static bool add_process(GHashTable *by_pid, const Node *entry)
{
    const Node *number = member(entry, "pid", NODE_SCALAR),
               *list = member(entry, "tags", NODE_LIST);
    int64_t pid;
    if (!number || !list || !g_ascii_string_to_signed(number->text, 10, 1, INT32_MAX, &pid, NULL))
        return false;
    char **pairs = g_new0(char *, list->items->len + 1);
    g_hash_table_insert(by_pid, GINT_TO_POINTER(pid), pairs);
    for (guint i = 0; i < list->items->len; i++) {
        const Node *key = member(list->items->pdata[i], "key", NODE_SCALAR);
        const Node *value = member(list->items->pdata[i], "value", NODE_SCALAR);
        if (!key)
            return false;
        pairs[i] = g_strconcat(key->text, ":", value ? value->text : "", NULL);
    }
    return true;
}

static bool take_output(Tags *tags, const GString *output, GError **error)
{
    g_autoptr(Document) document = document_parse(output->str, output->len, error);
    if (!document)
        return false;
    const Node *root = document->root;
    g_autoptr(GHashTable) by_pid = table_new();
    bool is_good = root->kind == NODE_LIST || root->kind == NODE_NULL;
    for (guint i = 0; is_good && root->items && i < root->items->len; i++)
        is_good = add_process(by_pid, root->items->pdata[i]);
    if (!is_good)
        return fail(error, ERROR_INPUT,
                    "it must print a list like [{pid: 12, tags: [{key: app, value: web}]}].");

    g_string_assign(tags->output, output->str);
    LOCK_FOR_SCOPE(&tags->lock);
    g_hash_table_unref(tags->by_pid);
    tags->by_pid = g_steal_pointer(&by_pid);
    static uint32_t last_version; /* of all, so that a reload never repeats one */
    tags->version = __atomic_add_fetch(&last_version, 1, __ATOMIC_RELAXED);
    return true;
}

bool tags_refresh(Tags *tags, GError **error)
{
    g_autoptr(GString) output = g_string_new(NULL);
    if (run_command(tags, output, error) &&
        (g_string_equal(output, tags->output) || take_output(tags, output, error)))
        return true;
    g_prefix_error(error, "cannot get tags from tag_extraction.script_command: ");
    return false;
}

static void *watch(void *data)
{
    Tags *tags = data;
    Trouble trouble = {0};
    struct pollfd stop = {.fd = tags->stop_fd, .events = POLLIN};
    do {
        g_autoptr(GError) error = NULL;
        if (tags_refresh(tags, &error))
            trouble_end(&trouble, "tag_extraction.script_command works again");
        else if (poll(&stop, 1, 0) <= 0)
            trouble_report(&trouble, "%s", error->message);
    } while (poll(&stop, 1, REFRESH_INTERVAL_MS) <= 0);
    trouble_end(&trouble, NULL);
    return NULL;
}

void tags_watch(Tags *tags)
{
    tags->thread = g_thread_new("tags", watch, tags);
}

char **tags_of_process(Tags *tags, int32_t pid)
{
    LOCK_FOR_SCOPE(&tags->lock);
    return g_strdupv(g_hash_table_lookup(tags->by_pid, GINT_TO_POINTER(pid)));
}

uint32_t tags_version(Tags *tags)
{
    LOCK_FOR_SCOPE(&tags->lock);
    return tags->version;
}
