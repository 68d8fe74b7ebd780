#include <math.h>

#include "../store/planted.h"
#include "analysis/system/findings.h"
#include "unit.h"

#define SECONDS 10

/* A series that holds one value throughout. Tasks are "app", PID and TID 100. */
typedef struct {
    SubjectKind kind;
    MetricId metric;
    double value;
    const char *instance;
    const char *label;
} Steady;

typedef struct {
    const char *kind;   /* of the only finding; NULL for none */
    const char *phrase; /* its reading */
    Steady series[5];
} Case;

/* clang-format off */
#define OF(kind, metric, value, ...) {SUBJECT_##kind, metric, value, __VA_ARGS__}
#define MACHINE(metric, value) OF(MACHINE, metric, value, "", "")
#define GPU(metric, value) OF(GPU, metric, value, "0", "")
#define THREAD(metric, value) OF(THREAD, metric, value, "", "")
#define PROCESS(metric, value, gpu) OF(PROCESS, metric, value, gpu, "")
#define DISK(kind, queue, await_ms) OF(DISK, DISK_KIND, 1, "sda", kind), \
    OF(DISK, DISK_UTILISATION, 100, "sda", ""), OF(DISK, DISK_QUEUE, queue, "sda", ""), \
    OF(DISK, DISK_READ_AWAIT, await_ms, "sda", "")

static const Case cases[] = {
    {"run-queue", "6 threads on 4 cores", {MACHINE(CPU_ONLINE, 4), MACHINE(SCHED_RUNNABLE, 6)}},
    {NULL, NULL, {MACHINE(CPU_ONLINE, 4), MACHINE(SCHED_RUNNABLE, 4)}},
    {NULL, NULL, {MACHINE(SCHED_RUNNABLE, 6)}},
    {"iowait", "21.0%", {MACHINE(CPU_IOWAIT, 21)}},
    {NULL, NULL, {MACHINE(CPU_IOWAIT, 19)}},
    {"single-core", "CPU 2 was 98% busy while the others were 2%",
     {MACHINE(CPU_ONLINE, 4), MACHINE(CPU_BUSY, 26), OF(CPU, CPU_BUSY, 98, "2", "")}},
    {"single-core", "app (tid 100) used 99%",
     {MACHINE(CPU_ONLINE, 4), MACHINE(CPU_BUSY, 26), THREAD(TASK_CPU, 99)}},
    {NULL, NULL, {MACHINE(CPU_ONLINE, 4), MACHINE(CPU_BUSY, 80), OF(CPU, CPU_BUSY, 98, "2", "")}},
    {NULL, NULL, {MACHINE(CPU_ONLINE, 1), MACHINE(CPU_BUSY, 98), OF(CPU, CPU_BUSY, 98, "0", "")}},
    {"involuntary-switches", "250 involuntary", {THREAD(TASK_INVOLUNTARY, 250)}},
    {NULL, NULL, {THREAD(TASK_INVOLUNTARY, 30), THREAD(TASK_VOLUNTARY, 9000)}},
    {"swapping", "out 2.00 MB/s", {MACHINE(SWAP_OUT, 2 << 20)}},
    {NULL, NULL, {MACHINE(SWAP_USED, 1 << 30), MACHINE(SWAP_IN, 4096)}},
    {"page-faults", "app (pid 100) took 1,200 page", {PROCESS(TASK_MINOR_FAULTS, 1200, "")}},
    {"page-faults", "5,000 page", {MACHINE(MEMORY_FAULTS, 5000)}},
    {NULL, NULL, {PROCESS(TASK_MINOR_FAULTS, 900, ""), MACHINE(MEMORY_FAULTS, 5000)}},
    {"disk-queue", "sda had 8 requests queued, and each took 40.0 ms", {DISK(DISK_ROTATING, 8, 40)}},
    {"disk-queue", "took 9.00 ms", {DISK(DISK_SOLID, 60, 9)}},
    {NULL, NULL, {DISK(DISK_SOLID, 1, 0.1)}},
    {NULL, NULL, {DISK(DISK_SOLID, 8, 0.1)}},
    {"thermal-throttling", "cpu reached 99 C",
     {OF(SENSOR, SENSOR_THROTTLING, 100, "cpufreq-cpu0", ""),
      OF(SENSOR, SENSOR_TEMPERATURE, 99, "cpu", "")}},
    {"thermal-throttling", "CPU 1 was throttled 30 times", {OF(CPU, CPU_THROTTLES, 3, "1", "core")}},
    {"thermal-throttling", "GPU 0", {OF(GPU, GPU_THROTTLED, 100, "0", THROTTLE_THERMAL)}},
    {"power-throttling", "300 W",
     {OF(GPU, GPU_THROTTLED, 100, "0", THROTTLE_POWER), GPU(GPU_POWER, 300)}},
    {"power-throttling", "10 times", {MACHINE(POWER_OVERCURRENTS, 1)}},
    {NULL, NULL, {OF(GPU, GPU_THROTTLED, 100, "0", "clock-setting"), MACHINE(POWER_OVERCURRENTS, 0)}},
    {"memory-controller", "85.0%", {MACHINE(MEMORY_CONTROLLER_LOAD, 85)}},
    {"memory-controller", "GPU 0's", {GPU(GPU_MEMORY_LOAD, 85)}},
    {NULL, NULL, {MACHINE(MEMORY_CONTROLLER_LOAD, 75)}},
    {"gpu-starved", "GPU 0 was 12% busy while app (tid 100) used 97%",
     {GPU(GPU_LOAD, 12), THREAD(TASK_CPU, 97), PROCESS(TASK_GPU_FILES, 3, "")}},
    {"gpu-starved", "CPU 3", {GPU(GPU_LOAD, 12), OF(CPU, CPU_BUSY, 97, "3", "")}},
    {NULL, NULL, {GPU(GPU_LOAD, 12), THREAD(TASK_CPU, 97)}},
    {"gpu-bound", "GPU 0 was 75% busy",
     {GPU(GPU_LOAD, 75), THREAD(TASK_CPU, 10), PROCESS(TASK_GPU_LOAD, 75, "0")}},
    {NULL, NULL, {GPU(GPU_LOAD, 75), THREAD(TASK_CPU, 10), PROCESS(TASK_GPU_LOAD, 50, "1")}},
    {NULL, NULL, {GPU(GPU_LOAD, 65), THREAD(TASK_CPU, 10), PROCESS(TASK_GPU_LOAD, 65, "0")}},
    {"idle-gpu-memory", "app (pid 100) held 2.00 GB",
     {GPU(GPU_LOAD, 95), THREAD(TASK_CPU, 0), PROCESS(TASK_CPU, 0, ""),
      PROCESS(TASK_GPU_LOAD, 0, "0"), PROCESS(TASK_GPU_MEMORY, 0x1p31, "0")}},
    {NULL, NULL, {PROCESS(TASK_CPU, 0, ""), PROCESS(TASK_GPU_MEMORY, 0x1p31, "0")}},
    {"idle-gpu-memory", "Other processes held 1.00 GB", {GPU(GPU_MEMORY_IDLE_OTHERS, 1 << 30)}},
};
/* clang-format on */

