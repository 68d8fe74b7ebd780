#include "analysis/system/rules.h"

#include <math.h>

/* The run queue is a single look, which may catch a thread of ours. */
#define RUN_QUEUE_MARGIN 0.5
#define CPU_PRESSURE_PERCENT 10
#define IOWAIT_PERCENT 20
#define SATURATED_PERCENT 90
#define IDLE_PERCENT 25
/* Two busy threads on one CPU take turns every few milliseconds. */
#define INVOLUNTARY_PER_S 100
#define SWAP_BYTES_PER_S (64 << 10)
#define FAULTS_PER_S 1000
#define DISK_QUEUE_LENGTH 2
#define SOLID_AWAIT_MS 2
#define MEMORY_CONTROLLER_PERCENT 80

static double machine_mean(const SystemSummary *summary, MetricId metric)
{
    return series_summary_mean(system_summary_machine(summary, metric));
}

static Excess machine_excess(const SystemSummary *summary, MetricId metric, double limit)
{
    return excess_of(summary, system_summary_machine(summary, metric), limit);
}

static void check_run_queue(GArray *findings, const SystemSummary *summary)
{
    double cores = machine_mean(summary, CPU_ONLINE);
    Excess queue = machine_excess(summary, SCHED_RUNNABLE, cores + RUN_QUEUE_MARGIN);
    const SeriesSummary *pressure = system_summary_machine(summary, PRESSURE_CPU_SOME);
    if (!queue.series || (pressure && pressure->max < CPU_PRESSURE_PERCENT))
        return;
    findings_add(findings, "run-queue",
                 "The run queue held %s threads on %.0f core%s%s, so threads wait for a CPU. Run "
                 "fewer at once, or find what holds the cores with 'sonde top'.",
                 queue.value.text, cores, cores < 1.5 ? "" : "s", queue.when);
}

static void check_iowait(GArray *findings, const SystemSummary *summary)
{
    Excess iowait = machine_excess(summary, CPU_IOWAIT, IOWAIT_PERCENT);
    if (iowait.series) {
        findings_add(findings, "iowait",
                     "CPUs spent %s of their time in iowait%s, idle while threads waited for "
                     "storage. A recording made with --off-cpu shows which calls wait.",
                     iowait.value.text, iowait.when);
    }
}

/* A thread that moves between cores saturates none of them, but is held back all the same. */
static void check_single_core(GArray *findings, const SystemSummary *summary)
{
    const SeriesSummary *core = series_highest(summary, CPU_BUSY, SUBJECT_CPU);
    const SeriesSummary *thread = series_highest(summary, TASK_CPU, SUBJECT_THREAD);
    const SeriesSummary *full = series_summary_mean(thread) >= SATURATED_PERCENT ? thread : core;
    double cores = machine_mean(summary, CPU_ONLINE);
    const SeriesSummary *machine = system_summary_machine(summary, CPU_BUSY);
    if (!full || !machine)
        return;
    /* All else that the machine did may have been while a brief thread lived. */
    double lived = MIN((double)full->covered_ns / (double)machine->covered_ns, 1);
    double rest = (machine->mean * cores / lived - full->mean) / MAX(cores - 1, 1);
    if (!(full->mean >= SATURATED_PERCENT && cores >= 2 && rest < IDLE_PERCENT))
        return;
    double percent = MIN(full->mean, 100);
    if (full == thread) {
        findings_add(findings, "single-core",
                     "%s (tid %d) used %.0f%% of one core while the other cores were %.0f%% busy. "
                     "More cores will not help until its work is split between threads.",
                     thread->task.name, thread->task.tid, percent, MAX(rest, 0));
        return;
    }
    double interrupts = series_summary_mean(system_summary_beside(summary, core, CPU_IRQ)) +
                        series_summary_mean(system_summary_beside(summary, core, CPU_SOFTIRQ));
    findings_add(findings, "single-core", "CPU %s was %.0f%% busy while the others were %.0f%%. %s",
                 core->series->subject.instance, percent, MAX(rest, 0),
                 interrupts > percent / 2
                     ? "Most of that is interrupts: spread them with /proc/irq/*/smp_affinity."
                     : "Look for a single or pinned thread with 'sonde top', and split its work.");
}

