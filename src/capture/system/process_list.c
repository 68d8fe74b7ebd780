#include "capture/system/process_list.h"

#include <math.h>
#include <pwd.h>

#include "base/clock.h"
#include "capture/system/files.h"

/* Memory can be reclaimed from a process at rest, so each is read once in this many refreshes. */
#define REFRESHES_PER_SWEEP 32

struct ProcessList {
    SystemFiles *files;
    GHashTable *by_pid;
    GHashTable *user_names;
    GPtrArray *current;
    int64_t refreshed_ns;
    guint refresh_count;
};

static void free_process(void *data)
{
    ListedProcess *process = data;
    g_free(process->command_line);
    g_free(process);
}

ProcessList *process_list_new(const char *root)
{
    ProcessList *list = g_new(ProcessList, 1);
    *list = (ProcessList){.files = system_files_new(root),
                          .by_pid = g_hash_table_new_full(NULL, NULL, NULL, free_process),
                          .user_names = g_hash_table_new_full(NULL, NULL, NULL, g_free),
                          .current = g_ptr_array_new()};
    return list;
}

void process_list_free(ProcessList *list)
{
    g_ptr_array_unref(list->current);
    g_hash_table_unref(list->by_pid);
    g_hash_table_unref(list->user_names);
    system_files_free(list->files);
    g_free(list);
}

static int64_t read_io_bytes(ProcessList *list, int32_t pid)
{
    const char *text = system_files_text_once(list->files, "proc/%d/io", pid);
    uint64_t read_bytes, written_bytes;
    return scan_field(text, "read_bytes:", &read_bytes) &&
                   scan_field(text, "write_bytes:", &written_bytes)
               ? (int64_t)(read_bytes + written_bytes)
               : -1;
}

/* One that a later refresh finds for the first time was born since the one before. */
static bool update(ProcessList *list, ListedProcess *process, int64_t now_ns)
{
    int64_t cpu_ns = system_files_cpu_ns(list->files, process->pid);
    bool has_run = !process->seen_ns || cpu_ns != process->cpu_ns;
    int64_t io_bytes = process->io_bytes, start_ticks = process->status.start_ticks;
    if (cpu_ns < 0)
        return false;
    if ((has_run || (list->refresh_count + process->pid) % REFRESHES_PER_SWEEP == 0) &&
        !procfs_parse_status(system_files_text_once(list->files, "proc/%d/stat", process->pid),
                             &process->status))
        return false;
    if (has_run) {
        io_bytes = read_io_bytes(list, process->pid);
        process->is_described = false;
    }
    if (process->status.start_ticks != start_ticks)
        process->cpu_ns = process->io_bytes = 0;
    double seconds = list->refreshed_ns ? (double)(now_ns - list->refreshed_ns) / NS_PER_S : NAN;
    process->cpu_percent = (double)MAX(cpu_ns - process->cpu_ns, 0) / NS_PER_S * 100 / seconds;
    process->io_bytes_per_s = io_bytes < process->io_bytes || io_bytes < 0 || process->io_bytes < 0
                                  ? NAN
                                  : (double)(io_bytes - process->io_bytes) / seconds;
    process->cpu_ns = cpu_ns;
    process->io_bytes = io_bytes;
    process->seen_ns = now_ns;
    return true;
}

static gboolean is_gone(G_GNUC_UNUSED void *pid, void *process, void *now_ns)
{
    return ((ListedProcess *)process)->seen_ns != *(int64_t *)now_ns;
}

const GPtrArray *process_list_refresh(ProcessList *list, int64_t now_ns)
{
    g_ptr_array_set_size(list->current, 0);
    g_autoptr(GArray) pids = system_files_numbered(list->files, "proc");
    for (guint i = 0; pids && i < pids->len; i++) {
        int32_t pid = g_array_index(pids, int32_t, i);
        ListedProcess *process = g_hash_table_lookup(list->by_pid, GINT_TO_POINTER(pid));
        if (!process) {
            process = g_new0(ListedProcess, 1);
            process->pid = pid;
            g_hash_table_insert(list->by_pid, GINT_TO_POINTER(pid), process);
        }
        if (update(list, process, now_ns))
            g_ptr_array_add(list->current, process);
    }
    g_hash_table_foreach_remove(list->by_pid, is_gone, &now_ns);
    list->refreshed_ns = now_ns;
    list->refresh_count++;
    return list->current;
}

static const char *user_name(ProcessList *list, int32_t pid)
{
    uint64_t id;
    if (!scan_field(system_files_text_once(list->files, "proc/%d/status", pid), "Uid:", &id))
        return "?";
    char *name = g_hash_table_lookup(list->user_names, GUINT_TO_POINTER(id));
    if (!name) {
        const struct passwd *entry = getpwuid((uid_t)id);
        name = entry ? g_strdup(entry->pw_name) : g_strdup_printf("%u", (unsigned)id);
        g_hash_table_insert(list->user_names, GUINT_TO_POINTER(id), name);
    }
    return name;
}

void process_list_describe(ProcessList *list, ListedProcess *process)
{
    if (process->is_described)
        return;
    process->is_described = true;
    process->user = user_name(list, process->pid);
    g_free(process->command_line);
    process->command_line =
        system_files_are_live(list->files) ? procfs_command_line(process->pid) : NULL;
    if (!process->command_line) /* a kernel thread, or a zombie */
        process->command_line = g_strdup_printf("[%s]", process->status.name);
}