static Reading reading_of(const Steady *steady, int second)
{
    const Metric *metric = &known_metrics[steady->metric];
    int64_t base = metric->kind == METRIC_RATIO ? 1000 : 0;
    Reading reading = {
        .series = series_intern(
            &(MetricSeries){*metric, {steady->kind, steady->instance, steady->label}, -1}),
        .start_ns = PLANTED_START_NS + second * NS_PER_S,
        .duration_ns = NS_PER_S,
        .amount = llround(steady->value * pow(10, -metric->exponent) * (double)MAX(base, 1)),
        .base = base,
    };
    if (series_is_of_task(reading.series))
        reading.task = (ReadingTask){1, 100, 100, "app", NULL};
    return reading;
}

static GArray *findings_of(const SystemSummary *summary)
{
    GArray *findings = findings_new();
    findings_add_system(findings, summary);
    return findings;
}

TEST(system_findings, each_rule_fires_past_its_limit_with_its_reading_and_not_before)
{
    for (const Case *test = cases; test < cases + G_N_ELEMENTS(cases); test++) {
        g_autoptr(SystemSummary) summary = system_summary_new(PLANTED_START_NS);
        for (int second = 0; second < SECONDS; second++) {
            for (size_t i = 0; i < G_N_ELEMENTS(test->series) && test->series[i].instance; i++) {
                Reading reading = reading_of(&test->series[i], second);
                system_summary_add(summary, &reading, 1);
            }
        }
        g_autoptr(GArray) findings = findings_of(summary);
        const Finding *first = findings->len ? &g_array_index(findings, Finding, 0) : NULL;
        g_test_message("case %td: %s", test - cases, first ? first->message : "nothing");
        g_assert_cmpstr(first ? first->kind : NULL, ==, test->kind);
        g_assert_true(!first || (findings->len == 1 && strstr(first->message, test->phrase)));
    }
}

static Recording *plant_episode(Planted *planted)
{
    for (int second = 0; second < 60; second++) {
        Reading reading =
            reading_of(&(Steady)MACHINE(CPU_IOWAIT, second >= 20 && second < 25 ? 60 : 0), second);
        planted->sink->readings(planted->sink, &reading, 1);
        planted->now_ns = reading.start_ns + NS_PER_S;
        if (second % 7 == 0)
            planted_commit(planted);
    }
    return planted_finish(planted);
}

static void add_second(SystemSummary *summary, int second, Steady steady)
{
    Reading reading = reading_of(&steady, second);
    system_summary_add(summary, &reading, 1);
}

