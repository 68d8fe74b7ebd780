#include "capture/system/gpus.h"

#include "capture/system/allowance.h"
#include "capture/system/gpu_use.h"
#include "capture/system/nvml.h"
#include "capture/system/open_files.h"

/* Starting NVML can take seconds, which a brief command must not be kept waiting for. */
#define NVML_DELAY_NS (500 * NS_PER_MS)

typedef struct {
    int64_t born_ns; /* when it was first seen; 0 if it was there from the start */
    int64_t seen_ns;
    int64_t scan_due_ns;
    OpenFiles files;
    GHashTable *engines;
    bool is_listed; /* by a driver, in this round */
} GpuClient;

struct GpuCounters {
    bool has_tried_nvml;
    Nvml *nvml;
    GHashTable *clients; /* by PID, one for each chosen process */
};

GpuUse *gpu_use_claim(GArray *uses, int32_t pid, const char *gpu)
{
    for (guint i = 0; i < uses->len; i++) {
        GpuUse *use = &g_array_index(uses, GpuUse, i);
        if (use->pid == pid && g_str_equal(use->gpu, gpu))
            return use;
    }
    GpuUse use = {.pid = pid, .memory_bytes = GPU_UNREAD, .load_per_mille = GPU_UNREAD};
    g_strlcpy(use.gpu, gpu, sizeof use.gpu);
    g_array_append_val(uses, use);
    return &g_array_index(uses, GpuUse, uses->len - 1);
}

static void free_client(void *data)
{
    GpuClient *client = data;
    open_files_clear(&client->files);
    g_clear_pointer(&client->engines, g_hash_table_unref);
    g_free(client);
}

GpuCounters *gpu_counters_new(void)
{
    GpuCounters *counters = g_new0(GpuCounters, 1);
    counters->clients = g_hash_table_new_full(NULL, NULL, NULL, free_client);
    return counters;
}

void gpu_counters_free(GpuCounters *counters)
{
    g_clear_pointer(&counters->nvml, nvml_close);
    g_hash_table_unref(counters->clients);
    g_free(counters);
}

static gboolean is_gone(G_GNUC_UNUSED void *pid, void *client, void *round)
{
    return ((GpuClient *)client)->seen_ns != ((Round *)round)->end_ns;
}

static void scan_clients(GpuCounters *counters, Round *round, const GArray *pids, GArray *uses)
{
    Allowance allowance = allowance_new(round->end_ns, pids ? pids->len : 0);
    bool is_first_scan = g_hash_table_size(counters->clients) == 0;
    for (guint i = 0; pids && i < pids->len; i++) {
        int32_t pid = g_array_index(pids, int32_t, i);
        GpuClient *client = g_hash_table_lookup(counters->clients, GINT_TO_POINTER(pid));
        if (!client) {
            client = g_new0(GpuClient, 1);
            client->born_ns = is_first_scan ? 0 : round->end_ns;
            g_hash_table_insert(counters->clients, GINT_TO_POINTER(pid), client);
        }
        client->seen_ns = round->end_ns;
        client->is_listed = false;
        if (allowance_begin(&allowance, client->scan_due_ns)) {
            open_files_read(round->files, pid, &client->files);
            client->scan_due_ns = allowance_end(&allowance);
            /* A program mostly opens its GPU early, so a new one is due when its age doubles. */
            if (client->born_ns)
                client->scan_due_ns = MIN(client->scan_due_ns, 2 * round->end_ns - client->born_ns);
        }
        if (client->files.drm_fds && client->files.drm_fds->len) {
            client->engines = client->engines ? client->engines : drm_engines_new();
            read_drm_clients(round, pid, client->files.drm_fds, client->engines, uses);
        }
    }
    g_hash_table_foreach_remove(counters->clients, is_gone, round);
}