static void check_switches(GArray *findings, const SystemSummary *summary)
{
    Excess most = excess_greatest(summary, TASK_INVOLUNTARY, SUBJECT_THREAD, INVOLUNTARY_PER_S);
    if (most.series) {
        findings_add(findings, "involuntary-switches",
                     "%s (tid %d) had %.0f involuntary switches a second%s, so it competes for its "
                     "CPU. Record with --sched to see who takes it, then pin it or raise its "
                     "priority.",
                     most.series->task.name, most.series->task.tid, most.number, most.when);
    }
}

static void check_swap(GArray *findings, const SystemSummary *summary)
{
    Excess in = machine_excess(summary, SWAP_IN, SWAP_BYTES_PER_S);
    Excess out = machine_excess(summary, SWAP_OUT, SWAP_BYTES_PER_S);
    const Excess *most = in.number > out.number ? &in : &out;
    if (most->series) {
        findings_add(
            findings, "swapping",
            "The machine was swapping %s %s%s, so memory is short. Find what holds it "
            "with 'sonde top --sort memory', and lock real-time programs' with mlockall().",
            most == &in ? "in" : "out", most->value.text, most->when);
    }
}

/* The machine's count stands in only where no process was read, since others fault all the time. */
static void check_faults(GArray *findings, const SystemSummary *summary)
{
    bool has_tasks = series_highest(summary, TASK_MINOR_FAULTS, SUBJECT_PROCESS) != NULL;
    Excess major = excess_greatest(summary, has_tasks ? TASK_MAJOR_FAULTS : MEMORY_MAJOR_FAULTS,
                                   has_tasks ? SUBJECT_PROCESS : SUBJECT_MACHINE, FAULTS_PER_S);
    Excess minor = excess_greatest(summary, has_tasks ? TASK_MINOR_FAULTS : MEMORY_FAULTS,
                                   has_tasks ? SUBJECT_PROCESS : SUBJECT_MACHINE, FAULTS_PER_S);
    const Excess *most = major.series ? &major : &minor;
    if (!most->series)
        return;
    const ReadingTask *task = &most->series->task;
    g_autofree char *who =
        has_tasks ? g_strdup_printf("%.64s (pid %d)", reading_task_name(task), task->pid)
                  : g_strdup("The machine as a whole");
    findings_add(findings, "page-faults", "%s took %s %spage faults a second%s. %s", who,
                 units_count(llround(most->number)).text, major.series ? "major " : "", most->when,
                 major.series ? "Each waits for storage: add memory, or read the data ahead."
                              : "Reuse buffers instead of mapping new memory; --sched records "
                                "where the faults happen.");
}

static double mean_await_ms(const SystemSummary *summary, const SeriesSummary *disk)
{
    const SeriesSummary *reads = system_summary_beside(summary, disk, DISK_READ_AWAIT);
    const SeriesSummary *writes = system_summary_beside(summary, disk, DISK_WRITE_AWAIT);
    if (!reads || !writes)
        return series_summary_mean(reads ? reads : writes);
    return (reads->mean * reads->weight + writes->mean * writes->weight) /
           (reads->weight + writes->weight);
}

/* While the queue was longest. Requests of a direction that was slowest at another time count with
 * their mean. */
static double stretch_await_ms(const SystemSummary *summary, const SeriesSummary *queue)
{
    static const MetricId metrics[] = {DISK_READ_AWAIT, DISK_WRITE_AWAIT};
    const SeriesPoint *longest = &queue->worst;
    double sum_ms = 0, requests = 0;
    for (size_t i = 0; i < G_N_ELEMENTS(metrics); i++) {
        const SeriesSummary *await = system_summary_beside(summary, queue, metrics[i]);
        if (!await)
            continue;
        SeriesPoint part = await->worst;
        if (part.start_ns >= longest->start_ns + longest->duration_ns ||
            longest->start_ns >= part.start_ns + part.duration_ns) {
            part.value = await->mean;
            part.weight = await->weight * (double)longest->duration_ns / (double)queue->covered_ns;
        }
        sum_ms += part.value * part.weight;
        requests += part.weight;
    }
    return sum_ms / requests;
}

/* An SSD serves many requests at once, so neither utilisation nor a queue shows it to be full
 * unless requests are slow too. */