TEST(system_findings, a_brief_thread_among_busy_cores_is_no_single_core)
{
    g_autoptr(SystemSummary) summary = system_summary_new(PLANTED_START_NS);
    for (int second = 0; second < 30; second++) {
        add_second(summary, second, (Steady)MACHINE(CPU_ONLINE, 4));
        add_second(summary, second, (Steady)MACHINE(CPU_BUSY, second < 6 ? 100 : 0));
        if (second < 6)
            add_second(summary, second, (Steady)THREAD(TASK_CPU, 100));
    }
    g_autoptr(GArray) findings = findings_of(summary);
    g_assert_cmpuint(findings->len, ==, 0);
}

TEST(system_findings, a_stall_of_an_ssd_is_found_though_quick_requests_follow)
{
    g_autoptr(SystemSummary) summary = system_summary_new(PLANTED_START_NS);
    for (int second = 0; second < 100; second++) {
        const Steady disk[] = {DISK(DISK_SOLID, second < 6 ? 20 : 0, second < 6 ? 20 : 0.1)};
        for (size_t i = 0; i < G_N_ELEMENTS(disk); i++)
            add_second(summary, second, disk[i]);
    }
    g_autoptr(GArray) findings = findings_of(summary);
    g_assert_cmpuint(findings->len, ==, 1);
    g_assert_nonnull(strstr(g_array_index(findings, Finding, 0).message, "each took 20.0 ms"));
}

TEST(system_findings, a_few_slow_writes_among_many_quick_reads_are_no_stall)
{
    g_autoptr(SystemSummary) summary = system_summary_new(PLANTED_START_NS);
    for (int second = 0; second < 30; second++) {
        const Steady disk[] = {DISK(DISK_SOLID, 8, 0.1)};
        for (size_t i = 0; i < G_N_ELEMENTS(disk); i++)
            add_second(summary, second, disk[i]);
        Reading write = reading_of(&(Steady)OF(DISK, DISK_WRITE_AWAIT, 3, "sda", ""), second);
        write.amount /= write.base;
        write.base = 1;
        system_summary_add(summary, &write, 1);
    }
    g_autoptr(GArray) findings = findings_of(summary);
    g_assert_cmpuint(findings->len, ==, 0);
}

TEST(system_findings, an_episode_in_a_stored_recording_is_found_and_obeys_the_window)
{
    g_autoptr(Planted) planted = planted_new();
    g_autoptr(Recording) recording = plant_episode(planted);
    static const struct {
        FilterText text;
        double mean;
        const char *phrase;
    } windows[] = {
        {{0}, 5, "60.0% of their time in iowait for 5.00 s from 20.0 s"},
        {{.from = "19.6s", .to = "29.6s"}, 30, "30.0% of their time in iowait,"},
        {{.from = "22.1s", .to = "22.2s"}, 60, "60.0%"},
        {{.from = "25s"}, 0, NULL},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(windows); i++) {
        g_autoptr(Filter) filter = filter_new(recording, &windows[i].text, NULL);
        g_autoptr(SystemSummary) summary = system_summary_read(filter, NULL);
        g_assert_cmpfloat_with_epsilon(system_summary_machine(summary, CPU_IOWAIT)->mean,
                                       windows[i].mean, 1e-9);
        g_autoptr(GArray) findings = findings_of(summary);
        g_assert_cmpuint(findings->len, ==, windows[i].phrase != NULL);
        g_assert_true(!findings->len ||
                      strstr(g_array_index(findings, Finding, 0).message, windows[i].phrase));
    }
}

TEST(system_summary, a_mean_is_all_the_amounts_over_all_the_time_or_base)
{
    for (int trial = 0; trial < 100; trial++) {
        g_autoptr(SystemSummary) summary = system_summary_new(0);
        double amounts = 0, bases = 0, seconds = 0;
        for (int i = 0, count = g_test_rand_int_range(1, 30); i < count; i++) {
            Reading pair[] = {reading_of(&(Steady)MACHINE(SCHED_SWITCHES, 0), i),
                              reading_of(&(Steady)MACHINE(CPU_BUSY, 0), i)};
            pair[0].duration_ns = g_test_rand_int_range(1, NS_PER_S);
            pair[0].amount = pair[1].amount = g_test_rand_int_range(0, 1000);
            pair[1].base = g_test_rand_int_range(1, 2000);
            system_summary_add(summary, pair, 2);
            amounts += (double)pair[0].amount;
            bases += (double)pair[1].base;
            seconds += (double)pair[0].duration_ns / NS_PER_S;
        }
        g_assert_cmpfloat_with_epsilon(
            system_summary_machine(summary, SCHED_SWITCHES)->mean * seconds, amounts, 1e-6);
        g_assert_cmpfloat_with_epsilon(system_summary_machine(summary, CPU_BUSY)->mean * bases,
                                       100 * amounts, 1e-4);
    }
}