/* False if the process is gone. */
static bool turn_to_process(Round *round, int32_t pid)
{
    const char *name = system_files_text_once(round->files, "proc/%d/comm", pid);
    round->task = (ReadingTask){.pid = pid, .tid = pid};
    g_strlcpy(round->task.name, name ? name : "", sizeof round->task.name);
    return name != NULL;
}

/* A driver may give the PIDs of another namespace than ours, so the process of that number must
 * have a GPU open too. */
static bool add_use(GpuCounters *counters, Round *round, const GpuUse *use)
{
    GpuClient *client = g_hash_table_lookup(counters->clients, GINT_TO_POINTER(use->pid));
    if (client && !client->files.gpu_count)
        open_files_read(round->files, use->pid, &client->files);
    if (!client || !client->files.gpu_count || !turn_to_process(round, use->pid))
        return false;
    client->is_listed = true;
    SeriesSubject subject = {SUBJECT_PROCESS, use->gpu, NULL};
    if (use->memory_bytes != GPU_UNREAD)
        round_add(round, &subject, TASK_GPU_MEMORY, use->memory_bytes);
    if (use->load_per_mille != GPU_UNREAD)
        round_add(round, &subject, TASK_GPU_LOAD, use->load_per_mille);
    return true;
}

/* Returns false if one has a GPU open but is in no driver's list. */
static bool add_open_devices(GpuCounters *counters, Round *round)
{
    bool are_all_listed = true;
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, counters->clients);
    for (void *pid, *value; g_hash_table_iter_next(&iterator, &pid, &value);) {
        const GpuClient *client = value;
        if (!client->files.gpu_count || !turn_to_process(round, GPOINTER_TO_INT(pid)))
            continue;
        round_add(round, &(SeriesSubject){.kind = SUBJECT_PROCESS}, TASK_GPU_FILES,
                  client->files.gpu_count);
        are_all_listed &= client->is_listed;
    }
    return are_all_listed;
}

static void add_processes(GpuCounters *counters, Round *round, const GArray *uses)
{
    /* One for each GPU, with the memory of other processes that left it idle. */
    g_autoptr(GArray) sums = g_array_new(FALSE, FALSE, sizeof(GpuUse));
    for (guint i = 0; i < uses->len; i++) {
        const GpuUse *use = &g_array_index(uses, GpuUse, i);
        if (add_use(counters, round, use) || !use->computes || use->load_per_mille == GPU_UNREAD ||
            use->memory_bytes == GPU_UNREAD)
            continue;
        GpuUse *sum = gpu_use_claim(sums, 0, use->gpu);
        sum->memory_bytes =
            MAX(sum->memory_bytes, 0) + (use->load_per_mille ? 0 : use->memory_bytes);
    }
    /* Otherwise one of those others may be a target under another PID. */
    bool are_others_known = add_open_devices(counters, round);
    round->task = (ReadingTask){0};
    for (guint i = 0; are_others_known && i < sums->len; i++) {
        const GpuUse *sum = &g_array_index(sums, GpuUse, i);
        round_add(round, &(SeriesSubject){SUBJECT_GPU, sum->gpu, NULL}, GPU_MEMORY_IDLE_OTHERS,
                  sum->memory_bytes);
    }
}

void gpu_counters_read(GpuCounters *counters, Round *round, const GArray *pids)
{
    g_autoptr(GArray) uses = g_array_new(FALSE, FALSE, sizeof(GpuUse));
    bool has_gpu = read_jetson(round, uses); /* whose NVML, if it has one, knows nothing */
    if (!has_gpu && !counters->has_tried_nvml && round->end_ns - round->first_ns >= NVML_DELAY_NS) {
        counters->has_tried_nvml = true;
        counters->nvml = nvml_open(NULL);
    }
    has_gpu |= counters->nvml && read_nvml(counters->nvml, round, uses);
    has_gpu |= read_drm_cards(round);
    if (!has_gpu)
        return;
    scan_clients(counters, round, pids, uses);
    add_processes(counters, round, uses);
}