static void check_disks(GArray *findings, const SystemSummary *summary)
{
    g_autoptr(GPtrArray) queues = system_summary_list(summary, DISK_QUEUE, SUBJECT_DISK);
    for (guint i = 0; i < queues->len; i++) {
        Excess queue = excess_of(summary, queues->pdata[i], DISK_QUEUE_LENGTH);
        if (!queue.series)
            continue;
        double await_ms = mean_await_ms(summary, queue.series);
        /* Many quick requests afterwards hide a stall in the mean. */
        if (*queue.when || !(await_ms >= SOLID_AWAIT_MS))
            await_ms = fmax(await_ms, stretch_await_ms(summary, queue.series));
        const char *kind = system_summary_state(summary, queue.series, DISK_KIND);
        if (g_strcmp0(kind, DISK_ROTATING) != 0 && !(await_ms >= SOLID_AWAIT_MS))
            continue;
        findings_add(findings, "disk-queue",
                     "Disk %s had %s requests queued%s, and each took %s. Record with --sched to "
                     "see whose they are, then batch them or move some to another disk.",
                     queue.series->series->subject.instance, queue.value.text, queue.when,
                     series_format("ms", await_ms).text);
    }
}

/* Any throttling counts, however brief. */
static const SeriesSummary *find_any(const SystemSummary *summary, MetricId metric,
                                     SubjectKind kind)
{
    const SeriesSummary *highest = series_highest(summary, metric, kind);
    return highest && highest->total > 0 ? highest : NULL;
}

static void check_throttling(GArray *findings, const SystemSummary *summary)
{
    const SeriesSummary *hottest = series_highest(summary, SENSOR_TEMPERATURE, SUBJECT_SENSOR);
    g_autofree char *heat = hottest
                                ? g_strdup_printf(", and %s reached %.0f C",
                                                  hottest->series->subject.instance, hottest->max)
                                : g_strdup("");
    const char *step = "Timings are slower than this machine can do: improve its cooling.";
    const SeriesSummary *cooling = find_any(summary, SENSOR_THROTTLING, SUBJECT_SENSOR);
    const SeriesSummary *core = find_any(summary, CPU_THROTTLES, SUBJECT_CPU);
    if (cooling) {
        findings_add(findings, "thermal-throttling",
                     "%s throttled its clock for %.1f%% of the time%s. %s",
                     cooling->series->subject.instance, cooling->mean, heat, step);
    } else if (core) {
        findings_add(findings, "thermal-throttling", "CPU %s was throttled %.0f times%s. %s",
                     core->series->subject.instance, core->total, heat, step);
    }
    const SeriesSummary *current = find_any(summary, POWER_OVERCURRENTS, SUBJECT_MACHINE);
    if (current) {
        findings_add(findings, "power-throttling",
                     "Clocks were throttled %.0f times for drawing too much current. Check the "
                     "supply, or choose a lower power mode with nvpmodel.",
                     current->total);
    }
}

static void check_memory_controllers(GArray *findings, const SystemSummary *summary)
{
    const char *step = "More cores will not help: copy less, or keep data in smaller types.";
    Excess load = machine_excess(summary, MEMORY_CONTROLLER_LOAD, MEMORY_CONTROLLER_PERCENT);
    if (load.series) {
        findings_add(findings, "memory-controller", "The memory controller was %s busy%s. %s",
                     load.value.text, load.when, step);
    }
    load = excess_greatest(summary, GPU_MEMORY_LOAD, SUBJECT_GPU, MEMORY_CONTROLLER_PERCENT);
    if (load.series) {
        findings_add(findings, "memory-controller", "GPU %s's memory controller was %s busy%s. %s",
                     load.series->series->subject.instance, load.value.text, load.when, step);
    }
}

void findings_add_system(GArray *findings, const SystemSummary *summary)
{
    check_run_queue(findings, summary);
    check_iowait(findings, summary);
    check_single_core(findings, summary);
    check_switches(findings, summary);
    check_swap(findings, summary);
    check_faults(findings, summary);
    check_disks(findings, summary);
    check_throttling(findings, summary);
    check_memory_controllers(findings, summary);
    findings_add_gpus(findings, summary);
}
