#include "history/unfold/unfold.h"

#include "base/clock.h"
#include "base/error.h"
#include "history/row_index.h"
#include "history/unfold/unfolding.h"

#define START_NS (86400 * NS_PER_S) /* readings may begin before the rest */
/* What a recording can hold. */
#define MAX_LENGTH_NS (NS_PER_S * 86400 * 365 * 70)
#define MAX_WALL_NS (INT64_C(1) << 62)
#define STACK_MEMORY_FACTOR 32

static const char *label(const char *text)
{
    return *text ? text : NULL;
}

/* A digest's equal strings are one pointer. */
Process *unfolded_process(Unfolding *unfolding, const DigestTask *task, int64_t time_ns)
{
    uint32_t *id = ROW_INDEX_CLAIM(&unfolding->ids, (intptr_t)task->host, (intptr_t)task->process,
                                   (intptr_t)task->container, (intptr_t)task->pod, task->pid);
    if (!*id) {
        Process process = {.id = unfolding->processes->len + 1,
                           .pid = task->pid,
                           .start_ns = time_ns,
                           .name = task->process,
                           .host = label(task->host),
                           .container = label(task->container),
                           .pod = label(task->pod)};
        *id = g_array_append_val(unfolding->processes, process)->len;
    }
    Process *process = &g_array_index(unfolding->processes, Process, *id - 1);
    process->start_ns = MIN(process->start_ns, time_ns);
    process->command_line = label(task->command_line) ?: process->command_line;
    return process;
}

uint32_t unfolded_thread_id(Unfolding *unfolding, const DigestTask *task, int64_t time_ns)
{
    uint32_t process_id = unfolded_process(unfolding, task, time_ns)->id;
    uint32_t *id = ROW_INDEX_CLAIM(&unfolding->ids, process_id, (intptr_t)task->thread, task->tid);
    if (!*id) {
        *id = ++unfolding->thread_count;
        unfolding->sink->thread(unfolding->sink, &(Thread){*id, process_id, task->tid,
                                                           label(task->thread) ?: task->process});
    }
    return *id;
}

static bool is_sound(const DigestReading *reading)
{
    return reading->duration_ns > 0 && reading->duration_ns < MAX_LENGTH_NS &&
           (reading->series->metric.kind != METRIC_RATIO || reading->base > 0);
}

static int compare_readings(const void *left, const void *right)
{
    const Reading *a = left, *b = right;
    return (a->start_ns > b->start_ns) - (a->start_ns < b->start_ns);
}

/* A recording has one machine, and several machines' counters would make nonsense as one series. */
static void unfold_readings(Unfolding *unfolding)
{
    guint host_count = g_hash_table_size(unfolding->hosts);
    g_autoptr(GArray) readings = g_array_new(FALSE, FALSE, sizeof(Reading));
    bool has_left_out = false;
    FOR_EACH_ROW (DigestReading, row, unfolding->digest->readings) {
        bool is_of_task = series_is_of_task(row->series);
        if (!is_sound(row) || !g_hash_table_contains(unfolding->hosts, row->task->host))
            continue;
        if (!is_of_task && host_count > 1) {
            has_left_out = true;
            continue;
        }
        int64_t time_ns = unfolded_time_ns(unfolding, row->time_ns);
        Reading reading = {
            row->series,
            CLAMP(row->time_ns, unfolding->origin_ns, unfolding->digest->end_ns) -
                unfolding->origin_ns,
            row->duration_ns,
            row->amount,
            row->base,
            {.thread_id = is_of_task ? unfolded_thread_id(unfolding, row->task, time_ns) : 0}};
        g_array_append_val(readings, reading);
    }
    g_array_sort(readings, compare_readings);
    unfolding->sink->readings(unfolding->sink, (const Reading *)readings->data, readings->len);
    if (has_left_out)
        sink_set_number(unfolding->sink, HOSTS_LEFT_OUT_PROPERTY, host_count);
}

static void describe(Unfolding *unfolding, const char *name)
{
    Sink *sink = unfolding->sink;
    char **processes = unfolding->query->processes;
    g_autofree char *target =
        processes
            ? g_strdup_printf("%s%s in %s", *processes,
                              processes[1] && !strchr(*processes, ',') ? " and others" : "", name)
            : g_strdup(name);
    sink->property(sink, "target", target);
    sink->property(sink, HISTORY_PROPERTY, name);
    FOR_EACH_ROW (Process, process, unfolding->processes)
        sink->process(sink, process);
}

Recording *digest_unfold(const Digest *digest, const HistoryQuery *query, const char *name,
                         GError **error)
{
    if (digest->start_ns < -START_NS || digest->end_ns >= MAX_WALL_NS ||
        digest->end_ns - digest->start_ns > MAX_LENGTH_NS) {
        error_set(error, ERROR_INPUT,
                  "a clock was far off: %s has times that are over 70 years apart, or not between "
                  "1970 and 2116. Choose a part with --from and --to.",
                  name);
        return NULL;
    }
    g_autoptr(StoreWriter) writer = store_writer_create_in_memory(name, START_NS, error);
    if (!writer)
        return NULL;
    store_writer_scale_memory(writer, STACK_MEMORY_FACTOR);
    store_writer_set_wall_clock(writer, START_NS, digest->start_ns);
    g_autoptr(GArray) processes = g_array_new(FALSE, FALSE, sizeof(Process));
    g_autoptr(GHashTable) hosts = g_hash_table_new(NULL, NULL);
    Unfolding unfolding = {digest,
                           query,
                           writer,
                           store_writer_sink(writer),
                           unfolded_stacks_new(writer),
                           digest->start_ns - START_NS,
                           processes,
                           .hosts = hosts};
    unfold_notes(&unfolding);
    unfold_samples(&unfolding);
    unfold_memory(&unfolding);
    unfold_spans(&unfolding);
    unfold_readings(&unfolding);
    describe(&unfolding, name);
    unfolded_stacks_seal(unfolding.stacks, unfolded_time_ns(&unfolding, digest->end_ns));
    unfolded_stacks_free(unfolding.stacks);
    pair_table_clear(&unfolding.ids);
    return store_writer_read_back(writer, error);
}
