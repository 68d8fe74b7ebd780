/* Whether a GPU or the thread that feeds it is the limit, and who holds its memory for nothing. */
#include "analysis/system/rules.h"

#define IDLE_GPU_PERCENT 30
#define BUSY_GPU_PERCENT 70
#define BUSY_THREAD_PERCENT 85
#define UNUSED_PERCENT 1
#define IDLE_PROCESS_PERCENT 5
#define HELD_BYTES (100 << 20)

static const char *gpu_of(const SeriesSummary *series)
{
    return series->series->subject.instance;
}

static bool is_idle(const SystemSummary *summary, const SeriesSummary *memory)
{
    MetricSeries of_process = {.subject = {SUBJECT_PROCESS, "", ""}};
    MetricSeries of_gpu = {.subject = {SUBJECT_GPU, gpu_of(memory), ""}};
    const SeriesSummary *cpu = system_summary_beside(
        summary, &(SeriesSummary){.series = &of_process, .task = memory->task}, TASK_CPU);
    const SeriesSummary *load = system_summary_beside(summary, memory, TASK_GPU_LOAD);
    if (!load)
        load = system_summary_beside(summary, &(SeriesSummary){.series = &of_gpu}, GPU_LOAD);
    return load && load->max < UNUSED_PERCENT && series_summary_mean(cpu) < IDLE_PROCESS_PERCENT;
}

/* The PIDs of processes at work with this GPU. Where the driver does not say which GPU, as on a
 * Jetson, having its device open is enough, provided that there is only one. */
static GHashTable *find_users(const SystemSummary *summary, const char *gpu, bool is_only_gpu)
{
    GHashTable *pids = g_hash_table_new(NULL, NULL);
    static const MetricId signs[] = {TASK_GPU_FILES, TASK_GPU_LOAD, TASK_GPU_MEMORY};
    for (size_t i = 0; i < G_N_ELEMENTS(signs); i++) {
        g_autoptr(GPtrArray) list = system_summary_list(summary, signs[i], SUBJECT_PROCESS);
        for (guint j = 0; j < list->len; j++) {
            const SeriesSummary *sign = list->pdata[j];
            if (signs[i] == TASK_GPU_FILES ? !is_only_gpu : !g_str_equal(gpu_of(sign), gpu))
                continue;
            if (signs[i] == TASK_GPU_MEMORY && is_idle(summary, sign))
                g_hash_table_remove(pids, GINT_TO_POINTER(sign->task.pid));
            else
                g_hash_table_add(pids, GINT_TO_POINTER(sign->task.pid));
        }
    }
    return pids;
}

static const SeriesSummary *busiest_user(const SystemSummary *summary, const char *gpu,
                                         bool is_only_gpu)
{
    g_autoptr(GHashTable) users = find_users(summary, gpu, is_only_gpu);
    g_autoptr(GPtrArray) threads = system_summary_list(summary, TASK_CPU, SUBJECT_THREAD);
    const SeriesSummary *busiest = NULL;
    for (guint i = 0; i < threads->len; i++) {
        const SeriesSummary *thread = threads->pdata[i];
        if (g_hash_table_contains(users, GINT_TO_POINTER(thread->task.pid)) &&
            series_is_telling(thread) && (!busiest || thread->mean > busiest->mean))
            busiest = thread;
    }
    return busiest;
}

