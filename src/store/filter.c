#include "store/filter.h"

#include "base/clock.h"
#include "base/cpu_list.h"
#include "base/error.h"
#include "base/units.h"
#include "base/wall_time.h"
#include "store/occupancy.h"

#define MAX_LISTED 12

void filter_text_clear(FilterText *text)
{
    char **lists[] = {text->processes,  text->pids, text->threads,  text->cpus,   text->hosts,
                      text->containers, text->pods, text->elements, text->streams};
    for (size_t i = 0; i < G_N_ELEMENTS(lists); i++)
        g_strfreev(lists[i]);
    g_free(text->fps);
    g_free(text->from);
    g_free(text->to);
    *text = (FilterText){0};
}

char **filter_text_names(char **items)
{
    if (!items)
        return NULL;
    GPtrArray *names = g_ptr_array_new();
    for (; *items; items++) {
        g_ptr_array_add(names, g_strdup(*items));
        g_auto(GStrv) parts = g_strsplit(*items, ",", -1);
        for (char **part = parts; *part && parts[1]; part++)
            g_ptr_array_add(names, g_strdup(*part));
    }
    g_ptr_array_add(names, NULL);
    return (char **)g_ptr_array_free(names, FALSE);
}

typedef enum {
    BY_HOST,
    BY_CONTAINER,
    BY_POD,
    BY_PROCESS,
    BY_PID,
    BY_THREAD
} Criterion;

/* Returns how the thread reads in a list of choices, and sets *matches. */
static char *examine(const Recording *recording, const Thread *thread, Criterion criterion,
                     const char *const *wanted, bool *matches)
{
    const Process *process = recording_process(recording, thread->process_id);
    const char *const names[] = {[BY_HOST] = process->host ?: recording_property(recording, "host"),
                                 [BY_CONTAINER] = process->container,
                                 [BY_POD] = process->pod,
                                 [BY_PROCESS] = process->name,
                                 [BY_PID] = process->name,
                                 [BY_THREAD] = thread->name};
    const char *name = names[criterion] ?: "";
    char number[16];
    g_snprintf(number, sizeof number, "%d", criterion == BY_PID ? process->pid : thread->tid);
    bool numbered = criterion == BY_PID || criterion == BY_THREAD;
    *matches = (criterion != BY_PID && g_strv_contains(wanted, name)) ||
               (numbered && g_strv_contains(wanted, number));
    return numbered ? g_strdup_printf("%s (%.64s)", number, name) : g_strdup_printf("%.64s", name);
}

static bool narrow_threads(Filter *filter, Criterion criterion, char **items, GError **error)
{
    static const char *const options[] = {"--host",    "--container", "--pod",
                                          "--process", "--pid",       "--thread"};
    if (!items)
        return true;
    const GArray *threads = filter->recording->threads;
    g_auto(GStrv) wanted = filter_text_names(items);
    g_autoptr(GHashTable) seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GString) choices = g_string_new(NULL);
    bool any = false;
    for (guint i = 0; i < threads->len; i++) {
        if (!filter->threads[i])
            continue;
        char *choice = examine(filter->recording, &g_array_index(threads, Thread, i), criterion,
                               (const char *const *)wanted, &filter->threads[i]);
        any |= filter->threads[i];
        if (g_hash_table_add(seen, choice) && g_hash_table_size(seen) <= MAX_LISTED)
            g_string_append_printf(choices, "%s%s", choices->len ? ", " : "", choice);
    }
    if (g_hash_table_size(seen) > MAX_LISTED)
        g_string_append_printf(choices, " and %u more", g_hash_table_size(seen) - MAX_LISTED);

    g_autofree char *given = g_strjoinv(",", items);
    const char *scope = filter->narrows ? "The other filters leave" : "The recording has";
    filter->narrows = true;
    return any || fail(error, ERROR_INPUT, "nothing matches %s %s. %s: %s.", options[criterion],
                       given, scope, choices->len ? choices->str : "none");
}

static bool parse_cpus(Filter *filter, char **items, GError **error)
{
    if (!items)
        return true;
    filter->narrows = true;
    g_autofree char *list = g_strjoinv(",", items);
    return cpu_list_parse(list, filter->cpu_ranges, error);
}

/* By the last anchor at or before that time, so that a stepped wall clock is followed. */
static int64_t from_wall_clock(const Recording *recording, int64_t realtime_ns)
{
    const ClockAnchor *anchors = (const ClockAnchor *)recording->anchors->data;
    guint i = recording->anchors->len - 1;
    while (i > 0 && anchors[i].realtime_ns > realtime_ns)
        i--;
    return anchors[i].monotonic_ns + (realtime_ns - anchors[i].realtime_ns);
}

