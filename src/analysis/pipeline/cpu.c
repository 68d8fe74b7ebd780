/* Splits elements' time into CPU and waiting. Each of the kernel's samples stands for its period.
 * Without those, a thread's CPU time is shared out by the checks that found it running. */
#include "analysis/pipeline/steps.h"
#include "store/readings.h"
#include "store/sorted_rows.h"

/* An element's time must be worth this many samples or checks for its share to be given. */
#define LEAST_LOOKS 5
#define RAREST_CHECKS_NS 8e7 /* assumed where none found a thread running */
#define HOME_SHARE 0.9

typedef struct {
    int64_t time_ns;
    double cpu_ns;
    int64_t call_ns; /* the length of the shortest call around it so far */
    double *sum_ns;  /* where that call's CPU time goes; NULL if nowhere */
} Look;

typedef struct {
    GArray *looks;
    double most_on_core_ns;
} ThreadUse;

typedef struct {
    Analysis *analysis;
    ThreadUse *threads;
    bool has_samples;
    Moments check_intervals;
    PairTable core_positions; /* by thread and core, from 1 */
    GArray *on_core_ns;
    double *calls_ns; /* by element */
    double *work_ns;
} Meter;

static void add_look(ThreadUse *use, int64_t time_ns, int64_t cpu_ns)
{
    use->looks = use->looks ? use->looks : g_array_new(FALSE, FALSE, sizeof(Look));
    g_array_append_vals(use->looks, &(Look){time_ns, (double)cpu_ns, INT64_MAX, NULL}, 1);
}

static bool read_samples(Meter *meter, GError **error)
{
    const Filter *filter = meter->analysis->pipelines->filter;
    g_autoptr(Scan) scan =
        scan_new(filter->recording, TIMELINE_SAMPLES, filter->from_ns, filter->to_ns);
    const Batch *batch;
    while (scan_next(scan, &batch, error)) {
        if (!batch)
            return true;
        int64_t *const *columns = batch->columns;
        for (size_t row = 0; row < batch->row_count; row++) {
            const Thread *thread =
                recording_thread(filter->recording, columns[SAMPLES_THREAD][row]);
            if (thread && columns[SAMPLES_TYPE][row] == PROFILE_CPU &&
                !columns[SAMPLES_INTERVAL][row]) {
                add_look(&meter->threads[recording_thread_position(filter->recording, thread)],
                         columns[SAMPLES_TIME][row], columns[SAMPLES_VALUE][row]);
            }
        }
    }
    return false;
}

static void read_load(void *data, const PipelineEvent *event)
{
    Meter *meter = data;
    const ThreadLoad *load = &event->row.load;
    guint position = recording_thread_position(meter->analysis->recording, event->thread);
    ThreadFigures *thread = &meter->analysis->pipelines->all_threads[position];
    ThreadUse *use = &meter->threads[position];
    if (event->is_chosen && !load->duration_ns && !meter->has_samples) {
        add_look(use, load->start_ns, load->cpu_ns);
        moments_add(&meter->check_intervals, (double)load->cpu_ns, 1);
    }
    if (!event->is_chosen || !load->duration_ns)
        return;
    thread->cpu_ns += (double)load->cpu_ns;
    thread->first_ns = thread->first_ns ? MIN(thread->first_ns, load->start_ns) : load->start_ns;
    thread->last_ns = MAX(thread->last_ns, load->start_ns + load->duration_ns);
    uint32_t *number = pair_table_claim(&meter->core_positions, position, load->cpu);
    if (!*number)
        *number = g_array_append_vals(meter->on_core_ns, &(double){0}, 1)->len;
    double on_core_ns = g_array_index(meter->on_core_ns, double, *number - 1) +=
        (double)load->cpu_ns;
    if (on_core_ns > use->most_on_core_ns) {
        use->most_on_core_ns = on_core_ns;
        thread->home_cpu = (int32_t)load->cpu;
    }
}

static void claim(GArray *looks, int64_t start_ns, int64_t duration_ns, double *sum_ns)
{
    for (guint i = rows_first_after(looks, 0, start_ns - 1); i < looks->len; i++) {
        Look *look = &g_array_index(looks, Look, i);
        if (look->time_ns >= start_ns + duration_ns)
            break;
        if (duration_ns < look->call_ns)
            *look = (Look){look->time_ns, look->cpu_ns, duration_ns, sum_ns};
    }
}

static void claim_looks(void *data, const PipelineEvent *event)
{
    Meter *meter = data;
    const Recording *recording = meter->analysis->recording;
    const Push *push = &event->row.push;
    GArray *looks = meter->threads[recording_thread_position(recording, event->thread)].looks;
    if (!looks)
        return;
    bool counts = event->is_chosen && !(push->flags & PUSH_UNFINISHED);
    claim(looks, push->start_ns, push->duration_ns,
          counts ? &meter->calls_ns[recording_element_position(recording, event_callee(event))]
                 : NULL);
    if (push->work_ns) {
        claim(looks, push->start_ns - push->work_ns, push->work_ns,
              event->is_chosen
                  ? &meter->work_ns[recording_element_position(recording, event_caller(event))]
                  : NULL);
    }
}

/* The last poll misses a thread's last moments, so checks after it are not counted. */
static double scale_of_checks(const ThreadFigures *thread, GArray *looks)
{
    double ready_ns = 0;
    for (guint i = rows_first_after(looks, 0, thread->last_ns); i--;)
        ready_ns += g_array_index(looks, Look, i).cpu_ns;
    return ready_ns > 0 ? thread->cpu_ns / ready_ns : 1;
}