/* Where no threads were read, the busiest core stands for the thread, if the GPU was used. */
static void check_balance(GArray *findings, const SystemSummary *summary, const SeriesSummary *load,
                          bool is_only_gpu)
{
    bool has_threads = series_highest(summary, TASK_CPU, SUBJECT_THREAD) != NULL;
    const SeriesSummary *feeder = has_threads     ? busiest_user(summary, gpu_of(load), is_only_gpu)
                                  : load->max > 0 ? series_highest(summary, CPU_BUSY, SUBJECT_CPU)
                                                  : NULL;
    if (!feeder || !series_is_telling(load))
        return;
    g_autofree char *who =
        has_threads ? g_strdup_printf("%s (tid %d)", feeder->task.name, feeder->task.tid)
                    : g_strdup_printf("the work on CPU %s", feeder->series->subject.instance);
    bool is_busy = feeder->mean >= BUSY_THREAD_PERCENT;
    if (load->mean < IDLE_GPU_PERCENT && is_busy) {
        findings_add(findings, "gpu-starved",
                     "GPU %s was %.0f%% busy while %s used %.0f%% of a core, so the CPU holds the "
                     "GPU back. Speed up that thread's hottest functions, or send larger batches.",
                     gpu_of(load), load->mean, who, MIN(feeder->mean, 100));
    } else if (load->mean > BUSY_GPU_PERCENT) {
        findings_add(findings, "gpu-bound",
                     "GPU %s was %.0f%% busy while %s used %.0f%% of a core%s, so threads wait on "
                     "the GPU. Faster CPU code will not help: shrink the GPU's work, or use lower "
                     "precision.",
                     gpu_of(load), load->mean, who, MIN(feeder->mean, 100),
                     is_busy ? " (a wait for a GPU often spins)" : "");
    }
}

static void check_held_memory(GArray *findings, const SystemSummary *summary)
{
    g_autoptr(GPtrArray) held = system_summary_list(summary, TASK_GPU_MEMORY, SUBJECT_PROCESS);
    for (guint i = 0; i < held->len; i++) {
        const SeriesSummary *memory = held->pdata[i];
        if (series_is_telling(memory) && memory->min >= HELD_BYTES && is_idle(summary, memory)) {
            findings_add(findings, "idle-gpu-memory",
                         "%s (pid %d) held %s of GPU %s's memory and did no work. End it, or have "
                         "it free its cache, if others need the room.",
                         reading_task_name(&memory->task), memory->task.pid,
                         series_format("B", memory->mean).text, gpu_of(memory));
        }
    }
    const SeriesSummary *others = series_highest(summary, GPU_MEMORY_IDLE_OTHERS, SUBJECT_GPU);
    if (others && others->min >= HELD_BYTES) {
        findings_add(findings, "idle-gpu-memory",
                     "Other processes held %s of GPU %s's memory without using the GPU. 'sonde top "
                     "--sort gpu-memory' names them.",
                     series_format("B", others->min).text, gpu_of(others));
    }
}

static void check_gpu_throttling(GArray *findings, const SystemSummary *summary)
{
    g_autoptr(GPtrArray) reasons = system_summary_list(summary, GPU_THROTTLED, SUBJECT_GPU);
    for (guint i = 0; i < reasons->len; i++) {
        const SeriesSummary *reason = reasons->pdata[i];
        const char *label = reason->series->subject.label;
        bool is_heat = g_str_equal(label, THROTTLE_THERMAL);
        if (!series_is_telling(reason) || reason->total <= 0 ||
            (!is_heat && !g_str_equal(label, THROTTLE_POWER)))
            continue;
        const SeriesSummary *level =
            system_summary_beside(summary, reason, is_heat ? GPU_TEMPERATURE : GPU_POWER);
        g_autofree char *peak =
            level ? g_strconcat(", and reached ",
                                series_format(level->series->metric.unit, level->max).text, NULL)
                  : g_strdup("");
        findings_add(findings, is_heat ? "thermal-throttling" : "power-throttling",
                     "GPU %s was throttled by its %s limit for %.1f%% of the time%s. %s",
                     gpu_of(reason), label, reason->mean, peak,
                     is_heat ? "Improve its cooling."
                             : "Raise that limit if its supply allows, or expect lower clocks.");
    }
}

void findings_add_gpus(GArray *findings, const SystemSummary *summary)
{
    g_autoptr(GPtrArray) loads = system_summary_list(summary, GPU_LOAD, SUBJECT_GPU);
    for (guint i = 0; i < loads->len; i++)
        check_balance(findings, summary, loads->pdata[i], loads->len == 1);
    check_held_memory(findings, summary);
    check_gpu_throttling(findings, summary);
}