static bool parse_time(Filter *filter, const char *text, int64_t *time_ns, GError **error)
{
    if (!text)
        return true;
    const Recording *recording = filter->recording;
    filter->narrows = true;
    bool from_end = text[0] == '-';
    int64_t offset_ns;
    if (units_parse_duration(text + from_end, &offset_ns, NULL)) {
        *time_ns = from_end ? recording->end_ns - offset_ns : recording->start_ns + offset_ns;
        return true;
    }
    bool follows = time_ns == &filter->to_ns && filter->from_ns != INT64_MIN;
    int64_t realtime_ns;
    if (!wall_time_parse(text, recording_realtime_ns(recording, recording->end_ns),
                         follows ? recording_realtime_ns(recording, filter->from_ns) : INT64_MIN,
                         &realtime_ns, error))
        return false;
    *time_ns = from_wall_clock(recording, CLAMP(realtime_ns, 0, (INT64_C(1) << 32) * NS_PER_S));
    return true;
}

static bool check_window(const Filter *filter, GError **error)
{
    const Recording *recording = filter->recording;
    if (filter->from_ns >= filter->to_ns)
        return fail(error, ERROR_USAGE, "--from must be earlier than --to.");
    if (filter->from_ns <= recording->end_ns && filter->to_ns > recording->start_ns)
        return true;
    g_autofree char *start = recording_wall_time(recording, recording->start_ns);
    return fail(error, ERROR_INPUT,
                "nothing was recorded at that time. The recording starts at %s and lasts %s.",
                start, units_duration(recording->end_ns - recording->start_ns).text);
}

Filter *filter_new(const Recording *recording, const FilterText *text, GError **error)
{
    g_autoptr(Filter) filter = g_new(Filter, 1);
    *filter = (Filter){
        .recording = recording,
        .from_ns = INT64_MIN,
        .to_ns = INT64_MAX,
        .threads = g_new(bool, recording->threads->len),
        .cpu_ranges = g_array_new(FALSE, FALSE, sizeof(CpuRange)),
    };
    for (guint i = 0; i < recording->threads->len; i++)
        filter->threads[i] = true;
    bool valid = narrow_threads(filter, BY_HOST, text->hosts, error) &&
                 narrow_threads(filter, BY_CONTAINER, text->containers, error) &&
                 narrow_threads(filter, BY_POD, text->pods, error) &&
                 narrow_threads(filter, BY_PROCESS, text->processes, error) &&
                 narrow_threads(filter, BY_PID, text->pids, error) &&
                 narrow_threads(filter, BY_THREAD, text->threads, error) &&
                 parse_cpus(filter, text->cpus, error) &&
                 parse_time(filter, text->from, &filter->from_ns, error) &&
                 parse_time(filter, text->to, &filter->to_ns, error) &&
                 check_window(filter, error) && filter_narrow_pipelines(filter, text, error);
    return valid ? g_steal_pointer(&filter) : NULL;
}

void filter_free(Filter *filter)
{
    g_free(filter->threads);
    g_array_unref(filter->cpu_ranges);
    g_free(filter->stack_aliases);
    g_free(filter->elements);
    g_free(filter->streams);
    g_clear_pointer(&filter->pids, g_hash_table_unref);
    g_clear_pointer(&filter->stays, g_ptr_array_unref);
    g_free(filter);
}

static bool is_in_stay(const Filter *filter, int64_t time_ns, const Thread *thread)
{
    GArray *stays = filter->stays->pdata[recording_thread_position(filter->recording, thread)];
    guint next = occupancy_seek(stays, time_ns);
    return next < stays->len && g_array_index(stays, Stay, next).start_ns <= time_ns;
}

bool filter_accepts(const Filter *filter, int64_t time_ns, const Thread *thread, int64_t cpu)
{
    if (time_ns < filter->from_ns || time_ns >= filter->to_ns ||
        !filter->threads[recording_thread_position(filter->recording, thread)] ||
        (filter->stays && !is_in_stay(filter, time_ns, thread)))
        return false;
    for (guint i = 0; i < filter->cpu_ranges->len; i++) {
        const CpuRange *range = &g_array_index(filter->cpu_ranges, CpuRange, i);
        if ((guint64)cpu >= range->first && (guint64)cpu <= range->last)
            return true;
    }
    return filter->cpu_ranges->len == 0;
}

bool filter_each_row(const Filter *filter, TimelineId timeline, BatchRowVisitor visit, void *data,
                     GError **error)
{
    g_autoptr(Scan) scan = scan_new(filter->recording, timeline, filter->from_ns, filter->to_ns);
    const Batch *batch;
    while (scan_next(scan, &batch, error)) {
        if (!batch)
            return true;
        for (size_t row = 0; row < batch->row_count; row++) {
            if (visit(data, batch, row))
                continue;
            g_autofree char *reason =
                g_strdup_printf("a row of its %s is invalid", timelines[timeline].name);
            return recording_fail_damaged(filter->recording, reason, error);
        }
    }
    return false;
}