static void finish_thread(const Meter *meter, ThreadFigures *thread, const ThreadUse *use)
{
    thread->cpu_share = share_of(thread->cpu_ns, (double)(thread->last_ns - thread->first_ns));
    if (!thread->cpu_ns || use->most_on_core_ns < HOME_SHARE * thread->cpu_ns)
        thread->home_cpu = -1;
    double scale = use->looks && !meter->has_samples ? scale_of_checks(thread, use->looks) : 1;
    for (guint i = 0; use->looks && i < use->looks->len; i++) {
        const Look *look = &g_array_index(use->looks, Look, i);
        if (look->sum_ns)
            *look->sum_ns += scale * look->cpu_ns;
    }
}

static void finish_elements(const Meter *meter, double look_interval_ns)
{
    const Analysis *analysis = meter->analysis;
    double least_ns = LEAST_LOOKS * look_interval_ns;
    for (guint i = 0; i < analysis->recording->elements->len; i++) {
        ElementFigures *figures = &analysis->pipelines->all_elements[i];
        figures->calls_cpu_share = figures->calls_ns < least_ns
                                       ? UNKNOWN
                                       : share_of(meter->calls_ns[i], figures->calls_ns);
        figures->work_cpu_share =
            figures->work_ns < least_ns ? UNKNOWN : share_of(meter->work_ns[i], figures->work_ns);
    }
}

static bool share_out(Meter *meter, GError **error)
{
    const Recording *recording = meter->analysis->recording;
    Pipelines *pipelines = meter->analysis->pipelines;
    const char *hertz = recording_property(recording, "frequency_hz");
    double frequency_hz = hertz ? g_ascii_strtod(hertz, NULL) : 0;
    meter->has_samples = frequency_hz > 0;
    if ((meter->has_samples && !read_samples(meter, error)) ||
        !pipeline_scan(pipelines->filter, ROWS_THREAD_LOADS, read_load, meter, error))
        return false;
    for (guint i = 0; i < recording->threads->len; i++) {
        if (meter->threads[i].looks)
            rows_sort(meter->threads[i].looks, rows_compare_times);
    }
    if (!pipeline_scan(pipelines->filter, ROWS_PUSHES, claim_looks, meter, error))
        return false;
    for (guint i = 0; i < recording->threads->len; i++)
        finish_thread(meter, &pipelines->all_threads[i], &meter->threads[i]);
    double check_ns =
        meter->check_intervals.weight ? meter->check_intervals.mean : RAREST_CHECKS_NS;
    finish_elements(meter, meter->has_samples       ? 1e9 / frequency_hz
                           : meter->on_core_ns->len ? check_ns
                                                    : INFINITY);
    return true;
}

static void add_core_load(GTree *cores, int32_t cpu, double share, double weight)
{
    Moments *busy = g_tree_lookup(cores, GINT_TO_POINTER(cpu));
    if (!busy) {
        busy = g_new0(Moments, 1);
        g_tree_insert(cores, GINT_TO_POINTER(cpu), busy);
    }
    moments_add(busy, share, weight);
}

static void read_core(void *cores, const Reading *reading)
{
    const MetricSeries *series = reading->series;
    if (series->cpu >= 0 && g_str_equal(series->metric.name, "cpu.busy"))
        add_core_load(cores, series->cpu, reading_value(reading) / 100, reading_weight(reading));
}

static void read_logged_core(void *cores, const PipelineEvent *event)
{
    const PipelineReading *reading = &event->row.reading;
    double duration_ns = (double)reading->duration_ns;
    if (event->is_chosen && reading->measure == MEASURE_CORE_BUSY && reading->duration_ns)
        add_core_load(cores, (uint16_t)reading->subject,
                      share_of((double)reading->value, duration_ns), duration_ns);
}

static int compare_cpus(const void *a, const void *b, G_GNUC_UNUSED void *data)
{
    return GPOINTER_TO_INT(a) - GPOINTER_TO_INT(b);
}

static gboolean list_core(void *cpu, void *busy, void *cores)
{
    g_array_append_vals(cores, &(CoreFigures){GPOINTER_TO_INT(cpu), ((Moments *)busy)->mean}, 1);
    return FALSE;
}

bool measure_cpu(Analysis *analysis, GError **error)
{
    const Recording *recording = analysis->recording;
    const Filter *filter = analysis->pipelines->filter;
    g_autofree ThreadUse *threads = g_new0(ThreadUse, recording->threads->len);
    g_autofree double *calls_ns = g_new0(double, recording->elements->len);
    g_autofree double *work_ns = g_new0(double, recording->elements->len);
    g_autoptr(GArray) on_core_ns = g_array_new(FALSE, FALSE, sizeof(double));
    g_autoptr(GTree) cores = g_tree_new_full(compare_cpus, NULL, NULL, g_free);
    Meter meter = {analysis, threads, .on_core_ns = on_core_ns, .calls_ns = calls_ns,
                   .work_ns = work_ns};
    bool is_read = share_out(&meter, error) && readings_visit(filter, read_core, cores, error) &&
                   pipeline_scan(filter, ROWS_READINGS, read_logged_core, cores, error);
    g_tree_foreach(cores, list_core, analysis->pipelines->cores);
    for (guint i = 0; i < recording->threads->len; i++)
        g_clear_pointer(&threads[i].looks, g_array_unref);
    pair_table_clear(&meter.core_positions);
    return is_read;
}
