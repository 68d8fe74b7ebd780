#include "capture/java/loader.h"

#include <sys/stat.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/injected.h"
#include "capture/channel/listener.h"
#include "capture/java/attach.h"
#include "capture/java/samples.h"
#include "capture/lookout.h"

#define OPTIONS_VARIABLE "JAVA_TOOL_OPTIONS"

/* Searching takes at most one part in this many of a CPU. */
#define SEARCH_REST_FACTOR 200
#define SEARCH_INTERVAL_NS (200 * NS_PER_MS)

struct JavaLoader {
    Capture *capture;
    Source *listener;
    Lookout *lookout;
    GBytes *agent;
    GThread *thread;
    GAsyncQueue *stop_request;
    int is_stopping;     /* atomic */
    GHashTable *settled; /* a set of PIDs: JVMs that have the agent, or cannot get it */
    GHashTable *waiting; /* JVMs that were not ready at the last search */
    bool has_met_jvm;
};

static void warn(JavaLoader *loader, int32_t pid, const char *reason)
{
    sink_warn(loader->capture->sink, "cannot load the Java agent into process %d: %s. %s", pid,
              reason,
              target_wording(loader->capture->target,
                             "Start it under 'sonde record --java', or leave --java out.",
                             "ebpf.profile.on_cpu gives Java frames without it."));
}

/* False if it is worth another try. */
static bool attach(JavaLoader *loader, int32_t pid)
{
    g_autoptr(GError) error = NULL;
    if (jvm_attach(pid, loader->agent, &loader->is_stopping, &error))
        listener_search_now(loader->listener);
    else if (error->code == JVM_ATTACH_TOO_EARLY)
        return false;
    else if (jvm_presence(pid) != JVM_ABSENT)
        warn(loader, pid, error->message);
    return true;
}

static void search(JavaLoader *loader)
{
    g_autoptr(GHashTable) settled = g_steal_pointer(&loader->settled);
    loader->settled = g_hash_table_new(NULL, NULL);
    g_hash_table_remove_all(loader->waiting);
    g_autoptr(GArray) pids = lookout_take_due(loader->lookout);
    for (guint i = 0; i < pids->len && !g_atomic_int_get(&loader->is_stopping); i++) {
        int32_t pid = g_array_index(pids, int32_t, i);
        JvmPresence presence = g_hash_table_contains(settled, GINT_TO_POINTER(pid))
                                   ? JVM_HAS_AGENT
                                   : jvm_presence(pid);
        if (presence == JVM_ABSENT)
            continue;
        loader->has_met_jvm = true;
        bool is_settled =
            presence == JVM_HAS_AGENT || (presence == JVM_READY && attach(loader, pid));
        if (is_settled && loader->capture->target->roster)
            lookout_settle(loader->lookout, pid);
        else
            g_hash_table_add(is_settled ? loader->settled : loader->waiting, GINT_TO_POINTER(pid));
    }
}

static void *run(void *data)
{
    JavaLoader *loader = data;
    for (int64_t rest_ns = 0;
         !g_async_queue_timeout_pop(loader->stop_request, rest_ns / NS_PER_US);) {
        int64_t start_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
        search(loader);
        rest_ns = SEARCH_REST_FACTOR * (clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns);
        rest_ns = CLAMP(rest_ns, SEARCH_INTERVAL_NS, 10 * NS_PER_S);
    }
    return NULL;
}

static bool is_open_to_all(const char *path)
{
    struct stat status;
    g_autofree char *folder = g_path_get_dirname(path);
    return stat(path, &status) == 0 &&
           status.st_mode & (S_ISDIR(status.st_mode) ? S_IXOTH : S_IROTH) &&
           (g_str_equal(folder, path) || is_open_to_all(folder));
}

/* A JVM that cannot load an agent named here refuses to start. So unless the command's user is sure
 * to reach the file, its JVMs are left to be attached to. */
static void add_to_environment(Capture *capture, bool has_other_user, const char *path)
{
    if (capture->target->kind != TARGET_COMMAND || (has_other_user && !is_open_to_all(path)) ||
        strpbrk(path, "=\""))
        return;
    const char *others = g_getenv(OPTIONS_VARIABLE);
    const char *quote = strpbrk(path, " \t'") ? "\"" : "";
    g_ptr_array_add(capture->environment,
                    g_strconcat(OPTIONS_VARIABLE "=", quote, "-agentpath:", path, quote,
                                others ? " " : "", others, NULL));
}

JavaLoader *java_loader_new(Capture *capture, bool has_other_user, GError **error)
{
    g_autofree char *path = injected_library_path(JVM_AGENT_NAME ".so", NULL);
    char *bytes;
    size_t size;
    if (!path || !g_file_get_contents(path, &bytes, &size, NULL)) {
        error_set(error, ERROR_UNSUPPORTED,
                  "%s needs " JVM_AGENT_NAME ".so, which this build of Sonde lacks. Install a "
                  "JDK and build again.",
                  java_feature_name(capture));
        return NULL;
    }
    add_to_environment(capture, has_other_user, path);
    JavaLoader *loader = g_new(JavaLoader, 1);
    *loader = (JavaLoader){.capture = capture,
                           .lookout = lookout_new(capture->target, FEATURE_JAVA),
                           .agent = g_bytes_new_take(bytes, size),
                           .stop_request = g_async_queue_new(),
                           .settled = g_hash_table_new(NULL, NULL),
                           .waiting = g_hash_table_new(NULL, NULL)};
    return loader;
}

void java_loader_start(JavaLoader *loader, Source *listener)
{
    loader->listener = listener;
    loader->thread = g_thread_new("sonde-attach", run, loader);
}

void java_loader_stop(JavaLoader *loader)
{
    g_atomic_int_set(&loader->is_stopping, true);
    g_async_queue_push(loader->stop_request, loader);
}

static void warn_if_waiting(void *pid, G_GNUC_UNUSED void *value, void *loader)
{
    if (jvm_presence(GPOINTER_TO_INT(pid)) == JVM_STARTING)
        warn(loader, GPOINTER_TO_INT(pid), "it neither listens for tools nor handles SIGQUIT");
}

bool java_loader_free(JavaLoader *loader)
{
    java_loader_stop(loader);
    if (loader->thread)
        g_thread_join(loader->thread);
    bool has_met_jvm = loader->has_met_jvm;
    g_hash_table_foreach(loader->waiting, warn_if_waiting, loader);
    g_hash_table_unref(loader->waiting);
    g_hash_table_unref(loader->settled);
    g_async_queue_unref(loader->stop_request);
    lookout_free(loader->lookout);
    g_bytes_unref(loader->agent);
    g_free(loader);
    return has_met_jvm;
}
